"""Damaged files: what is raised, and what `on_error="skip"` saves and reports."""

import random
import subprocess
import sys
import warnings
import zlib
from bisect import bisect_right

import duckdb
import polars
import pyarrow
import pytest

import tfmsg
from records.framed import COMPRESSORS, example, flipped, frames, header, offsets

RECORDS = [b"first", b"", b"the third record", bytes(40), b"last"]
DATA, OFFSETS = frames(RECORDS), offsets(RECORDS)
EXAMPLES = [example(id=[index], name=[b"n%d" % index], x=[0.5, 1.5]) for index in range(6)]


def until_error(source):
    records = []
    try:
        records.extend(tfmsg.read_records(source))
    except tfmsg.DecodeError as error:
        return records, error
    return records, None


def skipping(source, **options):
    reader = tfmsg.read_records(source, on_error="skip", **options)
    with pytest.warns(tfmsg.DataLossWarning):
        return list(reader), reader.losses


def test_every_flipped_bit_is_a_checksum_error_at_its_record(stored):
    for position in range(len(DATA)):
        index = bisect_right(OFFSETS, position) - 1
        for bit in range(8):
            path = stored(flipped(DATA, position, 1 << bit))
            records, error = until_error(path)
            assert records == RECORDS[:index]
            assert type(error) is tfmsg.ChecksumError
            assert (error.path, error.record, error.offset) == (path, index, OFFSETS[index])


def test_every_prefix_is_whole_records_or_a_truncated_error(stored):
    for size in range(len(DATA)):
        index, path = bisect_right(OFFSETS, size) - 1, stored(DATA[:size])
        records, error = until_error(path)
        assert records == RECORDS[:index]
        if size in OFFSETS:
            assert error is None
        else:
            assert type(error) is tfmsg.TruncatedError
            assert (error.path, error.record, error.offset) == (path, index, OFFSETS[index])


def test_the_text_of_an_error_gives_its_place(stored):
    stored(DATA, "a")
    path = stored(flipped(DATA, OFFSETS[2] + 13), "b")
    records, error = until_error(path[:-1] + "*")
    assert records == RECORDS + RECORDS[:2]
    assert all(part in str(error) for part in (path, "record 2", f"byte {OFFSETS[2]}"))


BLOCK = pyarrow.compress(DATA, "snappy", asbytes=True)
SIZED_BLOCK = len(BLOCK).to_bytes(4) + BLOCK


@pytest.mark.parametrize("read", [tfmsg.read_records, tfmsg.read_examples, tfmsg.read_scalars])
@pytest.mark.parametrize(
    ("data", "words"),
    [
        (len(DATA).to_bytes(4) + SIZED_BLOCK, "Hadoop's Snappy"),
        (SIZED_BLOCK, "with Snappy"),
        (b"\xff\x06\0\0sNaPpY" + bytes(20), "with Snappy"),
        (b"step,value\n0,1.0\n1,2.0\n", "this is text"),
        (b'{"step": 0, "value": 1.0}', "this is JSON"),
    ],
    ids=["hadoop", "tensorflow", "framed", "text", "json"],
)
def test_another_format_is_named_without_advice_for_other_readers(read, data, words):
    with pytest.raises(tfmsg.DecodeError, match=words) as caught:
        list(read(data)) if read is tfmsg.read_records else read(data).to_pylist()
    assert "format=" not in str(caught.value)


@pytest.mark.parametrize("compression", ["gzip", "zlib"])
def test_every_cut_of_a_compressed_stream_is_a_truncated_error(stored, compression):
    packed = COMPRESSORS[compression](DATA)
    for size in range(1, len(packed)):
        inflated = zlib.decompressobj(47).decompress(packed[:size])
        index, path = bisect_right(OFFSETS, len(inflated)) - 1, stored(packed[:size])
        records, error = until_error(path)
        assert records == RECORDS[:index]
        assert type(error) is tfmsg.TruncatedError
        assert (error.path, error.record, error.offset) == (path, index, OFFSETS[index])
        saved, losses = skipping(path)
        assert (saved, [loss.record for loss in losses]) == (RECORDS[:index], [index])


