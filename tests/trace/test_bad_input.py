"""Bad input gives one line with the file, the offset and the cause, and never a crash."""

import contextlib
import gzip
import pickle
import random
import re

import pytest
from google.protobuf.message import DecodeError as GoogleDecodeError

import tfmsg
from oracle import corpus

from .bad_files import BAD_FILES
from .reference import Reference
from .spaces import EPOCH_NS, aggregated, bytes_of, column, event, line, space_of

SMALL = space_of(
    line(*(event("ab"[n % 2], 10 * n, 200 - 20 * n, x=n, y="text") for n in range(8))),
    line(aggregated("c", 3, 9), event("a", 5, 1, z=0.5), timestamp_ns=EPOCH_NS + 1),
    host="h",
    start_time_ns=EPOCH_NS,
).SerializeToString(deterministic=True)


def read_everything(source, **options):
    trace = tfmsg.open_trace(source, **options)
    trace.top().to_pylist()
    trace.stats().to_pylist()
    return trace.events(nesting=True, stats=["x", "y", "z"]).to_pylist()


@pytest.mark.parametrize(("data", "cause"), BAD_FILES.values(), ids=BAD_FILES)
def test_the_error_says_the_file_the_offset_and_the_cause(data, cause, tmp_path):
    path = tmp_path / "h.xplane.pb"
    path.write_bytes(data)
    with pytest.raises(tfmsg.DecodeError) as caught:
        tfmsg.open_trace(path)
    error = caught.value
    assert error.path == str(path)
    assert re.fullmatch(rf"{re.escape(str(path))}: .*({cause}).*", str(error))
    assert f"byte {error.offset}" in str(error)
    copy = pickle.loads(pickle.dumps(error))
    assert (type(copy), str(copy), vars(copy)) == (type(error), str(error), vars(error))


@pytest.mark.parametrize("name", ["empty", "cut", "cut gzip"])
def test_a_short_file_is_truncated(name):
    with pytest.raises(tfmsg.TruncatedError):
        tfmsg.open_trace(BAD_FILES[name][0])


@pytest.mark.parametrize("path", corpus("damaged/*.xplane.pb"))
def test_a_real_file_damaged_by_a_text_conversion_is_recognised(path):
    with pytest.raises(tfmsg.DecodeError, match="text conversion"):
        tfmsg.open_trace(path)


def test_an_empty_message_is_an_empty_trace():
    assert tfmsg.open_trace(tfmsg.XSpace.parse(b"")).top().to_pylist() == []


def test_a_directory_without_a_trace_is_an_error(tmp_path):
    (tmp_path / "ALL_HOSTS.op_stats_v2.pb").write_bytes(SMALL)
    with pytest.raises(FileNotFoundError) as caught:
        tfmsg.open_trace(tmp_path)
    assert caught.value.filename == str(tmp_path)
    assert "No trace" in caught.value.strerror


def test_a_query_finds_damage_in_what_it_decodes(chunk_bytes):
    events = [event("a", n, 1, note="damaged" if n == 30 else "fine") for n in range(40)]
    data = bytes_of(*events).replace(b"damaged", b"\xffamaged")
    trace = tfmsg.open_trace(data)
    assert column(trace.top(), "count") == [40]
    with pytest.raises(tfmsg.DecodeError, match="UTF-8") as caught:
        trace.stats().to_pylist()
    assert caught.value.field == "XSpace.planes[0].lines[0].events[30].stats[0].str_value"
    assert caught.value.offset == data.index(b"\xffamaged")


@pytest.mark.filterwarnings("ignore:no event of the trace has")
def test_a_prefix_is_truncated_wherever_google_refuses_it(chunk_bytes):
    for size in range(1, len(SMALL)):
        try:
            expected = Reference(("unknown", SMALL[:size])).events(["x", "y", "z"], nesting=True)
        except GoogleDecodeError:
            with pytest.raises(tfmsg.TruncatedError):
                read_everything(SMALL[:size])
        else:
            assert read_everything(SMALL[:size]) == expected


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("salvage", [False, True])
def test_changed_bytes_give_a_result_or_our_error(chunk_bytes, salvage):
    choose, outcomes = random.Random(0), []
    for _ in range(1500):
        data = bytearray(SMALL)
        for _ in range(choose.randint(1, 3)):
            data[choose.randrange(len(data))] = choose.choice([0, 0xFF, choose.randrange(256)])
        with contextlib.suppress(tfmsg.Error):
            outcomes.append(read_everything(data, salvage=salvage))
    assert 0 < len(outcomes) < 1500


@pytest.mark.filterwarnings("ignore::tfmsg.DataLossWarning")
def test_salvage_keeps_more_events_the_later_the_cut(chunk_bytes):
    whole = [event["duration_ps"] for event in Reference(("h", SMALL)).events()]
    counts = []
    for size in range(SMALL.index(b"thread"), len(SMALL)):
        durations = column(tfmsg.open_trace(SMALL[:size], salvage=True).events(), "duration_ps")
        assert durations == whole[: len(durations)]
        counts.append(len(durations))
    assert counts == sorted(counts)
    assert set(counts) == set(range(len(whole) + 1))


@pytest.mark.parametrize("pack", [bytes, gzip.compress])
def test_salvage_says_what_was_lost(tmp_path, pack):
    path = tmp_path / "cut.xplane.pb"
    path.write_bytes(pack(SMALL)[:-30])
    with pytest.warns(tfmsg.DataLossWarning, match="cut.xplane.pb"):
        trace = tfmsg.open_trace(path, salvage=True)
    assert trace.num_events == 10
    assert {loss.path for loss in trace.losses} == {str(path)}


@pytest.mark.filterwarnings("error")
def test_salvage_of_a_whole_trace_loses_nothing():
    assert tfmsg.open_trace(SMALL, salvage=True).losses == []
