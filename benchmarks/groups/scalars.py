"""Every scalar of an event log."""

from collections.abc import Iterator

from benchmarks import digests
from benchmarks.clock import Clock
from benchmarks.comparison import Row, compare, faster
from benchmarks.inputs import Inputs
from benchmarks.making.records import SCALARS
from benchmarks.measure import measure


def rows(inputs: Inputs) -> Iterator[Row]:
    path = inputs.event_log()
    yield compare(
        f"{SCALARS:,} scalars, into pyarrow",
        measure(with_tfmsg, path, runs=5),
        "TensorBoard's `EventAccumulator`",
        measure(with_tensorboard, path, runs=1),
        faster(50),
    )


def with_tfmsg(clock: Clock, path: str) -> str:
    import pyarrow

    from tfmsg import read_scalars

    pyarrow.table({"first use": ["imports pandas"]})
    with clock:
        table = pyarrow.table(read_scalars(path))
    columns = (table[name].to_pylist() for name in ("tag", "step", "wall_time", "value"))
    return _digest(list(zip(*columns, strict=True)))


def with_tensorboard(clock: Clock, path: str) -> str:
    import tensorflow  # noqa: F401  (With it, TensorBoard reads records in C++.)
    from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

    with clock:
        log = EventAccumulator(path, size_guidance={"scalars": 0}).Reload()
    return _digest(
        [
            (tag, point.step, point.wall_time, point.value)
            for tag in log.Tags()["scalars"]
            for point in log.Scalars(tag)
        ]
    )


def _digest(points: list[tuple[str, int, float, float]]) -> str:
    return digests.of_bytes(repr(sorted(points)).encode())
