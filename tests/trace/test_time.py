"""Start times, clocks, and the window filter."""

import pytest

import tfmsg

from .spaces import EPOCH_NS, aggregated, bytes_of, column, event, line, space_of

pytestmark = pytest.mark.usefixtures("chunk_bytes")


def trace_of(*stamps_ns, **options):
    lines = (line(event("a", 5, 1), timestamp_ns=stamp) for stamp in stamps_ns)
    return space_of(*lines, **options).SerializeToString()


@pytest.mark.parametrize(
    ("stamps_ns", "stated_ns", "start_time_ns", "starts_ps"),
    [
        pytest.param([2, -1], None, None, [2005, -995], id="no epoch"),
        pytest.param([2], EPOCH_NS, EPOCH_NS, [2005], id="stated start"),
        pytest.param([EPOCH_NS + 3, EPOCH_NS], None, EPOCH_NS, [3005, 5], id="earliest line"),
        pytest.param([EPOCH_NS], EPOCH_NS - 4, EPOCH_NS - 4, [4005], id="stated start wins"),
        pytest.param([EPOCH_NS], EPOCH_NS + 1, EPOCH_NS + 1, [-995], id="before the start"),
        pytest.param([7, EPOCH_NS], None, EPOCH_NS, [7005, 5], id="both kinds"),
        pytest.param([2**63 // 1000], None, None, [2**63 // 1000 * 1000 + 5], id="last relative"),
        pytest.param([2**63 // 1000 + 1], None, 2**63 // 1000 + 1, [5], id="first epoch"),
    ],
)
def test_starts_count_from_the_start_time(stamps_ns, stated_ns, start_time_ns, starts_ps):
    trace = tfmsg.open_trace(trace_of(*stamps_ns, start_time_ns=stated_ns))
    assert trace.start_time_ns == start_time_ns
    assert column(trace.events(), "start_ps") == starts_ps


def test_hosts_are_put_on_the_earliest_hosts_clock():
    late = trace_of(1, EPOCH_NS + 20, host="late", start_time_ns=EPOCH_NS + 10)
    trace = tfmsg.open_trace([late, trace_of(1, host="early", start_time_ns=EPOCH_NS)])
    assert trace.start_time_ns == EPOCH_NS
    assert column(trace.events(), "start_ps") == [11_005, 20_005, 1005]


@pytest.mark.parametrize(
    ("window", "names"),
    [
        ({"start_ps": 10, "end_ps": 20}, ["across", "at_start", "inside"]),
        ({"start_ps": 20}, ["across", "after", "at_end"]),
        ({"end_ps": 10}, ["across", "before"]),
    ],
)
def test_a_window_holds_its_start_and_not_its_end(window, names):
    data = bytes_of(
        *(event("across", 0, 30), event("before", 5, 5), event("at_start", 10, 0)),
        *(event("inside", 12, 2), event("after", 20, 5), event("at_end", 20, 0)),
        aggregated("timeless", 2, 100),
    )
    assert column(tfmsg.open_trace(data).events(**window), "name") == names


def test_a_window_that_ends_before_it_starts_is_refused():
    with pytest.raises(ValueError, match="window"):
        tfmsg.open_trace(trace_of(0)).events(start_ps=2, end_ps=1)


def test_a_start_past_64_bits_is_an_error():
    data = space_of(line(event("a", 2**63 - 1, 0), timestamp_ns=1)).SerializeToString()
    with pytest.raises(tfmsg.LimitError, match=r"events\[0\]"):
        tfmsg.open_trace(data).events().to_pylist()


def test_lines_too_far_apart_for_64_bits_are_an_error():
    with pytest.raises(tfmsg.LimitError, match=r"lines\[1\]"):
        tfmsg.open_trace(trace_of(EPOCH_NS, EPOCH_NS + 10**17)).top()


@pytest.mark.parametrize("large", [event("a", 0, 2**62), aggregated("a", 2**62, 1)])
@pytest.mark.parametrize("copies", [2, 4, 40])
def test_a_sum_past_64_bits_is_an_error(large, copies):
    with pytest.raises(tfmsg.LimitError):
        tfmsg.open_trace(bytes_of(*[large] * copies)).top().to_pylist()


def test_the_largest_sum_is_exact():
    trace = tfmsg.open_trace(bytes_of(event("a", 0, 2**62), event("a", 0, 2**62 - 1)))
    assert column(trace.top(), "total_ps") == [2**63 - 1]
