"""The dumps of `tf.debugging.experimental.enable_dump_debug_info`."""

from __future__ import annotations

import errno
import os
import warnings
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from traceback import FrameSummary, StackSummary
from typing import TYPE_CHECKING, Any

from tfmsg import _sources
from tfmsg._errors import DataLossWarning, TruncatedError
from tfmsg._health import HEALTH_MODES, fault_in
from tfmsg._records import read_records
from tfmsg.protos.tensorflow import (
    CodeLocation,
    DebugEvent,
    DebuggedSourceFile,
    TensorDebugMode,
    TensorProto,
)

if TYPE_CHECKING:
    from tfmsg._native import Limits

_PARTS = (
    "metadata",
    "source_files",
    "stack_frames",
    "graphs",
    "execution",
    "graph_execution_traces",
)


@dataclass(frozen=True)
class BadTensor:
    """An op's output that held a NaN or an infinity.

    `op_name` is None for an eager op, whose `stack` is where it ran; for an op of a graph it is
    where the op was made. The counts are None in a mode that records none.
    """

    op_type: str
    op_name: str | None
    output_slot: int
    nan_count: int | None
    inf_count: int | None
    wall_time: float
    stack: StackSummary


@dataclass
class _Worker:
    """One process's files, which share a prefix."""

    prefix: str
    files: dict[str, str]
    options: dict[str, Any]

    def events(self, part: str) -> Iterator[DebugEvent]:
        try:
            if part in self.files:
                yield from read_records(self.files[part], DebugEvent, **self.options)
        except TruncatedError as error:
            warnings.warn(f"{error}; the records before it are used", DataLossWarning, stacklevel=2)

    @cached_property
    def header(self) -> DebugEvent:
        return next(self.events("metadata"), DebugEvent())

    @property
    def run(self) -> str:
        """The run's id. Old dumps have none, and then each prefix is a run."""
        return self.header.debug_metadata.tfdbg_run_id or os.path.basename(self.prefix)

    @cached_property
    def source_files(self) -> list[DebuggedSourceFile]:
        files = (event.source_file for event in self.events("source_files"))
        return [
            DebuggedSourceFile(host=file.host_name, file_path=file.file_path, lines=file.lines)
            for file in files
        ]

    def frames(self) -> Iterator[tuple[str, FrameSummary]]:
        for event in self.events("stack_frames"):
            place = event.stack_frame_with_id.file_line_col
            is_known = 0 <= place.file_index < len(self.source_files)
            file = (
                self.source_files[place.file_index]
                if is_known
                else DebuggedSourceFile(file_path="<unknown>")
            )
            # An empty line, unlike None, keeps `traceback` from reading a local file of that name.
            line = file.lines[place.line - 1] if 0 < place.line <= len(file.lines) else ""
            yield (
                event.stack_frame_with_id.id,
                FrameSummary(file.file_path, place.line, place.func, line=line),
            )


