"""Examples and an event log, made by TensorFlow. Run as `python -m ... examples|scalars PATH`."""

import random
import sys

EXAMPLES = 200_000
SCALARS = 500_000
FEATURES = {
    **{f"count_{index}": "int64" for index in range(8)},
    **{f"score_{index}": "float32" for index in range(6)},
    **{f"word_{index}": "binary" for index in range(4)},
    "tokens": "int64[]",
    "embedding": "float32[]",
}


def write_examples(path: str) -> None:
    import tensorflow as tf

    numbers, example = random.Random(0), tf.train.Example()
    with tf.io.TFRecordWriter(path) as writer:
        for _ in range(EXAMPLES):
            example.Clear()
            for name, kind in FEATURES.items():
                feature = example.features.feature[name]
                size = numbers.randint(1, 31) if kind.endswith("[]") else 1
                if kind.startswith("int64"):
                    feature.int64_list.value.extend(numbers.getrandbits(15) for _ in range(size))
                elif kind.startswith("float32"):
                    feature.float_list.value.extend(numbers.random() for _ in range(size))
                else:
                    feature.bytes_list.value.append(b"word %d" % numbers.getrandbits(20))
            writer.write(example.SerializeToString(deterministic=True))


def write_scalars(path: str) -> None:
    """An event for each value, as `simple_value`, which is what PyTorch writes."""
    import tensorflow as tf

    numbers, event_type = random.Random(0), tf.compat.v1.Event
    with tf.io.TFRecordWriter(path) as writer:
        writer.write(event_type(wall_time=1.7e9, file_version="brain.Event:2").SerializeToString())
        for index in range(SCALARS):
            step, tag = divmod(index, 10)
            summary = {"value": [{"tag": f"train/metric_{tag}", "simple_value": numbers.random()}]}
            event = event_type(wall_time=1.7e9 + index / 8, step=step, summary=summary)
            writer.write(event.SerializeToString())


if __name__ == "__main__":
    {"examples": write_examples, "scalars": write_scalars}[sys.argv[1]](sys.argv[2])
