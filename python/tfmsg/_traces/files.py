"""The files that form a trace: those named, and those of each directory's newest capture."""

from __future__ import annotations

from collections.abc import Iterable
from typing import NamedTuple
from warnings import warn

from tfmsg import _native
from tfmsg._errors import TruncatedError
from tfmsg._storage import Location, StorageOptions, expand
from tfmsg._storage.listing import at_once, each_once
from tfmsg._storage.local import InMemory
from tfmsg._storage.resolving import is_single
from tfmsg._traces.runs import Fetched, choose, host_of, is_riegeli, newest_first, runs_below

# A trace of more files than this opens each on need.
_MOST_HELD_OPEN = 16


class Found(NamedTuple):
    files: list[Location]
    # The files that no one named, as a directory gave them.
    unnamed: list[Location]
    runs: list[str]
    other_runs: list[str]


class _Space(InMemory):
    """An XSpace's bytes, which may be empty."""


def _with_spaces_as_bytes(source: object) -> object:
    if isinstance(source := _native.frozen(source), _native.Message):
        if type(source) is not _native.message_type("tensorflow.profiler.XSpace"):
            raise TypeError(f"a trace is an XSpace, not {type(source).__qualname__}")
        return _Space(source.to_bytes())
    if isinstance(source, Iterable) and not is_single(source):
        return list(map(_with_spaces_as_bytes, source))
    return source


def find(
    source: object,
    run: str | None,
    options: StorageOptions,
    limits: _native.Limits | None,
    fetched: Fetched,
) -> Found:
    found = Found([], [], [], [])
    for single in expand(_with_spaces_as_bytes(source), options):
        if not single.is_folder:
            found.files.append(single)
            continue
        runs = runs_below(single, limits, fetched)
        capture = choose(runs, run, single)
        files = [file for member in capture for file in member.files]
        found.files.extend(files)
        found.unnamed.extend(files)
        found.runs.extend(member.path for member in capture)
        others = newest_first([other for other in runs if other not in capture])
        found.other_runs.extend(other.path for other in others)
    if run is not None and not found.runs:
        raise ValueError("run chooses within a log directory, and the source is not one")
    return found._replace(files=each_once(found.files))


def as_inputs(files: list[Location], fetched: Fetched) -> list[tuple[_native.Source, str, bool]]:
    """For each its bytes, the host to assume, and whether it may be empty."""
    is_many = len(files) > _MOST_HELD_OPEN
    return at_once(lambda f: _as_input(f, fetched[f].pooled() if is_many else fetched[f]), files)


def _as_input(file: Location, source: _native.Source) -> tuple[_native.Source, str, bool]:
    if not source.size_bytes and file.address and file.status.kind == "file":
        beside = file.parent.join(f"{host_of(file)}.trace.json.gz")
        if file.on_disk and beside.exists:
            raise TruncatedError(
                f"{file.name}: the trace is empty: it ends at byte 0; the profiler can leave an "
                "empty file when a capture passes 2 GB, so record a shorter one, or open "
                f"{beside.file_name}, which lies beside it, in Perfetto",
                file.name,
                0,
            )
    return source, host_of(file), isinstance(file, _Space)


def without_copies(found: Found, trace: _native.Trace) -> list[Location]:
    """Leave out what a directory holds of a recording twice, such as an export beside its source.

    `trace` is of `found.files`. Where it is not plain which file is the original, raise.
    """
    if len(found.unnamed) < 2:
        return found.files
    files, hosts, unnamed = found.files, trace.hosts_by_input(), set(map(id, found.unnamed))

    def rank(index: int) -> tuple[int, int, int]:
        # No export is a Riegeli file, and its size says nothing beside a plain file's.
        file = files[index]
        return 2 * is_riegeli(file) + (hosts[index] == [host_of(file)]), file.size_bytes, -index

    originals: dict[int, list[int]] = {}
    for pair in trace.copies():
        copy, original = sorted(pair, key=rank)
        # With no clock, two processes of one host could by chance have an event alike.
        is_beside = files[copy].parts[:-1] == files[original].parts[:-1]
        if {id(files[index]) for index in pair} <= unnamed and (is_beside or trace.start_time_ns()):
            originals.setdefault(copy, []).append(original)
    for copy, others in originals.items():
        is_plain = all(rank(other)[0] or rank(other)[1] == rank(copy)[1] for other in others)
        kept = {host for index, own in enumerate(hosts) if index not in originals for host in own}
        same = f"{files[copy].name} holds events of {files[others[0]].name} again"
        if not is_plain or not kept.issuperset(hosts[copy]):
            raise ValueError(f"{same}; move one of them away, or name the files to read")
        warn(f"{same}, and is left out", stacklevel=3)
    return [file for index, file in enumerate(files) if index not in originals]
