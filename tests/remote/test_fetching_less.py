"""A query on a remote trace fetches the planes that it needs, each byte once, several at once."""

import gzip
import itertools
import re

import pytest
import s3fs

import tfmsg

from ..safety.children import linux_only, output_of
from ..trace.spaces import add_plane, add_stat, column, event, line, space_of
from .http_server import Overlap

SMALL = "/device:GPU:1"


def recording(host="a", start_s=1, letter=b"x", megabytes=12):
    """A small plane between two large ones."""

    def large(name):
        events = (event(name, at, 1, pad=letter * 10**4) for at in range(megabytes * 50))
        return line(*events)

    space = space_of(large("host"), host=host, start_time_ns=start_s * 10**9)
    clock = space.planes[1]
    add_stat(clock, clock.stats, "profile_stop_time", 0).uint64_value = (start_s + 1) * 10**9
    add_plane(space, SMALL, line(*(event("small", at, 1, pad=bytes(999)) for at in range(200))))
    add_plane(space, "/device:GPU:2", large("device"))
    return space.SerializeToString()


DATA = recording()


class Store:
    """Notes the name, start and end of each range that a store is asked for."""

    def __init__(self, put, sent, options=None):
        self.put, self._sent, self._options = put, sent, options

    def open(self, source):
        return tfmsg.open_trace(source, storage_options=self._options)

    def fetched_bytes(self, name=""):
        spans = sorted(span for span in self._sent if span[0].endswith(name))
        for one, next_one in itertools.pairwise(spans):
            assert one[0] != next_one[0] or one[2] <= next_one[1], "bytes were fetched twice"
        return sum(end - start for _, start, end in spans)


@pytest.fixture
def on_s3(s3, bucket, monkeypatch):
    sent, call = [], s3fs.S3FileSystem._call_s3

    async def noted(self, method, *arguments, **keywords):
        reply = await call(self, method, *arguments, **keywords)
        if method == "get_object":
            start = int(re.search(r"\d+", reply.get("ContentRange", "0"))[0])
            sent.append((keywords["Key"], start, start + reply["ContentLength"]))
        return reply

    monkeypatch.setattr(s3fs.S3FileSystem, "_call_s3", noted)
    return Store(lambda name, data: s3.put(f"{bucket}/{name}", data), sent, s3.options)


@pytest.fixture(params=["http", "s3"])
def store(request, http):
    if request.param == "s3":
        return request.getfixturevalue("on_s3")
    return Store(lambda name, data: http.put(f"/{name}", data, {"ETag": hash(data)}), http.sent)


def counts(table):
    return dict(zip(column(table, "name"), column(table, "count"), strict=True))


def test_a_small_plane_costs_under_a_tenth_and_nothing_is_fetched_twice(store):
    trace = store.open(store.put("a.xplane.pb", DATA))
    assert counts(trace.top(plane=SMALL)) == {"small": 200}
    assert 0 < store.fetched_bytes() < len(DATA) / 10
    assert counts(trace.top()) == {"host": 600, "small": 200, "device": 600}
    assert len(trace.events(stats=["pad"]).to_pylist()) == trace.num_events == 1400
    assert store.fetched_bytes() == len(DATA)


def test_a_compressed_trace_is_fetched_once(store):
    data = gzip.compress(DATA, 0)
    assert counts(store.open(store.put("a.xplane.pb.gz", data)).top(plane=SMALL)) == {"small": 200}
    assert store.fetched_bytes() == len(data)


def test_an_object_that_changes_between_requests_is_an_error(store):
    trace = store.open(url := store.put("a.xplane.pb", DATA))
    assert counts(trace.top(plane=SMALL)) == {"small": 200}
    store.put("a.xplane.pb", recording(letter=b"y"))
    for _ in range(2):
        with pytest.raises(OSError, match="changed") as caught:
            trace.top().to_pylist()
        assert caught.value.filename == url


def test_a_cut_object_is_refused_from_its_outline(store):
    with pytest.raises(tfmsg.TruncatedError):
        store.open(store.put("a.xplane.pb", DATA[:-1000]))
    assert store.fetched_bytes() < len(DATA) / 10


def test_other_hosts_and_other_runs_cost_their_outlines(on_s3):
    for run, host, start_s in [("old", "c", 1), ("new", "a", 9), ("new", "b", 9)]:
        url = on_s3.put(f"logs/{run}/{host}.xplane.pb", recording(host, start_s))
    trace = on_s3.open(url.partition("/new/")[0])
    assert (trace.hosts, trace.other_runs) == (["a", "b"], ["old"])
    assert counts(trace.top(host="a")) == {"host": 600, "small": 200, "device": 600}
    assert on_s3.fetched_bytes("a.xplane.pb") > len(DATA) * 0.99
    assert on_s3.fetched_bytes("b.xplane.pb") < len(DATA) / 10
    assert on_s3.fetched_bytes("c.xplane.pb") < len(DATA) / 10


def test_ranges_are_fetched_several_at_once_even_for_one_thread(http):
    trace = tfmsg.open_trace(http.put("/a.xplane.pb", DATA), threads=1)
    http.on_request = overlap = Overlap()
    assert sum(column(trace.top(), "count")) == 1400
    assert overlap.methods == {"GET"}


def test_a_server_with_no_ranges_sends_a_trace_once(http):
    http.has_ranges = False
    assert sum(column(tfmsg.open_trace(http.put("/a.xplane.pb", DATA)).top(), "count")) == 1400
    assert http.sent_bytes == len(DATA)


@linux_only
def test_a_query_leaves_no_thread_and_a_fork_fetches_the_rest(http, tmp_path):
    code = f"""
import os, time
trace = tfmsg.open_trace({http.put("/a.xplane.pb", DATA)!r})
before = len(os.listdir("/proc/self/task"))
trace.top(plane="/host:CPU").to_pylist()
while len(os.listdir("/proc/self/task")) > before:  # A thread that has answered is still ending.
    time.sleep(0.01)
if not (child := os.fork()):
    os._exit(len(trace.top().to_pylist()))
print(os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]), len(trace.top().to_pylist()))
"""
    assert output_of(tmp_path, code) == "3 3\n"
