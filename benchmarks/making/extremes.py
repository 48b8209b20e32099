"""Traces of unusual shapes, each in any size, whose answers follow from how they are made."""

from collections.abc import Iterable
from pathlib import Path

from benchmarks.making.framing import field_header, varint

# Far enough out that every offset takes the same number of bytes.
FIRST_OFFSET_PS = 1 << 42
PARENT_PS, CHILD_PS = 900, 300
EVENTS_PER_LINE = 10


def _field(number: int, content: bytes) -> bytes:
    return field_header(number, len(content)) + content


def _pair(position: int, name_id: int) -> list[bytes]:
    """An event and a child of the same name."""
    start = FIRST_OFFSET_PS + 1000 * position
    spans = (start, PARENT_PS), (start + 100, CHILD_PS)
    name = b"\x08" + varint(name_id)
    return [_field(4, name + b"\x10" + varint(at) + b"\x18" + varint(took)) for at, took in spans]


def _line(line_id: int, events: Iterable[bytes]) -> bytes:
    name = _field(2, b"thread %d" % line_id)
    return _field(3, b"\x08" + varint(line_id) + name + b"".join(events))


def _name(name_id: int) -> bytes:
    key = b"\x08" + varint(name_id)
    return _field(4, key + _field(2, key + _field(2, b"fusion.%d/multiply_add" % name_id)))


def write(out: Path, shape: str, count: int) -> None:
    """`count` names, lines, or events on a line that is stored in reverse."""
    if shape == "names":
        lines = [_line(1, (event for n in range(count) for event in _pair(n, n + 1)))]
    elif shape == "lines":
        events = [event for n in range(EVENTS_PER_LINE // 2) for event in _pair(n, 1)]
        lines = [_line(n + 1, events) for n in range(count)]
    else:
        lines = [_line(1, [event for n in range(count // 2) for event in _pair(n, 1)][::-1])]
    names = map(_name, range(1, 1 + (count if shape == "names" else 1)))
    out.write_bytes(_field(1, b"".join([_field(2, b"/host:CPU"), *lines, *names])))


def answer(shape: str, count: int) -> list[int]:
    """The number of names, and the sums of `top`'s counts, total times and self times."""
    pairs = {"names": count, "lines": count * EVENTS_PER_LINE // 2, "reversed": count // 2}[shape]
    names = count if shape == "names" else 1
    return [names, 2 * pairs, pairs * (PARENT_PS + CHILD_PS), pairs * PARENT_PS]
