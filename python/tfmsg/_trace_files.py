"""Finds a trace's files in a run directory or a log directory."""

import errno
import os
import re

_TRACE_NAME = re.compile(r"(?i)(.*?)\.?xplane\.pb(\.gz|\.zlib)?$")


def host_of(path: str | None) -> str:
    """The host that a file's name implies, for a trace that names none."""
    name = os.path.basename(path or "")
    found = _TRACE_NAME.match(name)
    return (found[1] if found else os.path.splitext(name)[0]) or "unknown"


def _hosts(folder: str) -> list[str]:
    """One file for each host: a compressed copy beside its original is the same trace."""
    by_host: dict[str, str] = {}
    for name in sorted(os.listdir(folder)):
        path = os.path.join(folder, name)
        if _TRACE_NAME.match(name) and not name.startswith(".") and not os.path.isdir(path):
            by_host.setdefault(host_of(name), path)
    return list(by_host.values())


def _runs(folder: str) -> dict[str, list[str]]:
    """The files of each run below a log directory. Keras logs one level down, in `train`."""
    roots = [folder, *(os.path.join(folder, name) for name in sorted(os.listdir(folder)))]
    parents = [os.path.join(root, "plugins", "profile") for root in roots]
    parents += [os.path.join(folder, "profile"), folder]
    for candidates in (parents[:1], parents[1:-2], parents[-2:]):
        runs: dict[str, list[str]] = {}
        for parent in filter(os.path.isdir, candidates):
            for name in os.listdir(parent):
                if os.path.isdir(run := os.path.join(parent, name)) and (files := _hosts(run)):
                    runs[os.path.relpath(run, folder) if name in runs else name] = files
        if runs:
            return runs
    return {}


def _newest(runs: dict[str, list[str]]) -> str:
    """The profiler names a run for its start, which survives a copy as file times do not."""
    if all(re.fullmatch(r"\d{4}([_-]\d\d){5}", os.path.basename(name)) for name in runs):
        return max(runs, key=lambda name: re.sub(r"\D", "", os.path.basename(name)))
    return max(runs, key=lambda name: (max(map(os.path.getmtime, runs[name])), name))


def find(folder: str, run: str | None) -> list[str]:
    own = _hosts(folder)
    if own and run in (None, os.path.basename(os.path.abspath(folder))):
        return own
    runs = _runs(folder)
    if not runs and not own:
        names = (name for _, _, files in os.walk(folder) for name in files)
        is_riegeli = any(
            name.endswith(".xplane.riegeli") for name, _ in zip(names, range(10_000), strict=False)
        )
        cause = "No trace (*.xplane.pb, or plugins/profile/<run>/*.xplane.pb) in the directory"
        note = "; it has .xplane.riegeli files, which tfmsg does not read" * is_riegeli
        raise FileNotFoundError(errno.ENOENT, cause + note, folder)
    if run is not None and run not in runs:
        known = ", ".join(sorted(runs)) or "none"
        raise FileNotFoundError(errno.ENOENT, f"No run {run!r} (the runs are {known})", folder)
    return runs[run or _newest(runs)]
