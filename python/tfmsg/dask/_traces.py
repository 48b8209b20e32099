"""`read_trace_events`."""

from collections.abc import Iterable, Mapping
from typing import Any, Unpack

from tfmsg import _native
from tfmsg._arguments import integer
from tfmsg._storage import Path, StorageOptions
from tfmsg._traces.filters import Filters
from tfmsg._traces.trace import open_trace
from tfmsg.dask._frames import as_frame

_EVENTS_PER_PARTITION = 1_000_000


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

    This call opens the trace to plan its partitions: one for each host, or more where that would
    pass `events_per_partition`. Stats and nesting are decoded only where a computation uses them.
    `threads` is for each task.

    >>> events = read_trace_events("fleet/*.xplane.pb", stats=["hlo_op"], plane="/device:*")
    >>> events.groupby("hlo_op").duration_ps.sum().compute()
    """
    most_events = integer("events_per_partition", events_per_partition, 1) or _EVENTS_PER_PARTITION
    threads = integer("threads", threads, least=1)
    with open_trace(
        source,
        run=run,
        salvage=salvage,
        compression=compression,
        limits=limits,
        storage_options=storage_options,
    ) as trace:
        events = trace.events(stats=stats, nesting=nesting, **filters)
        count = max(1, len(trace.hosts), -(-trace.num_events // most_events))
        return as_frame(events, count, "read-trace-events", threads=threads)
