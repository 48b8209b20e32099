"""Writes Riegeli files by the format's specification. XProf's reader vouches for it."""

import struct

import pyarrow

from .spaces import varint

BLOCK = 1 << 16
COMPRESSIONS = {"none": b"\0", "brotli": b"b", "zstd": b"z", "snappy": b"s"}
_KEY = struct.unpack("<4Q", b"Riegeli/records\n" * 2)
_WORD, _HALF = 2**64 - 1, 2**32 - 1
_ZIPPER = (3, 12, 2, 5, 14, 1, 15, 0, 11, 4, 10, 13, 9, 6, 8, 7)


def _swapped(word):
    return (word >> 32 | word << 32) & _WORD


def _add_zipped(sums, words):
    data = struct.pack("<4Q", *words)
    zipped = struct.unpack("<4Q", bytes(data[half + at] for half in (0, 16) for at in _ZIPPER))
    return [(a + b) & _WORD for a, b in zip(sums, zipped, strict=True)]


def highway_hash(data):
    mul0 = [0xDBE6D5D5FE4CCE2F, 0xA4093822299F31D0, 0x13198A2E03707344, 0x243F6A8885A308D3]
    mul1 = [0x3BD39E10CB0EF593, 0xC0ACF169B5F18A8C, 0xBE5466CF34E90C6C, 0x452821E638D01377]
    v0 = [word ^ key for word, key in zip(mul0, _KEY, strict=True)]
    v1 = [word ^ _swapped(key) for word, key in zip(mul1, _KEY, strict=True)]

    def update(words):
        for at, word in enumerate(words):
            v1[at] = (v1[at] + mul0[at] + word) & _WORD
            mul0[at] ^= (v1[at] & _HALF) * (v0[at] >> 32)
            v0[at] = (v0[at] + mul1[at]) & _WORD
            mul1[at] ^= (v0[at] & _HALF) * (v1[at] >> 32)
        v0[:] = _add_zipped(v0, v1)
        v1[:] = _add_zipped(v1, v0)

    left = len(data) % 32
    for words in struct.iter_unpack("<4Q", data[: len(data) - left]):
        update(words)
    if left:
        v0[:] = [(word + (left << 32) + left) & _WORD for word in v0]
        halves = struct.unpack("<8I", struct.pack("<4Q", *v1))
        rotated = [(half << left | half >> 32 - left) & _HALF for half in halves]
        v1[:] = struct.unpack("<4Q", struct.pack("<8I", *rotated))
        rest, odd = data[-left:], left % 4
        last = bytearray(rest[: left - odd].ljust(32, b"\0"))
        if left & 16:
            last[28:] = rest[-4:]
        elif odd:
            last[16:19] = rest[-odd], rest[-odd + odd // 2], rest[-1]
        update(struct.unpack("<4Q", last))
    for _ in range(4):
        update([_swapped(v0[at]) for at in (2, 3, 0, 1)])
    return (v0[0] + v1[0] + mul0[0] + mul1[0]) & _WORD


def _hashed(*words):
    data = struct.pack(f"<{len(words)}Q", *words)
    return struct.pack("<Q", highway_hash(data)) + data


def chunk(kind, data=b"", count=0, decoded_bytes=0):
    return _hashed(len(data), highway_hash(data), count << 8 | ord(kind), decoded_bytes) + data


def simple_chunk(*records, compression="brotli"):
    def stored(plain):
        if compression == "none":
            return plain
        return varint(len(plain)) + pyarrow.compress(plain, compression, asbytes=True)

    sizes = stored(b"".join(varint(len(record)) for record in records))
    data = COMPRESSIONS[compression] + varint(len(sizes)) + sizes + stored(b"".join(records))
    return chunk("r", data, len(records), sum(map(len, records)))


def laid_out(*chunks):
    """The file with these chunks, and the offset of each."""
    file, offsets = bytearray(), []
    for rest in (chunk("s"), *chunks):
        offsets.append(start := len(file))
        blocks = []
        while rest:
            if len(file) % BLOCK == 0:
                blocks.append(len(file))
                file += bytes(24)
            room = -len(file) % BLOCK
            file += rest[:room]
            rest = rest[room:]
        for block in blocks:
            file[block : block + 24] = _hashed(block - start, len(file) - block)
    return bytes(file), offsets[1:]


def chunks_of(*spaces, compression="brotli"):
    return [simple_chunk(space.SerializeToString(), compression=compression) for space in spaces]


def riegeli_of(*spaces, compression="brotli"):
    return laid_out(*chunks_of(*spaces, compression=compression))[0]
