"""Chrome JSON, tables, and cut and merged traces."""

import csv
import gzip
import json
from collections import Counter
from decimal import Decimal

import pyarrow.parquet
import pytest

import tfmsg

from ..trace.reference import GoogleSpace
from ..trace.spaces import EPOCH_NS, aggregated, delimited, event, line, space_of
from .built import HOSTILE, as_hosts, loop, picked, programs, saved
from .perfetto import by_rules


def timeline(path):
    data = gzip.decompress(path.read_bytes()) if path.suffix == ".gz" else path.read_bytes()
    return json.loads(data, parse_float=Decimal)["traceEvents"]


def spans(path):
    """The names, starts and durations in picoseconds."""
    return [
        (one["name"], round(one["ts"] * 10**6), round(one["dur"] * 10**6))
        for one in timeline(path)
        if one.get("ph") == "X"
    ]


def stored(path):
    """Each event of a trace, as Google's runtime reads it."""
    return [
        (plane.event_metadata[one.metadata_id].name, row.timestamp_ns * 1000 + one.offset_ps)
        for plane in GoogleSpace.FromString(path.read_bytes()).planes
        for row in plane.lines
        for one in row.events
    ]


def test_chrome_json_has_the_events_that_jax_writes(jax_trace, tmp_path):
    [theirs] = jax_trace.parent.glob("*.trace.json.gz")
    tfmsg.open_trace(jax_trace).export(ours := tmp_path / "ours.json.gz")
    assert len(spans(ours)) > 50
    # JAX writes a zero duration as 1 ps.
    expected = ((name, start, size if size > 1 else 0) for name, start, size in spans(theirs))
    assert Counter(spans(ours)) == Counter(expected)


def test_chrome_json_goes_past_a_million_events(tmp_path):
    space, count = space_of(line(event("tick", 1, 1))), 1_000_003
    row = space.planes[0].lines.pop().events[0].SerializeToString()
    plane = space.planes[0].SerializeToString() + delimited(3, delimited(4, row) * count)
    tfmsg.open_trace(delimited(1, plane)).export(path := tmp_path / "all.json")
    assert path.read_bytes().count(b'"name":"tick"') == count
    path.unlink()


def test_chrome_json_keeps_every_nanosecond_and_name(opened, tmp_path):
    stats = {"id": 2**63 + 1, "rows": 3, "loss": float("nan"), "note": 'a"\n', "blob": b"\xff"}
    events = [event(name, 10**17 + 1000, 1_010_000, **stats) for name in HOSTILE]
    opened(space_of(line(*events, name='"main"'))).export(path := tmp_path / "out.json")
    json.loads(path.read_bytes(), parse_constant=pytest.fail)
    assert spans(path) == [(name, 10**17 + 1000, 1_010_000) for name in HOSTILE]
    *described, last = timeline(path)
    assert last["args"].keys() == stats.keys() - {"blob"}
    assert [last["args"][key] for key in ("id", "rows", "note")] == [str(2**63 + 1), 3, 'a"\n']
    names = {one["name"]: one["args"].get("name") for one in described}
    assert (names["process_name"], names["thread_name"]) == ("/host:CPU", '"main"')


def test_chrome_json_says_that_it_leaves_out_aggregated_events(opened, tmp_path):
    trace = opened(space_of(line(aggregated("sum", 4, 9), event("one", 1000, 2000))))
    with pytest.warns(UserWarning, match="1 aggregated"):
        trace.export(path := tmp_path / "out.json")
    assert spans(path) == [("one", 1000, 2000)]


def table_rows(rows):
    return [(row["name"], int(row["start_ps"])) for row in rows]


READERS = {
    "json": lambda path: [span[:2] for span in spans(path)],
    "pftrace": lambda path: [(one.name, 1000 * one.start_ns) for one in by_rules(path).slices],
    "xplane.pb": stored,
    "parquet": lambda path: table_rows(pyarrow.parquet.read_table(path).to_pylist()),
    "csv": lambda path: table_rows(csv.DictReader(path.read_text().splitlines())),
    "jsonl": lambda path: table_rows(map(json.loads, path.read_text().splitlines())),
}


