"""Every prefix of some bytes, and seeded changes to them."""

import contextlib
import os
import random

import tfmsg

# Set it to 100 or so for a long search.
_SCALE = int(os.environ.get("TFMSG_DAMAGE_SCALE", "1"))
REFUSED = object()


def changes(data, count):
    choose = random.Random(len(data))
    for _ in range(count * _SCALE):
        changed = bytearray(data)
        for _ in range(choose.choice([1, 1, 1, 2, 3])):
            at, other = choose.randrange(len(changed)), choose.randrange(len(data))
            if choose.random() < 0.85:
                flipped = changed[at] ^ 1 << choose.randrange(8)
                values = [0, 0x7F, 0xFF, choose.randrange(256), data[other], flipped, flipped]
                changed[at] = choose.choice(values)
            else:
                changed[at : at + choose.randrange(3)] = data[other : other + choose.randrange(9)]
        yield bytes(changed)


def damaged(data, count):
    yield from (data[:size] for size in range(len(data) + 1))
    yield from changes(data, count)


@contextlib.contextmanager
def naming(data):
    """Adds the input to a failure."""
    try:
        yield
    except BaseException as error:
        error.add_note(f"The input: {data!r}")
        raise


def attempt(read, *arguments, refusal=tfmsg.Error, **options):
    try:
        return read(*arguments, **options)
    except refusal:
        return REFUSED


def survives(inputs, check):
    """`check` lets only tfmsg's errors out, and neither refuses all inputs nor takes all."""
    refusals = set()
    for data in inputs:
        with naming(data):
            refusals.add(attempt(check, data) is REFUSED)
    assert refusals == {False, True}
