"""The index files that DALI and the `tfrecord` package keep beside a TFRecord file."""

import contextlib
import os
import re

from tfmsg import _native
from tfmsg._storage import Location
from tfmsg._storage.local import Local
from tfmsg._storage.output import whole_file

SUFFIXES = (".idx", ".tfindex")


def index_names(file_name: str) -> list[str]:
    """What an index of this file may be called, in the order in which they count."""
    stem, suffix = os.path.splitext(file_name)
    # The shards `train.tfrecord-00000-of-00002` and so on all have one stem.
    stems = [file_name, stem] if re.fullmatch(r"\.(tf)?rec(ords?)?", suffix) else [file_name]
    return [own + ending for own in stems for ending in SUFFIXES]


def without_indexes(files: list[Location]) -> list[Location]:
    """Leaves out the indexes that a pattern such as `train-*` has matched with their files."""
    if not any(file.file_name.endswith(SUFFIXES) for file in files):
        return files
    indexes = {(*file.parts[:-1], name) for file in files for name in index_names(file.file_name)}
    return [file for file in files if file.parts not in indexes]


def find_indexes(files: list[Location]) -> list[Location | None]:
    listings: dict[tuple[str, ...], dict[str, Location]] = {}

    def index_of(file: Location) -> Location | None:
        if not file.address or file.status.kind != "file":
            return None
        folder, name = file.parent, os.path.basename(file.given_path)
        # One listing spares a remote store four requests for each file.
        if folder.parts not in listings:
            listings[folder.parts] = {}
            if not isinstance(file, Local) and len(files) > 1:
                with contextlib.suppress(OSError):
                    listings[folder.parts] = folder.entries()
        listed = listings[folder.parts]
        for candidate in index_names(name):
            if name not in listed or candidate in listed:
                # A signed URL is good for its own file alone. The offsets are the same without.
                with contextlib.suppress(OSError):
                    if (index := folder.join(candidate)).status.kind == "file":
                        return index
        return None

    return [index_of(file) for file in files]


def write_index(file: Location) -> Location | None:
    """Gives the index, or None for an ArrayRecord file, which needs none."""
    if not file.address or file.status.kind == "pipe":
        raise ValueError(f"{file.name} is a pipe, and an index lies beside a file")
    if (text := _native.index_text(file.open())) is None:
        return None
    index = file.parent.join(os.path.basename(file.given_path) + SUFFIXES[0])
    with whole_file(index.address or index.name) as out:
        out.write(text)
    return index
