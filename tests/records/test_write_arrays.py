"""Dicts of NumPy arrays as Examples, and tables as SequenceExamples."""

import numpy
import polars
import pyarrow as pa
import pytest

import tfmsg
from records.framed import Example, SequenceExample, example, frames, rows_of


@pytest.fixture
def written(tmp_path):
    """Writes the data, and gives the rows that Google's runtime finds."""

    def written(data, kind=Example):
        write = tfmsg.write_examples if kind is Example else tfmsg.write_sequence_examples
        count = write(data, tmp_path / "out")
        rows = rows_of(map(kind.FromString, tfmsg.read_records(tmp_path / "out")))
        assert count == len(rows)
        return rows

    return written


CUBE = numpy.arange(8, dtype="uint8").reshape(2, 2, 2)


def ragged(*rows):
    return numpy.array([*rows, None], object)[:-1]


@pytest.mark.parametrize(
    ("array", "rows"),
    [
        (numpy.array([True, False]), [[1], [0]]),
        (numpy.array([0.5, 2], "float16"), [[0.5], [2.0]]),
        (numpy.array([1, 256], ">i4"), [[1], [256]]),
        (CUBE, [[0, 1, 2, 3], [4, 5, 6, 7]]),
        (CUBE.T, [[0, 4, 2, 6], [1, 5, 3, 7]]),
        (numpy.zeros((2, 0)), [[], []]),
        (numpy.array([b"a\0b", b""]), [[b"a\0b"], [b""]]),
        (numpy.array([["é", "x\0y"]]), [["é".encode(), b"x\0y"]]),
        (numpy.ma.array([1, 2], mask=[False, True]), [[1], None]),
        (ragged(numpy.array([1]), numpy.array([2, 3]), None), [[1], [2, 3], None]),
        ([CUBE[0], CUBE[1, :1]], [[0, 1, 2, 3], [4, 5]]),
        (list(numpy.array([3, 4])), [[3], [4]]),
        ([[1], []], [[1], []]),
        ([numpy.array([]), numpy.array([1, 2])], [[], [1, 2]]),
        ([numpy.array(["a"]), numpy.array([])], [[b"a"], []]),
        (range(2), [[0], [1]]),
        (pa.array([1, None]), [[1], None]),
        (polars.Series([1, None]), [[1], None]),
    ],
)
def test_the_first_axis_is_the_rows(written, array, rows):
    # As text, since 1 == 1.0 and the kind matters.
    assert repr([row["x"] for row in written({"x": array})]) == repr(rows)


def test_an_empty_step_or_sequence_does_not_turn_integers_into_floats(written):
    empty = numpy.array([])
    rows = written({"x": [[numpy.array([1]), empty], empty, numpy.array([[2]])]}, SequenceExample)
    assert repr([row["x"] for row in rows]) == repr([[[1], []], [], [[2]]])


def test_rows_that_are_all_empty_keep_their_kind(tmp_path):
    tfmsg.write_examples({"x": [numpy.array([])]}, tmp_path / "out")
    [record] = tfmsg.read_records(tmp_path / "out")
    assert Example.FromString(record).features.feature["x"].WhichOneof("kind") == "float_list"


def test_bfloat16_is_widened(written):
    bfloat16 = pytest.importorskip("ml_dtypes").bfloat16
    assert written({"x": numpy.array([[1.5, -2]], bfloat16)}) == [{"x": [1.5, -2.0]}]


@pytest.mark.parametrize(
    ("array", "words"),
    [
        (numpy.arange(3), "has 3 rows, and 'id' has 2"),
        (numpy.int64(3), "one value"),
        ("ab", "one value"),
        (3, ""),
        (numpy.array([1j, 2j]), ""),
        (numpy.array([1, 2**63], "uint64"), "row 1.*out of range"),
        (numpy.array([1, 2], "datetime64[s]"), "type timestamp"),
        ([1, "a"], ""),
        ([1, 2**70], ""),
    ],
)
def test_an_array_that_does_not_fit_is_named(tmp_path, array, words):
    with pytest.raises(ValueError, match=f"culprit.*{words}"):
        tfmsg.write_examples({"id": [1, 2], "culprit": array}, tmp_path / "out")
    assert not list(tmp_path.iterdir())


def test_the_second_of_three_axes_is_the_steps(written):
    arrays = {
        "id": numpy.array([7, 8]),
        "pair": CUBE[0],
        "frames": CUBE,
        "video": CUBE.reshape(2, 1, 2, 2),
        "words": [CUBE[0, :1], CUBE[1]],
    }
    assert written(arrays, SequenceExample) == [
        {"id": [7], "pair": [0, 1], "frames": [[0, 1], [2, 3]]}
        | {"video": [[0, 1, 2, 3]], "words": [[0, 1]]},
        {"id": [8], "pair": [2, 3], "frames": [[4, 5], [6, 7]]}
        | {"video": [[4, 5, 6, 7]], "words": [[4, 5], [6, 7]]},
    ]


@pytest.mark.parametrize("library", [pa.table, polars.DataFrame])
def test_lists_of_lists_are_feature_lists(written, library):
    columns = {"a": [[[9.0]], [[0.5], [], None], [], None], "b": [[["s"]], None, [["t"]], None]}
    assert written(library(columns)[1:], SequenceExample) == [
        {"a": [[0.5], [], None], "b": None},
        {"a": [], "b": [[b"t"]]},
        {"a": None, "b": None},
    ]


@pytest.mark.parametrize(
    ("column", "words"), [([[[1, None]]], "row 0.*null"), ([[[[1]]]], r"int64\[\]\[\]\[\]")]
)
def test_a_feature_list_that_does_not_fit_is_named(written, column, words):
    with pytest.raises(ValueError, match=f"culprit.*{words}"):
        written(pa.table({"culprit": column}), SequenceExample)


def test_sequences_go_to_parquet_and_back(stored, run, tmp_path):
    first = SequenceExample(context=example(x=[1], title=[b"\xff"]).features)
    first.feature_lists.feature_list["x"].feature.add().float_list.value.extend([0.5, 2])
    first.feature_lists.feature_list["x"].feature.add()
    first.feature_lists.feature_list["feature_list_y"].feature.add().bytes_list.value.append(b"")
    messages = [first, SequenceExample(context=example(x=[2]).features)]
    table, back = tmp_path / "a.parquet", tmp_path / "back.tfrecord"
    assert run("convert", stored(frames(messages)), table, "--sequences") == (0, "", "")
    assert run("convert", table, back, "--sequences") == (0, "", "")
    assert list(map(SequenceExample.FromString, tfmsg.read_records(back))) == messages
