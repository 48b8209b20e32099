"""A batch's arrays are those of `tf.io.parse_example`, and what does not fit is an error."""

import importlib.util
import pickle
import random
import subprocess
import sys

import numpy
import pytest

import tfmsg
from records.framed import Example, example, flipped, frames, offsets
from tfmsg import Fixed, Padded

from .numbered import ID, numbered

TENSORFLOW = """
import pickle, sys
import tensorflow as tf

FixedLenFeature, FixedLenSequenceFeature = tf.io.FixedLenFeature, tf.io.FixedLenSequenceFeature
records, odd = pickle.load(open(sys.argv[1], "rb"))
spec = {
    "id": FixedLenFeature([], tf.int64),
    "grid": FixedLenFeature([2, 3], tf.float32),
    "pair": FixedLenFeature([2], tf.int64, [7, -7]),
    "weight": FixedLenFeature([], tf.float32, 1.5),
    "names": FixedLenFeature([2], tf.string, [b"a", b"\\xff"]),
    "tokens": FixedLenSequenceFeature([], tf.int64, True, -1),
    "scores": FixedLenSequenceFeature([], tf.float32, True),
    "words": FixedLenSequenceFeature([], tf.string, True, b"pad"),
}

def parsed(batch):
    arrays = {name: array.numpy() for name, array in tf.io.parse_example(batch, spec).items()}
    for name in ("tokens", "scores", "words"):
        ragged = tf.io.parse_example(batch, {name: tf.io.RaggedFeature(spec[name].dtype)})
        arrays[f"{name}_length"] = ragged[name].row_lengths().numpy().astype("int64")
    return arrays

def accepted(record):
    try:
        return int(tf.io.parse_example([record], {"x": FixedLenFeature([], tf.int64, 9)})["x"][0])
    except tf.errors.InvalidArgumentError:
        return None

batches = [parsed(records[start : start + 7]) for start in range(0, len(records), 7)]
pickle.dump((batches, list(map(accepted, odd))), open(sys.argv[1], "wb"))
"""
FEATURES = {
    "id": "int64",
    "grid": Fixed("float32", (2, 3)),
    "pair": Fixed("int64", (2,), default=[7, -7]),
    "weight": Fixed("float32", default=1.5),
    "names": Fixed("binary", (2,), default=[b"a", b"\xff"]),
    "tokens": Padded("int64", value=-1),
    "scores": Padded("float32"),
    "words": Padded("binary", value=b"pad"),
}
ODD = [
    example(),
    example(x=None),
    example(x=[3]),
    example(x=[3, 4]),
    example(x=[3.0]),
    Example(features={"feature": {"x": {"int64_list": {}}}}),
    Example(features={"feature": {"x": {"float_list": {}}}}),
    example(x=[3]).SerializeToString() + example(x=[4]).SerializeToString(),
    bytes.fromhex("0a0b0a090a017812041a020805"),  # Not packed.
]


def random_example(numbers):
    def ints(count):
        return [
            numbers.getrandbits(numbers.randint(1, 63)) * numbers.choice([1, -1])
            for _ in range(count)
        ]

    def floats(count):
        return [
            numbers.choice([numbers.gauss(0, 9), float("inf"), float("nan")]) for _ in range(count)
        ]

    def strings(count):
        return [numbers.randbytes(numbers.choice([0, 3, 200])) + b"\0" for _ in range(count)]

    optional = {
        "pair": ints(2),
        "weight": floats(1),
        "names": strings(2),
        "tokens": ints(numbers.randint(1, 40)),
        "scores": floats(numbers.randint(1, 3)),
        "words": strings(numbers.randint(1, 3)),
        "other": ints(1),
    }
    kept = {name: values for name, values in optional.items() if numbers.random() < 0.5}
    return example(id=ints(1), grid=floats(6), **kept).SerializeToString()


def one_batch(records, features):
    return next(tfmsg.batches(frames(records), features, batch_size=len(records)))


