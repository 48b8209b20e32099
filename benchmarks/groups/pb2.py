"""`tfmsg.pb2` beside upb. Both sides run the same code."""

from collections.abc import Callable, Iterator
from importlib import import_module
from pathlib import Path
from typing import Any

from benchmarks import digests, upb
from benchmarks.clock import Clock
from benchmarks.comparison import LINEAR, Row, Target, compare, faster, memory_share, within
from benchmarks.inputs import Inputs
from benchmarks.making.graph import GRAPH_DEF
from benchmarks.measure import in_turns, measure

COUNT = 100_000
EXAMPLE = "tensorflow.Example"
MODULES = {upb.XSPACE: "xplane_pb2", GRAPH_DEF: "graph_pb2", EXAMPLE: "example_pb2"}


def rows(inputs: Inputs) -> Iterator[Row]:
    def beside_upb(
        text: str, job: Callable[..., object], given: object, runs: int, *targets: Target
    ) -> Row:
        ours, peer = in_turns((job, "tfmsg", given), (job, "upb", given), runs=runs)
        return compare(text, ours, "upb", peer, *targets)

    trace = inputs.trace()
    # Not in turns, for the reason that docs/benchmarks.md gives.
    for text, job, targets in (
        ("`ParseFromString` of the trace", parse, (faster(2.5), memory_share(1))),
        ("`SerializeToString` of it", serialize, (faster(2),)),
    ):
        ours, peer = (measure(job, side, trace, runs=4) for side in ("tfmsg", "upb"))
        yield compare(text, ours, "upb", peer, *targets)
    yield beside_upb("a loop over all its events, reading two fields", read, trace, 2, faster(1))
    yield beside_upb("the same loop, setting one", write, trace, 2, within(1.5))
    yield beside_upb("100,000 Examples built and serialized", examples, COUNT, 7, faster(1))
    yield (row := beside_upb("deleting half of 100,000 nodes", delete, COUNT, 3, within(2)))
    quarter, peer = (measure(delete, side, COUNT // 4) for side in ("tfmsg", "upb"))
    equal = quarter.answer == peer.answer
    yield Row(row.job, row.ours, "tfmsg on a quarter, × 4", quarter.scaled(4), [LINEAR], equal)
    for text, job, path in (
        ("`text_format.Parse` of a 2 MB graph", parse_text, inputs.graph(".pbtxt")),
        ("`text_format.MessageToString` of it", print_text, inputs.graph(".pb")),
    ):
        yield beside_upb(text, job, path, 5, faster(30))


def _class(side: str, full_name: str) -> Any:
    if side == "upb":
        return upb.message_type(full_name)
    return getattr(import_module(f"tfmsg.pb2.{MODULES[full_name]}"), full_name.split(".")[-1])


def _text_format(side: str) -> Any:
    return import_module(f"{'google.protobuf' if side == 'upb' else 'tfmsg.pb2'}.text_format")


def _digest(space: Any) -> list[object]:
    """Without the maps, whose entries the two runtimes write in different orders."""
    lines = (line.SerializeToString() for plane in space.planes for line in plane.lines)
    return [space.ByteSize(), digests.of_bytes(b"".join(lines))]


def parse(clock: Clock, side: str, path: str) -> list[object]:
    space, data = _class(side, upb.XSPACE)(), Path(path).read_bytes()
    with clock:
        space.ParseFromString(data)
    return _digest(space)


def serialize(clock: Clock, side: str, path: str) -> str:
    space = upb.read(_class(side, upb.XSPACE), path)
    with clock:
        data = space.SerializeToString()
    return digests.of_message(upb.XSPACE, data)


def read(clock: Clock, side: str, path: str) -> int:
    space = upb.read(_class(side, upb.XSPACE), path)
    with clock:
        total = 0
        for plane in space.planes:
            for line in plane.lines:
                for event in line.events:
                    total += event.metadata_id + event.duration_ps
    return total


def write(clock: Clock, side: str, path: str) -> list[object]:
    space = upb.read(_class(side, upb.XSPACE), path)
    with clock:
        for plane in space.planes:
            for line in plane.lines:
                for event in line.events:
                    event.duration_ps = event.metadata_id + event.duration_ps
    return _digest(space)


def examples(clock: Clock, side: str, count: int) -> list[object]:
    example_type, records = _class(side, EXAMPLE), []
    with clock:
        for i in range(count):
            example = example_type()
            for name in ("label", "height", "width"):
                example.features.feature[name].int64_list.value.append(i)
            records.append(example.SerializeToString())
    return [sum(map(len, records)), [digests.of_message(EXAMPLE, one) for one in records[::997]]]


def delete(clock: Clock, side: str, count: int) -> str:
    graph = _class(side, GRAPH_DEF)()
    for i in range(count):
        graph.node.add(name=f"node_{i}", op="Identity" if i % 2 else "Add", input=[f"node_{i - 1}"])
    with clock:
        for i in reversed(range(count)):
            if graph.node[i].op == "Identity":
                del graph.node[i]
        data = graph.SerializeToString()  # So that no work can be put off past the clock.
    return digests.of_bytes(data)


def parse_text(clock: Clock, side: str, path: str) -> str:
    text_format, graph, text = _text_format(side), _class(side, GRAPH_DEF)(), Path(path).read_text()
    with clock:
        text_format.Parse(text, graph)
    return digests.of_message(GRAPH_DEF, graph.SerializeToString())


def print_text(clock: Clock, side: str, path: str) -> str:
    text_format, graph = _text_format(side), upb.read(_class(side, GRAPH_DEF), path)
    with clock:
        text = text_format.MessageToString(graph)
    return digests.of_bytes(text.encode())