@pytest.mark.parametrize("suffix", READERS)
def test_every_format_takes_the_filters(opened, suffix, tmp_path):
    trace, path = opened(loop({"dot": 10_000, "add": 5000}, steps=3)), tmp_path / f"out.{suffix}"
    trace.export(path, step=1, plane="/host:*", line="thread")
    assert READERS[suffix](path) == [("train", 15_000), ("dot", 15_000), ("add", 25_000)]
    trace.export(path, name="a*", start_ps=16_000, end_ps=44_000)
    assert READERS[suffix](path) == [("add", 25_000), ("add", 40_000)]
    with pytest.warns(UserWarning, match="dot"):
        trace.export(path, name="nothing")
    assert READERS[suffix](path) == []


def test_a_whole_copy_has_the_same_events_and_programs(jax_trace, tmp_path):
    tfmsg.open_trace(jax_trace).export(copy := tmp_path / "copy.xplane.pb")
    ours, theirs = (GoogleSpace.FromString(path.read_bytes()) for path in (copy, jax_trace))
    assert ours == theirs


def test_a_cut_keeps_the_programs_and_the_clock(jax_trace, tmp_path):
    trace = tfmsg.open_trace(jax_trace)
    trace.export(cut := tmp_path / "cut.xplane.pb", plane="/host:CPU", step=1)
    assert programs(cut) == programs(jax_trace) != {}
    assert tfmsg.open_trace(cut).start_time_ns == trace.start_time_ns
    assert set() < set(stored(cut)) < set(stored(jax_trace))


def test_a_merge_keeps_planes_of_one_name_apart_on_one_clock(opened, tmp_path):
    early = space_of(line(event("load", 5, 1, rows=1)), host="a", start_time_ns=EPOCH_NS)
    late = space_of(line(event("save", 5, 1, size=2)), host="b", start_time_ns=EPOCH_NS + 3)
    opened(early, late).export(path := tmp_path / "merged.xplane.pb")
    assert stored(path) == [("load", 5), ("save", 3005)]
    space = GoogleSpace.FromString(path.read_bytes())
    assert space.hostnames == ["a", "b"]
    assert len({plane.id for plane in space.planes if plane.name == "/host:CPU"}) == 2
    again = tfmsg.open_trace(path).events(stats=["rows", "size"])
    assert picked(again, "host", "name", "start_ps", "rows", "size") == [
        ("a", "load", 5, 1, None),
        ("b", "save", 3005, None, 2),
    ]


@pytest.mark.filterwarnings("ignore:.*share an id")
@pytest.mark.parametrize("other", ["tpu_inference.xplane.pb", "jax_mi300_gemm.xplane.pb"])
def test_hosts_with_different_programs_merge_without_changing_an_op(other, tmp_path):
    hosts = as_hosts("jax_mi300_conv.xplane.pb", other)
    tfmsg.open_trace(hosts).export(merged := tmp_path / "merged.xplane.pb")

    def times_ps(source):
        rows = picked(
            tfmsg.open_trace(source).ops(), "name", "module", "category", "program_id", "self_ps"
        )
        return Counter({row[:-1]: row[-1] for row in rows})

    assert times_ps(merged) == times_ps(hosts[0]) + times_ps(hosts[1])


def test_the_command_does_not_cut_a_trace_in_place(run, tmp_path):
    path = saved(loop({"dot": 10}, steps=3), tmp_path / "host.xplane.pb")
    whole = path.read_bytes()
    assert run("export", path, "-o", path, "--step", 2)[0] == 2
    assert path.read_bytes() == whole
    assert run("export", path, "-o", cut := tmp_path / "cut.xplane.pb", "--step", 2)[0] == 0
    assert stored(cut) == [("train", 20), ("dot", 20)]


def test_an_unknown_suffix_lists_the_formats_and_writes_nothing(run, tmp_path):
    path = saved(loop({"dot": 10}), tmp_path / "host.xplane.pb")
    status, _, errors = run("export", path, "-o", tmp_path / "out.txt")
    assert status in (1, 2)
    assert ".parquet" in errors
    assert list(tmp_path.iterdir()) == [path]
