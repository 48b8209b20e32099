"""Single calls on a small message. Times are per call."""

import timeit
from collections.abc import Iterator

from benchmarks import upb
from benchmarks.clock import Clock
from benchmarks.comparison import Row, compare, faster, within
from benchmarks.inputs import Inputs
from benchmarks.measure import in_turns

CALLS = 200_000
# Many short runs, so that each side has one that nothing disturbed.
RUNS = 11
UNROLLED = 20
CONSTRUCT = "cls(id=123456, name='bytes_accessed', description='Bytes read and written')"
# The job, tfmsg's expression, upb's expression and the target.
JOBS = (
    ("construct a small message", CONSTRUCT, CONSTRUCT, faster(1.5)),
    ("parse it", "cls.parse(data)", "cls.FromString(data)", faster(1.5)),
    ("serialize it", "message.to_bytes()", "message.SerializeToString()", faster(1.5)),
    ("read an int", "message.id", "message.id", within(1.2)),
    ("read a string", "message.name", "message.name", within(1.2)),
)


def rows(_: Inputs) -> Iterator[Row]:
    for job, our_expression, their_expression, target in JOBS:
        calls = (repeat, "tfmsg", our_expression), (repeat, "upb", their_expression)
        ours, peer = (side.scaled(1 / CALLS) for side in in_turns(*calls, runs=RUNS))
        yield compare(job, ours, "upb", peer, target)


def repeat(clock: Clock, side: str, expression: str) -> str:
    if side == "upb":
        cls = upb.message_type("tensorflow.profiler.XStatMetadata")
        serialize = cls.SerializeToString
    else:
        from tfmsg import XStatMetadata as cls

        serialize = cls.to_bytes
    message = eval(CONSTRUCT, {"cls": cls})
    names = {"cls": cls, "message": message, "data": serialize(message)}
    timer = timeit.Timer("\n".join([expression] * UNROLLED), globals=names)
    with clock:
        timer.timeit(CALLS // UNROLLED)
    value = eval(expression, names)
    return repr(serialize(value) if isinstance(value, cls) else value)
