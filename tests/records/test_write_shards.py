"""Sharded output, which is whole or does not look it."""

import gzip
import os
import subprocess
import sys

import pyarrow as pa
import pytest

import tfmsg
from records.framed import example, frames


def contents(folder):
    return {file.name: file.read_bytes() for file in folder.iterdir()}


def shard(*numbers):
    return frames(example(id=[number]) for number in numbers)


@pytest.mark.parametrize("as_stream", [False, True])
def test_each_shard_has_a_run_of_the_rows(tmp_path, as_stream):
    table = pa.table({"id": range(7)})
    rows = table.to_reader(2) if as_stream else table
    assert tfmsg.write_examples(rows, tmp_path / "train", shards=3) == 7
    assert contents(tmp_path) == {
        "train-00000-of-00003": shard(0, 1, 2),
        "train-00001-of-00003": shard(3, 4),
        "train-00002-of-00003": shard(5, 6),
    }


def test_the_name_chooses_compression_and_no_shard_is_left_out(tmp_path):
    tfmsg.write_sequence_examples({"id": [5]}, tmp_path / "x.gz", shards=2)
    found = {name: gzip.decompress(data) for name, data in contents(tmp_path).items()}
    assert found == {"x.gz-00000-of-00002": shard(5), "x.gz-00001-of-00002": b""}


@pytest.mark.skipif(sys.platform == "win32", reason="needs a limit on open files")
def test_there_can_be_more_shards_than_open_files(tmp_path):
    script = """
import resource, tfmsg
resource.setrlimit(resource.RLIMIT_NOFILE, (64, 64))
tfmsg.write_examples({"id": range(200)}, "x", shards=200)
"""
    subprocess.run([sys.executable, "-c", script], cwd=tmp_path, check=True)
    assert contents(tmp_path) == {f"x-{n:05}-of-00200": shard(n) for n in range(200)}


@pytest.fixture
def old(tmp_path):
    tfmsg.write_examples({"id": [0, 1, 2]}, tmp_path / "x", shards=3)
    return contents(tmp_path)


def test_a_bad_row_or_a_read_only_shard_leaves_the_old_set(tmp_path, old):
    with pytest.raises(ValueError, match="row 2"):
        tfmsg.write_examples({"id": [[1], [2], [None]]}, tmp_path / "x", shards=3)
    (tmp_path / "x-00002-of-00003").chmod(0o444)
    with pytest.raises(PermissionError):
        tfmsg.write_examples({"id": [7, 8, 9]}, tmp_path / "x", shards=3)
    assert contents(tmp_path) == old


@pytest.mark.parametrize("failing", range(3))
def test_a_failure_among_the_renames_leaves_no_shard(tmp_path, old, monkeypatch, failing):
    replace, seen = os.replace, []

    def renaming(source, target):
        # This is what a kill would leave.
        seen.append([name for name in os.listdir(tmp_path) if not name.startswith(".")])
        if len(seen) > failing:
            raise OSError(5, "broken")
        replace(source, target)

    monkeypatch.setattr(os, "replace", renaming)
    with pytest.raises(OSError, match="broken"):
        tfmsg.write_examples({"id": [7, 8, 9]}, tmp_path / "x", shards=3)
    assert all(len(names) < 3 for names in seen)
    assert contents(tmp_path) == {}


def test_a_set_is_replaced_and_one_of_another_size_is_pointed_out(tmp_path, old):
    tfmsg.write_examples({"id": [7, 8, 9]}, tmp_path / "x", shards=3)
    assert contents(tmp_path) == dict(zip(sorted(old), map(shard, (7, 8, 9)), strict=True))
    with pytest.warns(UserWarning, match="x-00000-of-00003 is of an earlier set"):
        tfmsg.write_examples({"id": [7, 8]}, tmp_path / "x", shards=2)


def test_a_set_does_not_replace_its_own_input(tmp_path, old):
    with pytest.raises(ValueError, match="is the input"):
        tfmsg.write_examples(tfmsg.read_examples(tmp_path / "x-*"), tmp_path / "x", shards=3)


def test_bad_arguments_are_named(tmp_path):
    for shards in (0, 100_000):
        with pytest.raises(ValueError, match="shards"):
            tfmsg.write_examples({"id": [1]}, tmp_path / "x", shards=shards)
    with pytest.raises(FileNotFoundError, match="x-00000-of-00002"):
        tfmsg.write_examples({"id": [1]}, tmp_path / "absent" / "x", shards=2)
