"""Shards are disjoint and complete, in one process and in many."""

import re
import subprocess
import sys
import warnings
from multiprocessing import get_all_start_methods
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import tfmsg
from records.framed import COMPRESSORS, example, flipped, frames, scalar_event
from remote import http_server

INNER = frames([b"inner"] * 6)
PAYLOADS = st.lists(st.binary(max_size=60) | st.just(INNER), max_size=12)
FILES = st.lists(st.tuples(PAYLOADS, st.sampled_from(list(COMPRESSORS))), min_size=1, max_size=4)
COUNTS = st.integers(1, 9) | st.just(100)


def shards(source, count):
    return [list(tfmsg.read_records(source, shard=(index, count))) for index in range(count)]


def outcome(sources, shard):
    """What skipping gives and loses, and whether the default raises."""
    reader = tfmsg.read_records(sources, on_error="skip", shard=shard)
    with warnings.catch_warnings(action="ignore"):
        records = list(reader)
    try:
        list(tfmsg.read_records(sources, shard=shard))
    except tfmsg.DecodeError:
        assert reader.losses
    else:
        assert not reader.losses
    return records, reader.losses


@settings(deadline=None)
@given(FILES, COUNTS)
def test_each_record_is_in_one_shard(files, count):
    sources, records = [], []
    for payloads, compression in files:
        numbered = [b"%03d" % index + data for index, data in enumerate(payloads, len(records))]
        sources.append(COMPRESSORS[compression](frames(numbered)))
        records += numbered
    shares = shards(sources, count)
    assert sorted(sum(shares, [])) == records
    assert all(share == sorted(share) for share in shares)


@settings(deadline=None, max_examples=200)
@given(FILES, st.integers(1, 9), st.randoms())
def test_each_loss_is_in_some_shard(files, count, numbers):
    def damaged(data):
        if data and numbers.random() < 0.6:
            data = flipped(data, numbers.randrange(len(data)))
        return data[: numbers.randint(0, len(data))] if numbers.random() < 0.2 else data

    sources = [damaged(COMPRESSORS[name](damaged(frames(payloads)))) for payloads, name in files]
    records, losses = outcome(sources, None)
    shares = [outcome(sources, (index, count)) for index in range(count)]
    assert sorted(record for share in shares for record in share[0]) == sorted(records)
    assert {loss for share in shares for loss in share[1]} == set(losses)
    if all(name == "none" for _, name in files):
        assert sum(len(share[1]) for share in shares) == len(losses)


