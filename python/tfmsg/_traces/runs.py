"""The profiler's runs below a log directory, and which of them form its newest capture."""

from __future__ import annotations

import errno
import re
from functools import cached_property

from tfmsg import _native
from tfmsg._errors import DecodeError
from tfmsg._storage import Location
from tfmsg._storage.listing import at_once, described, each_once, walk
from tfmsg._traces.filters import checked

_ENDINGS = tuple(f"xplane.{a}{b}" for a in ("pb", "riegeli") for b in ("", ".gz", ".zlib"))
# How far apart the hosts of one capture may name their runs, where no trace tells its time.
_NAMING_SKEW_NS = 5 * 10**9


def host_of(file: Location) -> str:
    """The host that a file's name implies, for a trace that names none."""
    name = file.file_name
    for ending in _ENDINGS:
        if name.lower().endswith(ending):
            return name[: -len(ending)].removesuffix(".") or "unknown"
    return name.rpartition(".")[0] or name or "unknown"


def is_riegeli(file: Location) -> bool:
    return "xplane.riegeli" in file.file_name.lower()


class Fetched(dict[Location, _native.Source]):
    """The remote files that one call has opened, so that it fetches no byte of them twice."""

    def __missing__(self, file: Location) -> _native.Source:
        if (source := file.open_cached()).is_remote:
            self[file] = source
        return source


class Run:
    """A folder of traces. `path` leads to it from the log directory."""

    def __init__(
        self,
        folder: Location,
        path: str,
        files: list[Location],
        limits: _native.Limits | None,
        fetched: Fetched,
    ) -> None:
        self.name, self.path, self._limits, self._fetched = folder.file_name, path, limits, fetched
        self.is_profilers = folder.parts[-3:-1] == ("plugins", "profile")
        # A compressed copy beside its original is the same trace.
        by_host = {(host_of(file), is_riegeli(file)): file for file in reversed(files)}
        self.files = [file for file in files if by_host[host_of(file), is_riegeli(file)] is file]
        self._period: list[tuple[int, int] | None] = []

    @property
    def stated_period_ns(self) -> tuple[int, int] | None:
        """When its first host was recorded, if the trace tells."""
        # Not `cached_property`, whose one lock in Python 3.11 would make all threads take turns.
        self._period = self._period or [self._read_period_ns()]
        return self._period[0]

    def _read_period_ns(self) -> tuple[int, int] | None:
        try:
            source = self._fetched[self.files[0]]
            start, stop = _native.stated_period_ns(source, self._limits)
            if stop is None and (start is not None or source.size_bytes < 1 << 20):
                return _period_of_events(source, self._limits)
        except DecodeError:
            return None  # It is reported if this run is the one read.
        return None if start is None or stop is None else (start, stop)

    @cached_property
    def named_time_ns(self) -> int | None:
        """The profiler names a run for its time, which survives a copy as file times do not."""
        import datetime

        found = re.fullmatch(r"(\d{4})" + r"[_-](\d\d)" * 5, self.name)
        try:
            year, month, day, hour, minute, second = map(int, found.groups() if found else ())
            time = datetime.datetime(year, month, day, hour, minute, second)
            return int(time.timestamp()) * 10**9
        except (ValueError, OverflowError, OSError):
            return None

    @cached_property
    def age(self) -> tuple[bool, float, str]:
        """Greatest for the newest. A loose file of unknown time may be an export of any run."""
        if told := (self.stated_period_ns or (self.named_time_ns,))[0]:
            return True, told, self.path
        return self.is_profilers, max(file.status.changed_s for file in self.files) * 1e9, self.path

    def is_captured_with(self, other: Run) -> bool:
        if self.name == other.name:
            return True
        if self.stated_period_ns and other.stated_period_ns:
            starts, stops = zip(self.stated_period_ns, other.stated_period_ns, strict=True)
            return bool(max(starts) < min(stops))
        return (
            self.named_time_ns is not None
            and other.named_time_ns is not None
            and abs(self.named_time_ns - other.named_time_ns) <= _NAMING_SKEW_NS
            and not set(map(host_of, self.files)) & set(map(host_of, other.files))
        )


def _period_of_events(
    source: _native.Source, limits: _native.Limits | None
) -> tuple[int, int] | None:
    """For a trace that tells no stop, or tells its start only by its lines."""
    options = {"salvage": True, "threads": None, "compression": None, "chunk_bytes": None}
    trace = _native.Trace([(source, "", True)], limits=limits, **options)  # type: ignore[arg-type]
    if (start := trace.start_time_ns()) is None:
        return None
    ends_ps = [line["end_ps"] or 0 for line in trace.lines(checked({}), True).rows(None)]
    return start, start + max(ends_ps, default=0) // 1000 + 1


def runs_below(folder: Location, limits: _native.Limits | None, fetched: Fetched) -> list[Run]:
    runs = []
    for inner, files in walk(folder):
        if traces := each_once(f for f in files if f.file_name.lower().endswith(_ENDINGS)):
            path = "/".join(inner.parts[len(folder.parts) :]) or "."
            runs.append(Run(inner, path, traces, limits, fetched))
    if not runs:
        cause = "No trace (*.xplane.pb or *.xplane.riegeli) in or below the directory"
        raise FileNotFoundError(errno.ENOENT, cause, folder.name)
    return sorted(runs, key=lambda run: run.path)


def newest_first(runs: list[Run]) -> list[Run]:
    if len(runs) < 2:
        return runs
    by_file = {run.files[0]: run for run in runs}
    at_once(lambda file: by_file[file].stated_period_ns, list(by_file))
    undated = [run for run in runs if not (run.stated_period_ns or run.named_time_ns)]
    described([file for run in undated for file in run.files])
    return sorted(runs, key=lambda run: run.age, reverse=True)


def choose(runs: list[Run], wanted: str | None, folder: Location) -> list[Run]:
    """The capture of the newest run or of the one with this name, or the one run at this path."""
    if {run.name for run in runs} == {runs[0].name if wanted is None else wanted}:
        return runs  # One capture, whatever their times.
    if wanted is None:
        capture = newest_first(runs)[:1]
    elif not (capture := [run for run in runs if run.name == wanted]):
        if at_path := [run for run in runs if run.path == wanted.rstrip("/")]:
            return at_path
        known = ", ".join(run.path for run in runs)
        cause = f"No run {wanted!r} (the runs are {known})"
        raise FileNotFoundError(errno.ENOENT, cause, folder.name)
    rest = [run for run in newest_first(runs) if run not in capture]
    for member in capture:  # It grows meanwhile.
        capture += (joined := [run for run in rest if member.is_captured_with(run)])
        rest = [run for run in rest if run not in joined] if joined else rest
    return sorted(capture, key=lambda run: run.path)
