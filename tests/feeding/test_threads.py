"""Batches are made ahead on threads, and none of those is left behind."""

import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

import tfmsg

from .numbered import ID, frame, ids, numbered

on_linux = pytest.mark.skipif(sys.platform != "linux", reason="it reads /proc")
PRELUDE = """
import os, signal, sys, time
import numpy, tfmsg

def threads():
    return len(os.listdir("/proc/self/task"))

def until(holds):
    while not holds():
        time.sleep(0.001)

before = threads()
options = {"batch_size": 100, "seed": eval(sys.argv[1]), "epochs": None}
stream = tfmsg.batches("data", {"id": "int64"}, **options)
"""


@pytest.fixture(params=[None, 0], ids=["in order", "shuffled"])
def script(request, stored, tmp_path):
    stored(numbered([1000])[0])

    def script(code):
        command = [sys.executable, "-W", "ignore", "-c", PRELUDE + code, repr(request.param)]
        done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, timeout=120)
        assert (done.returncode, done.stderr) == (0, "")

    return script


@on_linux
@pytest.mark.parametrize("leaving", ["del stream", "stream.close()", "pass"])
def test_an_abandoned_stream_leaves_no_thread(script, leaving):
    script(f"next(stream)\n{leaving}\nuntil(lambda: threads() == before)")


@on_linux
def test_ctrl_c_leaves_no_thread_and_the_stream_goes_on(script):
    script("""
import collections
signal.signal(signal.SIGALRM, signal.default_int_handler)
signal.setitimer(signal.ITIMER_REAL, 0.05)
try:
    collections.deque(stream, 0)
except KeyboardInterrupt:
    until(lambda: threads() == before)
other = tfmsg.batches("data", {"id": "int64"}, **options)
other.load_state_dict(stream.state_dict())
assert (next(stream)["id"] == next(other)["id"]).all()
""")


@on_linux
def test_the_next_batches_are_read_while_python_is_busy(script):
    script("""
next(stream)
until(lambda: threads() == before)
os.remove("data")
assert len(next(stream)["id"]) == len(next(stream)["id"]) == 100
try:
    for _ in range(20):
        next(stream)
except FileNotFoundError:
    os._exit(0)
sys.exit("more than a few batches were held")
""")


@on_linux
def test_a_forked_child_goes_on_where_its_parent_stood(script):
    script("""
for turn in range(20):
    next(stream)
    reading, writing = os.pipe()
    if not (child := os.fork()):
        if turn % 2:
            del stream
        else:
            os.write(writing, next(stream)["id"].tobytes())
        os._exit(0)
    if not turn % 2:
        assert os.read(reading, 800) == next(stream)["id"].tobytes()
    assert os.waitpid(child, 0)[1] == 0
""")


@on_linux
def test_python_can_exit_while_batches_are_made(script):
    script("""
import collections, threading
threading.Thread(target=collections.deque, args=(stream, 0), daemon=True).start()
next(stream)
""")


def test_threads_that_share_a_stream_get_each_batch_once():
    stream = tfmsg.batches(numbered([2000]), ID, batch_size=5, seed=0)
    with ThreadPoolExecutor(4) as pool:
        taken = list(pool.map(ids, [stream] * 4))
    assert sorted(number for own in taken for batch in own for number in batch) == list(range(2000))


@on_linux
def test_the_order_is_the_same_on_one_core(stored):
    path = stored(numbered([300])[0])
    code = f"""
import os, sys
os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])
import tfmsg
print([b["id"].tolist() for b in tfmsg.batches(sys.argv[1], {ID}, batch_size=7, seed=5)])
"""
    output = subprocess.check_output([sys.executable, "-c", code, path], text=True)
    assert output.strip() == str(ids(tfmsg.batches(path, ID, batch_size=7, seed=5)))


def test_a_file_that_changes_under_a_stream_is_named_with_its_record(stored):
    stream = tfmsg.batches(path := stored(frame(1) * 1000), ID, batch_size=10, seed=0)
    assert next(stream)["id"].tolist() == [1] * 10
    stream.close()
    before = os.stat(path).st_mtime_ns
    os.utime(stored(frame(6) * 1000), ns=(before + 10**9,) * 2)
    with pytest.raises(tfmsg.DecodeError, match="changed") as caught:
        next(stream)
    assert caught.value.path == path and caught.value.record is not None
