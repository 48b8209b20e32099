"""Figures near the ends of 64 bits come out exact, or are refused. None wraps around."""

import json
import random
import re
from decimal import Decimal

import pytest

import tfmsg

from ..analysis.built import loop, op, picked, saved, step, with_device
from ..trace.reference import Reference
from ..trace.spaces import EPOCH_NS, add_plane, aggregated, column, event, line, space_of
from .damage import REFUSED, attempt, naming

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")
MAX, HALF = 2**63 - 1, 2**62
TPU = "/device:TPU:0"


def opened(*spaces):
    return tfmsg.open_trace([space.SerializeToString() for space in spaces], threads=1)


def exact_if_it_fits(read, expected_ps):
    """For a column of one time. A refusal is right only where 64 bits cannot hold the answer."""
    found = attempt(read, refusal=tfmsg.LimitError)
    assert found == ([expected_ps] if expected_ps <= MAX else REFUSED)


def on_host(*ops):
    return space_of(*map(line, ops))


def on_devices(name, title):
    def build(*ops):
        space = space_of()
        for number, one in enumerate(ops):
            add_plane(space, f"{name}:{number}", line(one, name=title))
        return space

    return build


PLACES = {
    "host": on_host,
    "tpu": on_devices("/device:TPU", "XLA Ops"),
    "gpu": on_devices("/device:GPU", "Stream #1"),
}
each_place = pytest.mark.parametrize("place", PLACES.values(), ids=PLACES)


@each_place
@pytest.mark.parametrize("copies", [2, 4, 5])
def test_an_ops_time_past_64_bits_is_an_error(place, copies):
    large = op("a", 0, HALF)
    for trace in (opened(place(*[large] * copies)), opened(*[place(large)] * copies)):
        for query in (trace.ops, lambda trace=trace: trace.diff(opened(loop({"a": 1})))):
            with pytest.raises(tfmsg.LimitError):
                query().to_pylist()


@each_place
def test_the_largest_time_of_an_op_is_exact(place):
    trace = opened(place(op("a", 0, HALF), op("a", 0, HALF - 1)))
    assert picked(trace.ops(), "total_ps", "self_ps", "share") == [(MAX, MAX, 1)]
    assert column(trace.diff(opened(place(op("a", 0, 1)))), "change_ps") == [1 - MAX]


@each_place
def test_shares_of_a_whole_past_64_bits(place):
    trace = opened(place(*(op(name, 0, HALF) for name in "abcd")))
    assert column(trace.ops(), "share") == [0.25] * 4
    exact_if_it_fits(lambda: column(trace.placement(), "self_ps"), 4 * HALF)


def test_a_mean_per_step_of_a_sum_past_64_bits():
    large = space_of(*(line(step(n, 0, HALF), op("a", 0, HALF)) for n in range(4)))
    diff = opened(large).diff
    after = opened(loop({"a": 1}, steps=1))
    exact_if_it_fits(lambda: column(diff(after, per_step=True), "before_ps"), HALF)


def test_occurrences_of_an_op_past_64_bits_are_an_error():
    often = aggregated("a", HALF, 1) | {"stats": {"hlo_op": "a"}}
    with pytest.raises(tfmsg.LimitError):
        opened(with_device(TPU, {"XLA Ops": [often] * 4})).ops().to_pylist()


@pytest.mark.parametrize("stat", ["flops", "bytes_accessed"])
@pytest.mark.parametrize("value", [MAX, 2**63, 2**64 - 1])
def test_a_cost_is_of_one_occurrence_and_null_past_64_bits(stat, value):
    ops = [op("a", 10 * n, 5, **{stat: value}) for n in range(3)]
    trace = opened(with_device(TPU, {"XLA Ops": ops}))
    assert column(trace.ops(), stat) == [value if value <= MAX else None]


@pytest.mark.parametrize("value", [MAX, 2**63, 2**64 - 1])
def test_a_tpus_own_duration(value):
    ops = [op("a", 0, 5, device_offset_ps=0, device_duration_ps=value)]
    trace = opened(with_device(TPU, {"XLA Ops": ops}))
    exact_if_it_fits(lambda: column(trace.ops(), "total_ps"), value)


@pytest.mark.parametrize("number", [MAX, 2**63, 2**64 - 1])
def test_a_number_past_64_bits_makes_no_step(number):
    trace = opened(space_of(line(step(number, 0, 5))))
    assert column(trace.steps(), "step") == [number] * (number <= MAX)


def test_an_op_that_runs_until_a_far_marker():
    start = op("a", -HALF - 9, 1, _pt=15, _p=1)
    marker = event("end: a", HALF, 1, _ct=15, _c=1)
    trace = opened(space_of(line(start), line(marker)))
    exact_if_it_fits(lambda: column(trace.ops(), "total_ps"), 2 * HALF + 10)


def test_an_end_past_64_bits(command, tmp_path):
    path = saved(space_of(line(op("a", MAX - 1, 10))), tmp_path / "h.xplane.pb")
    status, output, errors = command("summary", path, "--format", "json")
    assert "64 bits" in errors if status else json.loads(output)[0]["end_ps"] == MAX + 9