class DebugDump:
    """One run of a debug dump, over all its workers, from `open_debug_dump`."""

    __module__ = "tfmsg"

    def __init__(self, workers: list[_Worker], runs: list[str]) -> None:
        self._workers = workers
        self.run = workers[0].run
        self.runs = runs

    @property
    def workers(self) -> list[str]:
        """The prefix of each worker's file names."""
        return [os.path.basename(worker.prefix) for worker in self._workers]

    @property
    def source_files(self) -> list[DebuggedSourceFile]:
        return [file for worker in self._workers for file in worker.source_files]

    @cached_property
    def _frames(self) -> dict[str, FrameSummary]:
        return dict(frame for worker in self._workers for frame in worker.frames())

    def stack(self, code_location: CodeLocation) -> StackSummary:
        """The frames of a location, outermost first, with their lines as the dump holds them."""
        if not isinstance(code_location, CodeLocation):
            raise TypeError(f"expected a CodeLocation, not {type(code_location).__qualname__}")
        unknown = FrameSummary("<unknown>", 0, "<frame missing from the dump>", line="")
        return StackSummary.from_list(
            [self._frames.get(id, unknown) for id in code_location.stack_frame_ids]
        )

    def _events(self, part: str) -> Iterator[DebugEvent]:
        return (event for worker in self._workers for event in worker.events(part))

    @cached_property
    def _findings(self) -> tuple[list[BadTensor], set[int]]:
        """The bad tensors, and the modes that were met, from one pass."""
        creations = (
            event.graph_op_creation
            for event in self._events("graphs")
            if event.has_graph_op_creation()
        )
        graph_ops = {(op.graph_id, op.op_name): (op.op_type, op.code_location) for op in creations}
        bad: list[BadTensor] = []
        modes: set[int] = set()

        def check(
            event: DebugEvent,
            mode: int,
            tensor: TensorProto,
            op: tuple[str, CodeLocation],
            name: str | None,
            slot: int,
        ) -> None:
            if fault := fault_in(mode, tensor, self._workers[0].options["limits"]):
                bad.append(BadTensor(op[0], name, slot, *fault, event.wall_time, self.stack(op[1])))

        for event in self._events("graph_execution_traces"):
            trace = event.graph_execution_trace
            modes.add(trace.tensor_debug_mode)
            op = graph_ops.get(
                (trace.tfdbg_context_id, trace.op_name), ("<unknown>", CodeLocation())
            )
            check(
                event,
                trace.tensor_debug_mode,
                trace.tensor_proto,
                op,
                trace.op_name,
                trace.output_slot,
            )
        for event in self._events("execution"):
            run = event.execution
            modes.add(run.tensor_debug_mode)
            for slot, tensor in enumerate(run.tensor_protos):
                check(
                    event,
                    run.tensor_debug_mode,
                    tensor,
                    (run.op_type, run.code_location),
                    None,
                    slot,
                )
        return sorted(bad, key=lambda tensor: tensor.wall_time), modes

    @property
    def tensor_debug_modes(self) -> list[str]:
        """The modes in which ops were recorded, such as "FULL_HEALTH"."""
        return [mode.name for mode in TensorDebugMode if mode in self._findings[1]]

    @property
    def records_health(self) -> bool:
        """Whether any op was recorded in a mode that tells NaNs and infinities."""
        return bool(self._findings[1] & HEALTH_MODES)

    def bad_tensors(self) -> list[BadTensor]:
        """The outputs that held a NaN or an infinity, in order of time.

        Warns if the dump's mode records no such thing.
        """
        if not self.records_health:
            modes = " and ".join(self.tensor_debug_modes)
            cause = (
                f"the mode {modes} records no health"
                if modes
                else "the dump records no op that ran"
            )
            warnings.warn(f"{cause}; record with tensor_debug_mode='FULL_HEALTH'", stacklevel=2)
        return list(self._findings[0])

    def __repr__(self) -> str:
        return f"<DebugDump of run {self.run!r}, workers {self.workers}>"


def open_debug_dump(
    path: _sources.Path,
    run: str | None = None,
    *,
    limits: Limits | None = None,
    storage_options: Mapping[str, Any] | None = None,
) -> DebugDump:
    """Open a debug dump's folder. Of several runs the newest is taken, unless `run` names one.

    A missing file or a half-written last record gives a `DataLossWarning`, and the rest is used.

    >>> first = open_debug_dump("dump/").bad_tensors()[0]
    >>> print(first.op_type, *first.stack.format())
    """
    folder, options = os.fsdecode(path), {"limits": limits, "storage_options": storage_options}
    workers: dict[str, _Worker] = {}
    for file in (
        _sources.walk(folder, storage_options)
        if _sources.is_folder(folder, storage_options)
        else []
    ):
        prefix, _, part = _sources.own_path(file).rpartition(".")
        name = os.path.basename(prefix)
        # On a foreign disk or in an archive, macOS puts a `._` file beside each file.
        if part in _PARTS and "tfdbg_events" in name and not name.startswith("._"):
            workers.setdefault(prefix, _Worker(prefix, {}, options)).files[part] = file
    if not workers:
        raise FileNotFoundError(
            errno.ENOENT, "Not a directory with a debug dump (tfdbg_events.*)", folder
        )
    by_run: dict[str, list[_Worker]] = {}
    for worker in sorted(workers.values(), key=lambda worker: worker.header.wall_time):
        by_run.setdefault(worker.run, []).append(worker)
    runs = list(by_run)
    if run is not None and run not in by_run:
        raise FileNotFoundError(
            errno.ENOENT, f"No run {run!r} (the runs are {', '.join(runs)})", folder
        )
    chosen = by_run[run or runs[-1]]
    for worker in chosen:
        if missing := [part for part in _PARTS if part not in worker.files]:
            warnings.warn(
                f"{worker.prefix} lacks its {', '.join(missing)} file",
                DataLossWarning,
                stacklevel=2,
            )
    return DebugDump(chosen, runs)
