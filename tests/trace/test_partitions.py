"""`Table.partitions` of `events` and `stats`: each piece alone gives its rows of the whole."""

import gzip
import pickle
import random
import re
from pathlib import Path

import pytest

import tfmsg

from ..remote import http_server
from .spaces import EPOCH_NS, SAMPLE, add_plane, aggregated, event, line, space_of

PADDING = "x" * 2000  # So that a few hundred events are several chunks.


def sent(table, count):
    pieces = pickle.loads(pickle.dumps(table.partitions(count)))
    assert all(list(piece.schema.items()) == list(table.schema.items()) for piece in pieces)
    return [piece.to_pylist() for piece in pieces]


def write(folder, **spaces):
    for name, space in spaces.items():
        (folder / f"{name}.xplane.pb").write_bytes(space.SerializeToString())
    return str(folder / "*.xplane.pb")


def nested(count):
    """One event around all, and within it pairs of a parent and its child."""
    pairs = (
        (event("parent", 10 * n, 8, note=PADDING), event("child", 10 * n + 1, 3))
        for n in range(count)
    )
    return [event("all", 0, 10 * count), *(one for pair in pairs for one in pair)]


@pytest.mark.parametrize("is_shuffled", [False, True])
def test_a_cut_line_keeps_its_ids_self_times_and_depths(tmp_path, is_shuffled):
    events = nested(600)
    if is_shuffled:
        random.Random(0).shuffle(events)
    files = write(tmp_path, a=space_of(line(event("first", 0, 5)), line(*events)))
    pieces = sent(tfmsg.open_trace(files).events(nesting=True), 4)
    rows = sum(pieces, [])
    assert sum(len(rows) > 1 for rows in pieces) > 1
    assert [row["event_id"] for row in rows] == list(range(1202))
    expected = {("first", 5, 0), ("all", 1200, 0), ("parent", 5, 1), ("child", 3, 2)}
    assert {(row["name"], row["self_ps"], row["depth"]) for row in rows} == expected


@pytest.fixture(scope="module")
def fleet(tmp_path_factory):
    """Host b starts 2,000 ps before host a, and c does not say when it starts."""
    a = space_of(
        line(event("step", 0, 1000, step_num=1), aggregated("sum", 3, 30), name="main"),
        line(*nested(400), event("add", 4000, 200, size=1, mixed=1, depth=3)),
        start_time_ns=EPOCH_NS + 2,
    )
    add_plane(a, "/host:other", line(event("add", 700, 10)))
    steps = event("step", 1500, 1000, step_num=1), event("step", 2500, 900, step_num=2)
    again = event("step", 5000, 500, step_num=1)
    b = line(event("early", 0, 10, size=2**63 + 1, mixed="one"), *steps, again)
    return write(
        tmp_path_factory.mktemp("fleet"),
        a=a,
        b=space_of(b, start_time_ns=EPOCH_NS),
        c=space_of(line(event("add", 1600, 5))),
    )


@pytest.mark.parametrize("count", [1, 3, 1000])
@pytest.mark.parametrize(
    "filters",
    [
        {},
        {"host": ["a", "c"], "name": ["add", "ch*"]},
        {"plane": "/host:other"},
        {"line": "main"},
        {"start_ps": 1550, "end_ps": 2150},
        {"step": 1},
        {"step": 1, "host": "a", "start_ps": 2600},
        {"step": 2, "start_ps": 9000},
    ],
    ids=str,
)
@pytest.mark.filterwarnings("ignore:no chosen event has a stat")
def test_the_pieces_of_a_fleet_hold_the_rows_of_the_whole(fleet, filters, count):
    with tfmsg.open_trace(fleet) as trace:
        events = trace.events(stats=["size", "mixed", "depth", "size"], nesting=True, **filters)
        stats = trace.stats(**filters)
    for table in (events, stats):
        pieces = sent(table, count)
        assert 1 <= len(pieces) <= count
        assert sum(pieces, []) == table.to_pylist()


def test_a_piece_has_the_clock_and_types_of_hosts_that_it_does_not_read(tmp_path):
    early = space_of(line(event("a", 0, 1, size="many")), start_time_ns=EPOCH_NS)
    late = space_of(line(event("b", 5, 1, size=7)), start_time_ns=EPOCH_NS + 3)
    trace = tfmsg.open_trace(write(tmp_path, a=early, b=late))
    first, second = map(pickle.dumps, trace.events(stats=["size"]).partitions(2))
    (tmp_path / "a.xplane.pb").write_bytes(b"another")
    [row] = pickle.loads(second).to_pylist()
    assert (row["event_id"], row["host"], row["start_ps"], row["size"]) == (1, "b", 3005, "7")
    with pytest.raises(tfmsg.DecodeError, match="a.xplane.pb.*changed"):
        pickle.loads(first).to_pylist()


def test_hosts_merged_into_one_file_keep_their_names(fleet, tmp_path):
    tfmsg.open_trace(fleet).export(merged := tmp_path / "merged.xplane.pb")
    events = tfmsg.open_trace(merged).events()
    rows = sum(sent(events, 3), [])
    assert rows == events.to_pylist() and {row["host"] for row in rows} == set("abc")


def test_a_recorded_trace_and_one_that_is_salvaged(tmp_path):
    (cut := tmp_path / "cut.xplane.pb").write_bytes(SAMPLE.read_bytes()[:20_000])
    with pytest.warns(tfmsg.DataLossWarning):
        salvaged = tfmsg.open_trace(cut, salvage=True)
    for trace in (tfmsg.open_trace(SAMPLE), salvaged):
        for table in (trace.events(nesting=True), trace.stats()):
            assert sum(sent(table, 5), []) == table.to_pylist() != []


def test_a_compressed_file_is_one_piece(tmp_path):
    data = space_of(line(*nested(400))).SerializeToString()
    (tmp_path / "a.xplane.pb.gz").write_bytes(gzip.compress(data))
    [rows] = sent(tfmsg.open_trace(tmp_path / "a.xplane.pb.gz").events(), 4)
    assert len(rows) == 801


def test_an_error_has_its_place_in_the_whole_file(tmp_path):
    last = line(*nested(400), event("odd", 9000, 1, size="many"))
    files = write(tmp_path, a=space_of(line(event("first")), last))
    piece = tfmsg.open_trace(files).events(stats={"size": "int64"}).partitions(3)[-1]
    with pytest.raises(tfmsg.DecodeError, match=r"a.xplane.pb: .*lines\[1\].events\[801\]"):
        piece.to_pylist()


@pytest.mark.parametrize("place", ["disk", "http"])
def test_a_piece_reads_only_its_own_events(tmp_path, place):
    if place == "disk" and not Path("/proc/self/io").exists():
        pytest.skip("needs Linux's count of the bytes read")
    data = space_of(line(*nested(4000))).SerializeToString()
    (path := tmp_path / "a.xplane.pb").write_bytes(data)
    with http_server.running() as server:

        def spent():
            if place == "http":
                return server.sent_bytes
            return int(re.search(r"rchar: (\d+)", Path("/proc/self/io").read_text())[1])

        trace = tfmsg.open_trace(path if place == "disk" else server.put("/a.xplane.pb", data))
        for piece in map(pickle.dumps, trace.events(nesting=True).partitions(8)):
            before = spent()
            assert pickle.loads(piece).to_pylist()
            assert len(data) / 16 < spent() - before < len(data) / 5
            assert len(piece) < 2000