def extreme_hosts(choose):
    def pick(*more):
        return choose.choice([0, 1, 5, 1000] * 3 + [HALF, HALF - 1, MAX, MAX - 5, *more])

    def an_event():
        if choose.random() < 0.15:
            return aggregated("a", pick(), pick())
        return choose.choice([op, op, lambda _, *span: step(choose.randrange(2), *span)])(
            choose.choice("ab"), pick(-HALF, -MAX - 1), pick()
        )

    def a_line():
        stamps_ns = [0] * 9 + [1, -1, MAX // 1000, EPOCH_NS, EPOCH_NS + HALF // 1000, MAX, -MAX]
        events = [an_event() for _ in range(choose.randint(1, 3))]
        return line(*events, timestamp_ns=choose.choice(stamps_ns))

    starts_ns = [None, EPOCH_NS, EPOCH_NS, EPOCH_NS + 1, EPOCH_NS + HALF // 1000, MAX]
    return [
        space_of(
            *(a_line() for _ in range(choose.randint(1, 2))),
            host=f"h{number}",
            start_time_ns=choose.choice(starts_ns),
        )
        for number in range(choose.choice([1, 1, 2]))
    ]


def extreme_traces(count):
    """Those that open, each with its bytes and what unbounded integers make of it."""
    choose = random.Random(0)
    for _ in range(count):
        files = [space.SerializeToString() for space in extreme_hosts(choose)]
        trace = attempt(tfmsg.open_trace, files, threads=1, refusal=tfmsg.LimitError)
        if trace is not REFUSED:
            yield files, trace, Reference(*(("", data) for data in files))


QUERIES = {
    "events": lambda trace: trace.events(nesting=True),
    "window": lambda trace: trace.events(start_ps=HALF, end_ps=MAX),
    "top": lambda trace: trace.top(),
}


@pytest.mark.parametrize("query", QUERIES.values(), ids=QUERIES)
def test_queries_on_extreme_times(query):
    answered = 0
    for files, trace, reference in extreme_traces(600):
        with naming(files):
            rows = attempt(lambda t=trace: query(t).to_pylist(), refusal=tfmsg.LimitError)
            assert rows is REFUSED or rows == query(reference)
            answered += rows is not REFUSED
    assert answered > 100


def spans(rows):
    return [(row["start_ps"], row["duration_ps"]) for row in rows if row["start_ps"] is not None]


def chrome_spans(trace, folder):
    trace.export(folder / "out.json")
    events = json.loads((folder / "out.json").read_text(), parse_float=Decimal)["traceEvents"]
    return [(one["ts"] * 10**6, one.get("dur", 0) * 10**6) for one in events if one["ph"] != "M"]


def merged_spans(trace, folder):
    trace.export(folder / "out.xplane.pb")
    return spans(Reference(("", (folder / "out.xplane.pb").read_bytes())).events())


def in_nanoseconds_from_zero(spans):
    ends = [((a + 500) // 1000, (a + max(size, 0) + 500) // 1000) for a, size in spans]
    first = min([0, *(start for start, _ in ends)])
    return [(1000 * (start - first), 1000 * (end - start)) for start, end in ends]


@pytest.mark.parametrize(
    ("export", "held"), [(chrome_spans, in_nanoseconds_from_zero), (merged_spans, list)]
)
def test_exports_of_extreme_times(export, held, tmp_path):
    answered = 0
    for files, trace, reference in extreme_traces(400):
        with naming(files):
            found = attempt(export, trace, tmp_path, refusal=tfmsg.LimitError)
            assert found is REFUSED or sorted(found) == sorted(held(spans(reference.events())))
            answered += found is not REFUSED
    assert answered > 100


def test_the_reports_span_of_extreme_times(tmp_path):
    answered, path = 0, tmp_path / "out.html"
    for files, trace, reference in extreme_traces(300):
        with naming(files):
            timed = spans(reference.events())
            if attempt(trace.report, path, refusal=tfmsg.LimitError) is not REFUSED and timed:
                pattern = r'"view":"(\w+)","step":[^,]+,"start_ps":(-?\d+),"end_ps":(-?\d+)'
                first_ps, last_ps = min(timed)[0], max(map(sum, timed))
                for view, start_ps, end_ps in re.findall(pattern, path.read_text("utf-8")):
                    assert first_ps <= int(start_ps) <= int(end_ps) <= last_ps
                    assert view != "whole" or (int(start_ps), int(end_ps)) == (first_ps, last_ps)
                    answered += 1
    assert answered > 30


@pytest.mark.parametrize("name", ["summary", "steps", "ops", "top"])
def test_commands_print_extreme_times_or_refuse_them(name, command, tmp_path):
    statuses = set()
    for files, _, _ in extreme_traces(60):
        paths = [tmp_path / f"{number}.xplane.pb" for number in range(len(files))]
        for path, data in zip(paths, files, strict=True):
            path.write_bytes(data)
        with naming(files):
            status, _, errors = command(name, *paths)
            assert status == 0 or (status == 1 and "64 bits" in errors), errors
            statuses.add(status)
    assert statuses == {0, 1}
