"""Examples to train on. Run as `python -m ... small|images|array_record PATH [SOURCE]`."""

import random
import sys
from collections.abc import Iterator

SMALL, IMAGES = 200_000, 4_000
IMAGE_BYTES = 100_000
LONGEST = 20


def examples(kind: str) -> Iterator[bytes]:
    """The first of `ints` is the record's position."""
    import tensorflow as tf

    numbers, example = random.Random(0), tf.train.Example()
    for position in range(SMALL if kind == "small" else IMAGES):
        example.Clear()
        feature = example.features.feature
        feature["ints"].int64_list.value.append(position)
        feature["ints"].int64_list.value.extend(numbers.getrandbits(15) for _ in range(9))
        feature["floats"].float_list.value.extend(numbers.random() for _ in range(10))
        size_bytes = 24 if kind == "small" else IMAGE_BYTES
        feature["data"].bytes_list.value.append(numbers.randbytes(size_bytes))
        tokens = (numbers.getrandbits(15) for _ in range(numbers.randint(1, LONGEST)))
        feature["tokens"].int64_list.value.extend(tokens)
        yield example.SerializeToString(deterministic=True)


def write_tfrecord(kind: str, path: str) -> None:
    import tensorflow as tf

    with tf.io.TFRecordWriter(path) as writer:
        for record in examples(kind):
            writer.write(record)


def write_array_record(path: str, source: str) -> None:
    """With a record in each chunk, which is what its makers advise for random access."""
    from array_record.python.array_record_module import ArrayRecordWriter

    from tfmsg import read_records

    writer = ArrayRecordWriter(path, "group_size:1")
    for record in read_records(source):
        writer.write(record)
    writer.close()


if __name__ == "__main__":
    if sys.argv[1] == "array_record":
        write_array_record(*sys.argv[2:])
    else:
        write_tfrecord(*sys.argv[1:])
