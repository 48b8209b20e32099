"""Each main query beside only reading the file, on the recording and on ten times it."""

from collections.abc import Callable, Iterator
from typing import Any

from benchmarks.clock import Clock
from benchmarks.comparison import Row, within
from benchmarks.groups import events, ops, top
from benchmarks.inputs import Inputs
from benchmarks.measure import in_turns, measure

# By name, figures that grow with the copies.
Sums = dict[str, list[int]]


def rows(inputs: Inputs) -> Iterator[Row]:
    path = inputs.trace()
    names = measure(top.with_upb, path).answer
    by_name = {name: figures[:3] for name, figures in names.items()}
    by_op = _summed([(name, *rest) for _, name, *rest in measure(ops.with_upb, path).answer])
    counts = {"events": [sum(figures[0] for figures in names.values())]}
    jobs: list[tuple[str, Callable[..., Sums], Sums, int]] = [
        ("`top()`", with_top, by_name, 3),
        ("`ops()`", with_ops, by_op, 7),
        ("`ops(per_step=True)`", with_ops_per_step, by_op, 15),
        ("`events()` with two stats, streamed to pyarrow", with_events, counts, 12),
    ]
    for title, file, copies in ("CPU", path, 1), ("CPU × 10", inputs.tenfold_trace(), 10):
        for job, query, one_copy, times in jobs:
            runs = 25 if copies == 1 else 3
            ours, reading = in_turns((query, file), (top.only_read, file), runs=runs)
            expected = {name: [copies * one for one in sums] for name, sums in one_copy.items()}
            yield Row(
                f"{title}: {job}",
                ours,
                "reading",
                reading,
                [within(times)],
                ours.answer == expected,
            )
    if tpu := inputs.shapes().get("TPU"):
        ours, reading = in_turns((top.with_tfmsg, tpu), (top.only_read, tpu), runs=30)
        equal = ours.answer == measure(top.with_upb, tpu).answer
        yield Row("TPU: `top()`", ours, "reading", reading, [within(4)], equal)


def _summed(rows: list[tuple[Any, ...]]) -> Sums:
    sums: Sums = {}
    for name, *figures in rows:
        sums[name] = [a + b for a, b in zip(sums.get(name, [0, 0, 0]), figures, strict=True)]
    return sums


def _of_table(table: Any) -> Sums:
    columns = ("name", "count", "total_ps", "self_ps")
    return _summed([tuple(row[column] for column in columns) for row in table.to_pylist()])


# These three tables are whole in memory, as Arrow, when the call returns.
def with_top(clock: Clock, path: str) -> Sums:
    from tfmsg import open_trace

    with clock:
        table = open_trace(path).top()
    return _of_table(table)


def with_ops(clock: Clock, path: str, per_step: bool = False) -> Sums:
    from tfmsg import open_trace

    with clock:
        table = open_trace(path).ops(per_step=per_step)
    return _of_table(table)


def with_ops_per_step(clock: Clock, path: str) -> Sums:
    return with_ops(clock, path, per_step=True)


def with_events(clock: Clock, path: str) -> Sums:
    """The group `events` checks their values."""
    from tfmsg import open_trace

    reader = events.loaded_pyarrow().RecordBatchReader
    with clock:
        table = open_trace(path).events(stats=["hlo_op", "run_id"])
        count = sum(batch.num_rows for batch in reader.from_stream(table))
    return {"events": [count]}
