"""Each freedom that protobuf's encoding leaves a writer, in the fields that a trace's index and
scan read without the message codec."""

import struct

import pytest
from google.protobuf.message import DecodeError as GoogleDecodeError

import tfmsg

from .reference import GoogleSpace, Reference
from .spaces import delimited, varint

pytestmark = pytest.mark.usefixtures("chunk_bytes")


def number(field, value):
    return varint(field << 3) + varint(value % 2**64)


def padded(value, size):
    """A varint of `size` bytes, though fewer would do."""
    groups = [value >> 7 * index & 0x7F for index in range(size)]
    return bytes(group | 0x80 for group in groups[:-1]) + bytes(groups[-1:])


def group(field, content, closed_as=None):
    return varint(field << 3 | 3) + content + varint((closed_as or field) << 3 | 4)


def entry(field, key, name):
    return delimited(field, number(1, key) + delimited(2, delimited(2, name)))


def stat(content):
    return delimited(4, content)


STAT = number(1, 1) + number(4, 7)
EVENT = number(1, 1) + number(2, 10) + number(3, 5) + stat(STAT)
NAMES = entry(4, 1, b"one") + entry(4, 2, b"two") + entry(5, 1, b"p") + entry(5, 2, b"q")


def in_plane(content):
    return delimited(1, NAMES + content)


def in_line(content):
    """Between usual events, so that a reader must leave its fast path and find it again."""
    usual = delimited(4, EVENT) * 40
    return in_plane(delimited(3, usual + content + usual))


def in_event(content):
    return in_line(delimited(4, content))


def in_stat(content):
    return in_event(number(1, 2) + stat(content) + stat(STAT))


def with_entry(content):
    events = b"".join(delimited(4, number(1, key)) for key in range(3))
    return in_plane(delimited(4, content) + delimited(3, events))


VALID = {
    "an event backwards": in_event(stat(STAT) + number(3, 4) + number(2, 20) + number(1, 2)),
    "an event's numbers twice": in_event(EVENT + number(1, 2) + number(2, 30) + number(3, 1)),
    "a count after an offset": in_event(EVENT + number(5, 3)),
    "an offset after a count": in_event(number(5, 3) + EVENT),
    "a zero count after an offset": in_event(EVENT + number(5, 0)),
    "a padded key": in_event(padded(8, 5) + b"\x02" + padded(34, 2) + b"\x04" + STAT),
    "a padded event": in_line(padded(34, 3) + padded(len(EVENT), 5) + EVENT),
    "a padded line": in_plane(padded(26, 5) + padded(len(EVENT) + 2, 5) + delimited(4, EVENT)),
    "a padded plane": padded(10, 2) + in_event(EVENT)[1:],
    **{
        f"numbers of {size} bytes": in_event(
            b"".join(bytes([key]) + padded(2, size) for key in (8, 16, 24))
            + stat(b"\x08" + padded(2, 2) + b"\x20" + padded(9, size))
        )
        for size in (2, 8, 9, 10)
    },
    "bits past the 64th": in_stat(number(1, 2) + b"\x20" + b"\xff" * 9 + b"\x7f"),
    "a stat backwards": in_stat(number(4, -3) + number(1, 2)),
    "a stat's id twice": in_stat(STAT + number(1, 2)),
    "text after a number": in_stat(STAT + delimited(5, b"text")),
    "a reference after a double": in_stat(b"\x11" + struct.pack("<d", 0.5) + number(7, 2)),
    "an event's fields of other types": in_event(EVENT + delimited(2, b"\x01") + number(4, 1)),
    "a stat's fields of other types": in_stat(STAT + number(2, 1) + delimited(4, b"\x01")),
    "a line's fields of other types": in_line(number(4, 1) + group(4, EVENT) + number(2, 1)),
    "events within groups": in_line(group(9, group(9, delimited(4, EVENT)))),
    "a key that ends like a stat's": in_event(EVENT + delimited(36, STAT)),
    "the highest field number": in_event(EVENT + number(2**29 - 1, 1)),
    "a line's name and time twice": in_line(
        delimited(2, b"old") + number(3, 1) + delimited(4, EVENT) + delimited(2, b"new") + b"\x18\0"
    ),
    "a map's key twice": with_entry(number(1, 1) + delimited(2, delimited(4, b"shown"))),
    "an entry with no key": with_entry(delimited(2, delimited(2, b"zero"))),
    "an entry with no value": with_entry(number(1, 1)),
    "an entry's value first": with_entry(delimited(2, delimited(2, b"new")) + number(1, 2)),
    "an entry with two keys": with_entry(number(1, 1) + number(1, 2) + delimited(2, b"")),
    "an entry's value in two parts": with_entry(
        number(1, 1) + delimited(2, delimited(2, b"long")) + delimited(2, delimited(4, b"shown"))
    ),
    "two traces joined": in_event(EVENT) + delimited(4, b"a") + in_stat(STAT) + delimited(4, b"b"),
}
INVALID = {
    "a varint of 11 bytes": in_event(b"\x10" + padded(1, 11)),
    "a stat's varint of 11 bytes": in_stat(b"\x08\x01\x20" + padded(1, 11)),
    "a key past 32 bits": in_event(number(2**29, 1)),
    "field 0": in_stat(STAT + number(0, 1)),
    "wire type 6": in_line(b"\x26"),
    "a group closed as another": in_line(group(8, b"", closed_as=7)),
    "a group that is not closed": in_event(EVENT + varint(9 << 3 | 3)),
    "a number that passes its event": in_event(b"\x08\x81"),
    "a stat that passes its event": in_event(b"\x22\x05" + STAT),
}


@pytest.mark.parametrize("name", VALID)
def test_a_valid_encoding_is_read_and_exported_as_google_reads_it(name, tmp_path):
    data = VALID[name]
    reference, trace = Reference(("unknown", data)), tfmsg.open_trace(data)
    trace.export(exported := tmp_path / "unknown.xplane.pb")
    assert trace.stats().to_pylist() == reference.stats()
    assert trace.events(stats=[], nesting=True).to_pylist() == reference.events(nesting=True)
    again = Reference(("unknown", exported.read_bytes()))
    assert (again.events(), again.stats()) == (reference.events(), reference.stats())
    assert GoogleSpace.FromString(tfmsg.XSpace.parse(data).to_bytes()) == GoogleSpace.FromString(
        data
    )


@pytest.mark.parametrize("name", INVALID)
def test_an_encoding_that_google_refuses_is_refused(name):
    with pytest.raises(GoogleDecodeError):
        GoogleSpace.FromString(INVALID[name])
    with pytest.raises(tfmsg.DecodeError):
        tfmsg.open_trace(INVALID[name]).stats().to_pylist()
