"""Finds the shards of a data set and the event logs of a run among the files of a directory."""

import errno
import itertools
import re
from warnings import warn

from tfmsg import _native
from tfmsg._records.index_files import without_indexes
from tfmsg._storage import Location, StorageOptions, expand, files_below
from tfmsg._storage.listing import each_once, is_hidden

# What lies beside shards without being one, unless it turns out to hold records.
SIDE_NAME = re.compile(
    r"(\.(jsonl?|txt|md|rst|pbtxt|textproto|txtpb|csv|tsv|ya?ml|toml|ini|cfg|xml|html|log|lock|py"
    r"|ipynb|sh|pdf|png|jpe?g|gif|svg|np[yz]|npz|pkl|h5|parquet|arrow|db|zip|tar|tgz|pb|model|vocab"
    r"|crc|md5|sha\d*(sum)?|dvc|index|idx|tfindex)(\.gz)?|:zone\.identifier)$",
    re.IGNORECASE,
)
_SHARD_NAME = re.compile(r"tfrec|tfevents|\.records?\b|\d-of-\d|^part-\d", re.IGNORECASE)
# Text that stands where a shard should be: a Git LFS pointer, or a web page.
_STAND_IN = re.compile(rb"\s*(version https://git-lfs|<)")
_CONTROLS = re.compile(rb"[\x00-\x08\x0e-\x1f]")


def _is_text(file: Location) -> bool:
    head = file.open().read(0, 1024)
    is_wide = head.startswith((b"\xff\xfe", b"\xfe\xff"))
    return is_wide or not (_CONTROLS.search(head) or _STAND_IN.match(head))


def without_side_files(files: list[Location]) -> list[Location]:
    """The files that are, or should be, record files. A damaged shard stays, so that it fails.

    Files whose names differ only in digits are judged together.
    """
    alike: dict[str, list[Location]] = {}
    for file in files:
        side = SIDE_NAME.search(file.file_name)
        likeness = side[0] if side else re.sub(r"\d+", "0", file.file_name)
        alike.setdefault(likeness, []).append(file)
    paths = {file.parts for file in files}

    def are_side_files(group: list[Location]) -> bool:
        first = group[0]
        if first.file_name.endswith(".tmp"):
            return True
        if SIDE_NAME.search(first.file_name):
            sample = (file for file in group[:20] if file.status.kind == "file")
            return not any(_native.holds_records(file.open()) for file in sample)
        is_companion = (*first.parts[:-1], first.file_name.rpartition(".")[0]) in paths
        if _SHARD_NAME.search(first.file_name) and not is_companion:
            return False
        return all(file.size_bytes and _is_text(file) for file in group)

    left_out = {id(file) for group in alike.values() if are_side_files(group) for file in group}
    return _without_compressed_copies([file for file in files if id(file) not in left_out])


def _without_compressed_copies(files: list[Location]) -> list[Location]:
    plain, kept = {file.parts: file for file in files}, []
    for file in files:
        stem, _, suffix = file.file_name.rpartition(".")
        original = plain.get((*file.parts[:-1], stem)) if suffix in ("gz", "zlib") else None
        if original and file.open().plain_head(4096) == original.open().plain_head(4096):
            warn(f"{file.name} is left out, as a compressed copy of {original.name}", stacklevel=6)
        else:
            kept.append(file)
    return kept


def is_set_aside(folder: Location) -> bool:
    """Whether a folder in a data set holds none of its data, as Spark and pyarrow would judge."""
    name = folder.file_name
    if is_hidden(name):
        return True
    if not name.startswith("_") or "=" in name:
        return False
    if any(_SHARD_NAME.search(inner) for inner in folder.entries()):
        warn(
            f"{folder.name} is left out, as its name starts with _; name it to read it",
            stacklevel=8,
        )
    return True


def record_files(source: object, storage_options: StorageOptions) -> list[Location]:
    files: list[Location] = []
    for single in expand(source, storage_options):
        if not single.is_folder:
            files.append(single)
        elif found := without_side_files(files_below(single, is_set_aside)):
            files += found
        else:
            raise FileNotFoundError(errno.ENOENT, "No record files in the directory", single.name)
    return without_indexes(each_once(files))


def event_files(source: object, storage_options: StorageOptions) -> list[tuple[Location, str]]:
    """Each event file, with its run: its directory, from the one that all the sources share."""
    files: list[Location] = []
    roots = []
    for single in expand(source, storage_options):
        if not single.is_folder:
            files.append(single)
            roots += [single.parts[:-1]] if single.address else []
            continue
        # TensorBoard takes every folder for a run, whatever its name.
        below = files_below(single, lambda _: False)
        if not (found := without_side_files([f for f in below if "tfevents" in f.file_name])):
            cause = "No event files (*tfevents*) in the directory"
            raise FileNotFoundError(errno.ENOENT, cause, single.name)
        files += found
        roots.append(single.parts)
    levels = zip(*roots, strict=False)
    shared = sum(1 for _ in itertools.takewhile(lambda names: len(set(names)) == 1, levels))
    return [(file, "/".join(file.parts[shared:-1]) or ".") for file in each_once(files)]
