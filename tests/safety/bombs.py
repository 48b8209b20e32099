"""Small compressed files that inflate to much, and whose content decodes to far more."""

import gzip

from ..trace.spaces import delimited, varint

_MEMBER_BYTES = 1 << 20


def bomb(item, *fields, size_bytes, before=b"", after=b""):
    """Copies of `item` within these nested fields, outermost first, and how many copies they are.

    A field is a number, or a number and the bytes that start its content. The result is gzip
    members, so that only one member's worth is ever compressed.
    """
    per_member, members = max(1, _MEMBER_BYTES // len(item)), size_bytes // _MEMBER_BYTES
    count, head = per_member * members, b""
    for field in reversed(fields):
        number, start = field if isinstance(field, tuple) else (field, b"")
        length = len(start) + len(head) + count * len(item)
        head = varint(number << 3 | 2) + varint(length) + start + head
    member = gzip.compress(item * per_member)
    return gzip.compress(before + head) + member * members + gzip.compress(after), count


def empty(number):
    return delimited(number, b"")
