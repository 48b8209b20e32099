"""`tfmsg top`."""

import csv
import gzip
import json

import pyarrow.parquet
import pytest

from ..trace.reference import Reference
from ..trace.spaces import SAMPLE, bytes_of, event

REFERENCE = Reference(("", SAMPLE.read_bytes()))


@pytest.mark.parametrize(
    ("flags", "options"),
    [
        ("", {}),
        ("-n 3 --sort count --threads 1", {"limit": 3, "sort": "count"}),
        ("--sort total", {"sort": "total_ps"}),
        ("--group-by line,hlo_op --group-by depth", {"group_by": ["line", "hlo_op", "depth"]}),
        ("--name train --name load_*", {"name": ["train", "load_*"]}),
        ("--host sample --plane /host:* --line tf_*", {"line": "tf_*"}),
        ("--start 500us --end 1.5ms", {"start_ps": 5 * 10**8, "end_ps": 15 * 10**8}),
        ("--start-ps 1000000000", {"start_ps": 10**9}),
    ],
)
def test_flags_choose_and_order_the_rows(run, flags, options):
    status, out, err = run("top", SAMPLE, "--format", "json", *flags.split())
    assert (status, err) == (0, "")
    assert json.loads(out) == REFERENCE.top(**options) != []


def test_a_table_has_twenty_rows_unless_told_otherwise(run):
    names = [row["name"] for row in REFERENCE.top()]
    head, *rows = run("top", SAMPLE)[1].splitlines()
    assert head.split() == ["name", "count", "total", "self", "min", "max"]
    assert [row.split("  ")[0] for row in rows[:20]] == names[:20]
    assert names[20] not in [row.split("  ")[0] for row in rows]
    assert len(run("top", SAMPLE, "-n", 0)[1].splitlines()) == 1 + len(names)


def test_csv_has_every_row_in_picoseconds(run):
    rows = csv.DictReader(run("top", SAMPLE, "--format", "csv")[1].splitlines())
    assert list(rows) == [{key: str(v) for key, v in row.items()} for row in REFERENCE.top()]


def test_an_output_files_name_gives_its_format(run, tmp_path):
    for name in ["top.json", "top.parquet"]:
        assert run("top", SAMPLE, "-o", tmp_path / name) == (0, "", "")
    assert json.loads((tmp_path / "top.json").read_bytes()) == REFERENCE.top()
    assert pyarrow.parquet.read_table(tmp_path / "top.parquet").to_pylist() == REFERENCE.top()


def test_a_compressed_trace_comes_through_standard_input(run):
    _, out, _ = run("top", "-", "--format", "json", stdin=gzip.compress(SAMPLE.read_bytes()))
    assert json.loads(out) == REFERENCE.top()


def test_a_filter_that_matches_nothing_warns_beside_an_empty_result(run):
    status, out, err = run("top", SAMPLE, "--plane", "/device:*", "--format", "json")
    assert (status, json.loads(out)) == (0, [])
    [warning] = err.splitlines()
    assert "/device:*" in warning
    assert "/host:CPU" in warning


@pytest.mark.parametrize("format", ["table", "csv", "json"])
def test_a_name_cannot_command_the_terminal(run, format):
    data = bytes_of(event("\x1b]0;title\x07\x9b2J"))
    _, out, _ = run("top", "-", "--format", format, stdin=data)
    assert "title" in out
    assert not set(out) & set("\x1b\x07\x9b")


@pytest.mark.parametrize(("suffix", "format"), [("txt", "table"), ("csv", "csv"), ("json", "json")])
def test_an_output_named_gz_is_compressed(run, tmp_path, suffix, format):
    path = tmp_path / f"top.{suffix}.gz"
    run("top", SAMPLE, "-o", path)
    _, printed, _ = run("top", SAMPLE, "-n", 0, "--format", format)
    assert gzip.decompress(path.read_bytes()).decode() == printed
