"""Examples into columns with the features given, and the memory of a stream ten times as long."""

from collections.abc import Iterator
from typing import Any

from benchmarks import digests
from benchmarks.clock import Clock
from benchmarks.comparison import Row, compare, faster, memory_share
from benchmarks.inputs import Inputs
from benchmarks.making.records import EXAMPLES, FEATURES
from benchmarks.measure import measure


def rows(inputs: Inputs) -> Iterator[Row]:
    path = inputs.examples()
    yield compare(
        f"{EXAMPLES:,} Examples of {len(FEATURES)} features, into pyarrow",
        measure(with_tfmsg, path, runs=5),
        "`tf.io.parse_example`, batched and parallel",
        measure(with_tensorflow, path, runs=2),
        faster(3),
    )
    once, tenfold = measure(streamed, path), measure(streamed, inputs.examples(copies=10))
    yield Row(
        "ten times those Examples, streamed",
        tenfold,
        "tfmsg on one copy, × 10",
        once.scaled(10),
        [memory_share(1.2)],
        equal=tenfold.answer == once.answer * 10 == EXAMPLES * 10,
    )


def with_tfmsg(clock: Clock, path: str) -> dict[str, str]:
    import pyarrow

    from tfmsg import read_examples

    pyarrow.table({"first use": ["imports pandas"]})
    with clock:
        table = pyarrow.table(read_examples(path, FEATURES))
    return {name: _digest(table[name].to_pylist()) for name in FEATURES}


def with_tensorflow(clock: Clock, path: str) -> dict[str, str]:
    import tensorflow as tf

    dtypes = {"int64": tf.int64, "float32": tf.float32, "binary": tf.string}
    spec = {
        name: tf.io.RaggedFeature(dtypes[kind[:-2]])
        if kind.endswith("[]")
        else tf.io.FixedLenFeature([], dtypes[kind])
        for name, kind in FEATURES.items()
    }
    dataset = (
        tf.data.TFRecordDataset(path, buffer_size=8 << 20)
        .batch(8192)
        .map(lambda batch: tf.io.parse_example(batch, spec), num_parallel_calls=tf.data.AUTOTUNE)
        .prefetch(tf.data.AUTOTUNE)
    )
    list(dataset.take(1))  # The first use starts TensorFlow's runtime.
    with clock:
        batches = list(dataset)
    columns = {name: tf.concat([batch[name] for batch in batches], 0) for name in FEATURES}
    return {
        name: _digest(
            column.to_list() if FEATURES[name].endswith("[]") else column.numpy().tolist()
        )
        for name, column in columns.items()
    }


def streamed(clock: Clock, path: str) -> int:
    import pyarrow

    from tfmsg import read_examples

    with clock:
        batches = pyarrow.RecordBatchReader.from_stream(read_examples(path, FEATURES))
        return sum(batch.num_rows for batch in batches)


def _digest(values: list[Any]) -> str:
    import marshal

    return digests.of_bytes(marshal.dumps(values, 2))  # Later versions note shared objects.
