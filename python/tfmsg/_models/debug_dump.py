"""The dumps of `tf.debugging.experimental.enable_dump_debug_info`."""

import errno
import warnings
from collections import ChainMap
from traceback import StackSummary

from tfmsg._models.debug_worker import PARTS, UNKNOWN_FRAME, BadTensor, Worker, mode_names
from tfmsg._native import Limits
from tfmsg._storage import Location, Path, StorageOptions, files_below, locate
from tfmsg.protos.tensorflow import CodeLocation, DebuggedSourceFile


class DebugDump:
    """The workers of a debug dump, from `open_debug_dump`."""

    __module__ = "tfmsg"

    def __init__(self, workers: list[Worker], runs: list[str]) -> None:
        self._workers = workers
        self.run = workers[-1].run
        self.runs = runs

    @property
    def workers(self) -> list[str]:
        """The prefix of each worker's file names."""
        return [worker.name for worker in self._workers]

    @property
    def source_files(self) -> list[DebuggedSourceFile]:
        return [file for worker in self._workers for file in worker.source_files]

    def stack(self, code_location: CodeLocation) -> StackSummary:
        """The frames of a location, outermost first, with their lines as the dump holds them."""
        if not isinstance(code_location, CodeLocation):
            raise TypeError(f"expected a CodeLocation, not {type(code_location).__qualname__}")
        frames = ChainMap(*(worker.frames for worker in self._workers))
        return StackSummary.from_list(
            [frames.get(id, UNKNOWN_FRAME) for id in code_location.stack_frame_ids]
        )

    @property
    def tensor_debug_modes(self) -> list[str]:
        """The modes in which ops were recorded, such as "FULL_HEALTH"."""
        return mode_names({mode for worker in self._workers for mode in worker.findings.modes})

    @property
    def records_health(self) -> bool:
        """Whether the dump tells of any tensor if it held a NaN or an infinity."""
        return any(worker.findings.has_health for worker in self._workers)

    @property
    def gaps(self) -> list[str]:
        """Each reason why `bad_tensors()` may lack one. An all-clear needs both to be empty."""
        return [gap for each in self._workers for gap in each.findings.blind_spots + each.damage]

    def bad_tensors(self) -> list[BadTensor]:
        """The outputs that held a NaN or an infinity, in order of time. Warns of the `gaps`."""
        for worker in self._workers:
            for spot in worker.findings.blind_spots:
                warnings.warn(spot, stacklevel=2)
        bad = [tensor for worker in self._workers for tensor in worker.findings.bad]
        return sorted(bad, key=lambda tensor: tensor.wall_time)

    def __repr__(self) -> str:
        return f"<DebugDump of the workers {self.workers}>"


def open_dump(
    folder: Location, run: str | None, limits: Limits | None, *, goes_on: bool
) -> DebugDump:
    """With `goes_on`, a file that cannot be read is one of the gaps, and raises nothing."""
    by_prefix: dict[tuple[str, str], Worker] = {}
    unlisted: list[OSError] = []
    on_error = unlisted.append if goes_on else None
    for file in files_below(folder, lambda _: False, on_error) if folder.is_folder else []:
        name, _, part = file.file_name.rpartition(".")
        if part in PARTS and "tfdbg_events" in name:
            inner = "/".join(file.parts[len(folder.parts) : -1])
            worker = Worker(f"{inner}/{name}".lstrip("/"), limits, goes_on)
            by_prefix.setdefault((inner, name), worker).files[part] = file
    if unlisted and not by_prefix:
        raise unlisted[0]
    if not by_prefix:
        raise FileNotFoundError(
            errno.ENOENT, "Not a directory with a debug dump (tfdbg_events.*)", folder.name
        )
    workers = sorted(by_prefix.values(), key=lambda worker: worker.header.wall_time)
    runs = list(dict.fromkeys(worker.run for worker in workers))
    if run is not None and run not in runs:
        raise FileNotFoundError(
            errno.ENOENT, f"No run {run!r} (the runs are {', '.join(runs)})", folder.name
        )
    chosen = [worker for worker in workers if run in (None, worker.run)]
    for worker in chosen:
        if missing := [part for part in PARTS if part not in worker.files]:
            worker.lose(f"{worker.name} lacks its {', '.join(missing)} file")
    for error in unlisted:
        chosen[0].lose(f"{error.filename}: {error.strerror}")
    return DebugDump(chosen, runs)


def open_debug_dump(
    path: Path,
    run: str | None = None,
    *,
    limits: Limits | None = None,
    storage_options: StorageOptions = None,
) -> DebugDump:
    """Open every worker in a debug dump's folder, or only those of `run`.

    TensorFlow gives each process a run id of its own, so one job can be many runs. A missing
    file or a half-written last record gives a `DataLossWarning`, and the rest is used.

    >>> first = open_debug_dump("dump/").bad_tensors()[0]
    >>> print(first.op_type, *first.stack.format())
    """
    return open_dump(locate(path, storage_options), run, limits, goes_on=False)
