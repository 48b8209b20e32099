"""Files of Examples whose `id` is their position, and the order that a seed must give."""

import functools
import itertools

from records.framed import COMPRESSORS, example, frames

ID = {"id": "int64"}


@functools.cache
def frame(number):
    return frames([example(id=[number], tokens=list(range(number % 5)) or None)])


def numbered(counts, compressions=None):
    """The bytes of a file for each count."""
    ends = [0, *itertools.accumulate(counts)]
    plain = [b"".join(map(frame, range(*bounds))) for bounds in itertools.pairwise(ends)]
    kinds = itertools.cycle(compressions or ["none"])
    return [COMPRESSORS[kind](data) for data, kind in zip(plain, kinds, strict=False)]


def ids(stream):
    return [batch["id"].tolist() for batch in stream]


def _mix(value):
    value = (value + 0x9E3779B97F4A7C15) % 2**64
    value = (value ^ value >> 30) * 0xBF58476D1CE4E5B9 % 2**64
    value = (value ^ value >> 27) * 0x94D049BB133111EB % 2**64
    return value ^ value >> 31


def permutation(count, seed, epoch):
    """Version 1 of the order: eight Feistel rounds of SplitMix64, repeated until in range."""
    bits = max((count - 1).bit_length(), 8)
    low_size, high_size = 2 ** (bits // 2), 2 ** (bits - bits // 2)
    keys = [_mix(seed % 2**64) ^ epoch]
    while len(keys) <= 8:
        keys.append(_mix(keys[-1]))

    def moved(position):
        high, low = divmod(position, low_size)
        for first, second in zip(keys[1::2], keys[2::2], strict=True):
            high ^= _mix(low ^ first) % high_size
            low ^= _mix(high ^ second) % low_size
        return high * low_size + low

    order = []
    for position in range(count):
        while (position := moved(position)) >= count:
            pass
        order.append(position)
    return order