@pytest.mark.parametrize(("compression", "trailer"), [("gzip", 8), ("zlib", 4)])
def test_a_flipped_bit_in_a_compressed_stream_is_a_checksum_error(stored, compression, trailer):
    packed = COMPRESSORS[compression](DATA)
    for position in range(10, len(packed)):
        records, error = until_error(stored(flipped(packed, position)))
        assert records == RECORDS[: len(records)]
        if position >= len(packed) - trailer:
            assert type(error) is tfmsg.ChecksumError
        elif error is None:
            assert zlib.decompress(flipped(packed, position), 47) == DATA
        else:  # A changed code can also make the stream run past the file's end.
            assert type(error) in (tfmsg.ChecksumError, tfmsg.TruncatedError)


@pytest.mark.skipif(sys.platform != "linux", reason="needs a limit on the address space")
@pytest.mark.parametrize("compression", COMPRESSORS)
@pytest.mark.parametrize("length", [2**60, 2**64 - 1, 2**31])
def test_a_huge_length_allocates_nothing(stored, compression, length):
    path = stored(COMPRESSORS[compression](DATA + header(length) + b"little"))
    script = f"""
import resource, tfmsg
list(tfmsg.read_records(b""))
limit = int(open("/proc/self/statm").read().split()[0]) * resource.getpagesize() + 2**28
resource.setrlimit(resource.RLIMIT_AS, (limit, limit))
try:
    list(tfmsg.read_records({path!r}))
except tfmsg.TruncatedError as error:
    print(error.record, error.offset)
"""
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert done.stdout.split() == [str(len(RECORDS)), str(len(DATA))], done.stderr


def test_a_limit_bounds_what_is_inflated(stored):
    path = stored(COMPRESSORS["gzip"](frames([bytes(50_000)])))
    with pytest.raises(tfmsg.LimitError):
        list(tfmsg.read_records(path, limits=tfmsg.Limits(max_decompressed_bytes=10_000)))


@pytest.mark.parametrize("compression", COMPRESSORS)
def test_skip_loses_only_the_damaged_record(stored, compression):
    for position in range(len(DATA)):
        index = bisect_right(OFFSETS, position) - 1
        path = stored(COMPRESSORS[compression](flipped(DATA, position)))
        records, [loss] = skipping(path)
        assert records == RECORDS[:index] + RECORDS[index + 1 :]
        assert loss[1:] == (path, OFFSETS[index], index, len(RECORDS[index]) + 16)


@pytest.mark.parametrize(
    "junk", [b"x", bytes(600_000), random.Random(0).randbytes(600_000)], ids=len
)
def test_skip_finds_the_record_after_junk(stored, junk):
    records, [loss] = skipping(stored(DATA + junk + DATA))
    assert records == RECORDS * 2
    assert (loss.offset, loss.size_bytes) == (len(DATA), len(junk))


def test_skip_goes_on_where_a_file_was_appended_to_a_cut_one(stored):
    records, [loss] = skipping(stored(DATA[: OFFSETS[3] + 20] + DATA))
    assert records == RECORDS[:3] + RECORDS
    assert (loss.offset, loss.size_bytes) == (OFFSETS[3], 20)


def test_skip_takes_no_records_out_of_a_damaged_record(stored):
    data = frames([b"before", b"padding" + DATA, b"after"])
    assert skipping(stored(flipped(data, data.index(b"padding"))))[0] == [b"before", b"after"]


def test_skip_goes_on_with_the_file_after_a_cut_one(stored):
    paths = [stored(COMPRESSORS["gzip"](DATA)[:-3], "a"), stored(DATA, "b")]
    records, [loss] = skipping(paths)
    assert (records, loss.path) == (RECORDS * 2, paths[0])


