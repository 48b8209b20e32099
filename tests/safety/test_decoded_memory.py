"""`max_decoded_bytes` bounds what is built from an input, with no cap on the process."""

import gzip
import pickle

import pytest

import tfmsg
from oracle import google_class
from tfmsg import GraphDef, Limits

from ..records.framed import example, frames
from ..trace.spaces import bytes_of, delimited, event, line, space_of
from .bombs import bomb, empty

COUNT = 100_000
NODES = empty(1) * COUNT
EVENTS = delimited(1, delimited(3, empty(4) * COUNT))


def with_shared_text():
    """Each of many events repeats its metadata's long stat."""
    space = space_of(line(*(event("a", n, 1) for n in range(2000))))
    plane = space.planes[0]
    plane.stat_metadata[1].name = "text"
    plane.event_metadata[1].stats.add(metadata_id=1, str_value="x" * 2000)
    return space.SerializeToString()


def chrome_events(limits, folder):
    tfmsg.open_trace(with_shared_text(), limits=limits).export(folder / "out.json")
    return (folder / "out.json").read_text().count('"ph":"X"')


def rows(table):
    return len(table.to_pylist())


# Each reader's count of what it read, and what that must be.
READERS = {
    "parse": (lambda limits, _: len(GraphDef.parse(NODES, limits=limits).node), COUNT),
    "gzip": (lambda limits, _: len(GraphDef.read(gzip.compress(NODES), limits=limits).node), COUNT),
    "text": (
        lambda limits, _: len(GraphDef.from_text("node{}" * COUNT, limits=limits).node),
        COUNT,
    ),
    "json": (
        lambda limits, _: len(
            GraphDef.from_json('{"node":[' + "{}," * COUNT + "{}]}", limits=limits).node
        ),
        COUNT + 1,
    ),
    "record": (
        lambda limits, _: len(
            next(tfmsg.read_records(frames([NODES]), GraphDef, limits=limits)).node
        ),
        COUNT,
    ),
    "examples": (
        lambda limits, _: len(
            tfmsg.read_examples(frames([example(a=[0] * 200_000)]), limits=limits).to_pylist()[0][
                "a"
            ]
        ),
        200_000,
    ),
    "lines": (
        lambda limits, _: rows(
            tfmsg.open_trace(delimited(1, empty(3) * 5000), limits=limits).lines()
        ),
        5000,
    ),
    "nesting": (
        lambda limits, _: tfmsg.open_trace(EVENTS, limits=limits).top().to_pylist()[0]["count"],
        COUNT,
    ),
    "stats": (
        lambda limits, _: rows(tfmsg.open_trace(with_shared_text(), limits=limits).stats()),
        2000,
    ),
    "a stat's column": (
        lambda limits, _: rows(
            tfmsg.open_trace(with_shared_text(), limits=limits).events(stats=["text"])
        ),
        2000,
    ),
    "chrome": (chrome_events, 2000),
}


@pytest.mark.parametrize(("read", "count"), READERS.values(), ids=READERS)
def test_the_limit_is_the_callers(read, count, tmp_path):
    with pytest.raises(tfmsg.LimitError, match="max_decoded_bytes"):
        read(Limits(max_decoded_bytes=1 << 20), tmp_path)
    assert read(None, tmp_path) == count


def test_the_default_goes_by_the_size_as_stored():
    data, count = bomb(empty(1), size_bytes=20 << 20)
    assert len(data) * 500 < 512 << 20 < count * 64  # A NodeDef has more than four strings.
    with pytest.raises(tfmsg.LimitError, match=f"more than {512 << 20} bytes"):
        GraphDef.read(data)


def test_a_streamed_query_keeps_next_to_nothing():
    data = bytes_of(*(event("a", 10 * n, 5) for n in range(COUNT)))
    trace = tfmsg.open_trace(data, limits=Limits(max_decoded_bytes=100_000))
    assert trace.top().to_pylist()[0]["self_ps"] == 5 * COUNT


def test_a_batch_of_very_many_columns_ends_early():
    def sparse(row):
        found = google_class("tensorflow.Example")()
        for column in range(2):
            found.features.feature[f"{row}/{column}"].int64_list.value.append(row)
        return found.SerializeToString()

    pyarrow = pytest.importorskip("pyarrow")
    table = tfmsg.read_examples(frames(map(sparse, range(1500))))
    sizes = [batch.num_rows for batch in pyarrow.RecordBatchReader.from_stream(table)]
    assert sum(sizes) == 1500
    assert max(sizes) * 3000 <= 4 << 20


def test_limits_pickle():
    limits = Limits(max_depth=7, max_decompressed_bytes=8, max_decoded_bytes=9)
    assert pickle.loads(pickle.dumps(limits)).max_decoded_bytes == 9


def test_many_records_do_not_add_up():
    data = frames([example(a=[0] * 100_000)] * 5)
    table = tfmsg.read_examples(data, limits=Limits(max_decoded_bytes=1 << 20))
    assert [len(row["a"]) for row in table.to_pylist()] == [100_000] * 5


def test_a_good_record_is_not_skipped_for_its_size():
    data, limits = frames([example(a=[0] * 200_000)]), Limits(max_decoded_bytes=1 << 20)
    with pytest.raises(tfmsg.LimitError):
        tfmsg.read_examples(data, on_error="skip", limits=limits).to_pylist()


def test_what_may_be_inflated_may_be_decoded():
    data, _ = bomb(empty(1), size_bytes=40 << 20)
    with pytest.raises(tfmsg.LimitError, match=f"more than {10 * (100 << 20)} bytes"):
        GraphDef.read(data, limits=Limits(max_decompressed_bytes=100 << 20))
