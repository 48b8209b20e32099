import subprocess
import sys

import pytest

import dask
import tfmsg
from tfmsg.dask import read_trace_events

from ..remote import http_server, s3_server
from ..trace.spaces import EPOCH_NS, SAMPLE, add_plane, aggregated, event, line, space_of
from .frames import assert_same, rows_of

pytestmark = pytest.mark.usefixtures("on_cluster")


def write(folder, **spaces):
    for name, space in spaces.items():
        (folder / f"{name}.xplane.pb").write_bytes(space.SerializeToString())
    return str(folder / "*.xplane.pb")


@pytest.fixture
def fleet(tmp_path):
    """Host b starts 2,000 ps before host a, and c does not say when it starts."""
    a = line(
        event("step", 0, 1000, step_num=1),
        event("add", 100, 200, size=2**62 + 1, mixed=1, name_=b"\xff"),
        aggregated("sum", 3, 30),
        event("late", 5000, 10),
    )
    b = line(
        event("early", 0, 10, size=2**63 + 1, mixed="one", ratio=0.5),
        event("step", 1500, 1000, step_num=1),
        event("mul", 2900, 50, ratio=2, depth=7),
    )
    return write(
        tmp_path,
        a=space_of(a, start_time_ns=EPOCH_NS + 2),
        b=space_of(b, start_time_ns=EPOCH_NS),
        c=space_of(line(event("add", 1600, 5))),
    )


def test_hosts_are_put_on_one_clock_with_one_run_of_ids(fleet):
    frame = read_trace_events(fleet)
    assert frame.npartitions == 3
    rows = rows_of(frame)
    assert [row["event_id"] for row in rows] == list(range(8))
    assert [row["start_ps"] for row in rows] == [2000, 2100, None, 7000, 0, 1500, 2900, 1600]


def test_a_stat_gets_the_type_that_holds_its_values_in_every_file(fleet):
    query = {"stats": ["size", "mixed", "ratio", "name_", "depth"], "nesting": True}
    frame = read_trace_events(fleet, **query)
    assert_same(frame, tfmsg.open_trace(fleet).events(**query))
    assert frame["size"].dropna().compute().tolist() == [2**62 + 1, 2**63 + 1]
    assert frame["mixed"].dropna().compute().tolist() == ["1", "one"]
    assert frame["stat_depth"].dropna().compute().tolist() == [7]


@pytest.mark.filterwarnings("error::UserWarning")
@pytest.mark.parametrize(
    "filters",
    [
        {"host": "b"},
        {"name": ["add", "m*"]},
        {"start_ps": 2200},
        {"end_ps": 2050},
        {"start_ps": 1550, "end_ps": 2150},
        {"step": 1},
        {"step": 1, "host": "c"},
        {"step": 1, "start_ps": 2600},
        {"step": 1, "start_ps": 6000},
    ],
    ids=str,
)
def test_filters_choose_the_rows_of_the_whole_trace(fleet, filters):
    assert_same(read_trace_events(fleet, **filters), tfmsg.open_trace(fleet).events(**filters))


def test_the_steps_of_a_device_win_over_those_of_another_host(tmp_path):
    device = space_of(line(event("inside", 120, 1), event("outside", 520, 1)))
    add_plane(device, "/device:TPU:0", line(event("1", 100, 100), name="Steps"))
    files = write(tmp_path, a=device, b=space_of(line(event("step", 500, 100, step_num=1))))
    assert read_trace_events(files, step=1)["name"].compute().tolist() == ["inside", "1"]


@pytest.mark.parametrize(
    ("query", "text", "count"),
    [({"host": "z"}, "no host", 0), ({"step": 9}, "no step 9", 0), ({"stats": ["x"]}, '"x"', 8)],
)
def test_what_no_file_has_is_warned_of(fleet, query, text, count):
    with pytest.warns(UserWarning, match=text):
        frame = read_trace_events(fleet, **query)
    assert len(frame) == count


def test_one_trace_is_split_in_order_with_its_nesting_whole(tmp_path):
    inner = [event("inner", 10 * index, 4, note="x" * 200) for index in range(6000)]
    files = write(tmp_path, a=space_of(line(event("outer", 0, 60_000), *inner)))
    frame = read_trace_events(files, nesting=True, events_per_partition=2001)
    lengths = frame.map_partitions(len).compute().tolist()
    assert len(lengths) == 3 and all(lengths)
    assert frame.self_ps.compute().tolist() == [36_000] + [4] * 6000
    assert_same(frame, tfmsg.open_trace(files).events(nesting=True))


def test_a_recorded_trace_groups_as_it_does_locally():
    frame = read_trace_events(SAMPLE, stats=["hlo_op"], nesting=True, events_per_partition=100)
    top = tfmsg.open_trace(SAMPLE).top().to_pylist()
    totals = frame.groupby("name").self_ps.sum().compute()
    assert totals.to_dict() == {row["name"]: row["self_ps"] for row in top}


