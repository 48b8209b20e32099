"""Every event with two of its stats, from the path to a pyarrow table."""

from collections.abc import Iterator
from types import ModuleType

from benchmarks import digests, upb
from benchmarks.clock import Clock
from benchmarks.comparison import Row, compare, faster
from benchmarks.inputs import Inputs
from benchmarks.measure import measure

# The peers make only these columns; tfmsg makes all of its twelve.
COLUMNS = ["name", "start_ps", "duration_ps", "hlo_op", "run_id"]


def rows(inputs: Inputs) -> Iterator[Row]:
    path, job = inputs.trace(), "events with two stats, into pyarrow"
    ours = measure(with_tfmsg, path, runs=5)
    yield compare(job, ours, "upb", measure(with_upb, path, runs=3), faster(20))
    yield compare(job, ours, "`ProfileData`", measure(with_profile_data, path, runs=1))


def with_tfmsg(clock: Clock, path: str) -> str:
    from tfmsg import open_trace

    pyarrow = loaded_pyarrow()
    with clock:
        table = pyarrow.table(open_trace(path).events(stats=["hlo_op", "run_id"]))
    return digests.of_table(table.select(COLUMNS))


def with_upb(clock: Clock, path: str) -> str:
    pyarrow, space_type = loaded_pyarrow(), upb.message_type(upb.XSPACE)
    with clock:
        columns = names, starts, durations, ops, runs = [], [], [], [], []
        for plane in upb.read(space_type, path).planes:
            event_names = upb.event_names(plane)
            texts = {key: entry.name for key, entry in plane.stat_metadata.items()}
            op_id, run_id = upb.stat_ids(plane, "hlo_op", "run_id")
            for line in plane.lines:
                origin_ps = line.timestamp_ns * 1000
                for event in line.events:
                    op = run = None
                    # A slice is faster to loop over: upb's containers end with an IndexError.
                    for stat in event.stats[:]:
                        key = stat.metadata_id
                        if key == op_id:
                            op = texts[stat.ref_value]
                        elif key == run_id:
                            run = stat.int64_value
                            if op is not None:
                                break
                    names.append(event_names[event.metadata_id])
                    starts.append(origin_ps + event.offset_ps)
                    durations.append(event.duration_ps)
                    ops.append(op)
                    runs.append(run)
        table = pyarrow.table(list(columns), names=COLUMNS)
    return digests.of_table(table)


def with_profile_data(clock: Clock, path: str) -> str:
    from jax.profiler import ProfileData

    pyarrow = loaded_pyarrow()
    with clock:
        columns = names, starts, durations, ops, runs = [], [], [], [], []
        data = ProfileData.from_file(path)
        for plane in data.planes:
            for line in plane.lines:
                for event in line.events:
                    stats = dict(event.stats)
                    names.append(event.name)
                    starts.append(round(event.start_ns * 1000))
                    durations.append(round(event.duration_ns * 1000))
                    ops.append(stats.get("hlo_op"))
                    runs.append(stats.get("run_id"))
        table = pyarrow.table(list(columns), names=COLUMNS)
    return digests.of_table(table)


def loaded_pyarrow() -> ModuleType:
    import pyarrow

    pyarrow.table({"first use": ["imports pandas"]})
    return pyarrow
