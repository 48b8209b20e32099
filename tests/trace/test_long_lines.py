"""A long line is cut by guess, and its events are decoded by the layouts of earlier ones. Neither
may change an answer, however the line misleads them."""

from unittest import mock

import pytest
from google.protobuf.message import DecodeError as GoogleDecodeError
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

import tfmsg
import tfmsg._traces.trace

from .reference import Reference
from .spaces import delimited, in_chunks, varint
from .test_encoding_rules import NAMES, number, stat


def stored(index, *stats, key=1):
    head = number(1, key) + number(2, 1000 * index + 2**20) + number(3, 200 + index % 7)
    return delimited(4, head + b"".join(stats))


def run(first, count):
    return b"".join(stored(at, stat(number(1, 1) + number(4, at))) for at in range(first, count))


def trace_of(*parts):
    line = delimited(2, b"thread") + b"".join(parts) + delimited(11, b"shown")
    return delimited(1, delimited(2, b"/host:CPU") + delimited(3, line) + NAMES)


def opened(data, chunk_bytes):
    with mock.patch.object(tfmsg._traces.trace, "index", in_chunks(chunk_bytes)):
        return tfmsg.open_trace(data)


def assert_reads_as_google_does(data, chunk_bytes):
    reference = Reference(("unknown", data))
    queries = [
        ("top", {"group_by": ["line", "name"]}),
        ("top", {"line": "shown"}),
        ("top", {"group_by": ["event_id"], "limit": 3}),
        ("events", {"stats": ["p", "q"], "nesting": True}),
        ("stats", {}),
        ("lines", {}),
    ]
    for method, options in queries:
        # Each is the first query, which has nothing proved by an earlier one.
        found = getattr(opened(data, chunk_bytes), method)(**options).to_pylist()
        assert found == getattr(reference, method)(**options), (method, options)


DECOY = stored(500, stat(number(1, 2) + delimited(6, run(0, 200))))
MISLEADING = {
    "nothing": b"",
    "events within a stat's bytes": DECOY,
    "events within an unknown field": delimited(30, run(0, 200)),
    "the line's time among its events": number(3, 7),
    "an event longer than many chunks": stored(500, stat(number(1, 2) + delimited(5, b"x" * 9000))),
}


@pytest.mark.filterwarnings("ignore:no .* (matches|has a stat)")
@pytest.mark.parametrize("chunk_bytes", [100, 700])
@pytest.mark.parametrize("rest", [0, 400])
@pytest.mark.parametrize("name", MISLEADING)
def test_what_lies_among_the_events_changes_no_answer(name, rest, chunk_bytes):
    data = trace_of(run(0, 400), MISLEADING[name], run(600, 600 + rest))
    assert_reads_as_google_does(data, chunk_bytes)


def test_a_line_that_no_scan_reads_is_still_chosen_by_its_true_name():
    line = run(0, 400) + delimited(11, b"hidden") + run(400, 800)
    data = delimited(1, delimited(3, line) + NAMES)
    assert opened(data, 100).top(line="hidden").to_pylist()[0]["count"] == 800


@pytest.mark.parametrize("chunk_bytes", [100, 700, None])
@pytest.mark.parametrize("query", ["top", "ops", "events", "planes"])
def test_damage_among_the_events_is_located(query, chunk_bytes):
    before, damage = run(0, 400), b"\x22" + varint(2**40)
    data = trace_of(before, damage, run(400, 800))
    with pytest.raises(tfmsg.DecodeError, match=r"lines\[0\]\.events\[400\]") as raised:
        getattr(opened(data, chunk_bytes), query)().to_pylist()
    assert raised.value.offset == data.index(damage) + 1


sized = st.integers(0, 9).flatmap(lambda size: st.integers(0, min(2 ** (7 * size + 7), 2**64) - 1))
stats = st.builds(
    lambda key, value: stat(number(1, key) + value),
    st.sampled_from([1, 2, 200]),
    st.builds(number, st.sampled_from([3, 4]), sized)
    | st.builds(number, st.just(7), st.integers(1, 3))
    | st.builds(delimited, st.just(5), st.sampled_from([b"a", b"bc", b"\x10\x01"])),
)
shapes = st.builds(
    lambda key, start, duration, own, last: delimited(
        4, key + number(2, start % 2**55) + duration + b"".join(own) + last
    ),
    st.just(b"") | st.builds(number, st.just(1), st.sampled_from([1, 2, 129, 2**14, 2**30])),
    sized,
    st.just(b"") | st.builds(number, st.just(3), sized.map(lambda value: value % 2**50)),
    st.lists(stats, max_size=12),
    # As long as a stat, but the duration again.
    st.sampled_from([b"", b"", stat(number(1, 1) + number(4, 1)), number(3, 1) * 3]),
)


@pytest.mark.filterwarnings("ignore:no .* (matches|has a stat)")
@settings(max_examples=60, deadline=None, suppress_health_check=list(HealthCheck))
@given(shapes=st.lists(shapes, min_size=1, max_size=6), random=st.randoms(use_true_random=False))
def test_events_that_repeat_a_few_shapes_are_read_as_google_reads_them(shapes, random):
    assert_reads_as_google_does(trace_of(*random.choices(shapes, k=80)), None)


@pytest.mark.filterwarnings("ignore:no .* (matches|has a stat)")
def test_a_change_in_any_byte_of_a_known_layout_is_seen():
    own = [stat(number(1, 1 + at % 2) + number(4, 2 ** (7 * (at % 4)))) for at in range(14)]
    usual = stored(1, *own)
    assert 96 < len(usual) <= 128
    for at in range(len(usual)):
        for bit in (0x01, 0x08, 0x80):
            changed = usual[:at] + bytes([usual[at] ^ bit]) + usual[at + 1 :]
            data = trace_of(usual * 2, changed, usual * 4)
            try:
                reference = Reference(("unknown", data))
            except GoogleDecodeError:
                with pytest.raises(tfmsg.DecodeError):
                    tfmsg.open_trace(data).stats().to_pylist()
            else:
                found = tfmsg.open_trace(data).events(stats=["p", "q"]).to_pylist()
                assert found == reference.events(stats=["p", "q"]), (at, bit)
