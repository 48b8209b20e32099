"""Times by name as JSON, as whole processes, beside xprof-rs. Only its command line is used."""

import json
import shutil
import sys
from collections import Counter
from collections.abc import Iterator

from benchmarks.clock import Clock
from benchmarks.comparison import Row, faster, memory_share
from benchmarks.groups import top
from benchmarks.inputs import Inputs
from benchmarks.measure import in_turns, measure
from benchmarks.processes import output, script

# By name: the count and the total time.
Sums = dict[str, list[int]]


def rows(inputs: Inputs) -> Iterator[Row]:
    if not shutil.which("xprof-rs"):
        print("Leaving out xprof-rs: `pipx install xprof-rs` adds it", file=sys.stderr)
        return
    for shape, path in inputs.shapes().items():
        ours, peer = in_turns((with_tfmsg, path), (with_xprof_rs, path), runs=21)
        equal = ours.answer == measure(top.with_upb, path).answer and _agree(path, peer.answer)
        job = f"{shape}: `tfmsg top --format json`"
        targets = [faster(2 if shape == "CPU" else 1.5), memory_share(0.25)]
        yield Row(job, ours, "xprof-rs", peer, targets, equal)
    path, one_copy = inputs.tenfold_trace(), measure(top.with_upb, inputs.trace()).answer
    # xprof-rs stops at 5 million of these events, so only ours can be checked.
    ours, peer = in_turns((with_tfmsg, path), (with_xprof_rs, path, True), runs=5)
    equal = ours.answer == top.repeated(one_copy, 10)
    yield Row("CPU × 10: `tfmsg top --format json`", ours, "xprof-rs", peer, [faster(4.5)], equal)


def with_tfmsg(clock: Clock, path: str) -> top.Top:
    found = json.loads(output(clock, script("tfmsg"), "top", "--format", "json", path))
    return {row["name"]: [row[column] for column in top.COLUMNS] for row in found}


def with_xprof_rs(clock: Clock, path: str, may_stop: bool = False) -> Sums:
    found = json.loads(output(clock, "xprof-rs", "aggregate_xplane_events", path))
    if found["truncated"] and not may_stop:
        raise SystemExit("xprof-rs stopped at its limit on events")
    return {row["event"]: [row["count"], row["total_duration_ps"]] for row in found["aggregates"]}


def _agree(path: str, theirs: Sums) -> bool:
    """xprof-rs goes by long names and the host's clock, and can lose a picosecond of each event."""
    from tfmsg import open_trace

    counts: Counter[str] = Counter()
    totals: Counter[str] = Counter()
    events = open_trace(path).events().to_arrow().unify_dictionaries()
    sums = [("duration_ps", "count"), ("duration_ps", "sum")]
    for row in events.group_by(["name", "long_name"]).aggregate(sums).to_pylist():
        name = row["long_name"] or row["name"]
        counts[name] += row["duration_ps_count"]
        totals[name] += row["duration_ps_sum"]
    return counts.keys() == theirs.keys() and all(
        count == counts[name] and abs(total_ps - totals[name]) <= count
        for name, (count, total_ps) in theirs.items()
    )
