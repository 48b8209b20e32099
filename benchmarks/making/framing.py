"""Length prefixes, for messages that are too large or too deep to be built whole."""


def field_header(number: int, size_bytes: int) -> bytes:
    """The key and the length that precede a length-delimited field."""
    return varint(number << 3 | 2) + varint(size_bytes)


def varint(value: int) -> bytes:
    rest, low = divmod(value, 128)
    return bytes([low | 128]) + varint(rest) if rest else bytes([low])
