"""ArrayRecord files give the records that were written, in every reader, and no false one."""

import json
import pickle
import random

import pytest

import tfmsg
from oracle import public_files
from records.framed import flipped, frames

from .array_samples import READABLE, bytes_of, record, records_of
from .numbered import ID, ids


@pytest.mark.parametrize("name", READABLE)
def test_every_reader_gives_the_records(stored, name):
    path, records = stored(bytes_of(name)), records_of(name)
    source = pickle.loads(pickle.dumps(tfmsg.RecordSource(path)))
    picks = random.Random(0).sample(range(len(records)), len(records))
    assert list(source) == list(tfmsg.read_records(path)) == records
    assert [source[i] for i in picks] == source.__getitems__(picks) == [records[i] for i in picks]
    numbers = list(range(len(records)))
    assert [row["id"] for row in tfmsg.read_examples(path, ID).to_pylist()] == numbers
    assert sum(ids(tfmsg.batches(path, ID, batch_size=9)), []) == numbers
    assert sorted(sum(ids(tfmsg.batches(path, ID, batch_size=9, seed=1)), [])) == numbers


@pytest.mark.parametrize("name", READABLE)
@pytest.mark.parametrize("count", [2, 7, 150])
def test_shards_and_partitions_hold_each_record_once(stored, name, count):
    path, records = stored(bytes_of(name)), records_of(name)
    shards = [list(tfmsg.read_records(path, shard=(index, count))) for index in range(count)]
    assert sum(shards, []) == records
    assert max(map(len, shards)) - min(map(len, shards)) <= 1
    pieces = pickle.loads(pickle.dumps(tfmsg.read_examples(path, ID).partitions(count)))
    assert [row["id"] for piece in pieces for row in piece.to_pylist()] == list(range(len(records)))


def test_the_formats_mix_and_a_stream_resumes_inside_a_chunk(stored):
    paths = [stored(bytes_of("brotli"), "a"), stored(frames([record(100)]), "b")]
    assert list(tfmsg.RecordSource(paths)) == [record(number) for number in range(101)]
    first, second = (tfmsg.batches(paths, ID, batch_size=60) for _ in range(2))
    next(first)
    second.load_state_dict(json.loads(json.dumps(first.state_dict())))
    assert ids(second) == [list(range(60, 101))]


def test_the_public_shards_hold_the_digits():
    if not (paths := public_files("array_record/*")):
        pytest.skip("no public corpus")
    digits = [b"%d" % digit for digit in range(10)]
    assert list(tfmsg.read_records(paths)) == list(tfmsg.RecordSource(paths)) == digits


def test_a_damaged_chunk_is_named_and_can_be_skipped(stored, run):
    data = bytes_of("plain")
    start = data.index(record(20))
    path = stored(flipped(data, start + 5))
    source, given = tfmsg.RecordSource(path), []
    for read in (lambda: source[20], lambda: given.extend(tfmsg.read_records(path))):
        with pytest.raises(tfmsg.ChecksumError) as caught:
            read()
        # The chunk's header, its compression, the size of its sizes, and its one size.
        assert (caught.value.path, caught.value.record, caught.value.offset) == (
            path,
            20,
            start - 43,
        )
    assert (given, source[21]) == (records_of("plain")[:20], record(21))
    with pytest.warns(tfmsg.DataLossWarning):
        kept = list(reader := tfmsg.read_records(path, on_error="skip"))
    assert kept == [record(number) for number in range(100) if number != 20]
    assert [loss.record for loss in reader.losses] == [20]
    assert run("check", path)[0] == 1
    status, output, _ = run("check", stored(data, "sound"))
    assert status == 0 and "100 records" in output


@pytest.mark.parametrize("name", ["default", "snappy"])
def test_no_flipped_bit_gives_a_wrong_record(name):
    data, records, refused = bytes_of(name), records_of(name), 0
    used = [place for place, byte in enumerate(data) if byte]
    for place in random.Random(0).sample(used, 150) + used[-40:]:
        for read in (tfmsg.read_records, tfmsg.RecordSource):
            try:
                assert list(read(flipped(data, place))) == records
            except tfmsg.DecodeError:
                refused += 1
    assert refused > 280


@pytest.mark.parametrize("size", [64, 3000, 65536, -1])
def test_a_cut_file_is_an_error_or_a_loss(stored, size):
    path = stored(bytes_of("default")[:size])
    for read in (tfmsg.read_records, tfmsg.RecordSource):
        with pytest.raises(tfmsg.TruncatedError, match="ArrayRecord") as caught:
            list(read(path))
        assert caught.value.path == path
    with pytest.warns(tfmsg.DataLossWarning):
        assert list(tfmsg.read_records([path, frames([b"next"])], on_error="skip")) == [b"next"]


@pytest.mark.parametrize("read", [tfmsg.read_records, tfmsg.RecordSource])
def test_transposed_chunks_are_refused_by_name(read):
    with pytest.raises(tfmsg.DecodeError, match="transposed"):
        list(read(bytes_of("transposed")))


@pytest.mark.parametrize("seed", [None, 0])
def test_a_feature_that_does_not_fit_names_its_record(stored, seed):
    path = stored(bytes_of("snappy"))
    features = {"text": "binary", "id": tfmsg.Fixed("int64", 2)}
    with pytest.raises(tfmsg.DecodeError, match=r'feature\["id"\]') as caught:
        next(tfmsg.batches(path, features, batch_size=1, seed=seed))
    assert caught.value.path == path and caught.value.record is not None


def test_the_commands_show_and_convert_it(stored, run, tmp_path):
    path = stored(bytes_of("brotli"), "train.array_record-00000-of-00001")
    status, output, _ = run("show", path)
    assert status == 0 and "Example" in output
    assert run("convert", path, tmp_path / "out.jsonl")[0] == 0
    rows = map(json.loads, (tmp_path / "out.jsonl").read_text().splitlines())
    assert [row["id"] for row in rows] == [[number] for number in range(100)]