@pytest.mark.parametrize("compression", ["gzip", "zlib"])
def test_every_shard_of_a_damaged_compressed_file_tells_of_it(compression):
    pack, plain = COMPRESSORS[compression], frames(b"%d" % index**7 for index in range(50))
    whole = pack(plain)
    cuts = [whole[:size] for size in (3, len(whole) // 2, len(whole) - 1)]
    flips = [flipped(whole, position) for position in (len(whole) // 2, len(whole) - 1)]
    for data in [*cuts, *flips, pack(plain[:-5]), pack(flipped(plain, 100))]:
        assert all(outcome(data, (index, 4))[1] for index in range(4))


def test_a_shard_that_starts_within_a_record_takes_no_records_out_of_it():
    assert shards(frames([INNER * 5]), 3) == [[INNER * 5], [], []]


# More records than a shard of a remote file hops over to prove where its own begin.
FILLER = example(id=[1], text=[b"x" * 60]).SerializeToString()
MANY = frames([FILLER]) * 40_000


def bytes_read():
    return int(re.search(r"rchar: (\d+)", Path("/proc/self/io").read_text())[1])


@pytest.mark.parametrize("place", ["disk", "http"])
@pytest.mark.parametrize(("size", "count"), [(100, 160_000), (100_000, 160)])
def test_a_shard_reads_little_more_than_its_own_records(stored, place, size, count):
    if place == "disk" and not Path("/proc/self/io").exists():
        pytest.skip("needs Linux's count of the bytes read")
    data = frames([b"\x01" * size]) * count
    with http_server.running() as server:
        source = stored(data) if place == "disk" else server.put("/data", data)
        spent = bytes_read if place == "disk" else lambda: server.sent_bytes
        assert sum(1 for _ in tfmsg.read_records(source, shard=(0, 8))) == count // 8
        for index in range(1, 8):
            before = spent()
            assert sum(1 for _ in tfmsg.read_records(source, shard=(index, 8))) == count // 8
            headers = 12 * index * count // 8 if place == "disk" else 0
            assert len(data) / 8 <= spent() - before < len(data) / 8 + headers + (1 << 20)


@pytest.mark.parametrize("count", [2, 3, 7])
def test_records_within_records_stay_there_far_into_a_file(count):
    outer = INNER * 300
    data = MANY[: len(MANY) // 2] + frames([outer]) * 80
    with http_server.running() as server:
        for source in (data, server.put("/data", data)):
            assert sum(shards(source, count), []) == [FILLER] * 20_000 + [outer] * 80


STORED_FILE = frames([b"inner" * 20]) * 8_000
AROUND_A_FILE = MANY[: len(MANY) // 2] + frames([STORED_FILE]) + MANY[: len(MANY) // 2]


@pytest.mark.parametrize("count", [2, 3, 16])
def test_a_file_within_a_record_stays_there(stored, count):
    found = sum(shards(stored(AROUND_A_FILE), count), [])
    assert found == [FILLER] * 20_000 + [STORED_FILE] + [FILLER] * 20_000


@pytest.mark.parametrize("count", [2, 4])
def test_a_remote_shard_that_starts_within_a_stored_file_finds_that_out(count):
    with http_server.running() as server:
        found = sum(shards(server.put("/data", AROUND_A_FILE), count), [])
    assert found == [FILLER] * 20_000 + [STORED_FILE] + [FILLER] * 20_000


def test_a_remote_shard_that_lies_wholly_within_a_record_fails_the_one_before():
    data = MANY[: len(MANY) // 8] + frames([MANY])
    with http_server.running() as server:
        reader = tfmsg.read_records(server.put("/data", data), shard=(0, 4), on_error="skip")
        with pytest.raises(tfmsg.DecodeError, match="record 5000: the file cannot be divided"):
            list(reader)


@pytest.mark.parametrize("record", [29_999, 30_000, 30_001, 35_000, 39_999])
@pytest.mark.parametrize("within", [0, 20])
def test_damage_far_into_a_file_is_one_shards_loss_and_has_its_record(record, within):
    size = len(MANY) // 40_000
    data = flipped(MANY, record * size + within)
    shares = [outcome(data, (index, 4)) for index in range(4)]
    assert sum(len(share[0]) for share in shares) == 39_999
    losses = [(loss.record, loss.offset) for share in shares for loss in share[1]]
    assert losses == [(record, record * size)]


@pytest.mark.skipif(not Path("/proc/self/io").exists(), reason="needs Linux's count of bytes read")
def test_many_partitions_share_one_hop_over_the_headers(stored):
    data = frames([example(id=[1]).SerializeToString()]) * 160_000
    last = tfmsg.read_examples(stored(data), {"id": "int64"}).partitions(16)[-1]
    before = bytes_read()
    assert len(last.to_pylist()) == 10_000
    assert bytes_read() - before < len(data) / 16 + 12 * 150_000 / 2


@pytest.mark.parametrize("within", [0, 20])
def test_many_partitions_of_a_damaged_file_lose_one_record(stored, within):
    size = len(MANY) // 40_000
    path = stored(flipped(MANY, 21_000 * size + within))
    pieces = tfmsg.read_examples(path, {"id": "int64"}, on_error="skip").partitions(16)
    with pytest.warns(tfmsg.DataLossWarning):
        assert sum(len(piece.to_pylist()) for piece in pieces) == 39_999
    assert [loss.record for piece in pieces for loss in piece.losses] == [21_000]


def test_a_feature_that_does_not_fit_far_into_a_file_has_its_record():
    table = tfmsg.read_examples(MANY + frames([example(id=[b"x"])]), {"id": "int64"}, shard=(3, 4))
    with pytest.raises(tfmsg.DecodeError, match="record 40000: .*id"):
        table.to_pylist()


def test_how_the_work_is_divided():
    a, b, c, d = records = [b"a", b"b", b"c", b"d"]
    assert shards([frames([a, b]), frames([c]), frames([d])], 2) == [[a, b, d], [c]]
    assert shards(frames(records), 2) == [[a, b], [c, d]]
    assert shards(COMPRESSORS["gzip"](frames(records)), 2) == [[a, c], [b, d]]


WORKERS = """
import multiprocessing, sys, tfmsg

def read(shard):
    path, log, options = *sys.argv[2:], {"shard": shard, "batch_size": 16}
    return (
        [row["id"] for row in tfmsg.read_examples(path, {"id": "int64"}, **options).to_pylist()],
        [row["id"][0] for row in tfmsg.read_sequence_examples(path, **options).to_pylist()],
        [
            message.features.feature["id"].int64_list.value[0]
            for message in tfmsg.read_records(path, tfmsg.Example, shard=shard)
        ],
        [row["step"] for row in tfmsg.read_scalars(log).to_pylist()],
    )

if __name__ == "__main__":
    everything = list(range(500))
    assert read(None) == (everything,) * 4
    with multiprocessing.get_context(sys.argv[1]).Pool(2) as pool:
        first, second = pool.map_async(read, [(0, 2), (1, 2)]).get(60)
    assert [a + b for a, b in zip(first, second)] == [everything] * 3 + [everything * 2]
"""


@pytest.mark.parametrize("method", [m for m in ("fork", "spawn") if m in get_all_start_methods()])
def test_every_reader_works_in_a_child_after_the_parent_used_it(stored, method):
    path = stored(frames(example(id=[index]) for index in range(500)))
    log = stored(frames(scalar_event("loss", step, 1.0) for step in range(500)), "log")
    script = stored(WORKERS.encode(), "workers.py")
    done = subprocess.run(
        [sys.executable, script, method, path, log], capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr


@pytest.mark.skipif("fork" not in get_all_start_methods(), reason="needs fork")
def test_a_reader_that_is_under_way_goes_on_in_both_processes(stored):
    records = [b"%05d" % index for index in range(10_000)]
    script = f"""
import os, tfmsg
reader = tfmsg.read_records({stored(frames(records))!r})
next(reader)
if os.fork():
    os.wait()
print(sum(map(int, reader)))
"""
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert done.stdout.split() == [str(sum(range(10_000)))] * 2, done.stderr
