"""Finds a trace's files in a run directory or a log directory."""

from __future__ import annotations

import collections
import contextlib
import errno
import itertools
import os
from warnings import warn

from tfmsg._sources import (
    absolute,
    entries,
    expand,
    is_folder,
    is_url,
    join,
    own_path,
    size_and_time,
)

TYPE_CHECKING = False  # Spares the import of typing.
if TYPE_CHECKING:
    from tfmsg._sources import StorageOptions

_MOST_FOLDERS_SEARCHED = 100
_ENDINGS = ("xplane.pb", "xplane.pb.gz", "xplane.pb.zlib")


def host_of(path: str | None) -> str:
    """The host that a file's name implies, for a trace that names none."""
    name = os.path.basename(own_path(path or ""))
    for ending in _ENDINGS:
        if name.lower().endswith(ending):
            return name[: -len(ending)].removesuffix(".") or "unknown"
    return os.path.splitext(name)[0] or "unknown"


def _hosts(folder: str, options: StorageOptions) -> list[str]:
    """One file for each host: a compressed copy beside its original is the same trace."""
    by_host: dict[str, str] = {}
    for name, is_inner in sorted(entries(folder, options).items()):
        if name.lower().endswith(_ENDINGS) and not name.startswith(".") and not is_inner:
            by_host.setdefault(host_of(name), join(folder, name))
    return list(by_host.values())


def _folders(folder: str, options: StorageOptions) -> list[str]:
    return sorted(name for name, is_inner in entries(folder, options).items() if is_inner)


def _runs(folder: str, options: StorageOptions) -> dict[str, list[str]]:
    """The files of each run below a log directory. Keras logs one level down, in `train`."""
    usual = ("plugins", "profile")
    one_down = [(name, *usual) for name in _folders(folder, options)]
    for parents in ([usual], one_down, [("profile",), ()]):
        runs: dict[str, list[str]] = {}
        for parent in parents:
            for name in _folders(join(folder, *parent), options):
                if files := _hosts(join(folder, *parent, name), options):
                    runs["/".join([*parent, name]) if name in runs else name] = files
        if runs:
            return runs
    return {}


def _newest(runs: dict[str, list[str]], options: StorageOptions) -> str:
    """The profiler names a run for its start, which survives a copy as file times do not."""
    import re

    if all(re.fullmatch(r"\d{4}([_-]\d\d){5}", os.path.basename(name)) for name in runs):
        return max(runs, key=lambda name: re.sub(r"\D", "", os.path.basename(name)))
    return max((size_and_time(path, options)[1], name) for name in runs for path in runs[name])[1]


def _has_riegeli(folder: str, options: StorageOptions) -> bool:
    """Only for a hint, so the search of a large tree gives up early."""
    folders = [folder]
    for parent in itertools.islice(folders, _MOST_FOLDERS_SEARCHED):
        with contextlib.suppress(OSError):
            for name, is_inner in entries(parent, options).items():
                if name.endswith(".xplane.riegeli"):
                    return True
                folders += [join(parent, name)] * is_inner
    return False


def _in_folder(folder: str, run: str | None, options: StorageOptions) -> list[str]:
    own = _hosts(folder, options)
    if own and run in (None, os.path.basename(own_path(absolute(folder)).rstrip("/"))):
        return own
    runs = _runs(folder, options)
    if not runs and not own:
        cause = "No trace (*.xplane.pb, or plugins/profile/<run>/*.xplane.pb) in the directory"
        if _has_riegeli(folder, options):
            cause += "; it has .xplane.riegeli files, which tfmsg does not read"
        raise FileNotFoundError(errno.ENOENT, cause, folder)
    if run is not None and run not in runs:
        known = ", ".join(sorted(runs)) or "none"
        raise FileNotFoundError(errno.ENOENT, f"No run {run!r} (the runs are {known})", folder)
    return runs[run or _newest(runs, options)]


def find(source: object, run: str | None, options: StorageOptions) -> list[object]:
    """The single sources of a trace, with each directory replaced by its hosts' files."""
    sources: list[object] = []
    has_folder = False
    for single in expand(source, options):
        if is_folder(single, options):
            sources += _in_folder(str(single), run, options)
            has_folder = True
        else:
            sources.append(single)
    paths = (single for single in sources if isinstance(single, str))
    counts = collections.Counter(path if is_url(path) else os.path.realpath(path) for path in paths)
    if twice := next((path for path, count in counts.items() if count > 1), None):
        warn(f"{twice} is given more than once, so its events count each time", stacklevel=3)
    if run is not None and not has_folder:
        raise ValueError("run chooses within a log directory, and the source is not one")
    return sources