def test_the_arrays_are_tensorflows(tmp_path):
    if importlib.util.find_spec("tensorflow") is None:
        pytest.skip("tensorflow is not installed")
    numbers = random.Random(0)
    records = [random_example(numbers) for _ in range(211)]
    odd = [one if isinstance(one, bytes) else one.SerializeToString() for one in ODD]
    (path := tmp_path / "exchange").write_bytes(pickle.dumps((records, odd)))
    subprocess.run([sys.executable, "-c", TENSORFLOW, path], check=True)
    expected, outcomes = pickle.loads(path.read_bytes())
    for shard in (None, (0, 1)):
        stream = tfmsg.batches(frames(records), FEATURES, batch_size=7, shard=shard)
        for ours, theirs in zip(stream, expected, strict=True):
            assert ours.keys() == theirs.keys()
            for name, array in ours.items():
                numpy.testing.assert_array_equal(array, theirs[name], strict=True)
    assert None in outcomes and 9 in outcomes
    for record, outcome in zip(odd, outcomes, strict=True):
        if outcome is None:
            with pytest.raises(tfmsg.DecodeError):
                one_batch([record], {"x": Fixed("int64", default=9)})
        else:
            assert one_batch([record], {"x": Fixed("int64", default=9)})["x"].tolist() == [outcome]


@pytest.mark.parametrize("dtype", ["i1", "i2", "i4", "i8", "u1", "u2", "u4", "u8", ">i4"])
def test_an_integer_type_takes_its_whole_range_and_no_more(dtype):
    least, greatest = numpy.iinfo(dtype).min, min(numpy.iinfo(dtype).max, 2**63 - 1)
    array = one_batch([example(x=[least, greatest])], {"x": Fixed(dtype, 2)})["x"]
    assert (array.dtype, array.tolist()) == (numpy.dtype(dtype), [[least, greatest]])
    for value in (least - 1, greatest + 1):
        if -(2**63) <= value < 2**63:
            with pytest.raises(tfmsg.DecodeError, match=f"record 1: .*{value} does not fit"):
                one_batch([example(x=[0]), example(x=[value])], {"x": dtype})


@pytest.mark.parametrize("dtype", ["float16", "float32", "float64", "longdouble", "bfloat16"])
def test_a_float_type_rounds_as_numpy_does(dtype):
    if dtype == "bfloat16":
        pytest.importorskip("ml_dtypes")
    values = [0.1, -1e-8, 65504.0, float("inf"), float("-inf"), 2049.0]
    array = one_batch([example(x=values)], {"x": Padded(dtype, 7, value=0.5)})["x"]
    expected = numpy.array([[*values, 0.5]], "float32").astype(dtype)
    assert (array.dtype, array.tolist()) == (expected.dtype, expected.tolist())


def test_padding_to_a_length_and_truncating():
    records = [
        example(x=[1, 2, 300], s=[b"\xc3\xa9", b"b", b"c"]),
        example(x=[4]),
        example(s=[b"d"]),
    ]
    features = {"x": Padded("uint8", 2, value=9, truncate=True), "s": Padded("string", 4)}
    assert {name: array.tolist() for name, array in one_batch(records, features).items()} == {
        "x": [[1, 2], [4, 9], [9, 9]],
        "x_length": [2, 1, 0],
        "s": [["é", "b", "c", ""], ["", "", "", ""], ["d", "", "", ""]],
        "s_length": [3, 0, 1],
    }
    assert one_batch(records, {"none": Padded("int64"), "x": Padded("int64")})["none"].shape == (
        3,
        0,
    )


def test_one_default_fills_a_shape():
    features = {"x": Fixed("int16", (2, 2), default=3), "s": Fixed("string", 2, default="é")}
    batch = one_batch([example(x=[1, 2, 3, 4]), example()], features)
    assert batch["x"].tolist() == [[[1, 2], [3, 4]], [[3, 3], [3, 3]]]
    assert batch["s"].tolist() == [["é", "é"]] * 2


