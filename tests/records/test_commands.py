"""`tfmsg scalars`, `check` and `convert`."""

import contextlib
import json
import math
import os
import subprocess
import sys

import pyarrow
import pyarrow.parquet
import pytest

import tfmsg
from oracle import corpus
from records.framed import (
    COMPRESSORS,
    Example,
    SequenceExample,
    example,
    feature,
    flipped,
    frames,
    offsets,
    rows_of,
    scalar_event,
)

EXAMPLES = [example(id=[index], words=[b"w"] * (index + 1)) for index in range(5)]
DATA, OFFSETS = frames(EXAMPLES), offsets(EXAMPLES)


@pytest.fixture
def logs(stored, tmp_path):
    events = [scalar_event("loss", step, 7.0 - step) for step in range(8)]
    events += [scalar_event("odd", *point) for point in enumerate([1.0, math.nan, 3.0, 2.0])]
    stored(frames(events), "logs/train/events.out.tfevents.1")
    return tmp_path / "logs"


def test_scalars_sums_up_each_tag(run, logs):
    status, out, _ = run("scalars", logs, "--format", "json")
    assert status == 0
    assert json.loads(out) == [
        {"run": "train", "tag": "loss", "count": 8, "step": 7}
        | {"last": 0, "min": 0, "max": 7, "sparkline": "█▇▆▅▄▃▂▁"},
        {"run": "train", "tag": "odd", "count": 4, "step": 3}
        | {"last": 2, "min": 1, "max": 3, "sparkline": "▁!█▅"},
    ]


def test_the_sparkline_of_a_long_run_is_short_and_keeps_its_course(run, stored):
    path = stored(frames(scalar_event("up", step, step) for step in range(1000)))
    line = run("scalars", path)[1].split()[-1]
    assert (line[0], line[-1], sorted(line)) == ("▁", "█", list(line))
    assert len(line) <= 24


def test_scalars_lists_every_point_of_a_tag(run, logs):
    out = run("scalars", logs, "--all", "--tag", "l*", "--format", "json")[1]
    assert [row["value"] for row in json.loads(out)] == [7, 6, 5, 4, 3, 2, 1, 0]


def test_scalars_names_the_tags_when_none_matches(run, logs):
    assert "loss, odd" in run("scalars", logs, "--tag", "accuracy")[2]


def test_check_passes_good_files(run, stored, tmp_path):
    paths = [stored(COMPRESSORS[name](DATA), name) for name in sorted(COMPRESSORS)]
    assert run("check", tmp_path) == (0, "".join(f"{p}: 5 records; ok\n" for p in paths), "")


@pytest.mark.parametrize("folder", corpus("tfrecord") + corpus("events"))
def test_check_passes_the_public_files(run, folder):
    status, out, _ = run("check", folder)
    assert (status, out.count("; ok\n")) == (0, len(list(folder.iterdir())))


def test_check_lists_each_fault_and_goes_on(run, stored):
    bad = stored(flipped(flipped(DATA, 1), OFFSETS[2] + 14)[:-1], "bad")
    cut, good = stored(COMPRESSORS["gzip"](DATA)[:-2], "cut"), stored(DATA, "good")
    status, out, _ = run("check", bad, cut, good)
    lines = out.splitlines()
    assert status == 1
    for line, index in zip(lines[:3], [0, 2, 4], strict=True):
        assert all(part in line for part in (bad, f"record {index}", f"byte {OFFSETS[index]}"))
    assert lines[3] == f"{bad}: 2 records; 3 faults"
    assert "cut short" in lines[4]
    assert lines[5:] == [f"{cut}: 5 records; 1 fault", f"{good}: 5 records; ok"]


