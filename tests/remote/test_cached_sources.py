"""A cached source gives the object's own bytes, and fetches none of them twice."""

import concurrent.futures
import itertools
import random
import threading
import time

import pytest

import tfmsg
from tfmsg import _native

from ..safety.children import linux_only, output_of

KIB, MIB = 1 << 10, 1 << 20
DATA = random.Random(1).randbytes(10 * MIB + 5)


def cached(before=lambda start, end: None):
    asked = []

    def read(start, end):
        before(start, end)
        asked.append((start, end))
        return [DATA[start : start + 7][: end - start], DATA[start + 7 : end]]

    return _native.Source.from_remote("in", len(DATA), read).cached(), asked


def test_threads_that_read_at_random_fetch_each_byte_once():
    source, asked = cached()

    def read(seed):
        numbers = random.Random(seed)
        for _ in range(40):
            start = numbers.randrange(len(DATA))
            end = start + numbers.choice([0, 1, 64 * KIB, 3 * MIB])
            if numbers.randrange(2):
                source.prefetch([(end, end + 9), (start, end)])
            assert source.read(start, end) == DATA[start:end]

    with concurrent.futures.ThreadPoolExecutor(4) as pool:
        list(pool.map(read, range(4)))
    assert source.cached().read(0, len(DATA)) == DATA
    spans = [(0, 0), *sorted(asked), (len(DATA), len(DATA))]
    assert all(one[1] == next_one[0] for one, next_one in itertools.pairwise(spans))


def test_small_reads_share_a_request_and_near_ranges_are_joined():
    source, asked = cached()
    assert source.read(5, 9) + source.read(9, 900) == DATA[5:900]
    source.prefetch([(MIB, MIB + 1), (5 * MIB, 5 * MIB + 1), (MIB + 200 * KIB, MIB + 201 * KIB)])
    assert sorted(asked) == [(0, 64 * KIB), (MIB, MIB + 256 * KIB), (5 * MIB, 5 * MIB + 64 * KIB)]


def test_a_large_range_is_fetched_in_requests_that_overlap():
    all_there = threading.Barrier(8, timeout=60)
    source, asked = cached(lambda start, end: all_there.wait())
    source.prefetch([(0, 8 * MIB)])
    assert (source.read(0, 8 * MIB), len(asked)) == (DATA[: 8 * MIB], 8)


def test_threads_that_prefetch_at_once_do_not_multiply_the_requests():
    under_way, counts = [], []

    def linger(start, end):
        under_way.append(start)
        counts.append(len(under_way))
        time.sleep(0.02)
        under_way.pop()

    with concurrent.futures.ThreadPoolExecutor(8) as pool:
        list(pool.map(lambda _: cached(linger)[0].prefetch([(0, len(DATA))]), range(8)))
    assert max(counts) < 16


def test_what_failed_is_fetched_again():
    failures = [OSError("refused")]

    def fail_once(start, end):
        if start <= 5 * MIB < end and failures:
            raise failures.pop()

    source, _ = cached(fail_once)
    with pytest.raises(OSError, match="refused"):
        source.prefetch([(0, len(DATA))])
    assert source.read(0, len(DATA)) == DATA


@pytest.mark.parametrize("sent", [b"ab", b"abcd"])
def test_a_reply_of_another_size_is_an_error(sent):
    with pytest.raises(tfmsg.DecodeError, match="in: .*changed"):
        _native.Source.from_remote("in", 3, lambda start, end: [sent]).cached().read(0, 3)


@linux_only
def test_ctrl_c_does_not_wait_for_requests_that_stall(tmp_path):
    code = """
import os, threading, time
all_there = threading.Barrier(8, lambda: os.kill(os.getpid(), signal.SIGINT), 30)
def read(start, end):
    all_there.wait()
    while True:
        time.sleep(0.01)
try:
    tfmsg._native.Source.from_remote("in", 8 << 20, read).cached().prefetch([(0, 8 << 20)])
except KeyboardInterrupt:
    print("stopped")
"""
    assert output_of(tmp_path, code) == "stopped\n"


@linux_only
def test_a_fork_neither_waits_for_nor_overwrites_what_its_parent_fetches(tmp_path):
    code = """
import os, threading
parent, started, forked = os.getpid(), threading.Event(), threading.Event()
def of(letter):
    def read(start, end):
        if letter == b"s" and os.getpid() == parent:
            started.set(), forked.wait()
        return [letter * (end - start)]
    return tfmsg._native.Source.from_remote("in", 3, read).cached()
sharing, slow = [of(b"a") for _ in range(20)], of(b"s")
threading.Thread(target=slow.read, args=(0, 3)).start()
started.wait()
ours, theirs = os.pipe()
if not (child := os.fork()):
    os.read(ours, 1)
    os._exit(slow.read(0, 3) + of(b"c").read(0, 3) != b"sssccc")
(own := of(b"p")).read(0, 3)
os.write(theirs, b".")
print(os.waitpid(child, 0)[1], own.read(0, 3))
forked.set()
"""
    assert output_of(tmp_path, code) == "0 b'ppp'\n"
