"""`write_examples` over the Arrow types that pyarrow, Polars and DuckDB make."""

import duckdb
import numpy
import pandas
import polars
import pyarrow as pa
import pytest

import tfmsg
from records.framed import Example, rows_of

INTEGERS = [f"{sign}int{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64)]
ITEMS = [
    *[(pa.array([1, 100], name), [1, 100]) for name in INTEGERS],
    (pa.array([-128, 0], "int8"), [-128, 0]),
    (pa.array([True, False]), [1, 0]),
    *[(pa.array(numpy.array([0.5, -2], f"float{bits}")), [0.5, -2.0]) for bits in (16, 32, 64)],
    *[
        (pa.array(["é" * 20, ""], name), ["é".encode() * 20, b""])
        for name in ("string", "large_string", "string_view")
    ],
    *[
        (pa.array([b"\xff", b"\0"], kind), [b"\xff", b"\0"])
        for kind in (pa.binary(), pa.large_binary(), pa.binary_view(), pa.binary(1))
    ],
    (pa.array(["b", "a"]).dictionary_encode(), [b"b", b"a"]),
]


@pytest.fixture
def written(tmp_path):
    """Writes a table, and gives the rows that Google's runtime finds."""

    def written(table):
        count = tfmsg.write_examples(table, tmp_path / "out")
        rows = rows_of(map(Example.FromString, tfmsg.read_records(tmp_path / "out")))
        assert count == len(rows)
        return rows

    return written


@pytest.mark.parametrize(("items", "values"), ITEMS, ids=[str(items.type) for items, _ in ITEMS])
def test_each_type_alone_and_in_lists(written, items, values):
    columns = {
        "alone": items,
        "list": pa.ListArray.from_arrays([0, 2, 2], items),
        "large": pa.LargeListArray.from_arrays([0, 0, 2], items),
        "fixed": pa.FixedSizeListArray.from_arrays(items, 1),
    }
    expected = [
        {"alone": values[:1], "list": values, "large": [], "fixed": values[:1]},
        {"alone": values[1:], "list": [], "large": values, "fixed": values[1:]},
    ]
    # As text, since 1 == 1.0 and the kind matters.
    assert repr(written(pa.table(columns))) == repr([dict(sorted(r.items())) for r in expected])
    assert written(pa.table(columns).slice(1)) == expected[1:]


def test_a_null_leaves_the_feature_out(written):
    columns = {"a": [None, 1], "b": [["x"], None], "nothing": [None, None]}
    columns["coded"] = pa.array([None, "k"]).dictionary_encode()
    assert written(pa.table(columns)) == [
        {"a": None, "b": [b"x"], "coded": None},
        {"a": [1], "b": None, "coded": [b"k"]},
    ]


def test_polars_frames(written):
    frame = polars.DataFrame(
        {
            "text": ["skipped", "a string that is too long to be inline", None],
            "coded": polars.Series(["x", "y", "x"], dtype=polars.Categorical),
            "chosen": polars.Series(["x", "y", "x"], dtype=polars.Enum(["y", "x"])),
            "words": [["s"], ["a", "b"], []],
            "pair": polars.Series([[0, 0], [1, 2], [3, 4]], dtype=polars.Array(polars.UInt8, 2)),
        }
    )
    long = b"a string that is too long to be inline"
    assert written(frame[1:]) == [
        {"text": [long], "coded": [b"y"], "chosen": [b"y"], "words": [b"a", b"b"], "pair": [1, 2]},
        {"text": None, "coded": [b"x"], "chosen": [b"x"], "words": [], "pair": [3, 4]},
    ]


def test_a_polars_column_of_only_nulls(written):
    frame = polars.DataFrame({"id": [1], "nothing": [None], "empty": [[]], "ids": [[2]]})
    assert written(frame) == [{"id": [1], "empty": [], "ids": [2]}]


def test_duckdb_relations(written):
    relation = duckdb.sql(
        "select i, i % 2 = 0 as even, [i / 2]::float[] as half, 'n' || i as name, "
        "'b'::enum('a', 'b') as chosen, [i, 1]::int[2] as pair from range(5000) t(i)"
    )
    assert written(relation) == [
        {"i": [i], "even": [1 - i % 2], "half": [i / 2], "name": [b"n%d" % i]}
        | {"chosen": [b"b"], "pair": [i, 1]}
        for i in range(5000)
    ]


def test_a_file_is_copied_through_its_table(written, tmp_path):
    rows = written(pa.table({"a": [[1, 2], None, []], "b": [0.5, 1.5, None]}))
    assert written(tfmsg.read_examples((tmp_path / "out").read_bytes(), batch_size=2)) == rows


def test_a_table_with_no_rows_is_an_empty_file(written, tmp_path):
    assert written(pa.table({"a": pa.array([], "int64")})) == []
    assert (tmp_path / "out").read_bytes() == b""


@pytest.mark.parametrize(
    ("column", "words"),
    [
        (pa.array([1, 2**63], "uint64"), "row 1.*out of range"),
        (pa.array([[1], [2, None]]), "row 1.*null"),
        (pa.array([0.5, -1e300]), "row 1.*out of range for float32.*cast"),
        (pa.array([[0.5], [3.5e38]]), "row 1.*out of range for float32"),
        (pa.array([123456789.0, None, numpy.nan]), "123456789.0 to 123456792.0.*cast"),
        (pa.array([[1.0], [2.0**24 + 1]]), "whole numbers"),
        (pa.array([2.0**24 + 1]).dictionary_encode(), "whole numbers"),
        (pa.chunked_array([[1.0], [-(2.0**24) - 1], [2.0]]), "whole numbers"),
        (pa.array([[[1]]]), r"type int64\[\]\[\].*SequenceExample"),
        (pa.array([{"a": 1}]), "type"),
        (pa.array([1], pa.timestamp("s")), "type"),
        (pa.array([1], pa.decimal128(5, 2)), "type"),
    ],
)
def test_a_column_that_does_not_fit_is_named_and_the_old_file_stays(tmp_path, column, words):
    path = tmp_path / "out"
    path.write_bytes(b"old")
    with pytest.raises(ValueError, match=f"culprit.*{words}"):
        tfmsg.write_examples(pa.table({"culprit": column}), path)
    assert [(file, file.read_bytes()) for file in tmp_path.iterdir()] == [(path, b"old")]


@pytest.mark.parametrize(
    "chunks",
    [
        [[2.0**24 + 1], [0.5]],
        [[0.5], [2.0**24 + 1]],
        [[2.0**24, 2.0**100]],
        [[numpy.inf, -numpy.inf, 3.4028235e38, 1e-60]],
    ],
)
def test_other_floats_are_rounded(written, chunks):
    rows = written(pa.table({"x": pa.chunked_array(chunks)}))
    assert [row["x"][0] for row in rows] == numpy.float32(sum(chunks, [])).tolist()


def test_values_outside_a_slice_do_not_count(written):
    assert written(pa.table({"x": [[1e300], [2.0]]}).slice(1)) == [{"x": [2.0]}]


FRAME = pandas.DataFrame({"a": [5, 7, 6, 9]})
SOME = FRAME.iloc[[0, 1, 3]]


@pytest.mark.parametrize("route", ["frame", "table", "reader", "parquet"])
@pytest.mark.parametrize(
    ("frame", "ids"),
    [
        (FRAME, None),
        (SOME, None),
        (SOME.set_axis(pandas.to_datetime([1, 2, 4])), None),
        (SOME.rename_axis("id"), [0, 1, 3]),
        (FRAME.set_axis(pandas.RangeIndex(10, 2, -2, name="id")), [10, 8, 6, 4]),
        (SOME.assign(id=[3, 1, 2]).set_index("id", append=True), [3, 1, 2]),
    ],
)
def test_only_a_named_pandas_index_is_a_feature(written, run, tmp_path, route, frame, ids):
    if route == "parquet":
        frame.to_parquet(tmp_path / "x.parquet")
        assert run("convert", tmp_path / "x.parquet", tmp_path / "x.tfrecord")[0] == 0
        rows = rows_of(map(Example.FromString, tfmsg.read_records(tmp_path / "x.tfrecord")))
    else:
        table = pa.table(frame)
        rows = written({"frame": frame, "table": table, "reader": table.to_reader(3)}[route])
    columns = {"a": frame.a.tolist()} | ({"id": ids} if ids else {})
    assert {name: [row[name][0] for row in rows] for name in rows[0]} == columns


def test_a_range_index_is_not_given_to_other_rows(written):
    table = pa.table(FRAME.rename_axis("id")).slice(3)
    assert written(table) == [{"a": [9]}]
    with pytest.raises(ValueError, match="reset_index"):
        written(table.to_reader())


@pytest.mark.parametrize(("raised", "seen"), [(RuntimeError, ValueError), (OSError, OSError)])
def test_a_stream_that_fails_leaves_no_file(tmp_path, raised, seen):
    batch = pa.record_batch({"a": [1]})

    def batches():
        yield batch
        raise raised("the source broke")

    with pytest.raises(seen, match="the source broke"):
        tfmsg.write_examples(
            pa.RecordBatchReader.from_batches(batch.schema, batches()), tmp_path / "x"
        )
    assert not list(tmp_path.iterdir())


def test_two_columns_of_one_name_are_refused(tmp_path):
    with pytest.raises(ValueError, match="two columns"):
        tfmsg.write_examples(pa.table([[1], [2]], names=["a", "a"]), tmp_path / "out")


def test_what_is_no_table_is_refused(tmp_path):
    with pytest.raises(TypeError, match="Arrow stream"):
        tfmsg.write_examples([{"a": 1}], tmp_path / "out")
