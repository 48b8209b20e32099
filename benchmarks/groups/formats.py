"""Text format and JSON of a 2 MB graph, both ways."""

import json
from collections.abc import Iterator
from pathlib import Path

from benchmarks import digests, upb
from benchmarks.clock import Clock
from benchmarks.comparison import Row, compare, faster
from benchmarks.inputs import Inputs
from benchmarks.making.graph import GRAPH_DEF
from benchmarks.measure import in_turns, measure


def rows(inputs: Inputs) -> Iterator[Row]:
    binary = inputs.graph(".pb")
    for form, suffix in (("text", ".pbtxt"), ("JSON", ".json")):
        calls = (print_with_tfmsg, binary, form), (print_with_upb, binary, form)
        ours, peer = in_turns(*calls, runs=4)
        yield compare(f"print a 2 MB graph as {form}", ours, "upb", peer, faster(20))
        printed = inputs.graph(suffix)
        ours = measure(parse_with_tfmsg, printed, form)
        peer = measure(parse_with_upb, printed, form, runs=1)
        yield compare(f"parse it from {form}", ours, "upb", peer, faster(10))


def print_with_tfmsg(clock: Clock, path: str, form: str) -> str:
    from tfmsg import GraphDef

    graph = GraphDef.read(path)
    with clock:
        printed = graph.to_text() if form == "text" else graph.to_json(indent=None)
    return _digest(printed, form)


def print_with_upb(clock: Clock, path: str, form: str) -> str:
    from google.protobuf.json_format import MessageToJson
    from google.protobuf.text_format import MessageToString

    graph = upb.read(upb.message_type(GRAPH_DEF), path)
    with clock:
        # Without indentation, the json module uses its C encoder.
        printed = MessageToString(graph) if form == "text" else MessageToJson(graph, indent=None)
    return _digest(printed, form)


def parse_with_tfmsg(clock: Clock, path: str, form: str) -> str:
    from tfmsg import GraphDef

    printed = Path(path).read_text()
    with clock:
        graph = GraphDef.from_text(printed) if form == "text" else GraphDef.from_json(printed)
    return digests.of_message(GRAPH_DEF, graph.to_bytes())


def parse_with_upb(clock: Clock, path: str, form: str) -> str:
    from google.protobuf import json_format, text_format

    printed, graph = Path(path).read_text(), upb.message_type(GRAPH_DEF)()
    with clock:
        (text_format if form == "text" else json_format).Parse(printed, graph)
    return digests.of_message(GRAPH_DEF, graph.SerializeToString())


def _digest(printed: str, form: str) -> str:
    if form == "JSON":  # Spacing and the order of keys are free.
        printed = json.dumps(json.loads(printed), sort_keys=True)
    return digests.of_bytes(printed.encode())
