"""The op table of a JAX CPU trace, from the path to the rows."""

from collections import defaultdict
from collections.abc import Iterator
from math import inf
from typing import Any

from benchmarks import upb
from benchmarks.clock import Clock
from benchmarks.comparison import Row, compare, faster
from benchmarks.inputs import Inputs
from benchmarks.measure import measure

CONTROL_FLOW = ("while", "conditional", "call")


def rows(inputs: Inputs) -> Iterator[Row]:
    path = inputs.trace()
    ours, peer = measure(with_tfmsg, path, runs=5), measure(with_upb, path, runs=2)
    yield compare("`open_trace(path).ops()`", ours, "upb", peer, faster(20))


def with_tfmsg(clock: Clock, path: str) -> list[list[object]]:
    from tfmsg import open_trace

    with clock:
        ops = open_trace(path).ops().to_pylist()
    columns = ("program_id", "name", "count", "total_ps", "self_ps")
    return sorted([op[column] for column in columns] for op in ops)


def with_upb(clock: Clock, path: str) -> list[list[object]]:
    """Spared sorting, modules, categories and shares."""
    space_type = upb.message_type(upb.XSPACE)
    with clock:
        ops = []
        for plane in upb.read(space_type, path).planes:
            ops += _ops_of(plane)
        return sorted(ops)


def _ops_of(plane: Any) -> list[list[object]]:
    markers = {key for key, name in upb.event_names(plane).items() if name.startswith("end: ")}
    op_id, program_id, producer_id, consumer_id = upb.stat_ids(
        plane, "hlo_op", "program_id", "_p", "_c"
    )
    durations, in_children, overruns = defaultdict(list), defaultdict(int), defaultdict(int)
    waiting = {}
    for line in plane.lines:
        stack, parent, parent_end = [], None, inf
        for event in line.events:
            if event.metadata_id in markers:
                for stat in event.stats[:]:
                    if stat.metadata_id == consumer_id:
                        op, end = waiting.pop(stat.int64_value)
                        overruns[op] += max(0, event.offset_ps + event.duration_ps - end)
                        break
                continue
            name = program = link = None
            for stat in event.stats[:]:
                key = stat.metadata_id
                if key == op_id:
                    name = stat.ref_value
                elif key == program_id:
                    program = stat.int64_value
                elif key == producer_id:
                    link = stat.int64_value
                    break
            if name is None:
                continue
            op, duration = (program, name), event.duration_ps
            end = event.offset_ps + duration
            while end > parent_end:
                parent, parent_end = stack.pop()
            durations[op].append(duration)
            in_children[parent] += duration
            stack.append((parent, parent_end))
            waiting[link] = parent, parent_end = op, end
    ops = []
    for op, each in durations.items():
        name = plane.stat_metadata[op[1]].name
        # An op runs on until its `end:` marker; a loop's body has that time already.
        total = sum(each) + (0 if name.startswith(CONTROL_FLOW) else overruns[op])
        ops.append([op[0], name, len(each), total, total - in_children[op]])
    return ops