def test_arrays_are_aligned_writable_and_outlive_the_stream():
    features = ID | {"tokens": Padded("int64")}
    kept = list(tfmsg.batches(numbered([30]), features, batch_size=3))
    for array in (array for batch in kept for array in batch.values()):
        assert array.flags.aligned and array.flags.writeable and array.flags.c_contiguous
    kept[0]["id"] += 100
    copied = pickle.loads(pickle.dumps(kept))
    assert [batch["id"].tolist() for batch in copied[:2]] == [[100, 101, 102], [3, 4, 5]]


@pytest.mark.parametrize("seed", [None, 0])
@pytest.mark.parametrize(
    ("good", "bad", "feature", "cause"),
    [
        ([1], None, "int64", "absent"),
        ([1], [1, 2], "int64", "2 values where the shape holds 1"),
        ([1], [1.0], "int64", "float_list"),
        ([1], [256], "uint8", "256 does not fit uint8"),
        ([1.0], [70000.0], "float16", "70000.0 does not fit float16"),
        ([1], [1, 2, 3], Padded("int64", 2), "3 values pass the length of 2"),
        ([b"a"], [b"\xff"], "string", "UTF-8"),
    ],
)
def test_a_misfit_names_the_file_the_record_and_the_feature(
    stored, seed, good, bad, feature, cause
):
    records = [example(x=good)] * 2 + [example(x=bad)] + [example(x=good)]
    paths = [stored(frames(records[:2]), "first"), stored(frames(records), "second")]
    stream = tfmsg.batches(paths, {"x": feature}, batch_size=2, seed=seed)
    for _ in range(2):  # It does not pass the bad batch, nor seem to have ended.
        with pytest.raises(tfmsg.DecodeError, match=cause) as caught:
            list(stream)
        error = caught.value
        assert (error.path, error.record, error.field) == (paths[1], 2, 'feature["x"]')
        assert offsets(records)[2] <= error.offset < offsets(records)[3]


def test_a_misspelt_feature_is_told_the_near_one():
    with pytest.raises(tfmsg.DecodeError, match='"label"'):
        one_batch([example(label=[1])], {"lable": "int64"})


@pytest.mark.parametrize("drops", [False, True])
def test_damage_gives_no_short_batch_before_its_error(drops):
    records = [example(id=[number]) for number in range(9)]
    data = flipped(frames(records), offsets(records)[6] + 14)
    stream = tfmsg.batches(data, ID, batch_size=4, drop_remainder=drops)
    assert next(stream)["id"].tolist() == [0, 1, 2, 3]
    with pytest.raises(tfmsg.ChecksumError, match="record 6"):
        next(stream)


def test_padding_beyond_memory_is_an_error():
    with pytest.raises(tfmsg.LimitError, match="memory"):
        one_batch([example(x=[1])], {"x": Padded("int64", 2**60)})


@pytest.mark.parametrize(
    ("make", "cause"),
    [
        (lambda: Fixed("bool"), "not an integer or float"),
        (lambda: Fixed("int64[]"), "Padded"),
        (lambda: Fixed("int64", (-1,)), "shape"),
        (lambda: Fixed("int64", (2,), default=[1, 2, 3]), "shape"),
        (lambda: Fixed("int64", default=1.5), "does not fit"),
        (lambda: Fixed("uint8", default=256), "does not fit"),
        (lambda: Fixed("float16", default=1e9), "does not fit"),
        (lambda: Fixed("float32", default="1"), "does not fit"),
        (lambda: Fixed("string", default=b"\xff"), "does not fit"),
        (lambda: Padded("uint8", value=-1), "does not fit"),
        (lambda: Padded("binary", value=1), "does not fit"),
        (lambda: one_batch([b""], {"a": Padded("int64"), "a_length": "int64"}), "a_length"),
        (lambda: one_batch([b""], {}), "empty"),
        (lambda: tfmsg.batches(b"", ID, batch_size=0), "batch_size"),
        (lambda: tfmsg.batches(b"", ID, batch_size=1, epochs=-1), "epochs"),
        (lambda: tfmsg.batches(b"", ID, batch_size=1, shard=(2, 2)), "shard"),
    ],
)
def test_bad_arguments_are_refused_at_the_call(make, cause):
    with pytest.raises(ValueError, match=cause):
        make()
