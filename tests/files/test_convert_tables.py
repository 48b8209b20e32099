"""`tfmsg convert` from CSV, JSON Lines and folders of Parquet files."""

import gzip
from pathlib import Path

import pyarrow.parquet
import pytest

import tfmsg
from records.framed import Example, SequenceExample, rows_of


@pytest.fixture(autouse=True)
def in_a_new_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def converted(run):
    def converted(*words, kind=Example):
        assert run("convert", *words, "-o", "out") == (0, "", "")
        return rows_of(map(kind.FromString, tfmsg.read_records("out*")))

    return converted


CSV = 'id,note,day,weight\n1,"a,\nb",2024-01-02,\n2,é,2024-01-03T04:05,0.5\n'.encode()
LINES = """{"id": 1, "note": "a,\\nb", "day": "2024-01-02"}

{"id": 2, "note": "é", "day": "2024-01-03T04:05", "weight": 0.5}""".encode()


@pytest.mark.parametrize(
    ("name", "data"),
    [
        ("a.csv", CSV),
        ("a.CSV", b"\xef\xbb\xbf" + CSV.replace(b",\n2", b",\r\n2")),
        ("a.csv.gz", gzip.compress(CSV)),
        ("a.tsv", CSV.replace(b",", b"\t").replace(b"a\t\n", b"a,\n")),
        ("a.jsonl", LINES),
        ("a.ndjson.gz", gzip.compress(LINES)),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_text_rows_become_examples_and_dates_stay_as_written(converted, name, data):
    Path(name).write_bytes(data)
    assert repr(converted(name)) == repr(
        [
            {"day": [b"2024-01-02"], "id": [1], "note": [b"a,\nb"], "weight": None},
            {"day": [b"2024-01-03T04:05"], "id": [2], "note": ["é".encode()], "weight": [0.5]},
        ]
    )


def test_a_type_holds_the_values_of_all_files(converted):
    Path("a.csv").write_text("x,y\n1,\n")
    Path("b.csv").write_text("y,x\nb,0.5\n")
    rows = converted("a.csv", "b.csv", "--shards", 2)
    assert repr(rows) == repr([{"x": [1.0], "y": None}, {"x": [0.5], "y": [b"b"]}])
    assert len(list(Path().glob("out-0000?-of-00002"))) == 2


def test_nan_is_a_value_and_an_unnamed_index_is_not_a_feature(converted):
    Path("a.csv").write_text(",x,title\n0,nan,1984\n1,NA,NA\n2,1,Emma\n")
    rows = [{"title": [b"1984"], "x": [float("nan")]}, {"title": [b"NA"], "x": None}]
    assert repr(converted("a.csv")[:2]) == repr(rows)


def test_features_pick_the_columns_and_their_types(converted, run):
    Path("a.csv").write_text("zip,size,other\n007,1,x\n")
    rows = converted("a.csv", "--feature", "zip=string", "--feature", "size=float32")
    assert repr(rows) == repr([{"size": [1.0], "zip": [b"007"]}])
    status, _, errors = run("convert", "a.csv", "x", "--feature", "sise=int64")
    assert (status, "'sise'" in errors, "size" in errors) == (1, True, True)


def test_json_lists_of_lists_are_feature_lists(converted, run):
    Path("a.jsonl").write_text('{"id": 1, "steps": [[1, 2], [3]]}\n')
    assert "SequenceExample" in run("convert", "a.jsonl", "out")[2]
    rows = converted("a.jsonl", "--sequences", kind=SequenceExample)
    assert rows == [{"id": [1], "steps": [[1, 2], [3]]}]


@pytest.mark.parametrize(
    ("name", "data", "cause"),
    [
        ("a.csv", b"a,b\n1,2\n3\n", "Row #3"),
        ("a.csv", b"a;b\n1;2\n", "separated by ';'"),
        ("a.csv", b"a;b\n1,5;2\n", "separated by ';'"),
        ("a.csv", b"a\n1\n#DIV/0!\n3\n", "'a', row 1: '#DIV/0!'"),
        ("a.csv", b'a\n"1,200"\n', "--feature a=string"),
        ("a.jsonl", b'{"a": 1}\n\n{"a": 2,}\n', "line 3"),
        ("a.csv", b"a,a\n1,2\n", "two columns"),
        ("a.csv", "a\n1\n".encode("utf-16"), "UTF-8"),
        ("a.csv", b"", "Empty"),
        ("a.csv.gz", gzip.compress(CSV)[:-12], "Truncated"),
        ("a.jsonl", b'{"a": 1}\n{"a": "x"}\n', "row 1"),
        ("a.jsonl", b'{"a": {"b": 1}}\n', "type struct"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_bad_text_is_named_and_nothing_is_written(run, name, data, cause):
    Path(name).write_bytes(data)
    status, _, errors = run("convert", name, "out", "--shards", 2)
    assert (status, errors.count("\n")) == (1, 1)
    assert errors.startswith(f"tfmsg: {name}: ") and cause in errors
    assert [file.name for file in Path().iterdir()] == [name]


def test_a_folder_of_parquet_keeps_the_columns_that_its_folders_hold(converted):
    table = pyarrow.table({"id": [1, 2, 3], "year": [7, 8, None], "tag": ["01", "a/b", "c"]})
    pyarrow.parquet.write_to_dataset(table, "data", partition_cols=["year", "tag"])
    Path("data/_SUCCESS").touch()
    Path("data/README.md").write_text("notes")
    Path("data/_temporary").mkdir()
    pyarrow.parquet.write_table(table, "data/_temporary/part-0.parquet")
    assert converted("data") == [
        {"id": [1], "tag": [b"01"], "year": [7]},
        {"id": [2], "tag": [b"a/b"], "year": [8]},
        {"id": [3], "tag": [b"c"], "year": None},
    ]


def test_a_folder_with_a_bad_parquet_file_is_refused(run):
    Path("data").mkdir()
    pyarrow.parquet.write_table(pyarrow.table({"id": [1]}), "data/a.parquet")
    assert run("convert", "data", "data/a.parquet")[0] == 2
    Path("data/b.parquet").write_bytes(b"")
    status, _, errors = run("convert", "data", "out")
    assert (status, "b.parquet" in errors, Path("out").exists()) == (1, True, False)


def test_inputs_are_of_one_format(run):
    Path("a.csv").write_bytes(CSV)
    Path("b.jsonl").write_bytes(LINES)
    assert "b.jsonl is not CSV" in run("convert", "a.csv", "b.jsonl", "out")[2]


def test_a_name_that_is_only_a_suffix_tells_the_format(converted):
    Path(".csv").write_text("id\n1\n")
    features = {"feature": {"id": {"int64_list": {"value": [1]}}}}
    assert converted(".csv") == rows_of([Example(features=features)])


@pytest.mark.parametrize("output", [".pb", "o.binpb", "o.riegeli", "o.pftrace", "o.html", "o.tsv"])
def test_records_are_not_written_under_another_formats_name(run, output):
    Path("a.csv").write_text("id\n1\n")
    status, _, errors = run("convert", "a.csv", "-o", output)
    assert (status, "converted to a TFRecord file" in errors) == (2, True)
    assert not Path(output).exists()
