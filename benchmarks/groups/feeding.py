"""Feeding a training loop: shuffled batches, random access, a resume, and memory."""

import importlib.util
import random
import sys
import zlib
from collections.abc import Callable, Iterable, Iterator
from typing import Any

from benchmarks.clock import Clock
from benchmarks.comparison import Row, Target, compare, faster, within
from benchmarks.inputs import Inputs
from benchmarks.making.training import IMAGES, LONGEST, SMALL
from benchmarks.measure import in_turns, measure

BATCH = 256
READS = 30_000
TF_DATA = "tf.data: `shuffle(10_000)`, `batch`, parallel `parse_example`, `prefetch`"
COLUMNS = {"ints": "int64[]", "floats": "float32[]", "data": "binary", "tokens": "int64[]"}


def rows(inputs: Inputs) -> Iterator[Row]:
    small = inputs.training("small")
    for job, path, times in [
        (f"{SMALL:,} Examples", small, 4),
        (f"{IMAGES:,} images of 100 KB", inputs.training("images"), 1.5),
    ]:
        ours, peer = in_turns((with_batches, path), (with_tf_data, path), runs=3)
        job = f"shuffled, padded batches of {BATCH}: {job}"
        yield compare(job, ours, TF_DATA, peer, faster(times))
    yield compare(
        "those Examples into pyarrow",
        measure(with_read_examples, small, runs=5),
        "`tf.io.parse_example`, batched and parallel",
        measure(with_parse_example, small, runs=1),
        faster(6),
    )
    if importlib.util.find_spec("array_record"):
        yield from _random_rows(small, inputs.training("array_record"))
    else:
        print("Leaving out random access: array-record is not installed", file=sys.stderr)
    for name, seed in [("shuffled", 0), ("in order", None)]:
        state, answer = measure(state_at_nine_tenths, small, seed, runs=1).answer
        calls = [(first_batch, small, seed, repr(state)), (first_batch, small, seed, "None")]
        resumed, first = in_turns(*calls, runs=5)
        job = f"open and resume at 90%, {name}"
        yield Row(job, resumed, "our own first batch", first, [within(2)], resumed.answer == answer)
    once = measure(counted, small, runs=2)
    tenfold = measure(counted, inputs.training("small", copies=10), runs=2)
    per_record = Target(
        "24 bytes for each further record",
        lambda ours, peer: ours.peak_bytes - peer.peak_bytes <= 24 * 9 * SMALL,
    )
    job, is_whole = "ten times those Examples, shuffled", tenfold.answer == 10 * once.answer
    yield Row(job, tenfold, "tfmsg on one copy, × 10", once.scaled(10), [per_record], is_whole)


def _random_rows(small: str, array_record: str) -> Iterator[Row]:
    calls = [(with_source, small), (with_source, array_record), (with_data_source, array_record)]
    on_tfrecord, on_array_record, peer = in_turns(*calls, runs=9)
    for name, ours, times in [("TFRecord", on_tfrecord, 5), ("ArrayRecord", on_array_record, 1.5)]:
        job = f"{READS:,} times a random `source[i]`, on {name}"
        yield compare(job, ours, "`ArrayRecordDataSource`", peer, faster(times))


def _opener() -> Callable[..., Any]:
    from tfmsg import Fixed, Padded, batches

    features = {
        "ints": Fixed("int64", (10,)),
        "floats": Fixed("float32", (10,)),
        "data": "binary",
        "tokens": Padded("int64"),
    }
    return lambda path, seed=0: batches(path, features, batch_size=BATCH, seed=seed)


def _digest(batches: Iterable[dict[str, Any]]) -> int:
    """Of the rows, in whatever order and however far they are padded."""
    total = 0
    for batch in batches:
        for ints, floats, data, tokens in zip(*map(batch.get, COLUMNS), strict=True):
            padded = tokens.tobytes().ljust(8 * LONGEST, b"\0")
            total += zlib.crc32(ints.tobytes() + floats.tobytes() + data + padded)
    return total


def _best_of_three(clock: Clock, work: Callable[[], object]) -> None:
    """Within one process, since TensorFlow takes far longer to start than to do the work."""
    times = []
    for _ in range(3):
        with clock:
            work()
        times.append(clock.seconds)
    clock.seconds = min(times)


