"""A feature that was asked for and that no record has."""

import duckdb
import polars
import pyarrow
import pytest

import tfmsg
from records.framed import SequenceExample, example, feature, frames

DATA = frames([example(label=[1], tokens=[1, 2])] * 3)
# An old Polars panics at a stream's error, and escapes the quotes in it.
OF_A_LIBRARY = (Exception, polars.exceptions.PanicException)
CONSUMERS = {
    "to_pylist": lambda table, _: table.to_pylist(),
    "to_arrow": lambda table, _: table.to_arrow(),
    "to_pandas": lambda table, _: table.to_pandas(),
    "to_polars": lambda table, _: table.to_polars(),
    "to_csv": lambda table, folder: table.write(folder / "out.csv"),
    "to_parquet": lambda table, folder: table.write(folder / "out.parquet"),
    "to_examples": lambda table, folder: tfmsg.write_examples(table, folder / "out"),
    "pyarrow": lambda table, _: pyarrow.table(table),
    "polars": lambda table, _: polars.DataFrame(table),
    "duckdb": lambda table, _: duckdb.from_arrow(table).fetchall(),
}


@pytest.mark.parametrize("read", [tfmsg.read_examples, tfmsg.read_sequence_examples])
@pytest.mark.parametrize("consumer", CONSUMERS)
def test_every_consumer_hears_of_it_with_the_near_name(read, consumer, tmp_path):
    table = read(DATA, {"labl": "int64", "tokens": "int64[]"}, batch_size=2, on_error="skip")
    raised = tfmsg.DecodeError if consumer.startswith("to_") else OF_A_LIBRARY
    with pytest.raises(raised, match=r'feature \\?"labl\\?"; did you mean \\?"label\\?"'):
        CONSUMERS[consumer](table, tmp_path)
    assert not list(tmp_path.iterdir())


def test_convert_names_it_and_its_file(stored, run, tmp_path):
    path, out = stored(DATA), tmp_path / "out.jsonl"
    status, _, error = run("convert", path, out, "--feature", "labl=int64")
    assert (status, out.exists()) == (1, False)
    assert all(part in error for part in (path, '"labl"', '"label"'))
    assert run("convert", path, out, "--feature", "labl=int64?")[0] == 0


@pytest.mark.parametrize("kind", ["int64", "string[]", "float32[][]"])
def test_a_question_mark_or_a_shard_gives_nulls(kind):
    optional = tfmsg.read_sequence_examples(DATA, {"x": f"{kind}?"})
    shard = tfmsg.read_sequence_examples(DATA, {"x": kind}, shard=(0, 1))
    assert optional.to_pylist() == shard.to_pylist() == [{"x": None}] * 3
    assert optional.schema["x"] == kind


def test_a_head_and_no_records_prove_nothing():
    table = tfmsg.read_examples(DATA, {"labl": "int64"})
    assert "labl" in repr(table)
    assert "labl" in table._repr_html_()
    assert tfmsg.read_examples(b"", {"labl": "int64"}).to_pylist() == []


@pytest.mark.parametrize(("values", "cell"), [([7], 7), (None, None)])
def test_one_record_of_one_file_is_enough_on_every_pass(values, cell):
    table = tfmsg.read_examples(
        [DATA, frames([example(x=values)]), DATA], {"x": "int64"}, batch_size=1
    )
    for _ in range(2):
        assert [row["x"] for row in table.to_pylist()] == [None] * 3 + [cell] + [None] * 3


def test_a_feature_list_is_not_a_context_feature():
    lists = {"feature_list": {"frames": {"feature": [feature([1])]}}}
    data = frames([SequenceExample(context={"feature": {"id": feature([1])}}, feature_lists=lists)])
    with pytest.raises(tfmsg.DecodeError, match="is a feature list"):
        tfmsg.read_sequence_examples(data, {"frames": "int64[]"}).to_pylist()
    with pytest.raises(tfmsg.DecodeError, match="in the context"):
        tfmsg.read_sequence_examples(data, {"id": "int64[][]"}).to_pylist()
