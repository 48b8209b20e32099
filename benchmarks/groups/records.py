"""Raw records as Python's bytes, with both checksums checked."""

from collections.abc import Iterator

from benchmarks import digests
from benchmarks.clock import Clock
from benchmarks.comparison import Row, compare, faster
from benchmarks.inputs import Inputs
from benchmarks.making.records import EXAMPLES
from benchmarks.measure import measure


def rows(inputs: Inputs) -> Iterator[Row]:
    path = inputs.examples()
    yield compare(
        f"iterate {EXAMPLES:,} raw records",
        measure(with_tfmsg, path, runs=5),
        "`TFRecordDataset`, batched",
        measure(with_tensorflow, path, runs=2),
        faster(1),
    )


def with_tfmsg(clock: Clock, path: str) -> tuple[int, str]:
    from tfmsg import read_records

    with clock:
        count = sum(1 for _ in read_records(path))
    return count, digests.of_bytes(b"\n".join(read_records(path)))


def with_tensorflow(clock: Clock, path: str) -> tuple[int, str]:
    """The peer is timed on whole batches, and spared making a Python object of each record."""
    import tensorflow as tf

    dataset = tf.data.TFRecordDataset(path, buffer_size=8 << 20).batch(8192)
    list(dataset.take(1))  # The first use starts TensorFlow's runtime.
    with clock:
        count = sum(len(batch) for batch in dataset)
    records = (record for batch in dataset.as_numpy_iterator() for record in batch)
    return count, digests.of_bytes(b"\n".join(records))