@pytest.mark.filterwarnings("error")
def test_skip_is_silent_when_nothing_is_lost(stored):
    reader = tfmsg.read_records(stored(DATA), on_error="skip")
    assert (list(reader), reader.losses) == (RECORDS, [])


def test_a_record_that_is_not_the_message_is_placed_or_skipped(stored):
    records = [EXAMPLES[0], b"\x0a\x7f", EXAMPLES[1]]
    path, starts = stored(frames(records)), offsets(records)
    with pytest.raises(tfmsg.DecodeError) as caught:
        list(tfmsg.read_records(path, tfmsg.Example))
    assert (caught.value.path, caught.value.record) == (path, 1)
    assert starts[1] <= caught.value.offset < starts[2]
    messages, [loss] = skipping(path, message_type=tfmsg.Example)
    assert [m.features.feature["id"].int64_list.value[0] for m in messages] == [0, 1]
    assert loss.record == 1


# An old Polars panics at a stream's error.
OF_A_LIBRARY = (Exception, polars.exceptions.PanicException)
CONSUMERS = {
    "to_pylist": lambda table: [row["id"] for row in table.to_pylist()],
    "to_arrow": lambda table: table.to_arrow()["id"].to_pylist(),
    "to_pandas": lambda table: table.to_pandas()["id"].tolist(),
    "to_polars": lambda table: table.to_polars()["id"].to_list(),
    "pyarrow": lambda table: pyarrow.table(table)["id"].to_pylist(),
    "polars": lambda table: polars.DataFrame(table)["id"].to_list(),
    "duckdb": lambda table: [id for (id,) in duckdb.from_arrow(table).fetchall()],
}


@pytest.mark.parametrize("consumer", CONSUMERS)
def test_no_consumer_loses_rows_in_silence(stored, consumer):
    path = stored(flipped(frames(EXAMPLES), offsets(EXAMPLES)[4] + 15))
    table = tfmsg.read_examples(path, {"id": "int64"}, batch_size=2, on_error="skip")
    with pytest.warns(tfmsg.DataLossWarning, match="record 4"):
        assert CONSUMERS[consumer](table) == [0, 1, 2, 3, 5]
    assert [loss.record for loss in table.losses] == [4]
    raised = tfmsg.ChecksumError if consumer.startswith("to_") else OF_A_LIBRARY
    with pytest.raises(raised, match="record 4"):
        CONSUMERS[consumer](tfmsg.read_examples(path, {"id": "int64"}, batch_size=2))


def test_losses_come_in_the_order_of_the_file(stored):
    records = [EXAMPLES[0], b"\x08\x01", EXAMPLES[1], EXAMPLES[2], b"\x08\x01", EXAMPLES[3]]
    path = stored(flipped(frames(records), offsets(records)[3] + 15))
    table = tfmsg.read_examples(path, batch_size=1, on_error="skip")
    with pytest.warns(tfmsg.DataLossWarning):
        table.to_pylist()
    assert [loss.record for loss in table.losses] == [1, 3, 4]


@pytest.mark.parametrize("compression", COMPRESSORS)
def test_changed_bytes_never_give_a_record_that_was_not_written(stored, compression):
    numbers, packed = random.Random(1), COMPRESSORS[compression](DATA)
    for _ in range(300):
        data = bytearray(packed)
        for _ in range(numbers.randint(1, 4)):
            start = numbers.randrange(len(data))
            data[start : start + numbers.randrange(4)] = numbers.randbytes(numbers.randrange(4))
        path = stored(data)
        records, error = until_error(path)
        assert records == (RECORDS[: len(records)] if error else RECORDS)
        reader = tfmsg.read_records(path, on_error="skip")
        with warnings.catch_warnings(action="ignore"):
            assert set(reader) <= set(RECORDS)
        assert bool(reader.losses) == bool(error)