def test_convert_goes_to_parquet_and_back(run, stored, tmp_path):
    middle, back = tmp_path / "x.parquet", tmp_path / "back.tfrecord.gz"
    assert run("convert", stored(DATA), middle)[0] == 0
    assert pyarrow.parquet.read_table(middle).to_pylist() == rows_of(EXAMPLES)
    copy = stored(middle.read_bytes(), "y.parquet")
    assert run("convert", middle, copy, "-o", back)[0] == 0
    records = tfmsg.read_records(back, compression="gzip")
    assert list(map(Example.FromString, records)) == EXAMPLES * 2


def test_convert_takes_chosen_features_of_sequences(run, stored, tmp_path):
    lists = {"feature_list": {"steps": {"feature": [feature([b"a"]), feature([b"b"])]}}}
    path = stored(frames([SequenceExample(context=EXAMPLES[3].features, feature_lists=lists)]))
    options = ["--sequences", "--feature", "id=int64", "--feature", "steps=string[][]"]
    assert run("convert", path, tmp_path / "x.jsonl", *options)[0] == 0
    assert json.loads((tmp_path / "x.jsonl").read_text()) == {"id": 3, "steps": [["a"], ["b"]]}


def test_convert_stops_at_a_fault_unless_told_to_skip(run, stored, tmp_path):
    path, out = stored(flipped(DATA, OFFSETS[3] + 14)), stored(b"old", "x.parquet")
    status, _, errors = run("convert", path, out, "--feature", "id=int64")
    assert (status, errors.count("\n"), "record 3" in errors) == (1, 1, True)
    assert (tmp_path / "x.parquet").read_bytes() == b"old"
    status, _, errors = run("convert", path, out, "--feature", "id=int64", "--on-error", "skip")
    assert (status, "record 3" in errors) == (0, True)
    assert pyarrow.parquet.read_table(out)["id"].to_pylist() == [0, 1, 2, 4]


@pytest.mark.parametrize("rows", [[], ["--all"]])
@pytest.mark.parametrize("format", ["table", "csv", "json", "jsonl"])
def test_scalars_tells_once_what_it_skipped(run, stored, format, rows):
    events = [scalar_event("loss", step, 0.5) for step in range(5)]
    path = stored(flipped(frames(events), offsets(events)[3] + 14), "x.tfevents")
    status, _, errors = run("scalars", path, "--on-error", "skip", "--format", format, *rows)
    assert (status, errors.count("record 3")) == (0, 1)


AT_ONCE = """
import os, runpy
from tfmsg._cli import terminal
os.environ["TERM"] = "xterm"
terminal._QUIET_SECONDS = 0
runpy.run_module("tfmsg", run_name="__main__")
"""


def shown_on_a_terminal(command, folder):
    ours, theirs = os.openpty()
    process = subprocess.Popen(command, cwd=folder, stdout=subprocess.DEVNULL, stderr=theirs)
    os.close(theirs)
    shown = b""
    with open(ours, "rb", buffering=0) as terminal, contextlib.suppress(OSError):
        while part := terminal.read(4096):  # Linux ends a terminal's output with an error.
            shown += part
    assert process.wait() == 0
    return shown


@pytest.mark.skipif(not hasattr(os, "openpty"), reason="needs a terminal")
@pytest.mark.parametrize("words", ["check data", "convert data x.parquet", "convert in.parquet x"])
def test_progress_shows_on_a_terminal_only_and_is_wiped(stored, tmp_path, words):
    pyarrow.parquet.write_table(pyarrow.table({"id": range(20_000)}), tmp_path / "in.parquet")
    command = [sys.executable, "-c", AT_ONCE, *words.split()]
    # The input grows until the work is long on this machine.
    for members in (20, 100, 500, 2500):
        stored(COMPRESSORS["gzip"](DATA * 10_000) * members)
        if shown := shown_on_a_terminal(command, tmp_path):
            break
    assert b"%" in shown
    assert shown.endswith(b"\x1b[2K")  # It erases the line.
    assert subprocess.run(command, cwd=tmp_path, capture_output=True).stderr == b""