def test_a_stat_that_is_not_used_is_not_decoded(fleet):
    frame = read_trace_events(fleet, stats={"mixed": "int64", "ratio": "float64"})
    assert frame.ratio.sum().compute() == 2.5
    assert frame.event_id.count().compute() == 8
    with pytest.raises(tfmsg.DecodeError, match="mixed") as caught:
        frame.mixed.sum().compute()
    assert caught.value.path.endswith("b.xplane.pb")


def test_nesting_is_found_only_where_it_is_used(fleet, monkeypatch):
    frame = read_trace_events(fleet, nesting=True)
    decoded = set()
    to_arrow = tfmsg.Table.to_arrow
    monkeypatch.setattr(
        tfmsg.Table, "to_arrow", lambda table: decoded.update(table.schema) or to_arrow(table)
    )
    with dask.config.set(scheduler="sync"):
        frame[frame.host == "a"].duration_ps.sum().compute()
        assert "duration_ps" in decoded and "self_ps" not in decoded
        frame.depth.max().compute()
        assert "self_ps" in decoded


def test_a_small_remote_trace_is_fetched_once_to_plan_and_once_by_each_task(tmp_path):
    with s3_server.running(tmp_path) as s3:
        url = s3.put(f"{s3.new_bucket()}/sample.xplane.pb", SAMPLE.read_bytes())
        frame = read_trace_events(url, events_per_partition=50, storage_options=s3.options)
        assert frame.npartitions > 2
        assert_same(frame, tfmsg.open_trace(SAMPLE).events())
        assert len(s3.downloads(url)) == 1 + frame.npartitions


def test_a_file_that_changes_is_refused_until_it_is_read_anew(fleet, tmp_path):
    frame = read_trace_events(fleet)
    write(tmp_path, c=space_of(line(event("one"), event("two"))))
    with pytest.raises(tfmsg.DecodeError, match="c.xplane.pb.*changed"):
        frame.compute()
    assert len(read_trace_events(fleet)) == 9


def test_an_export_beside_its_source_is_not_counted_again(tmp_path):
    write(tmp_path, a=space_of(line(event("one"))), b=space_of(line(event("two"))))
    tfmsg.open_trace(tmp_path).export(tmp_path / "merged.xplane.pb")
    with pytest.warns(UserWarning, match="merged.xplane.pb holds events of"):
        assert read_trace_events(tmp_path).name.compute().tolist() == ["one", "two"]


def test_a_trace_of_the_same_size_is_not_taken_for_the_earlier_one():
    with http_server.running() as server, dask.config.set(scheduler="sync"):
        for name in ("old", "new"):
            data = space_of(line(event(name))).SerializeToString()
            frame = read_trace_events(server.put("/a.xplane.pb", data, {"ETag": name}))
            assert frame["name"].compute().tolist() == [name]


def test_a_cut_file_is_an_error_or_a_warned_loss(tmp_path):
    (cut := tmp_path / "cut.xplane.pb").write_bytes(SAMPLE.read_bytes()[:20_000])
    with pytest.raises(tfmsg.TruncatedError, match="cut.xplane.pb"):
        read_trace_events(cut)
    with pytest.warns(tfmsg.DataLossWarning):
        frame = read_trace_events(cut, salvage=True)
    with pytest.warns(tfmsg.DataLossWarning):
        assert_same(frame, tfmsg.open_trace(cut, salvage=True).events())


def test_hosts_too_far_apart_for_one_clock_are_an_error(tmp_path):
    early, late = (space_of(line(event("a")), start_time_ns=EPOCH_NS + ns) for ns in (0, 10**16))
    with pytest.raises(tfmsg.LimitError, match="late.xplane.pb.*106 days"):
        read_trace_events(write(tmp_path, early=early, late=late))


def test_bad_arguments_fail_at_the_call():
    with pytest.raises(TypeError, match="paths and URLs, not bytes"):
        read_trace_events(SAMPLE.read_bytes())
    with pytest.raises(ValueError, match="events_per_partition"):
        read_trace_events(SAMPLE, events_per_partition=0)
    with pytest.raises(ValueError, match="after its end"):
        read_trace_events(SAMPLE, start_ps=2, end_ps=1)


def test_without_dask_the_error_names_the_extra():
    script = """
import sys
sys.modules["dask"] = None
import tfmsg.dask
tfmsg.dask.read_trace_events(sys.argv[1])
"""
    done = subprocess.run([sys.executable, "-c", script, SAMPLE], capture_output=True, text=True)
    assert done.stderr.endswith("ImportError: this needs dask: pip install 'tfmsg[dask]'\n")