def with_batches(clock: Clock, path: str) -> int:
    opened = _opener()
    _best_of_three(clock, lambda: sum(1 for _ in opened(path)))
    return _digest(opened(path))


def with_tf_data(clock: Clock, path: str) -> int:
    import tensorflow as tf

    spec = {
        "ints": tf.io.FixedLenFeature([10], tf.int64),
        "floats": tf.io.FixedLenFeature([10], tf.float32),
        "data": tf.io.FixedLenFeature([], tf.string),
        "tokens": tf.io.FixedLenSequenceFeature([], tf.int64, allow_missing=True),
    }
    dataset = (
        tf.data.TFRecordDataset(path, buffer_size=8 << 20)
        .shuffle(10_000)
        .batch(BATCH)
        .map(lambda batch: tf.io.parse_example(batch, spec), num_parallel_calls=tf.data.AUTOTUNE)
        .prefetch(tf.data.AUTOTUNE)
    )
    _best_of_three(clock, lambda: sum(1 for _ in dataset.as_numpy_iterator()))
    return _digest(dataset.as_numpy_iterator())


def _checksums(ints: Any, floats: Any, data: Iterable[bytes], tokens: Any, ends: Any) -> list[int]:
    arrays = (ints, floats, tokens, ends.astype("int64"))
    return [zlib.crc32(b"".join(data)), *(zlib.crc32(array.tobytes()) for array in arrays)]


def with_read_examples(clock: Clock, path: str) -> list[int]:
    import pyarrow

    from tfmsg import read_examples

    pyarrow.table({"first use": ["imports pandas"]})
    with clock:
        table = pyarrow.table(read_examples(path, COLUMNS))
    ints, floats, data, tokens = (table[name].combine_chunks() for name in COLUMNS)
    flat = [column.values.to_numpy() for column in (ints, floats, tokens)]
    return _checksums(flat[0], flat[1], data.to_pylist(), flat[2], tokens.offsets.to_numpy())


def with_parse_example(clock: Clock, path: str) -> list[int]:
    import tensorflow as tf

    spec = {
        "ints": tf.io.FixedLenFeature([10], tf.int64),
        "floats": tf.io.FixedLenFeature([10], tf.float32),
        "data": tf.io.FixedLenFeature([], tf.string),
        "tokens": tf.io.RaggedFeature(tf.int64),
    }
    dataset = (
        tf.data.TFRecordDataset(path, buffer_size=8 << 20)
        .batch(8192)
        .map(lambda batch: tf.io.parse_example(batch, spec), num_parallel_calls=tf.data.AUTOTUNE)
        .prefetch(tf.data.AUTOTUNE)
    )
    _best_of_three(clock, lambda: list(dataset))
    batches = list(dataset)
    ints, floats, data, tokens = (tf.concat([one[name] for one in batches], 0) for name in COLUMNS)
    flat = [column.numpy() for column in (ints, floats, data, tokens.values, tokens.row_splits)]
    return _checksums(*flat)


def _read_at_random(clock: Clock, source: Any) -> int:
    positions = random.Random(0).choices(range(len(source)), k=READS)
    source[0]  # The peer opens its file at the first read.
    with clock:
        records = [source[position] for position in positions]
    return zlib.crc32(b"".join(records))


def with_source(clock: Clock, path: str) -> int:
    from tfmsg import RecordSource

    return _read_at_random(clock, RecordSource(path))


def with_data_source(clock: Clock, path: str) -> int:
    from array_record.python.array_record_data_source import ArrayRecordDataSource

    return _read_at_random(clock, ArrayRecordDataSource([path]))


def state_at_nine_tenths(clock: Clock, path: str, seed: int | None) -> tuple[object, int]:
    """With the digest of the batch that follows."""
    stream = _opener()(path, seed)
    with clock:
        for _ in range(SMALL * 9 // 10 // BATCH):
            next(stream)
    return stream.state_dict(), _digest([next(stream)])


def first_batch(clock: Clock, path: str, seed: int | None, state_text: str) -> int:
    import ast

    opened, state = _opener(), ast.literal_eval(state_text)
    with clock:
        stream = opened(path, seed)
        if state:
            stream.load_state_dict(state)
        batch = next(stream)
    return _digest([batch])


def counted(clock: Clock, path: str) -> int:
    opened = _opener()
    with clock:
        return sum(len(batch["data"]) for batch in opened(path))
