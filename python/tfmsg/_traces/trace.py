"""`open_trace` and `Trace`."""

from __future__ import annotations

import functools
from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING, Any, Literal, Self, Unpack
from warnings import warn

from tfmsg import _native
from tfmsg._arguments import integer, rate, strings
from tfmsg._formats import TABLE_FORMATS, format_of, split_suffix
from tfmsg._losses import Loss, as_losses, warn_of
from tfmsg._storage import Location, Path, Sources, StorageOptions, refuse_input
from tfmsg._storage.output import whole_file
from tfmsg._table import Table
from tfmsg._traces import files as trace_files
from tfmsg._traces.filters import Filters, checked
from tfmsg._traces.opened import Opened
from tfmsg._traces.partitions import Events
from tfmsg._traces.runs import Fetched

if TYPE_CHECKING:
    from tfmsg._native import MutableMessage
    from tfmsg.protos.tensorflow.profiler import XSpace
    from tfmsg.protos.xla import HloProto


def open_trace(
    source: Sources | XSpace | MutableMessage | Iterable[XSpace | MutableMessage],
    *,
    run: str | None = None,
    salvage: bool = False,
    threads: int | None = None,
    compression: str | None = None,
    limits: _native.Limits | None = None,
    storage_options: StorageOptions = None,
) -> Trace:
    """Index a profiler trace: a file, bytes, an XSpace, a directory, or a list or glob of them.

    In a log directory the newest run is read, unless `run` names another; its hosts form one
    trace. `salvage` reads what it can of a cut trace, and warns of what is lost. `threads` is
    all cores by default. A path may be an fsspec URL, whose filesystem gets `storage_options`.

    >>> open_trace("logs/").top(limit=10)
    """
    found = trace_files.find(source, run, storage_options, limits, fetched := Fetched())
    options: dict[str, Any] = {
        "salvage": salvage,
        "threads": integer("threads", threads, least=1),
        "compression": compression,
        "limits": limits,
    }
    native = index(found.files, fetched, **options)
    if len(files := trace_files.without_copies(found, native)) < len(found.files):
        native = index(files, fetched, **options)
    trace = Trace(native, found._replace(files=files), options)
    warn_of(trace.losses, stacklevel=2)
    return trace


def index(
    files: list[Location], fetched: Fetched, chunk_bytes: int | None = None, **options: Any
) -> _native.Trace:
    return _native.Trace(trace_files.as_inputs(files, fetched), chunk_bytes=chunk_bytes, **options)


