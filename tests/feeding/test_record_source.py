"""RecordSource gives each record by its position, and never a wrong one."""

import collections.abc
import gzip
import multiprocessing
import os
import pickle
import random
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy
import pytest

import tfmsg
from records.framed import COMPRESSORS, example, flipped, frames, offsets, scalar_event

RECORDS = [b"", b"one", bytes(range(256)) * 300, frames([b"inner"]), b"\0", b"last"]


@pytest.mark.parametrize("compression", COMPRESSORS)
def test_it_is_a_sequence_of_all_the_files_records(stored, tmp_path, compression):
    for name, records in {"a": RECORDS[:3], "b": [], "c": RECORDS[3:]}.items():
        stored(COMPRESSORS[compression](frames(records)), f"part-{name}")
    source = tfmsg.RecordSource(tmp_path / "part-*")
    assert isinstance(source, collections.abc.Sequence)
    assert (len(source), list(source), list(reversed(source))) == (6, RECORDS, RECORDS[::-1])
    assert [source[index] for index in range(-6, 6)] == RECORDS * 2
    assert (source[numpy.int32(1)], source[1:5:2], source[9:]) == (b"one", RECORDS[1:5:2], [])
    picks = [5, 0, 5, -2, 2, 1]
    assert source.__getitems__(numpy.array(picks)) == [RECORDS[index] for index in picks]
    assert source.index(b"last") == 5


@pytest.mark.parametrize(
    ("index", "error"), [(6, IndexError), (-7, IndexError), (2**70, IndexError), (1.0, TypeError)]
)
def test_a_bad_index_is_refused(index, error):
    with pytest.raises(error):
        tfmsg.RecordSource(frames(RECORDS))[index]


def test_headers_are_found_wherever_a_read_ends():
    numbers = random.Random(0)
    records = [bytes(numbers.choice([0, 1, 50, 900, 9000])) for _ in range(60)]
    for padding in range(65536 - 45, 65536 - 5, 3):
        data = frames([b"\0" * padding]) + frames(records[:3])
        assert list(tfmsg.RecordSource(data)) == [b"\0" * padding, *records[:3]]
    assert list(tfmsg.RecordSource(frames(records))) == records


def test_messages_are_parsed_and_a_bad_one_is_named(stored):
    records = [example(id=[7]), b"\x0a\x05ab"]
    source = tfmsg.RecordSource(path := stored(frames(records)), tfmsg.Example)
    assert source[0].features.feature["id"].int64_list.value == [7]
    with pytest.raises(tfmsg.DecodeError) as caught:
        source[1]
    assert (caught.value.path, caught.value.record) == (path, 1)
    assert offsets(records)[1] + 12 <= caught.value.offset < offsets(records)[2]


@pytest.mark.parametrize("compression", COMPRESSORS)
def test_a_flipped_bit_fails_its_own_record_alone(stored, compression):
    start = offsets(RECORDS)[2]
    path = stored(COMPRESSORS[compression](flipped(frames(RECORDS), start + 500)))
    source = tfmsg.RecordSource([frames([b"before"]), path])
    assert [source[index] for index in (1, 2, 4)] == [b"", b"one", RECORDS[3]]
    given = []
    with pytest.raises(tfmsg.ChecksumError) as caught:
        given.extend(source)
    assert given == [b"before", b"", b"one"]
    assert (caught.value.path, caught.value.record, caught.value.offset) == (path, 2, start)


@pytest.mark.parametrize(
    ("data", "error", "record"),
    [
        (frames(RECORDS)[:-1], tfmsg.TruncatedError, 5),
        (frames(RECORDS) + b"\1\0\0", tfmsg.TruncatedError, 6),
        (flipped(frames(RECORDS), 16), tfmsg.ChecksumError, 1),
        (gzip.compress(frames(RECORDS))[:-9], tfmsg.TruncatedError, None),
    ],
    ids=["data", "header", "length", "gzip"],
)
def test_a_broken_chain_of_frames_is_refused_at_once(stored, data, error, record):
    with pytest.raises(error) as caught:
        tfmsg.RecordSource(path := stored(data))
    assert (caught.value.path, caught.value.record) == (path, record)


def test_inflating_has_a_limit(stored):
    path = stored(gzip.compress(frames(RECORDS)))
    with pytest.raises(tfmsg.LimitError, match="max_decompressed_bytes"):
        tfmsg.RecordSource(path, limits=tfmsg.Limits(max_decompressed_bytes=1000))


