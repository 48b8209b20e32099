"""`read_trace_events`: surveys each file once, then reads each part from its own file only."""

from __future__ import annotations

import collections
import functools
import os
import threading
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any, Unpack
from warnings import warn

from tfmsg import _native
from tfmsg._arguments import integer
from tfmsg._errors import LimitError
from tfmsg._extras import need
from tfmsg._losses import Loss, warn_of
from tfmsg._storage import Path, StorageOptions
from tfmsg._table import Table
from tfmsg._traces import files as trace_files
from tfmsg._traces.filters import Filters, checked
from tfmsg._traces.runs import Fetched
from tfmsg._traces.trace import index, open_trace, opened, stat_requests
from tfmsg.dask._surveys import File, from_parts, in_tasks, shared_files, to_frame
from tfmsg.protos.tensorflow.profiler import XSpace

_EVENTS_PER_PARTITION = 1_000_000
_TRACES_KEPT_OPEN = 4
_LEAST_PS, _MOST_PS = -(2**63), 2**63 - 1
_NO_WINDOW = {"start_ps": None, "end_ps": None, "step": None}
_NESTING_COLUMNS = ("self_ps", "depth")
# In the order of their bits in `stat_type_bits`, where the top bit says that the stat occurs.
_STAT_TYPES = ("int64", "uint64", "float64", "string", "binary")


