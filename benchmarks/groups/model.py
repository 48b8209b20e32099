"""Listing a SavedModel's signatures, as whole processes."""

import os
import re
from collections.abc import Iterator

from benchmarks.clock import Clock
from benchmarks.comparison import Row, compare, faster
from benchmarks.inputs import Inputs
from benchmarks.measure import measure
from benchmarks.processes import output, script

DTYPES = {"DT_FLOAT": "float32", "DT_INT64": "int64", "DT_STRING": "string"}


def save(clock: Clock, folder: str) -> None:
    """A network of 24 layers, with two signatures."""
    import tensorflow as tf

    model = tf.Module()
    model.kernels = [tf.Variable(tf.eye(16)) for _ in range(24)]

    def predict(x: tf.Tensor) -> dict[str, tf.Tensor]:
        for kernel in model.kernels:
            x = tf.nn.relu(x @ kernel)
        return {"scores": x, "label": tf.argmax(x, 1)}

    def parse(lines: tf.Tensor) -> dict[str, tf.Tensor]:
        return predict(tf.strings.to_number(lines))

    signatures = {
        "serving_default": tf.function(predict, [tf.TensorSpec([None, 16])]),
        "from_text": tf.function(parse, [tf.TensorSpec([None, 16], tf.string)]),
    }
    with clock:
        tf.saved_model.save(model, folder, signatures)


def _tensors(sections: list[str], pattern: str) -> list[list[str]]:
    """A row for each input and output, from the text split at its signatures' names."""
    found = [
        [name, *match]
        for name, text in zip(sections[1::2], sections[2::2], strict=True)
        for match in re.findall(pattern, text)
        if not name.startswith("__saved_model")
    ]
    assert found
    return sorted(found)


def with_tfmsg(clock: Clock, folder: str) -> list[list[str]]:
    text = output(clock, script("tfmsg"), "model", folder).replace("?", "-1")
    sections = re.split(r"(?m)^  (\w+)  \(", text)
    return _tensors(sections, r"(input|output) +(\w+) +(\w+) +\[(.*)\] +(\S+)")


def with_saved_model_cli(clock: Clock, folder: str) -> list[list[str]]:
    text = output(clock, script("saved_model_cli"), "show", "--all", "--dir", folder)
    text = re.sub("|".join(DTYPES), lambda match: DTYPES[match[0]], text)
    sections = re.split(r"signature_def\['(\w+)'\]", text)
    pattern = (
        r"(input|output)s\['(\w+)'\] tensor_info:\s+dtype: (\w+)\s+shape: \((.*)\)\s+name: (\S+)"
    )
    return _tensors(sections, pattern)


def rows(inputs: Inputs) -> Iterator[Row]:
    folder = str(inputs.folder / "model")
    if not os.path.exists(os.path.join(folder, "saved_model.pb")):
        measure(save, folder, runs=1)
    ours, peer = measure(with_tfmsg, folder, runs=10), measure(with_saved_model_cli, folder)
    yield compare("`tfmsg model`", ours, "`saved_model_cli show --all`", peer, faster(30))