@pytest.mark.parametrize("now", [[b"cc", b"dd"], [b"c"], [b"c", b"ddd", b"e"]])
@pytest.mark.parametrize("is_renamed", [False, True])
def test_a_file_that_changed_under_its_offsets_is_an_error(stored, now, is_renamed):
    source = tfmsg.RecordSource(path := stored(frames([b"aa", b"bb"])))
    pickled, before = pickle.dumps(source), os.stat(path).st_mtime_ns
    assert source[1] == b"bb"
    os.replace(stored(frames(now), "new" if is_renamed else "data"), path)
    os.utime(path, ns=(before + 10**9,) * 2)
    with pytest.raises(tfmsg.DecodeError, match="changed") as caught:
        source[1]
    assert (caught.value.path, caught.value.record) == (path, 1)
    with pytest.raises(tfmsg.DecodeError, match="changed"):
        pickle.loads(pickled)


@pytest.mark.parametrize("tail", [frames([b"unfinished"])[:-3], bytes(40)])
def test_a_live_log_gives_the_records_that_were_whole(stored, tail):
    events = [scalar_event("loss", step, 0.5).SerializeToString() for step in range(3)]
    source = tfmsg.RecordSource(path := stored(frames(events) + tail, "events.out.tfevents.1"))
    with open(path, "ab") as file:
        file.write(b"more")
    assert list(source) == events


@pytest.mark.parametrize("compression", COMPRESSORS)
def test_a_pickle_reads_the_same_in_another_process(stored, tmp_path, monkeypatch, compression):
    stored(COMPRESSORS[compression](frames([example(id=[4])] * 3)), "a-0")
    stored(frames([example(id=[5])]), "a-1")
    monkeypatch.chdir(tmp_path)
    source = tfmsg.RecordSource("a-*", tfmsg.Example)
    code = (
        "import pickle, sys; source = pickle.load(sys.stdin.buffer); print(repr(source))\n"
        "print([one.features.feature['id'].int64_list.value[0] for one in source])"
    )
    output = subprocess.check_output(
        [sys.executable, "-c", code], input=pickle.dumps(source), cwd="/"
    )
    assert output.decode().splitlines() == [repr(source), "[4, 4, 4, 5]"]
    assert repr(source) == repr(tfmsg.RecordSource("a-*", tfmsg.Example))
    assert repr(source) != repr(tfmsg.RecordSource(["a-1", "a-0"], tfmsg.Example))


def test_a_pickle_holds_offsets_and_no_records(stored):
    source = tfmsg.RecordSource(stored(frames([b"secret" * 10]) * 1000))
    assert 8000 < len(pickle.dumps(source)) < 9000
    with pytest.raises(TypeError, match="paths"):
        pickle.dumps(tfmsg.RecordSource(frames(RECORDS)))


def test_threads_and_forks_share_one_source(stored):
    records = [b"%d" % number for number in range(500)]
    source = tfmsg.RecordSource(
        [stored(frames(records[:250])), gzip.compress(frames(records[250:]))]
    )

    def check(seed):
        picks = random.Random(seed).choices(range(500), k=1000)
        assert [source[index] for index in picks] == [records[index] for index in picks]

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(check, range(8)))
    if "fork" in multiprocessing.get_all_start_methods():
        context = multiprocessing.get_context("fork")
        children = [context.Process(target=check, args=[seed]) for seed in range(3)]
        for child in children:
            child.start()
        check(9)
        assert [child.join() or child.exitcode for child in children] == [0, 0, 0]


@pytest.mark.skipif(sys.platform == "win32", reason="no limit on open files to lower")
def test_many_shards_need_few_open_files(stored, tmp_path):
    for number in range(300):
        data = frames([example(id=[number])])
        stored(gzip.compress(data) if number % 3 == 0 else data, f"part-{number:03}")
        if number % 3 == 1:
            stored(b"0 %d\n" % len(data), f"part-{number:03}.idx")
    code = """
import resource, tfmsg
resource.setrlimit(resource.RLIMIT_NOFILE, (64, 64))
source = tfmsg.RecordSource("part-*")
stream = tfmsg.batches(source, {"id": "int64"}, batch_size=100, seed=0)
assert sorted(int(id) for batch in stream for id in batch["id"]) == list(range(300))
stream.state_dict()
"""
    subprocess.run([sys.executable, "-c", code], cwd=tmp_path, check=True)


class Doubled(tfmsg.RecordSource[bytes]):
    def __init__(self, folder, times):
        super().__init__(folder / "data")
        self.times = times

    def __getitem__(self, index):
        return super().__getitem__(index) * self.times


@pytest.mark.parametrize("protocol", [0, pickle.HIGHEST_PROTOCOL])
def test_a_subclass_keeps_its_own_state_in_a_pickle(stored, tmp_path, protocol):
    stored(frames(RECORDS))
    assert pickle.loads(pickle.dumps(Doubled(tmp_path, 2), protocol))[1] == b"oneone"
