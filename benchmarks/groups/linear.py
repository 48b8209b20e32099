"""`top()` on traces of unusual shapes, beside a tenth of each."""

from collections.abc import Iterator

from benchmarks.clock import Clock
from benchmarks.comparison import Row, Target, within
from benchmarks.inputs import Inputs
from benchmarks.making import extremes
from benchmarks.measure import in_turns

SHAPES = (
    ("a million names", "names", 1_000_000),
    ("100,000 lines", "lines", 100_000),
    ("a line of 10 million events in reverse", "reversed", 10_000_000),
)
# Quadratic growth would show as 10×. The smaller trace's tables fit the processor's cache.
LINEAR_TIME = Target("linear time (within 2×)", within(2).holds)
LINEAR_MEMORY = Target(
    "linear memory", lambda ours, tenth: ours.peak_bytes <= 10 * tenth.peak_bytes
)


def rows(inputs: Inputs) -> Iterator[Row]:
    for job, shape, count in SHAPES:
        counts = count, count // 10
        ours, tenth = in_turns(*((top, inputs.extreme(shape, n)) for n in counts), runs=5)
        equal = [ours.answer, tenth.answer] == [extremes.answer(shape, n) for n in counts]
        peer = "tfmsg on a tenth, × 10", tenth.scaled(10)
        yield Row(f"`top()` of {job}", ours, *peer, [LINEAR_TIME, LINEAR_MEMORY], equal)


def top(clock: Clock, path: str) -> list[int]:
    from tfmsg import open_trace

    with clock:
        table = open_trace(path).top()
    found = table.to_pylist()
    columns = ("count", "total_ps", "self_ps")
    return [len(found), *(sum(row[column] for row in found) for column in columns)]
