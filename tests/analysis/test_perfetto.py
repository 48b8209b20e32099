"""Perfetto gets every event, with its start and end, from its own format and from JSON."""

import json
import random
from collections import Counter, defaultdict

import pytest

import tfmsg._traces.trace
from oracle import corpus

from ..trace.reference import GoogleSpace, Reference
from ..trace.spaces import SAMPLE, add_plane, aggregated, event, in_chunks, line, space_of
from .built import HOSTILE
from .perfetto import Slice, by_processor, by_rules

both_formats = pytest.mark.parametrize("suffix", [".pftrace", ".json"])
both_readers = pytest.mark.parametrize(
    "read", [by_rules, pytest.param(by_processor, marks=pytest.mark.heavy)]
)


def rounded(ps):
    return (ps + 500) // 1000


def as_slice(one):
    times = rounded(one["start_ps"]), rounded(one["start_ps"] + one["duration_ps"])
    return Slice(one["plane"], one["line"], one["name"] or "", *times)


def stored(data):
    return [one for one in Reference(("", data))._events if one["start_ps"] is not None]


def launches_and_kernels(events):
    launches, kernels = {}, defaultdict(list)
    for one in events:
        stats = {name: value % 2**64 for name, _, value in one["stats"] if type(value) is int}
        if not one["plane"].startswith("/device:"):
            launches["correlation", stats.get("correlation_id")] = as_slice(one)
            launches[stats.get("_pt"), stats.get("_p")] = as_slice(one)
        elif one["line"].startswith("Stream #") and "correlation_id" in stats:
            kernels["correlation", stats["correlation_id"]].append(as_slice(one))
        elif one["line"] == "XLA Modules" and "_c" in stats:
            kernels[stats["_ct"], stats["_c"]].append(as_slice(one))
    pairs = ((launches[key], one) for key in kernels.keys() & launches for one in kernels[key])
    return Counter(pair for pair in pairs if pair[0].start_ns < pair[1].start_ns)


@both_readers
@both_formats
@pytest.mark.parametrize("path", [pytest.param(SAMPLE, id="sample"), *corpus("xplane/*.pb")])
def test_a_real_trace_arrives_whole(path, suffix, read, tmp_path):
    tfmsg.open_trace(path).export(out := tmp_path / f"out{suffix}")
    found, events = read(out), stored(path.read_bytes())
    assert Counter(found.slices) == Counter(map(as_slice, events))
    if suffix == ".pftrace":
        assert Counter(found.flows) == launches_and_kernels(events)
        assert bool(found.flows) == any(one["plane"].startswith("/device:") for one in events)


@pytest.mark.parametrize("path", [pytest.param(SAMPLE, id="sample"), *corpus("xplane/tpu_*")])
def test_it_takes_a_third_of_the_json(path, tmp_path):
    trace, sizes = tfmsg.open_trace(path), []
    for suffix in (".pftrace", ".json"):
        trace.export(out := tmp_path / f"out{suffix}")
        sizes.append(out.stat().st_size)
    assert 3 * sizes[0] <= sizes[1]


@pytest.mark.parametrize("name", ["out.pftrace", "out.pftrace.gz"])
def test_it_does_not_pass_for_a_trace_without_events(name, tmp_path):
    tfmsg.open_trace(SAMPLE).export(out := tmp_path / name)
    with pytest.raises(tfmsg.DecodeError, match="this is a Perfetto trace"):
        tfmsg.open_trace(out)


def tangles():
    """Lines whose events touch, tie and overlap, and are stored in any order."""
    draw = random.Random(0).randrange
    coarse = [(1000 * draw(40), 1000 * draw(12)) for _ in range(300)]
    fine = [(draw(10**5), draw(10**4)) for _ in range(300)]
    shapes = {
        "rounding": [(600, 10_600), (11_200, 10_000), (21_200, 200), (21_400, 3000)],
        "overlap": [(100_000, 100_000), (150_000, 150_000)],
        "inner first": [(0, 1000), (0, 5000), (5000, 0), (5000, 1000), (0, 9000), (9000, 0)],
        "deep": [(1000 * at, 1000 * (1400 - 2 * at)) for at in range(700)],
        "stairs": [(1000 * at, 10**6) for at in range(300)],
        "coarse": coarse,
        "sorted": sorted(coarse),
        "by end": sorted(fine, key=sum),
        "fine": fine,
    }
    return [
        line(*(event(f"e{n}", *span) for n, span in enumerate(spans)), name=name, id=key)
        for key, (name, spans) in enumerate(shapes.items(), 1)
    ]


@both_readers
@both_formats
def test_events_that_overlap_keep_their_own_ends(opened, suffix, read, tmp_path):
    space = space_of(*tangles())
    opened(space).export(out := tmp_path / f"out{suffix}")
    assert Counter(read(out).slices) == Counter(map(as_slice, stored(space.SerializeToString())))


def threads(path):
    events = json.loads(path.read_text())["traceEvents"]
    return {one["name"]: one["tid"] for one in events if one["ph"] == "X"}


def test_events_that_nest_stay_on_one_thread_in_any_order(opened, tmp_path):
    events = [
        event(f"{at} {size}", at, size) for at in range(0, 10**6, 10**4) for size in (9400, 600)
    ]
    random.Random(0).shuffle(events)
    opened(space_of(line(*events, event("all", 0, 10**6)))).export(out := tmp_path / "out.json")
    assert len(set(threads(out).values())) == 1


