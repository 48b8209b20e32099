"""A deep convolutional network as a GraphDef: nearly all structure, with few weights."""

import random
import struct
from typing import Any

from benchmarks import upb

GRAPH_DEF = "tensorflow.GraphDef"
SIZE_BYTES = 2_000_000
CHANNELS = 16


def encoded(suffix: str) -> bytes:
    from google.protobuf import json_format, text_format

    graph = upb.message_type(GRAPH_DEF)(versions={"producer": 2000})
    numbers = random.Random(0)
    source = graph.node.add(name="images", op="Placeholder").name
    while graph.ByteSize() < SIZE_BYTES:
        for _ in range(20):
            source = _add_block(graph, f"model/block_{len(graph.node)}", source, numbers)
    if suffix == ".pb":
        return graph.SerializeToString(deterministic=True)
    printer = text_format.MessageToString if suffix == ".pbtxt" else json_format.MessageToJson
    return printer(graph).encode()


def _add_block(graph: Any, scope: str, source: str, numbers: random.Random) -> str:
    def shape(*sizes: int) -> dict[str, object]:
        return {"dim": [{"size": size} for size in sizes]}

    def add(op: str, inputs: list[str], **attributes: object) -> str:
        name = f"{scope}/{op}"
        graph.node.add(name=name, op=op, input=inputs, device="/device:CPU:0", attr=attributes)
        return name

    float32 = {"type": "DT_FLOAT"}
    image = {"T": float32, "_output_shapes": {"list": {"shape": [shape(-1, 56, 56, CHANNELS)]}}}
    values = struct.pack(f"<{CHANNELS}f", *(numbers.gauss() for _ in range(CHANNELS)))
    tensor = {"dtype": "DT_FLOAT", "tensor_shape": shape(CHANNELS), "tensor_content": values}
    bias = add("Const", [], dtype=float32, value={"tensor": tensor})
    kernel = add("VariableV2", [], dtype=float32, shape={"shape": shape(3, 3, CHANNELS, CHANNELS)})
    window = {"strides": {"list": {"i": [1, 1, 1, 1]}}, "padding": {"s": b"SAME"}}
    convolved = add("Conv2D", [source, kernel], use_cudnn_on_gpu={"b": True}, **window, **image)
    biased = add("BiasAdd", [convolved, bias], data_format={"s": b"NHWC"}, **image)
    return add("LeakyRelu", [biased], alpha={"f": numbers.random()}, **image)
