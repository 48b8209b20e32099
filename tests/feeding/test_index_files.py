"""Index files in DALI's format: `tfmsg index` writes them, and RecordSource checks them."""

import gzip
import itertools
from pathlib import Path

import pytest

import tfmsg
from records.framed import flipped, frames, offsets

from .array_samples import bytes_of
from .numbered import numbered

RECORDS = [b"a", b"", b"ccc", b"dd"]
INDEX = "".join(f"{a} {b - a}\n" for a, b in itertools.pairwise(offsets(RECORDS))).encode()


def test_the_command_writes_an_offset_and_a_size_for_each_record(stored, run, tmp_path):
    first, empty = stored(frames(RECORDS), "train-0"), stored(b"", "train-1")
    for _ in range(2):  # The second time, the pattern matches the indexes too.
        assert run("index", tmp_path / "train-*")[0] == 0
    assert Path(f"{first}.idx").read_bytes() == INDEX == b"0 17\n17 16\n33 19\n52 18\n"
    assert Path(f"{empty}.idx").read_bytes() == b""
    assert len(list(tmp_path.iterdir())) == 4
    for given in (tmp_path / "train-*", tmp_path, sorted(tmp_path.iterdir())):
        assert list(tfmsg.RecordSource(given)) == list(tfmsg.read_records(given)) == RECORDS
    assert run("check", tmp_path / "train-*")[0] == 0


def test_a_pattern_still_converts_once_its_files_have_indexes(stored, run, tmp_path):
    assert run("index", stored(numbered([2])[0], "train-0.tfrecord"))[0] == 0
    stored(b"", "train-0.idx")  # It sorts first.
    assert run("convert", tmp_path / "train-*", tmp_path / "out.jsonl")[0] == 0
    assert len((tmp_path / "out.jsonl").read_text().splitlines()) == 2


def test_the_command_names_each_file_that_gets_no_index(stored, run, tmp_path):
    cut, packed = stored(frames(RECORDS)[:-1], "a"), stored(gzip.compress(frames(RECORDS)), "b")
    good, array = stored(frames(RECORDS), "c"), stored(bytes_of("default"), "d")
    status, _, said = run("index", cut, packed, good, array)
    assert status == 1
    assert f"{cut}: record 3" in said and f"{packed}: a compressed file" in said
    assert [path.name for path in tmp_path.glob("*.idx")] == ["c.idx"]
    assert run("index", array)[0] == 0


@pytest.mark.parametrize("name", ["a.tfrecord.idx", "a.tfrecord.tfindex", "a.idx", "a.tfindex"])
@pytest.mark.parametrize("text", [INDEX, INDEX.replace(b"\n", b"\r\n") + b"\n", INDEX[:-1]])
def test_an_index_spares_the_scan(stored, name, text):
    path = stored(flipped(frames(RECORDS), 17), "a.tfrecord")  # A scan could not pass record 1.
    stored(text, name)
    source = tfmsg.RecordSource(path)
    assert (len(source), source[2], source[3]) == (4, b"ccc", b"dd")
    with pytest.raises(tfmsg.ChecksumError, match="record 1"):
        source[1]


def test_the_index_of_another_file_is_not_taken(stored):
    stored(b"0 99\n", "a.idx")
    stored(b"0 99\n", "b.tfrecord.idx")
    shard = stored(frames(RECORDS), "a.tfrecord-00000-of-00001")
    packed = stored(gzip.compress(frames(RECORDS)), "b.tfrecord.gz")
    assert list(tfmsg.RecordSource([shard, packed])) == RECORDS * 2


@pytest.mark.parametrize(
    "text",
    [
        b"",
        b"0 17\n17 16\n33 19\n",
        INDEX + b"70 16\n",
        b"0 17\n33 19\n52 18\n",
        b"17 16\n0 17\n33 19\n52 18\n",
        b"0 17\n17 16\n33 37\n",
        b"0 17\n17 0\n17 16\n33 19\n52 18\n",
        b"0 18446744073709551615\n",
        b"0 17 5\n",
        b"\xff\0" * 1000,
    ],
)
def test_an_index_that_does_not_fit_is_an_error(stored, text):
    path, index = stored(frames(RECORDS), "a"), stored(text, "a.idx")
    with pytest.raises(tfmsg.DecodeError, match="does not fit") as caught:
        tfmsg.RecordSource(path)
    assert caught.value.path == path and index in str(caught.value)


def test_a_wrong_line_among_right_ones_gives_no_wrong_record(stored):
    path, index = stored(frames(RECORDS), "a"), stored(b"0 16\n16 17\n33 19\n52 18\n", "a.idx")
    source = tfmsg.RecordSource(path)
    for position in (0, 1):
        with pytest.raises(tfmsg.DecodeError, match=f"record {position}") as caught:
            source[position]
        assert index in str(caught.value)
