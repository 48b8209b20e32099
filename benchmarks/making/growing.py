"""Repeats a trace's events, each copy after the last, beyond what Google's runtime can write.

All offsets are moved into the range of 8-byte varints. Every copy of a line then has the same
layout, and NumPy patches the offsets in place.
"""

import re
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np

from benchmarks import upb
from benchmarks.making.framing import field_header

PLANES_FIELD, LINES_FIELD = 1, 3
OFFSET_BYTES = 8
FIRST_OFFSET_PS = 1 << 7 * (OFFSET_BYTES - 1)
PLACEHOLDER_PS = (1 << 7 * OFFSET_BYTES) - 1
PLACEHOLDER_FIELD = re.compile(rb"\x10\xff{7}\x7f")


class RepeatedLine:
    def __init__(self, line: Any, copies: int) -> None:
        self.copies = copies
        self.offsets_ps = np.fromiter((event.offset_ps for event in line.events), np.uint64)
        self.end_ps = max((event.offset_ps + event.duration_ps for event in line.events), default=0)
        for event in line.events:
            event.offset_ps = PLACEHOLDER_PS
        events = type(line)(events=line.events).SerializeToString()
        found = (match.start() + 1 for match in PLACEHOLDER_FIELD.finditer(events))
        self.positions = np.fromiter(found, np.int64)
        if len(self.positions) != len(self.offsets_ps):
            raise ValueError(f"line {line.name!r} holds bytes that look like the placeholder")
        self.events = bytearray(events)
        line.ClearField("events")
        rest = line.SerializeToString()
        self.head = field_header(LINES_FIELD, len(rest) + len(events) * copies) + rest
        self.size_bytes = len(self.head) + len(events) * copies

    def write(self, file: BinaryIO, period_ps: int) -> None:
        file.write(self.head)
        # Overlapping words, one at each byte, so that a whole varint takes one store.
        words = np.ndarray(max(0, len(self.events) - 7), "<u8", self.events, strides=(1,))
        for copy in range(self.copies):
            words[self.positions] = _varints(self.offsets_ps + (FIRST_OFFSET_PS + copy * period_ps))
            file.write(self.events)


def _varints(values: np.ndarray) -> np.ndarray:
    """Spreads 56 bits over 8 bytes, by halves, and sets the continuation bits."""
    for gap, upper in ((4, 0x00FFFFFFF0000000), (2, 0x0FFFC0000FFFC000), (1, 0x3F803F803F803F80)):
        moved = values & upper
        values = values ^ moved | moved << gap
    return values | 0x0080808080808080


def grow(source: Path, out: Path, copies: int) -> None:
    space = upb.read(upb.message_type(upb.XSPACE), str(source))
    planes = [[RepeatedLine(line, copies) for line in plane.lines] for plane in space.planes]
    period_ps = 10**6 + max(line.end_ps for lines in planes for line in lines)
    with out.open("wb") as file:
        for plane, lines in zip(space.planes, planes, strict=True):
            plane.ClearField("lines")
            rest = plane.SerializeToString()
            size_bytes = len(rest) + sum(line.size_bytes for line in lines)
            file.write(field_header(PLANES_FIELD, size_bytes) + rest)
            for line in lines:
                line.write(file, period_ps)
        space.ClearField("planes")
        file.write(space.SerializeToString())
