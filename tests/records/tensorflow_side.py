"""TensorFlow's side of the tests, run as a script: it records, and then reads a list of files.

The folder holds `questions.pickle`, and gets the recordings and `answers.pickle`.
"""

import pickle
import sys
from pathlib import Path

import numpy
import tensorflow as tf

OPTIONS = {"none": "", "gzip": "GZIP", "zlib": "ZLIB"}
DTYPES = {"int64_list": tf.int64, "float_list": tf.float32, "bytes_list": tf.string}


def record_examples(path, compression):
    with tf.io.TFRecordWriter(str(path), OPTIONS[compression]) as writer:
        for index in range(300):
            features = {
                "id": {"int64_list": {"value": [index - 2**62]}},
                "weights": {"float_list": {"value": [index / 7] * (index % 4)}},
                "words": {"bytes_list": {"value": [b"\xff", b"", b"word"][: index % 4]}},
                "rare": {} if index % 50 else {"int64_list": {"value": [index]}},
            }
            if index % 3 == 0:
                del features["weights"]
            writer.write(tf.train.Example(features={"feature": features}).SerializeToString())


def record_logs(folder):
    with tf.summary.create_file_writer(str(folder / "train")).as_default():
        for step, loss in [(0, 2.5), (1, 0.1), (1, 0.2), (2, float("nan")), (3, float("inf"))]:
            write_scalar("loss", tf.constant(loss), step)
            tf.summary.write("unclaimed", 1.0, step)
        for dtype in [tf.float16, tf.bfloat16, tf.float64, tf.int8, tf.int64, tf.uint64]:
            write_scalar(dtype.name, tf.constant(3, dtype), 7)
    with tf.Graph().as_default(), tf.compat.v1.Session() as session:
        value = tf.compat.v1.placeholder(tf.float32, [])
        tf.compat.v1.summary.scalar("simple", value)
        tf.compat.v1.summary.histogram("spread", value)
        tf.compat.v1.summary.tensor_summary("tensor", value, summary_metadata=scalar_metadata())
        merged = tf.compat.v1.summary.merge_all()
        # This writer keeps the metadata in a tag's first event only.
        with tf.compat.v1.summary.FileWriter(str(folder / "old" / "eval")) as writer:
            for step in range(5):
                writer.add_summary(session.run(merged, {value: step / 3}), step)


def scalar_metadata():
    return tf.compat.v1.SummaryMetadata(plugin_data={"plugin_name": "scalars"})


def write_scalar(tag, tensor, step):
    tf.summary.write(tag, tensor, step, metadata=scalar_metadata())


def records(path, compression):
    dataset = tf.data.TFRecordDataset(path, OPTIONS[compression]).batch(4096)
    return [record for batch in dataset.as_numpy_iterator() for record in batch]


def specs(named_features):
    kinds = {name: kind for name, f in named_features if (kind := f.WhichOneof("kind"))}
    return {name: tf.io.RaggedFeature(DTYPES[kind]) for name, kind in kinds.items()}


def columns(parsed):
    return {name: ragged.to_list() for name, ragged in parsed.items()}


def examples(path, compression):
    datas = records(path, compression)
    messages = map(tf.train.Example.FromString, datas)
    spec = specs(item for message in messages for item in message.features.feature.items())
    return columns(tf.io.parse_example(datas, spec))


def sequences(path, compression):
    datas = records(path, compression)
    messages = [tf.train.SequenceExample.FromString(data) for data in datas]
    context = specs(item for message in messages for item in message.context.feature.items())
    lists = specs(
        (name, feature)
        for message in messages
        for name, steps in message.feature_lists.feature_list.items()
        for feature in steps.feature
    )
    parsed_context, parsed_lists, _ = tf.io.parse_sequence_example(datas, context, lists)
    return columns(parsed_context) | columns(parsed_lists)


def scalars(path, _):
    plugins, points = {}, []
    for event in tf.compat.v1.train.summary_iterator(path):
        for value in event.summary.value:
            plugin = plugins.setdefault(value.tag, value.metadata.plugin_data.plugin_name)
            if value.HasField("simple_value"):
                points.append((value.tag, event.step, event.wall_time, value.simple_value))
            elif value.HasField("tensor") and plugin == "scalars":
                number = tf.make_ndarray(value.tensor).astype(numpy.float64).item()
                points.append((value.tag, event.step, event.wall_time, number))
    return points


def main(folder):
    questions = pickle.loads((folder / "questions.pickle").read_bytes())
    for compression in OPTIONS:
        path = folder / f"recorded-{compression}"
        record_examples(path, compression)
        questions += [(reader, str(path), compression) for reader in ("records", "examples")]
    record_logs(folder / "logs")
    questions += [("scalars", str(path), "none") for path in folder.glob("logs/**/*tfevents*")]
    readers = {reader.__name__: reader for reader in (records, examples, sequences, scalars)}
    answers = {(name, path): readers[name](path, packing) for name, path, packing in questions}
    (folder / "answers.pickle").write_bytes(pickle.dumps(answers))


if __name__ == "__main__":
    main(Path(sys.argv[1]))