class Trace:
    """An open trace, from `open_trace`. It holds the metadata; each query scans the events.

    Queries take these filters as keywords. They choose rows, and do not change self time.

    - `host`, `plane`, `line`, `name`: a glob or a list of globs, with `*` and `?`.
    - `start_ps`, `end_ps`: events that overlap this window.
    - `step`: events that overlap this step's window, and the ops that it launched.
    """

    __module__ = "tfmsg"

    def __init__(
        self, native: _native.Trace, found: trace_files.Found, options: dict[str, Any]
    ) -> None:
        self._indexed: _native.Trace | None = native
        self._found, self._options = found, options

    def _table(self, table: _native.Table) -> Table:
        return Table(table, self._found.files, stacklevel=4)

    def _divisible(self, table: _native.Table, *query: Any) -> Table:
        """`query` is the filters, the stats and the nesting, as `Events` holds them."""
        whole = Events(self._found.files, [], self._options, *query)
        return Table(table, whole.files, 4, functools.partial(whole.divide, self._open))

    def _analysis(
        self, name: str, filters: Filters, limit: int | None = None, **arguments: object
    ) -> Table:
        """A table of `crates/profile/src/analysis`."""
        table = opened(self).table(name, filters, limit=integer("limit", limit, 0), **arguments)
        return Table(table, self._found.files, stacklevel=4)

    @property
    def runs(self) -> list[str]:
        """The runs of a log directory that were read, as folders within it."""
        return list(self._found.runs)

    @property
    def other_runs(self) -> list[str]:
        """The runs that were not read, newest first. `open_trace(..., run=)` takes each."""
        return list(self._found.other_runs)

    @property
    def _open(self) -> _native.Trace:
        if self._indexed is None:
            raise ValueError("the trace is closed")
        return self._indexed

    @property
    def hosts(self) -> list[str]:
        return self._open.hosts()

    @property
    def num_events(self) -> int:
        return self._open.num_events()

    @property
    def start_time_ns(self) -> int | None:
        """The epoch time from which `start_ps` counts, if the trace tells it."""
        return self._open.start_time_ns()

    @property
    def errors(self) -> list[str]:
        """The errors that the profiler recorded."""
        return self._open.errors()

    @property
    def warnings(self) -> list[str]:
        """The warnings that the profiler recorded."""
        return self._open.warnings()

    @property
    def losses(self) -> list[Loss]:
        """What `salvage=True` had to leave out."""
        return as_losses(self._open.losses())

    def planes(self, **filters: Unpack[Filters]) -> Table:
        """A row for each plane, with its number of events."""
        return self._table(self._open.planes(checked(filters)))

    def lines(self, **filters: Unpack[Filters]) -> Table:
        """A row for each line, with its number of events."""
        return self._table(self._open.lines(checked(filters), False))

    def events(
        self,
        *,
        stats: Iterable[str] | Mapping[str, str | None] = (),
        nesting: bool = False,
        **filters: Unpack[Filters],
    ) -> Table:
        """A row for each event, in file order.

        Each of `stats` adds a column. A dict gives their types, which spares a pass to find them.
        `nesting` adds `self_ps` and `depth`.

        >>> trace.events(plane="/device:*", stats={"hlo_op": "string", "flops": "int64"})
        """
        chosen, requests = checked(filters), stat_requests(stats)
        return self._divisible(
            self._open.events(chosen, requests, nesting), chosen, requests, nesting
        )

    def stats(self, **filters: Unpack[Filters]) -> Table:
        """A row for each stat of each event: its own, then its metadata's."""
        chosen = checked(filters)
        return self._divisible(self._open.stats(chosen), chosen, None, False)

    def stat_names(self, **filters: Unpack[Filters]) -> Table:
        """A row for each stat of the chosen events and planes: its type, count and an example.

        >>> trace.stat_names(line="XLA Ops")
        """
        return self._analysis("stat_names", filters)

    def top(
        self,
        *,
        limit: int | None = None,
        sort: str = "self_ps",
        group_by: str | Iterable[str] = "name",
        **filters: Unpack[Filters],
    ) -> Table:
        """Counts and times by name, or by any columns of `events` and stats, largest first.

        >>> trace.top(limit=5, group_by=["line", "hlo_op"], sort="total_ps")
        """
        columns = strings("group_by", group_by)
        return self._table(
            self._open.top(checked(filters), integer("limit", limit, 0), sort, columns)
        )

    def ops(
        self, *, limit: int | None = None, per_step: bool = False, **filters: Unpack[Filters]
    ) -> Table:
        """Time by op, summed over devices, largest self time first.

        `per_step` splits each op by the step that launched it; `placement` says how that was
        found. Here the `name` filter matches the op's name.

        >>> trace.ops(limit=10)
        """
        return self._analysis("ops", filters, limit, per_step=bool(per_step))

    def scopes(
        self, depth: int | None = None, *, limit: int | None = None, **filters: Unpack[Filters]
    ) -> Table:
        """Op time by `jax.named_scope` or `tf.name_scope`, forward and backward, largest first.

        A scope includes those within it. `depth` keeps only so many levels.

        >>> trace.scopes(depth=1)
        """
        return self._analysis("scopes", filters, limit, depth=integer("depth", depth, 1))

    def source_lines(self, *, limit: int | None = None, **filters: Unpack[Filters]) -> Table:
        """Op time by the line of Python that made the op, largest first."""
        return self._analysis("source_lines", filters, limit)

    def steps(self, **filters: Unpack[Filters]) -> Table:
        """A row for each step of each plane that has steps, with its time as a clock tells it."""
        return self._analysis("steps", filters)

    def breakdown(self, per_step: bool = False, **filters: Unpack[Filters]) -> Table:
        """Each device's time, split into compute, collectives, copies, compiling, input and idle.

        >>> trace.breakdown(per_step=True).to_polars()
        """
        return self._analysis("breakdown", filters, per_step=bool(per_step))

    def verdict(self, **filters: Unpack[Filters]) -> Table:
        """One row: whether the steps are bound by compiling, input, the host or the device."""
        return self._analysis("verdict", filters)

    def compilations(self, **filters: Unpack[Filters]) -> Table:
        """A row for each compilation or retrace. Here the `name` filter matches the function."""
        return self._analysis("compilations", filters)

    def input_pipeline(self, **filters: Unpack[Filters]) -> Table:
        """A row for each stage of tf.data, with the bottleneck first."""
        return self._analysis("input_pipeline", filters)

    def diagnose(self, **filters: Unpack[Filters]) -> Table:
        """Why the steps are slow: a row for each finding, costliest first. A healthy run has none.

        >>> for finding in trace.diagnose().to_pylist():
        ...     print(finding["kind"], finding["message"])
        """
        return self._analysis("diagnose", filters)

    def roofline(
        self,
        peak_flops: float | None = None,
        peak_bandwidth: float | None = None,
        *,
        limit: int | None = None,
        **filters: Unpack[Filters],
    ) -> Table:
        """Each op's FLOP/s and bytes/s, their shares of the peaks, and which bounds it.

        The peaks, in FLOP/s and bytes/s, replace those that the trace tells. A CPU has none.

        >>> trace.roofline(peak_flops=2e11, peak_bandwidth=4e10)
        """
        return self._analysis("roofline", filters, limit, **_peaks(peak_flops, peak_bandwidth))

    def kernels(self, *, limit: int | None = None, **filters: Unpack[Filters]) -> Table:
        """GPU time by kernel, op and launch settings. `tensor_cores` is a guess from the name."""
        return self._analysis("kernels", filters, limit)

    def memory(self, **filters: Unpack[Filters]) -> Table:
        """A row for each allocation and release, in time order. Here `name` is the allocator's."""
        return self._analysis("memory", filters)

    def memory_peaks(self, **filters: Unpack[Filters]) -> Table:
        """Each allocator's peak, with its capacity. Here `name` matches the allocator."""
        return self._analysis("memory_peaks", filters)

    def program_memory(self, *, host: str | Iterable[str] | None = None) -> Table:
        """The peak that the compiler planned for each program. It needs only the HLO."""
        return self._analysis("program_memory", {"host": host})

    def peak_buffers(self, program: str, *, host: str | Iterable[str] | None = None) -> Table:
        """The buffers alive at a program's planned peak, largest first.

        `program` is a key of `hlo_modules()`, as in the `program` column of `program_memory()`.

        >>> trace.peak_buffers("jit_step(7)")
        """
        if not isinstance(program, str):
            raise TypeError(f"program is a key of hlo_modules(), not {type(program).__name__}")
        return self._analysis("peak_buffers", {"host": host}, program=program)

    def placement(self, **filters: Unpack[Filters]) -> Table:
        """How `ops(per_step=True)` found the ops' steps: a row for each method, and `unplaced`."""
        return self._analysis("placement", filters)

    def diff(
        self,
        other: Trace,
        *,
        by: Literal["op", "scope", "source"] = "op",
        depth: int | None = None,
        limit: int | None = None,
        per_step: bool = False,
        **filters: Unpack[Filters],
    ) -> Table:
        """Self time here and in `other`, the trace after, largest change first.

        `by` compares ops, scopes down to `depth`, or source lines. With `per_step`, times and
        counts are means over each trace's steps.

        >>> before.diff(after, by="scope", per_step=True)
        """
        if depth is not None and by != "scope":
            raise ValueError("a depth is for a comparison by scope")
        if not isinstance(other, Trace):
            raise TypeError(f"other must be a Trace from open_trace, not {type(other).__name__}")
        arguments = {
            "other": other._open,
            "by": str(by),
            "depth": integer("depth", depth, 1),
            "limit": integer("limit", limit, 0),
            "per_step": bool(per_step),
        }
        table = self._open.table("diff", checked(filters), arguments)
        return Table(table, self._found.files + other._found.files)

    def hlo_modules(self) -> dict[str, HloProto]:
        """The compiled programs in the trace, by `module(program_id)`."""
        return self._open.hlo_modules()

    def export(
        self,
        path: Path,
        *,
        stats: Iterable[str] | Mapping[str, str | None] = (),
        nesting: bool = False,
        **filters: Unpack[Filters],
    ) -> None:
        """Write the chosen events, in the format that the name implies, in bounded memory.

        .pftrace (or .perfetto-trace) and .json are for Perfetto, and .xplane.pb is a smaller or
        merged trace. .parquet, .csv and .jsonl hold `events(stats=stats, nesting=nesting)`. Add
        .gz to compress any but Parquet.

        >>> trace.export("step7.pftrace", step=7)
        """
        refuse_input(path, self._found.files)
        suffix, compression = split_suffix(path)
        if format_of(path) in TABLE_FORMATS:
            self.events(stats=stats, nesting=nesting, **filters).write(path)
            return
        if suffix not in (".pftrace", ".perfetto-trace", ".json", ".pb"):
            known = ".pftrace, .json, .xplane.pb, .parquet, .csv or .jsonl"
            raise ValueError(f"{path}: an export is {known}")
        if stats or nesting:
            raise ValueError(f"stats and nesting are for tables; {path} gets every stat")
        with whole_file(path) as file:
            notes = self._open.export(checked(filters), file, suffix, compression)
        for note in notes:
            warn(note, stacklevel=2)

    def report(
        self,
        path: Path,
        *,
        peak_flops: float | None = None,
        peak_bandwidth: float | None = None,
        **filters: Unpack[Filters],
    ) -> None:
        """Write one offline HTML file: findings, steps, scopes, a timeline, ops, roofline, memory.

        The peaks are those of `roofline`.

        >>> trace.report("report.html")
        """
        from tfmsg._traces.report import write_report

        refuse_input(path, self._found.files)
        write_report(opened(self), path, filters, _peaks(peak_flops, peak_bandwidth))

    def close(self) -> None:
        """Let go of the files. A table made earlier keeps them until it is gone."""
        self._indexed = None
        for file in self._found.files:
            file.release()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __repr__(self) -> str:
        if self._indexed is None:
            return "<Trace, closed>"
        return f"<Trace of {self.num_events:,} events on {self.hosts}>"

    def _repr_html_(self) -> str | None:
        """In a notebook, the head of the report."""
        from tfmsg._traces.report import head_as_html

        return None if self._indexed is None else head_as_html(opened(self))

    def __reduce__(self) -> tuple[object, ...]:
        from tfmsg._pickles import load_tied_trace

        files = self._found.files
        if not all(file.address and file.status.kind == "file" for file in files):
            raise TypeError("only a trace that was opened from paths can be pickled")
        tied = [(file.address, file.storage_options, file.status[1:3]) for file in files]
        return load_tied_trace, (1, tied, dict(self._options))


def opened(trace: Trace) -> Opened:
    """The one way for the rest of tfmsg to reach what a trace keeps from its users."""
    return Opened(trace._open, trace._found.files)  # noqa: SLF001


def _peaks(flops: object, bandwidth: object) -> dict[str, float | None]:
    given = {"peak_flops": flops, "peak_bandwidth": bandwidth}
    return {argument: rate(argument, value) for argument, value in given.items()}


def stat_requests(stats: Iterable[str] | Mapping[str, str | None]) -> list[tuple[str, str | None]]:
    types = stats if isinstance(stats, Mapping) else {}
    return [(name, types.get(name)) for name in dict.fromkeys(strings("stats", stats))]
