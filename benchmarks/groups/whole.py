"""The trace as one message: reading it, looping over it and writing it."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

from benchmarks import digests, upb
from benchmarks.clock import Clock
from benchmarks.comparison import Row, compare, faster, memory_share
from benchmarks.inputs import Inputs
from benchmarks.measure import in_turns, measure


def rows(inputs: Inputs) -> Iterator[Row]:
    def beside_upb(job: Callable[..., object], path: str) -> tuple[Any, str, Any]:
        ours, peer = in_turns((job, "tfmsg", path), (job, "upb", path), runs=5)
        return ours, "upb", peer

    for shape, path in inputs.shapes().items():
        job, sides = f"{shape}: `XSpace.read(path)`", beside_upb(read, path)
        yield compare(job, *sides, faster(2.5), memory_share(1))
        if shape == "CPU":
            yield Row(job, sides[0], "`ProfileData`", measure(read_with_profile_data, path, runs=1))
            job = "CPU: a loop over all events, reading two fields"
            yield compare(job, *beside_upb(loop, path), faster(1))
        yield compare(f"{shape}: `to_bytes()`", *beside_upb(write, path), faster(1.5))


def read(clock: Clock, side: str, path: str) -> str:
    reader = _reader(side)
    with clock:
        space = reader(path)
    return digests.of_message(upb.XSPACE, _writer(side, space)())


def read_with_profile_data(clock: Clock, path: str) -> int:
    from jax.profiler import ProfileData

    with clock:
        data = ProfileData.from_file(path)
    return len(list(data.planes))


def loop(clock: Clock, side: str, path: str) -> int:
    space = _reader(side)(path)
    with clock:
        total = 0
        for plane in space.planes:
            for line in plane.lines:
                for event in line.events:
                    total += event.metadata_id + event.duration_ps
    return total


def write(clock: Clock, side: str, path: str) -> str:
    writer = _writer(side, _reader(side)(path))
    with clock:
        data = writer()
    return digests.of_message(upb.XSPACE, data)


def _reader(side: str) -> Callable[[str], Any]:
    if side == "upb":
        return partial(upb.read, upb.message_type(upb.XSPACE))
    from tfmsg import XSpace

    return XSpace.read


def _writer(side: str, space: Any) -> Callable[[], bytes]:
    return space.SerializeToString if side == "upb" else space.to_bytes
