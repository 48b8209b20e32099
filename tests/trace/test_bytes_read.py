"""A query reads only the planes that it needs, and those once."""

import re
from pathlib import Path

import pytest

import tfmsg

from .reference import GoogleSpace
from .spaces import EPOCH_NS, add_plane, add_stat, event, line

COUNTERS = Path("/proc/self/io")
pytestmark = pytest.mark.skipif(not COUNTERS.exists(), reason="needs Linux's count of bytes read")


def bytes_read():
    return int(re.search(r"rchar: (\d+)", COUNTERS.read_text())[1])


def cost_of(query):
    before = bytes_read()
    rows = query().to_pylist()
    return rows, bytes_read() - before


def add_long_plane(space, name, line_name, copies, **stats):
    events = [event("work", 1000 * at, 500, **stats) for at in range(1000)]
    (added,) = add_plane(space, name, line(*events, name=line_name)).lines
    added.MergeFromString(type(added)(events=added.events).SerializeToString() * (copies - 1))


def write(path, *, has_device):
    space = GoogleSpace(hostnames=[path.name.partition(".")[0]])
    add_long_plane(space, "/host:CPU", "thread", 200, hlo_op="on_host")
    if has_device:
        add_long_plane(space, "/device:GPU:0", "Stream #1", 5, hlo_op="on_device")
        add_long_plane(space, "/device:GPU:1", "Stream #1", 20, hlo_op="on_device")
    clock = add_plane(space, "Task Environment")
    add_stat(clock, clock.stats, "profile_start_time", EPOCH_NS)
    path.write_bytes(space.SerializeToString())
    return {plane.name: plane.ByteSize() for plane in space.planes}


@pytest.fixture(scope="module")
def device_trace(tmp_path_factory):
    path = tmp_path_factory.mktemp("device") / "a.xplane.pb"
    sizes = write(path, has_device=True)
    tfmsg.open_trace(path).ops().to_pylist()  # Imports read files too.
    return path, sizes


@pytest.mark.parametrize("method", ["top", "ops"])
@pytest.mark.parametrize("window", [{}, {"end_ps": 10**9}])
def test_a_filter_on_planes_spares_the_others(device_trace, method, window):
    path, sizes = device_trace
    filters = {"plane": "/device:GPU:0", **window}
    rows, size = cost_of(lambda: getattr(tfmsg.open_trace(path), method)(**filters))
    assert [row["count"] for row in rows] == [5000]
    assert sizes["/device:GPU:0"] <= size < sizes["/device:GPU:0"] + 100_000


@pytest.mark.parametrize("filters", [{}, {"name": "on_*"}, {"line": "Stream*"}])
def test_the_ops_of_devices_spare_the_host(device_trace, filters):
    path, sizes = device_trace
    rows, size = cost_of(lambda: tfmsg.open_trace(path).ops(**filters))
    assert [(row["name"], row["count"]) for row in rows] == [("on_device", 25_000)]
    assert size < sizes["/host:CPU"] / 3


@pytest.mark.filterwarnings("ignore:no (op|plane)")
@pytest.mark.parametrize(
    ("filters", "counts", "planes"),
    [
        ({}, [21_000], "012"),
        ({"line": "Steps"}, [], "012"),
        ({"plane": "/device:TPU:0"}, [1000], "0"),
        ({"plane": "/device:TPU:2"}, [], "2"),
        ({"plane": "/device:TPU:3"}, [], ""),
    ],
)
def test_tpus_with_no_modules_or_no_ops_spare_the_other_planes(tmp_path, filters, counts, planes):
    space = GoogleSpace()
    add_long_plane(space, "/device:TPU:0", "XLA Ops", 1)
    add_long_plane(space, "/device:TPU:1", "XLA Ops", 20)
    add_long_plane(space, "/device:TPU:2", "Steps", 1)
    add_long_plane(space, "/host:CPU", "thread", 200)
    (path := tmp_path / "a.xplane.pb").write_bytes(space.SerializeToString())
    tfmsg.open_trace(path).top().to_pylist()  # Imports read files too.
    rows, size = cost_of(lambda: tfmsg.open_trace(path).ops(**filters))
    assert [row["count"] for row in rows] == counts
    assert size < 3.2 * sum(space.planes[int(at)].ByteSize() for at in planes) + 100_000


def test_a_host_has_no_ops_where_a_device_has(device_trace):
    with pytest.warns(UserWarning, match="no op is within the filters"):
        assert tfmsg.open_trace(device_trace[0]).ops(plane="/host:CPU").to_pylist() == []


@pytest.mark.parametrize("method", ["top", "ops"])
def test_a_filter_on_hosts_spares_the_other_files(tmp_path, method):
    for host in "abcd":
        write(tmp_path / f"{host}.xplane.pb", has_device=False)
    rows, size = cost_of(lambda: getattr(tfmsg.open_trace(tmp_path), method)(host="c"))
    assert [row["count"] for row in rows] == [200_000]
    # These lines repeat their times, so they are read again to be sorted.
    assert size < 2.2 * (tmp_path / "c.xplane.pb").stat().st_size


def test_a_filter_on_hosts_spares_files_that_were_read_before(tmp_path):
    for host in "abcd":
        write(tmp_path / f"{host}.xplane.pb", has_device=False)
    trace = tfmsg.open_trace(tmp_path)
    assert trace.num_events == 800_000
    rows, size = cost_of(lambda: trace.ops(host="c"))
    assert [row["count"] for row in rows] == [200_000]
    assert size < 2.2 * (tmp_path / "c.xplane.pb").stat().st_size


def test_top_reads_each_byte_once(tmp_path):
    space = GoogleSpace()
    (added,) = add_plane(space, "/host:CPU", line(event("work", 0, 5))).lines
    for at in range(1, 200_000):
        added.events.add(metadata_id=1, offset_ps=10 * at, duration_ps=5)
    size_bytes = (path := tmp_path / "a.xplane.pb").write_bytes(space.SerializeToString())
    rows, size = cost_of(lambda: tfmsg.open_trace(path).top())
    assert [row["count"] for row in rows] == [200_000]
    assert size_bytes <= size < 1.1 * size_bytes


def test_ids_and_counts_are_of_the_whole_trace(device_trace):
    trace = tfmsg.open_trace(device_trace[0])
    trace.top(plane="/device:GPU:0")
    by_id = trace.top(plane="/device:GPU:1", group_by="event_id", sort="event_id", limit=1)
    assert by_id.to_pylist()[0]["event_id"] == 205_000
    assert trace.events(plane="/device:GPU:0").to_pylist()[0]["event_id"] == 200_000
    assert trace.num_events == 225_000


@pytest.mark.parametrize("kept", [0.01, 0.5, 0.99])
def test_a_cut_file_is_refused_when_it_is_opened(device_trace, tmp_path, kept):
    data = device_trace[0].read_bytes()
    (cut := tmp_path / "cut.xplane.pb").write_bytes(data[: int(kept * len(data))])
    with pytest.raises(tfmsg.TruncatedError):
        tfmsg.open_trace(cut)
