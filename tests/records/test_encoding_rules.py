"""The freedoms of protobuf's encoding, in Examples and in event logs. More are in
test_examples.py, under ODD_ENCODINGS."""

import struct

import pytest
from google.protobuf.message import DecodeError as GoogleDecodeError

import tfmsg
from records.framed import (
    Event,
    Example,
    SequenceExample,
    example,
    feature,
    frames,
    rows_of,
    scalar_event,
)

from ..trace.spaces import delimited


def joined(*messages):
    return b"".join(message.SerializeToString() for message in messages)


def entry(*fields):
    return delimited(1, delimited(1, b"".join(fields)))


def integers(content):
    return delimited(2, delimited(3, content))


def sequence(**lists):
    steps = {name: {"feature": [feature(values)]} for name, values in lists.items()}
    return SequenceExample(feature_lists={"feature_list": steps})


NAME = delimited(1, b"a")
ONE, TWO = integers(delimited(1, b"\x01")), integers(delimited(1, b"\x02"))
EXAMPLES = {
    "two Examples joined": joined(example(a=[1], b=[0.5]), example(a=[2, 3], c=[b"x"])),
    "a name again with no kind": joined(example(a=[1]), example(a=None)),
    "an entry with two names": entry(delimited(1, b"b"), ONE, NAME),
    "a value on each side of its name": entry(ONE, NAME, TWO),
    "another kind in between": entry(NAME, ONE, delimited(2, delimited(2, b"")), TWO),
    "two packed runs": entry(NAME, integers(delimited(1, b"\x01\x02") + delimited(1, b"\x03"))),
    "an empty packed run": entry(NAME, integers(delimited(1, b""))),
    "padded numbers": entry(NAME, integers(delimited(1, b"\x81\x00\x82" + b"\x80" * 8 + b"\x00"))),
    "bits past the 64th": entry(NAME, integers(delimited(1, b"\xff" * 9 + b"\x7f"))),
    "a padded key": entry(b"\x8a\x80\x00\x01a", ONE),
    "a length of two bytes": entry(b"\x0a\x81\x00a", ONE),
    "a length of five bytes": entry(NAME, integers(b"\x0a\x81\x80\x80\x80\x00\x07")),
}
STEP = delimited(2, delimited(1, delimited(3, b"\x08\x01")))
SEQUENCES = {
    "two joined": joined(sequence(a=[1], b=[0.5]), sequence(a=[2, 3])),
    "the context last": joined(sequence(a=[1]), example(b=[2])),
    "a list in two parts": delimited(2, delimited(1, STEP + NAME + STEP)),
}
INVALID = {
    "a packed number of 11 bytes": entry(NAME, integers(delimited(1, b"\x80" * 10 + b"\x01"))),
    "a number across two runs": entry(NAME, integers(b"\x0a\x01\x81\x0a\x01\x01")),
    "a float across two runs": entry(NAME, delimited(2, delimited(2, b"\x0a\x02\0\0" * 2))),
}


@pytest.mark.parametrize("name", EXAMPLES)
def test_an_example_reads_as_google_reads_it(name):
    records = [EXAMPLES[name]] * 2
    expected = rows_of(map(Example.FromString, records))
    assert tfmsg.read_examples(frames(records)).to_pylist() == expected


@pytest.mark.parametrize("name", SEQUENCES)
def test_a_sequence_example_reads_as_google_reads_it(name):
    records = [SEQUENCES[name]] * 2
    expected = rows_of(map(SequenceExample.FromString, records))
    assert tfmsg.read_sequence_examples(frames(records)).to_pylist() == expected


@pytest.mark.parametrize("name", INVALID)
def test_a_packed_run_holds_whole_numbers(name):
    with pytest.raises(GoogleDecodeError):
        Example.FromString(INVALID[name])
    with pytest.raises(tfmsg.DecodeError):
        tfmsg.read_examples(frames([INVALID[name]])).to_pylist()


def test_a_scalar_takes_the_kind_that_comes_last():
    record = entry(NAME, integers(b"\x08\x01\x08\x02"), delimited(2, delimited(1, b"")), TWO)
    [value] = Example.FromString(record).features.feature["a"].int64_list.value
    assert tfmsg.read_examples(frames([record]), {"a": "int64"}).to_pylist() == [{"a": value}]


LOSS, RATE = scalar_event("loss", 1, 0.5), scalar_event("rate", 2, 0.25)
SIMPLE_VALUE = b"\x15" + struct.pack("<f", 1.5)
EVENTS = {
    "two summaries merge": joined(LOSS, RATE),
    "another member in between": joined(LOSS, Event(file_version="2"), RATE),
    "another member last": joined(LOSS, Event(file_version="2")),
    "a value before its tag, twice": delimited(5, delimited(1, (SIMPLE_VALUE + NAME) * 2)),
    "a field of a later version": joined(LOSS) + delimited(99, b"new"),
}


@pytest.mark.parametrize("name", EVENTS)
def test_an_event_gives_the_scalars_that_google_finds_in_it(name):
    event = Event.FromString(EVENTS[name])
    shared = {"run": ".", "step": event.step, "wall_time": event.wall_time}
    assert tfmsg.read_scalars(frames([EVENTS[name]])).to_pylist() == [
        shared | {"tag": value.tag, "value": value.simple_value} for value in event.summary.value
    ]
