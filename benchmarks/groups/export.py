"""The trace as Parquet and as Chrome JSON, beside XProf's converters, and in Perfetto's format.

The files are read back in this process, because XProf and pyarrow cannot share one.
"""

import json
import shutil
import tempfile
from collections import Counter
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from benchmarks.clock import Clock
from benchmarks.comparison import Row, Target, faster, memory_share, peak_under
from benchmarks.inputs import Inputs
from benchmarks.measure import Result, in_turns, measure

OP_STATS = ("hlo_op", "hlo_module", "program_id", "run_id", "device_ordinal")
LINK_STATS = ("_src", "_pt", "_p", "_ct", "_c")
A_THIRD = Target("a third of the size", lambda ours, peer: 3 * ours.answer <= peer.answer)


def rows(inputs: Inputs) -> Iterator[Row]:
    with tempfile.TemporaryDirectory(dir=inputs.folder) as scratch:
        path = shutil.copy(inputs.trace(), scratch)  # XProf may leave caches beside its input.

        def exported(job: Callable[..., None], name: str, runs: int) -> tuple[Result, str]:
            out = str(Path(scratch, name))
            return measure(job, path, out, runs=runs), out

        peer, their_file = exported(parquet_with_xprof, "xprof.parquet", runs=1)
        expected = _parquet_totals(their_file, "kernel_name", "start_ns", unit_ps=1000)
        # XProf's file also holds self times, and the stats as one text. So does the second row's.
        for job, export, targets in (
            ("export as Parquet", with_tfmsg, [faster(5), memory_share(0.25)]),
            ("the same with self times and the ops' stats", in_full_with_tfmsg, []),
        ):
            ours, our_file = exported(export, "tfmsg.parquet", runs=2)
            equal = _parquet_totals(our_file, "name", "start_ps", unit_ps=1) == expected
            yield Row(job, ours, "XProf's `xspace_to_parquet`", peer, targets, equal)

        ours, our_file = exported(with_tfmsg, "tfmsg.json", runs=3)
        peer, their_file = exported(json_with_xprof, "xprof.json", runs=1)
        equal = _json_totals(our_file) == _json_totals(their_file)
        yield Row("export as Chrome JSON", ours, "XProf's `trace_viewer`", peer, [faster(5)], equal)
    yield from perfetto_rows(inputs)


def perfetto_rows(inputs: Inputs) -> Iterator[Row]:
    with tempfile.TemporaryDirectory(dir=inputs.folder) as scratch:
        outs = [str(Path(scratch, name)) for name in ("out.pftrace", "out.json")]
        for shape, path in inputs.shapes().items():
            ours, peer = in_turns(*((sized_with_tfmsg, path, out) for out in outs), runs=3)
            job = f"export the {shape} trace as `.pftrace`, {ours.answer / 1e6:.0f} MB"
            targets = [faster(1), A_THIRD, peak_under(100)]
            yield Row(job, ours, f"its JSON, {peer.answer / 1e6:.0f} MB", peer, targets)


def sized_with_tfmsg(clock: Clock, path: str, out: str) -> int:
    with_tfmsg(clock, path, out)
    size_bytes = Path(out).stat().st_size
    Path(out).unlink()
    return size_bytes


def with_tfmsg(clock: Clock, path: str, out: str, **options: Any) -> None:
    from tfmsg import open_trace

    if out.endswith(".parquet"):
        import pyarrow.parquet  # noqa: F401 (imports are timed on neither side)
    with clock:
        open_trace(path).export(out, **options)


def in_full_with_tfmsg(clock: Clock, path: str, out: str) -> None:
    with_tfmsg(clock, path, out, stats=OP_STATS + LINK_STATS, nesting=True)


def parquet_with_xprof(clock: Clock, path: str, out: str) -> None:
    from xprof.convert.events_db.python.pywrap_events_db_c_api import xspace_to_parquet

    with clock:
        xspace_to_parquet(input_path=path, output_path=out)


def json_with_xprof(clock: Clock, path: str, out: str) -> None:
    from xprof.convert.raw_to_tool_data import xspace_to_tool_data

    with clock:
        text, _ = xspace_to_tool_data([path], "trace_viewer", {"use_saved_result": False})
        Path(out).write_text(text)


def _parquet_totals(path: str, name: str, start: str, unit_ps: int) -> dict[str, tuple[int, int]]:
    """For each name, the number of events and the sum of their starts."""
    import pyarrow.parquet

    table = pyarrow.parquet.read_table(path, columns=[name, start]).unify_dictionaries()
    groups = table.group_by(name).aggregate([(start, "count"), (start, "sum")]).to_pylist()
    return {row[name]: (row[f"{start}_count"], row[f"{start}_sum"] * unit_ps) for row in groups}


def _json_totals(path: str) -> dict[str, tuple[int, int, int]]:
    """For each op and marker, the number of events and the sums of their starts and durations.

    Other events are left out: XProf renames steps and adds events of its own.
    """
    counts, starts_ns, durations_ns = Counter(), Counter(), Counter()

    def tally(value: dict[str, Any]) -> None:
        """Takes the place of each object as it is parsed, so that none stays in memory."""
        if value.get("ph") in ("X", "i"):
            name = value["name"]
            counts[name] += 1
            starts_ns[name] += round(value["ts"] * 1000)
            durations_ns[name] += round(value.get("dur", 0) * 1000)

    json.loads(Path(path).read_text(), object_hook=tally)
    totals = {
        name: (count, starts_ns[name], durations_ns[name])
        for name, count in counts.items()
        if name.startswith("end: ") or f"end: {name}" in counts
    }
    if not totals:
        raise SystemExit(f"{path} holds no ops")
    return totals