def read_trace_events(
    source: Path | Iterable[Path],
    *,
    stats: Iterable[str] | Mapping[str, str | None] = (),
    nesting: bool = False,
    events_per_partition: int = _EVENTS_PER_PARTITION,
    run: str | None = None,
    salvage: bool = False,
    threads: int | None = 1,
    compression: str | None = None,
    limits: _native.Limits | None = None,
    storage_options: StorageOptions = None,
    **filters: Unpack[Filters],
) -> Any:
    """The rows of `open_trace(source).events(...)`, in order, as a Dask DataFrame.

    This call indexes each file in a task, to find the common clock and the stats' types. Each
    file is then a partition, or several if it has over `events_per_partition` events. Stats and
    nesting are decoded only where a computation uses them. `threads` is for each task.

    >>> events = read_trace_events("fleet/*.xplane.pb", stats=["hlo_op"], plane="/device:*")
    >>> events.groupby("hlo_op").duration_ps.sum().compute()
    """
    most_events = integer("events_per_partition", events_per_partition, 1) or _EVENTS_PER_PARTITION
    chosen, types = checked(filters), dict(stat_requests(stats))
    # A trace with no events finds any fault in the arguments before a file is read.
    blank = opened(open_trace(XSpace())).native
    blank.events(chosen, list(types.items()), nesting)
    options = {
        "salvage": salvage,
        "threads": threads,
        "compression": compression,
        "limits": limits,
    }
    found = trace_files.find(source, run, storage_options, limits, Fetched())
    files = shared_files(found.files)
    untyped = [name for name, stat_type in types.items() if stat_type is None]
    surveys = in_tasks(functools.partial(_survey, options, chosen, untyped), files)
    surveys = _without_copies(found, surveys, options)
    shifts_ps = _shifts_ps(surveys)
    stretches = _stretches(chosen, surveys, shifts_ps)
    by_file = [chosen | _shifted(stretches, -shift_ps) for shift_ps in shifts_ps]
    bits = [survey.stat_type_bits for survey in surveys]
    if untyped and stretches is not None:
        timed = [(survey.file, own) for survey, own in zip(surveys, by_file, strict=True)]
        bits = in_tasks(functools.partial(_type_bits, options, untyped), timed)
    types |= {name: _stat_type(name, own) for name, *own in zip(untyped, *bits, strict=True)}
    warn_of([loss for survey in surveys for loss in survey.losses], stacklevel=2)
    if all(survey.unmatched for survey in surveys):
        warn(surveys[0].unmatched[0], stacklevel=2)

    schema = Table(blank.events(checked({}), list(types.items()), nesting)).schema
    usual = len(blank.events(checked({}), [], False).columns())
    stat_columns = dict(zip(schema.names[usual:], types.items(), strict=False))
    parts, first_event_id = [], 0
    for survey, shift_ps, own_filters in zip(surveys, shifts_ps, by_file, strict=True):
        count = 0 if survey.unmatched else -(-survey.num_events_on_chosen_lines // most_events)
        place = (survey.file, options, own_filters, stat_columns, first_event_id, shift_ps)
        parts += [_Part(*place, shard=(at, count)) for at in range(count)]
        first_event_id += survey.num_events
    # A frame needs a partition, even if it has no rows.
    parts = parts or [_Part(surveys[0].file, options, chosen, stat_columns, 0, 0, (0, 1))]
    return from_parts(_read_part, parts, schema, "read-trace-events")


@dataclass(frozen=True)
class _Survey:
    """What one file adds to the whole trace. Times are on the file's own clock."""

    file: File
    hosts: list[str]
    num_events: int
    num_events_on_chosen_lines: int
    start_time_ns: int | None
    # Of the stats with no type, where no time filter has a say in them.
    stat_type_bits: list[int]
    has_device_steps: bool
    step_spans_ps: dict[tuple[str, str], list[tuple[int, int]]]
    unmatched: list[str]
    losses: list[Loss]


def _survey(
    options: dict[str, Any], filters: dict[str, object], stats: list[str], file: File
) -> _Survey:
    trace = _kept_open(file, options)
    steps = [] if filters["step"] is None else trace.table("steps", checked({}), {}).rows(None)
    lines = trace.lines(filters | _NO_WINDOW | {"name": None}, False).rows(None)
    spans_ps: dict[tuple[str, str], list[tuple[int, int]]] = {}
    for step in steps:
        if step["step"] == filters["step"]:
            span = step["start_ps"], step["start_ps"] + step["duration_ps"]
            spans_ps.setdefault((step["host"], step["plane"]), []).append(span)
    is_timed = any(filters[key] is not None for key in _NO_WINDOW)
    return _Survey(
        file=file,
        hosts=trace.hosts(),
        num_events=trace.num_events(),
        num_events_on_chosen_lines=sum(line["num_events"] for line in lines),
        start_time_ns=trace.start_time_ns(),
        stat_type_bits=[] if is_timed else trace.stat_type_bits(filters, stats),
        has_device_steps=any(step["plane"].startswith("/device:") for step in steps),
        step_spans_ps=spans_ps,
        unmatched=trace.events(filters | _NO_WINDOW, [], False).notes(),
        losses=[Loss(*loss) for loss in trace.losses()],
    )


def _without_copies(
    found: trace_files.Found, surveys: list[_Survey], options: dict[str, Any]
) -> list[_Survey]:
    """Only files that share a host can be copies, so only those are opened together."""
    counts = collections.Counter(host for survey in surveys for host in survey.hosts)
    suspects = [
        file
        for file, survey in zip(found.files, surveys, strict=True)
        if file in found.unnamed and any(counts[host] > 1 for host in survey.hosts)
    ]
    if len(suspects) < 2:
        return surveys
    kept = trace_files.without_copies(found._replace(files=suspects), index(suspects, **options))
    pairs = zip(found.files, surveys, strict=True)
    return [survey for file, survey in pairs if file in kept or file not in suspects]


def _type_bits(
    options: dict[str, Any], stats: list[str], chosen: tuple[File, dict[str, object]]
) -> list[int]:
    return _kept_open(chosen[0], options).stat_type_bits(chosen[1], stats)


def _stat_type(name: str, bits_by_file: Iterable[int]) -> str:
    if not (bits := functools.reduce(int.__or__, bits_by_file)):
        warn(f"no chosen event has a stat {name!r}", stacklevel=3)
        return "string"
    return next(fit for bit, fit in enumerate(_STAT_TYPES) if not bits >> bit & 1)


def _shifts_ps(surveys: list[_Survey]) -> list[int]:
    """How long after the earliest file each one starts. One with no start time is not moved."""
    starts = [survey.start_time_ns for survey in surveys]
    origin_ns = min((start for start in starts if start is not None), default=0)
    shifts_ps = [0 if start is None else (start - origin_ns) * 1000 for start in starts]
    for survey, shift_ps in zip(surveys, shifts_ps, strict=True):
        if shift_ps > _MOST_PS and survey.num_events:
            raise _too_late(survey.file)
    return shifts_ps


def _too_late(file: File) -> LimitError:
    cause = "over 106 days from the trace's start, more than 64 bits of picoseconds hold"
    return LimitError(f"{file.location.name}: its events lie {cause}", file.location.name)


def _stretches(
    filters: Mapping[str, Any], surveys: list[_Survey], shifts_ps: list[int]
) -> list[tuple[int, int]] | None:
    """The time that the filters leave, on the common clock. A step spans all its hosts."""
    if all(filters[key] is None for key in _NO_WINDOW):
        return None
    start = _LEAST_PS if filters["start_ps"] is None else filters["start_ps"]
    end = _MOST_PS if filters["end_ps"] is None else filters["end_ps"]
    if filters["step"] is None:
        return [(start, end)]
    on_device = any(survey.has_device_steps for survey in surveys)
    # A number can come again, in a later epoch.
    edges: dict[int, list[int]] = collections.defaultdict(list)
    for survey, shift_ps in zip(surveys, shifts_ps, strict=True):
        for spans in survey.step_spans_ps.values() if survey.has_device_steps == on_device else ():
            for repeat, span in enumerate(spans):
                edges[repeat] += [edge + shift_ps for edge in span]
    if not edges:
        warn(f"there is no step {filters['step']}", stacklevel=3)
    return [(max(start, min(own)), min(end, max(own))) for own in edges.values()]


def _shifted(stretches: list[tuple[int, int]] | None, by_ps: int) -> dict[str, object]:
    moved = [tuple(max(edge + by_ps, _LEAST_PS) for edge in span) for span in stretches or ()]
    return {**_NO_WINDOW, "stretches": None if stretches is None else moved}


@dataclass(frozen=True)
class _Part:
    """One partition. Its filters are on the file's own clock."""

    file: File
    options: dict[str, Any]
    filters: dict[str, object]
    stat_columns: dict[str, tuple[str, str | None]]
    first_event_id: int
    shift_ps: int
    shard: tuple[int, int]


class _Unremarked(Table):
    """A filter that matches nothing in one file is no news."""

    def __init__(self, table: _native.Table) -> None:
        self._opened = table


def _read_part(part: _Part, columns: list[str]) -> Any:
    part.file.location.check_unchanged()
    stats = {column: stat for column, stat in part.stat_columns.items() if column in columns}
    nested = _NESTING_COLUMNS if set(_NESTING_COLUMNS) & set(columns) else ()
    trace = _kept_open(part.file, part.options)
    events = trace.events(part.filters, list(stats.values()), bool(nested), part.shard)
    table = _Unremarked(events).to_arrow()
    # A stat's column is named apart from the other stats, some of which may be left out here.
    usual = table.column_names[: table.num_columns - len(stats) - len(nested)]
    table = table.rename_columns([*usual, *stats, *nested]).select(columns)
    for column, offset in (("event_id", part.first_event_id), ("start_ps", part.shift_ps)):
        if offset and column in columns:
            try:
                moved = need("pyarrow.compute", "dask").add_checked(table[column], offset)
            except ValueError:
                raise _too_late(part.file) from None
            table = table.set_column(columns.index(column), column, moved)
    return to_frame(table)


class _Slot:
    """Holds one open trace. Tasks that want it at the same time wait for the first to open it."""

    def __init__(self) -> None:
        self.lock = threading.Lock()
        self.trace: _native.Trace | None = None


@functools.lru_cache(maxsize=_TRACES_KEPT_OPEN)
def _slot(process_id: int, file: str, options: str) -> _Slot:
    """Slots are kept apart by process, since a lock can be held at the moment of a fork."""
    return _Slot()


def _kept_open(file: File, options: dict[str, Any]) -> _native.Trace:
    slot = _slot(os.getpid(), file.token, need("dask.base", "dask").tokenize(options))
    with slot.lock:
        if slot.trace is None:
            slot.trace = index([file.location], **options)
        return slot.trace
