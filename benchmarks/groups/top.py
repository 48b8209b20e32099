"""Counts, total and self times by name, from the path to the rows."""

import mmap
from collections import defaultdict
from collections.abc import Iterator
from math import inf
from statistics import median
from typing import Any

from benchmarks import upb
from benchmarks.clock import Clock
from benchmarks.comparison import Row, compare, faster, peak_under
from benchmarks.inputs import Inputs
from benchmarks.measure import in_turns, measure

COLUMNS = ("count", "total_ps", "self_ps", "min_ps", "max_ps")
Top = dict[str, list[int]]


def rows(inputs: Inputs) -> Iterator[Row]:
    for shape, path in inputs.shapes().items():
        job = f"{shape}: `open_trace(path).top()`"
        ours = measure(with_tfmsg, path, runs=20)
        yield compare(job, ours, "upb", measure(with_upb, path), faster(15), peak_under(150))
        if shape == "CPU":
            yield compare(job, ours, "`ProfileData`", measure(with_profile_data, path, runs=1))
        # The best time would favour one thread: it needs only one core to be left alone.
        two, one = in_turns((with_tfmsg, path, 2), (with_tfmsg, path, 1), runs=25, pick=median)
        job = f"{shape}: `top()` on 2 threads, median"
        yield compare(job, two, "tfmsg on 1 thread", one, faster(1.6))


def repeated(one_copy: Top, copies: int) -> Top:
    return {
        name: [count * copies, total_ps * copies, self_ps * copies, *extremes]
        for name, (count, total_ps, self_ps, *extremes) in one_copy.items()
    }


def with_tfmsg(clock: Clock, path: str, threads: int | None = None) -> Top:
    from tfmsg import open_trace

    with clock:
        top = open_trace(path, threads=threads).top().to_pylist()
    return {row["name"]: [row[column] for column in COLUMNS] for row in top}


# Both peers are spared the sorting and the clamping of self time that these traces do not need.
def with_upb(clock: Clock, path: str) -> Top:
    space_type = upb.message_type(upb.XSPACE)
    with clock:
        durations, in_children = defaultdict(list), defaultdict(int)
        for plane in upb.read(space_type, path).planes:
            names = upb.event_names(plane)
            clock_ids = upb.stat_ids(plane, "device_offset_ps", "device_duration_ps")
            for line in plane.lines:
                stack, parent, parent_end = [], None, inf
                is_of_ops = line.name == "XLA Ops"
                for event in _by_device_clock(line, *clock_ids) if is_of_ops else line.events:
                    name, duration = names[event.metadata_id], event.duration_ps
                    end = event.offset_ps + duration
                    while end > parent_end:
                        parent, parent_end = stack.pop()
                    durations[name].append(duration)
                    in_children[parent] += duration
                    stack.append((parent, parent_end))
                    parent, parent_end = name, end
        return _summed(durations, in_children, 1)


def _by_device_clock(line: Any, start_id: int | None, duration_id: int | None) -> list[Any]:
    events = line.events[:]
    for event in events:
        stats = {stat.metadata_id: stat.uint64_value for stat in event.stats[:]}
        event.offset_ps, event.duration_ps = stats[start_id], stats[duration_id]
    return sorted(events, key=lambda event: (event.offset_ps, -event.duration_ps))


def with_profile_data(clock: Clock, path: str) -> Top:
    from jax.profiler import ProfileData

    with clock:
        durations, in_children = defaultdict(list), defaultdict(int)
        data = ProfileData.from_file(path)
        for plane in data.planes:
            for line in plane.lines:
                stack, parent, parent_end = [], None, inf
                for event in line.events:
                    name, duration, end = event.name, event.duration_ns, event.end_ns
                    while end > parent_end:
                        parent, parent_end = stack.pop()
                    durations[name].append(duration)
                    in_children[parent] += duration
                    stack.append((parent, parent_end))
                    parent, parent_end = name, end
        return _summed(durations, in_children, 1000)


def only_read(clock: Clock, path: str) -> None:
    # Aligned to a page: into a large bytearray, some processors copy four times slower.
    buffer = mmap.mmap(-1, 256 << 10)
    with clock, open(path, "rb", buffering=0) as file:
        while file.readinto(buffer):
            pass


def _summed(durations: dict[str, list[float]], in_children: dict[str, float], unit_ps: int) -> Top:
    top = {}
    for name, each in durations.items():
        total = sum(each)
        times = (total, total - in_children[name], min(each), max(each))
        top[name] = [len(each), *(round(time * unit_ps) for time in times)]
    return top
