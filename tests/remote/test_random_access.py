"""RecordSource and batches over URLs."""

import gzip
import multiprocessing
import pickle
import subprocess
import sys

import pytest

import tfmsg
from feeding.array_samples import bytes_of, records_of
from feeding.numbered import ID, ids, numbered, permutation
from records.framed import frames

RECORD = bytes(range(250)) * 8
DATA = frames([RECORD]) * 500


def test_a_file_is_scanned_once_and_then_read_by_the_record(http):
    source = tfmsg.RecordSource(http.put("/train", DATA))
    assert len(DATA) <= http.sent_bytes < len(DATA) + 20_000
    http.sent_bytes = 0
    copy = pickle.loads(pickle.dumps(source))
    assert [copy[7], *copy.__getitems__([400, 3, 4])] == [RECORD] * 4
    assert http.sent_bytes < 5 * len(RECORD)


def test_an_index_or_a_footer_spares_the_scan(http):
    http.put("/train.idx", b"".join(b"%d 2016\n" % (2016 * number) for number in range(500)))
    assert tfmsg.RecordSource(http.put("/train", DATA))[499] == RECORD
    assert http.sent_bytes < 30_000
    data, http.sent_bytes = bytes_of("plain"), 0
    assert tfmsg.RecordSource(http.put("/array", data))[99] == records_of("plain")[99]
    assert http.sent_bytes < len(data) / 2


def test_a_replaced_object_is_an_error(http):
    source = tfmsg.RecordSource(http.put("/train", frames([b"aa", b"bb"]), {"ETag": '"1"'}))
    http.put("/train", frames([b"cc", b"dd"]), {"ETag": '"2"'})
    with pytest.raises(OSError, match="changed"):
        source[1]


@pytest.mark.parametrize("seed", [None, 4])
def test_batches_of_a_store_resume_on_a_local_copy(in_memory, seed):
    files = numbered([30, 30, 30], ["none", "gzip"])
    pattern = [in_memory(f"train-{n}", data) for n, data in enumerate(files)][0][:-1] + "*"
    stream = tfmsg.batches(pattern, ID, batch_size=40, seed=seed)
    first = next(stream)["id"].tolist()
    local = tfmsg.batches(files, ID, batch_size=40, seed=seed)
    local.load_state_dict(stream.state_dict())
    order = list(range(90)) if seed is None else permutation(90, seed, 0)
    assert [first, *ids(stream)] == [first, *ids(local)] == [order[:40], order[40:80], order[80:]]


def test_a_listed_index_is_used(in_memory):
    urls = [in_memory("a", frames([b"a"])), in_memory("b", gzip.compress(frames([b"b"])))]
    assert list(tfmsg.RecordSource(urls)) == [b"a", b"b"]
    in_memory("a.tfindex", b"0 99\n")
    with pytest.raises(tfmsg.DecodeError, match="a.tfindex does not fit"):
        tfmsg.RecordSource(urls)


def test_a_source_on_s3_is_read_by_spawned_and_forked_workers(s3, bucket):
    urls = [s3.put(f"{bucket}/a", frames([b"a", b"b"])), s3.put(f"{bucket}/b", bytes_of("snappy"))]
    source = tfmsg.RecordSource(urls, storage_options=s3.options)
    expected = [b"b", records_of("snappy")[50]]
    assert source.__getitems__([1, 52]) == expected
    for method in {"fork", "spawn"} & set(multiprocessing.get_all_start_methods()):
        with multiprocessing.get_context(method).Pool(1) as pool:
            assert pool.apply(source.__getitems__, [[1, 52]]) == expected


@pytest.mark.skipif(sys.platform != "linux", reason="it reads /proc")
@pytest.mark.parametrize("is_awaited", [False, True], ids=["exit", "abandoned"])
def test_requests_under_way_keep_no_thread_and_stop_no_exit(http, is_awaited):
    code = f"""
import os, sys, time, numpy, tfmsg
source = tfmsg.RecordSource(sys.argv[1])
before = len(os.listdir("/proc/self/task"))
stream = tfmsg.batches(source, {ID}, batch_size=20, seed=0, epochs=None)
next(stream)
if {is_awaited}:
    del stream
    while len(os.listdir("/proc/self/task")) > before:
        time.sleep(0.01)
"""
    command = [sys.executable, "-c", code, http.put("/train", numbered([500])[0])]
    done = subprocess.run(command, capture_output=True, text=True, timeout=120)
    assert (done.returncode, done.stderr) == (0, "")
