import json
import os
import shutil
import sys
from pathlib import Path

import pyarrow.parquet
import pytest
from google.protobuf import json_format, text_format

import tfmsg
from oracle import ROOT, google_class
from records.framed import Example, example, frames


def test_convert_goes_round_text_json_and_binary(recorded, model, tmp_path, run):
    text, as_json, binary = (tmp_path / name for name in ("a.pbtxt", "b.json", "c.pb"))
    assert run("convert", recorded / "tf2", text) == (0, "", "")
    assert run("convert", text, "-o", as_json) == (0, "", "")
    assert run("convert", as_json, binary) == (0, "", "")
    assert text_format.Parse(text.read_bytes(), type(model)()) == model
    assert json_format.Parse(as_json.read_bytes(), type(model)()) == model
    assert type(model).FromString(binary.read_bytes()) == model


def test_unknown_fields_are_dropped_only_when_asked(tmp_path, run):
    (tmp_path / "in").write_bytes(b"\x12\x01a\xf8\x01\x01")
    out = tmp_path / "out"
    command = "convert", tmp_path / "in", out, "--to", "json", "--type", "AssetFileDef"
    status, _, errors = run(*command)
    assert (status, "--drop-unknown-fields" in errors, out.exists()) == (2, True, False)
    assert run(*command, "--drop-unknown-fields") == (0, "", "")
    assert json.loads(out.read_text()) == {"filename": "a"}


@pytest.fixture
def inputs(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    pyarrow.parquet.write_table(pyarrow.table({"id": [1], "email": ["a@b"]}), "in.parquet")
    Path("in.tfrecord").write_bytes(frames([example(id=[1])]))
    graph = google_class("tensorflow.GraphDef")(node=[{"name": "x", "op": "NoOp"}])
    Path("in.pb").write_bytes(graph.SerializeToString())


FOR_RECORDS = ["--feature id=int64", "--sequences", "--on-error skip"]
FOR_MESSAGES = ["--type GraphDef", "--to text", "--drop-unknown-fields"]
FOR_BOTH = [
    "--compression gzip",
    "--max-depth 5",
    "--max-decoded-bytes 9",
    "--max-decompressed-bytes 9",
]


@pytest.mark.parametrize(
    ("route", "option"),
    [
        *(("in.parquet out.tfrecord", each) for each in FOR_RECORDS[::2] + FOR_MESSAGES + FOR_BOTH),
        *(("in.tfrecord out.csv", each) for each in [*FOR_MESSAGES, "--shards 2"]),
        *(("in.pb out.pbtxt", each) for each in FOR_RECORDS),
    ],
)
def test_an_option_that_a_route_cannot_heed_is_refused(route, option, inputs, run):
    status, _, errors = run("convert", *route.split(), *option.split())
    assert (status, option.split()[0] in errors) == (2, True)
    assert not Path(route.split()[1]).exists()
    assert run("convert", *route.split())[0] == 0


@pytest.mark.parametrize("route", ["in.tfrecord out.csv", "in.pb out.pbtxt"])
@pytest.mark.parametrize("option", ["--compression gzip", "--max-decoded-bytes 1"])
def test_the_reading_options_are_heeded(route, option, inputs, run):
    tfmsg.write_examples(pyarrow.table({"id": [[1] * 200_000]}), "in.tfrecord")
    assert run("convert", *route.split(), *option.split())[0] == 1


def test_a_feature_has_one_type(inputs, run):
    options = "--feature", "id=int64", "--feature", "id=int64[]"
    assert run("convert", "in.tfrecord", "out.csv", *options)[0] == 2


@pytest.mark.parametrize("route", ["in.parquet out.pb", "in.pb out.tfrecord", "in.pb out.csv"])
def test_an_output_is_not_given_the_name_of_another_format(route, inputs, run):
    assert run("convert", *route.split())[0] == 2


@pytest.mark.parametrize(
    ("name", "alias"), [("in.parquet", "x.tfrecord"), ("in.tfrecord", "x.csv"), ("in.pb", "x.json")]
)
def test_an_output_that_is_an_input_is_refused(name, alias, inputs, run):
    before = Path(name).read_bytes()
    os.link(name, alias)
    status, _, errors = run("convert", name, alias)
    assert (status, "is the input" in errors, Path(alias).read_bytes()) == (2, True, before)


@pytest.mark.parametrize("words", ["a.xplane.pb b.xplane.pb", "-o b.xplane.pb a.xplane.pb"])
def test_a_forgotten_output_does_not_cost_the_second_input(words, inputs, run):
    shutil.copy(ROOT / "examples/sample.xplane.pb", "a.xplane.pb")
    Path("b.xplane.pb").write_bytes(b"other")
    assert run("convert", *words.split())[0] == 2
    assert Path("b.xplane.pb").read_bytes() == b"other"


@pytest.mark.skipif(sys.platform != "linux", reason="other systems refuse such a name")
def test_a_parquet_name_need_not_be_utf8(inputs, run):
    os.rename("in.parquet", name := os.fsdecode(b"caf\xe9.parquet"))
    assert run("convert", name, "out.tfrecord") == (0, "", "")
    [record] = tfmsg.read_records("out.tfrecord")
    assert Example.FromString(record) == example(id=[1], email=[b"a@b"])


@pytest.mark.parametrize("harm", [lambda data: data[:-9], lambda d: d[:4] + b"\xff" * 30 + d[34:]])
def test_damaged_parquet_is_named_in_one_line(harm, inputs, run):
    Path("in.parquet").write_bytes(harm(Path("in.parquet").read_bytes()))
    status, _, errors = run("convert", "in.parquet", "out.tfrecord")
    assert (status, errors.count("\n"), "Traceback" in errors) == (1, 1, False)
    assert errors.startswith("tfmsg: in.parquet: ")
    assert not Path("out.tfrecord").exists()


def test_convert_names_the_options_that_suit_a_record_file(tmp_path, run):
    sequence = google_class("tensorflow.SequenceExample")()
    sequence.feature_lists.feature_list["x"].feature.add().int64_list.value.append(1)
    with tfmsg.RecordWriter(tmp_path / "in") as writer:
        writer.write(sequence.SerializeToString())
    command = "convert", tmp_path / "in", tmp_path / "out.jsonl"
    assert "needs --sequences" in run(*command)[2]
    assert run(*command, "--sequences", "--to", "text")[0] == 2
    assert run(*command, "--sequences")[0] == 0
