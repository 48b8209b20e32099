"""parse_examples makes a table of records that come from elsewhere."""

import numpy
import polars
import pyarrow
import pytest

import tfmsg
from records.framed import example, frames, rows_of

MESSAGES = [example(id=[1], words=[b"a", b""]), example(id=[-2], score=[0.5]), example()]
RECORDS = [message.SerializeToString() for message in MESSAGES]


@pytest.mark.parametrize(
    "records",
    [
        RECORDS,
        [bytearray(RECORDS[0]), memoryview(RECORDS[1]), RECORDS[2]],
        numpy.array(RECORDS, object),
        pyarrow.array([b"\xff", *RECORDS]).slice(1),
        pyarrow.array(RECORDS, pyarrow.large_binary()),
        pyarrow.array(RECORDS, pyarrow.binary_view()),
        pyarrow.chunked_array([RECORDS[:1], RECORDS[1:]]),
        polars.Series(RECORDS),
        tfmsg.RecordSource(frames(RECORDS)),
    ],
    ids=lambda records: type(records).__name__,
)
def test_any_sequence_of_bytes_will_do(records):
    assert tfmsg.parse_examples(records).to_pylist() == rows_of(MESSAGES)
    table = tfmsg.parse_examples(records, {"id": "int64", "never": "string"})
    assert table.to_arrow().to_pydict() == {"id": [1, -2, None], "never": [None] * 3}


def test_no_records_give_the_columns():
    table = tfmsg.parse_examples([], {"id": "int64[]"})
    assert (dict(table.schema), table.to_pylist()) == ({"id": "int64[]"}, [])


def test_many_records_keep_their_order_and_their_numbers_in_errors():
    records = [example(id=[number]).SerializeToString() for number in range(100)] * 200
    assert (
        tfmsg.parse_examples(records, {"id": "int64"}).to_arrow()["id"].to_pylist()
        == [*range(100)] * 200
    )
    records[17_000] = example(id=[0.5]).SerializeToString()
    with pytest.raises(tfmsg.DecodeError) as caught:
        tfmsg.parse_examples(records, {"id": "int64"})
    assert (caught.value.record, caught.value.field) == (17_000, 'feature["id"]')


@pytest.mark.parametrize(
    ("records", "cause"),
    [
        (RECORDS[0], "list of bytes"),
        ([RECORDS[0], "text"], "record 1: expected bytes"),
        (pyarrow.array([RECORDS[0], None]), "record 1: expected bytes"),
    ],
    ids=["one record", "text", "null"],
)
def test_what_is_not_bytes_is_refused(records, cause):
    with pytest.raises(TypeError, match=cause):
        tfmsg.parse_examples(records)
