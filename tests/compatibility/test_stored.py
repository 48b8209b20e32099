"""Files that a release wrote still open whole, and today's files can be put beside them."""

import json
import subprocess
import sys

import polars
import pyarrow.parquet
import pytest

import tfmsg
from feeding.numbered import ids, permutation
from oracle import google_class
from records.framed import Example, frames

from .store import EXAMPLES, STORED, stream, trace_bytes, writers

# Worked out from the inputs in store.py, by the documented rules.
COLUMNS = {
    "events": {
        "event_id": [0, 1, 2],
        "host": ["a"] * 3,
        "plane": ["/host:CPU"] * 3,
        "line": ["main"] * 3,
        "line_id": [3] * 3,
        "name": ["train", "dot", "dot"],
        "long_name": [None] * 3,
        "start_ps": [1000, 1100, 1400],
        "duration_ps": [900, 200, 300],
        "occurrences": [1] * 3,
        "self_ps": [400, 200, 300],
        "depth": [0, 1, 1],
        "step_num": [7, None, None],
        "hlo_op": [None, "dot", "dot"],
        "program_id": [None, 2**63, 2**63],
        "load": [None, 0.5, None],
        "blob": [None, b"\x00\xff", None],
    },
    "top": {
        "name": ["dot", "train"],
        "count": [2, 1],
        "total_ps": [500, 900],
        "self_ps": [500, 400],
        "min_ps": [200, 900],
        "max_ps": [300, 900],
    },
    "ops": {
        "name": ["dot"],
        "module": ["jit_f"],
        "program_id": [2**63],
        "category": [None],
        "count": [2],
        "total_ps": [500],
        "self_ps": [500],
        "share": [1.0],
        "flops": [None],
        "bytes_accessed": [None],
    },
    "steps": {
        "host": ["a"],
        "plane": ["/host:CPU"],
        "step": [7],
        "name": ["train"],
        "start_ps": [1000],
        "duration_ps": [900],
    },
    "scalars": {
        "run": [".", "."],
        "tag": ["loss", "loss"],
        "step": [1, 2],
        "wall_time": [101.0, 102.0],
        "value": [0.5, 0.25],
    },
    "examples": {
        "label": [[1], [-(2**63)]],
        "title": [[b"caf\xc3\xa9"], [b"\x00\xff", b""]],
        "weights": [[0.5, -2.0], None],
    },
}


def test_every_kind_of_file_is_stored():
    assert {path.name for path in STORED.glob("[!.]*")} == set(writers())
    assert {path.stem for path in STORED.glob("*.parquet")} == set(COLUMNS)


@pytest.mark.parametrize("name", COLUMNS)
def test_a_stored_table_opens_whole(name):
    path = STORED / f"{name}.parquet"
    assert pyarrow.parquet.read_table(path).to_pydict() == COLUMNS[name]
    assert polars.read_parquet(path).to_dict(as_series=False) == COLUMNS[name]


@pytest.mark.parametrize("name", COLUMNS)
def test_a_table_written_today_has_the_stored_schema_and_values(name, tmp_path):
    writers()[f"{name}.parquet"](tmp_path / "today.parquet")
    today = pyarrow.parquet.read_table(tmp_path / "today.parquet")
    schema = pyarrow.parquet.read_schema(STORED / f"{name}.parquet")
    # A table may gain columns at its end.
    today = today.select(range(len(schema)))
    assert today.schema == schema
    assert today.to_pydict() == COLUMNS[name]


def test_stored_examples_convert_back_to_records(tmp_path):
    output = tmp_path / "back.tfrecord"
    command = [sys.executable, "-m", "tfmsg", "convert", STORED / "examples.parquet", output]
    subprocess.run(command, check=True)
    records = list(tfmsg.read_records(output))
    assert output.read_bytes() == frames(records)
    assert list(map(Example.FromString, records)) == EXAMPLES


def test_a_stored_record_file_opens_whole():
    path = STORED / "examples.tfrecord"
    assert list(map(Example.FromString, tfmsg.read_records(path))) == EXAMPLES
    assert pyarrow.table(tfmsg.read_examples(path)).to_pydict() == COLUMNS["examples"]


@pytest.mark.parametrize("name", ["trace.xplane.pb", "trace.pbtxt", "trace.json"])
def test_a_stored_message_opens_whole(name):
    parse = google_class("tensorflow.profiler.XSpace").FromString
    assert parse(tfmsg.XSpace.read(STORED / name).to_bytes()) == parse(trace_bytes())


@pytest.mark.parametrize("name", ["trace.xplane.pb", "examples.tfrecord"])
def test_the_same_content_is_written_as_the_same_bytes(name, tmp_path):
    writers()[name](tmp_path / name)
    assert (tmp_path / name).read_bytes() == (STORED / name).read_bytes()


@pytest.mark.parametrize(
    ("name", "rest"),
    [("shuffled", permutation(300, 7, 2)[200:]), ("in_order", [*range(50, 300), *range(300)])],
    ids=["shuffled", "in_order"],
)
def test_a_stored_state_goes_on_where_it_stopped(name, rest):
    resumed = stream(name)
    resumed.load_state_dict(json.loads((STORED / f"{name}.state.json").read_text()))
    assert sum(ids(resumed), []) == rest