def test_a_long_line_in_reverse_arrives_whole(monkeypatch, tmp_path):
    """Its JSON is more than may wait in memory for the chunks that come earlier in time."""
    space = space_of(line(*(event("a", 10**4 * at, 15_000) for at in range(9000, 0, -1))))
    plane = space.planes[0]
    plane.stat_metadata[1].name = "text"
    plane.event_metadata[1].stats.add(metadata_id=1, str_value="x" * 5000)
    monkeypatch.setattr(tfmsg._traces.trace, "index", in_chunks(4096))
    tfmsg.open_trace(space.SerializeToString()).export(out := tmp_path / "out.json")
    assert Counter(by_rules(out).slices) == Counter(
        map(as_slice, stored(space.SerializeToString()))
    )


def test_lines_of_one_id_or_display_id_are_one_row(opened, tmp_path):
    lines = [
        line(event("a", 0, 9000), id=1, name="first"),
        line(event("b", 0, 9000), id=2),
        line(event("c", 1000, 1000), id=1, name="second"),
        line(event("d", 1000, 1000), id=3, display_id=2),
        line(event("e"), name="no id"),
        line(event("f"), name="none either"),
    ]
    opened(space_of(*lines)).export(out := tmp_path / "out.json")
    tids = threads(out)
    assert (tids["a"], tids["b"], len(set(tids.values()))) == (tids["c"], tids["d"], 4)
    assert {one.thread for one in by_rules(out).slices if one.name in "ac"} == {"first, second"}


@both_readers
@both_formats
def test_what_perfetto_cannot_hold_is_moved_or_told(suffix, read, tmp_path):
    events = event("early", -5000, 20_000), event("back", 3000, -2000), aggregated("sum", 2, 9)
    with pytest.warns(UserWarning) as caught:
        tfmsg.open_trace(space_of(line(*events)).SerializeToString()).export(
            out := tmp_path / f"out{suffix}.gz"
        )
    assert sorted(one[2:] for one in read(out).slices) == [("back", 8, 8), ("early", 0, 20)]
    told = [str(one.message).split()[:3] for one in caught]
    assert told == [["1", "aggregated", "events"], ["1", "events", "have"], ["5", "ns", "are"]]


@both_readers
def test_stats_are_arguments(opened, read, tmp_path):
    stats = {"id": 2**64 - 1, "rows": -3, "loss": 0.5, "note": "é" * 9000}
    events = [
        event(name, 1000 * at, 1000, blob=b"\xff", **stats) for at, name in enumerate(HOSTILE)
    ]
    space = space_of(line(*events, id=1), line(event("long", 0, 1000, note="other"), *events, id=2))
    metadata = space.planes[0].event_metadata
    metadata[len(metadata)].display_name = "short"
    opened(space).export(out := tmp_path / "out.perfetto-trace")
    found = read(out)
    assert Counter(one.name for one in found.slices) == Counter([*HOSTILE, *HOSTILE, "short"])
    for one, arguments in zip(found.slices, found.arguments, strict=True):
        own = {"long_name": "long", "note": "other"}
        assert arguments == (own if one.name == "short" else stats | {"id": str(2**64 - 1)})
    assert out.read_bytes().count(stats["note"].encode()) == 2  # Once for each row.


@both_readers
def test_a_flow_leads_from_a_launch_to_each_of_its_kernels(read, tmp_path):
    def host(name):
        def named(what, at, key):
            return event(f"{name} {what}", 1000 * at, 1000, correlation_id=key)

        space = GoogleSpace(hostnames=[name])
        first = line(named("k1", 10, 1), named("k2", 12, 2), named("lone", 14, 9), name="Stream #1")
        second = line(named("k3", 13, 2), named("k4", 15, 2), name="Stream #2", id=2)
        add_plane(space, "/device:GPU:0", first, second, line(named("derived", 10, 1), id=3))
        add_plane(
            space, "/host:CPU", line(named("one", 1, 1), named("graph", 2, 2), named("x", 3, 3))
        )
        return space.SerializeToString()

    tfmsg.open_trace([host("a"), host("b")]).export(out := tmp_path / "out.pftrace")
    pairs = [("one", "k1"), ("graph", "k2"), ("graph", "k3"), ("graph", "k4")]
    expected = [(f"{name} {a}", f"{name} {b}") for name in "ab" for a, b in pairs]
    assert Counter((a.name, b.name) for a, b in read(out).flows) == Counter(expected)


@both_readers
def test_memory_in_use_is_a_counter_for_each_allocator(opened, read, tmp_path):
    def change(name, at, allocator, allocated, **more):
        return event(name, 1000 * at, allocator_name=allocator, bytes_allocated=allocated, **more)

    first = change("MemoryAllocation", 1, "gpu", 100), change("MemoryDeallocation", 4, "gpu", 50)
    second = (
        change("MemoryAllocation", 2, "gpu", 150, bytes_reserved=7),
        change("MemoryAllocation", 3, "pinned", 8),
        change("other", 5, "gpu", 1),
    )
    opened(space_of(line(*first, id=1), line(*second, id=2))).export(out := tmp_path / "m.pftrace")
    gpu, pinned = "Memory in use gpu", "Memory in use pinned"
    assert sorted(read(out).counters) == [
        (gpu, 1, 100),
        (gpu, 2, 157),
        (gpu, 4, 50),
        (pinned, 3, 8),
    ]


@both_readers
@both_formats
def test_a_filter_that_leaves_nothing_gives_a_file_that_opens(suffix, read, tmp_path):
    with pytest.warns(UserWarning, match="no plane matches"):
        tfmsg.open_trace(SAMPLE).export(out := tmp_path / f"out{suffix}", plane="none")
    assert out.stat().st_size and read(out).slices == []
