"""Python exits cleanly with tfmsg at work in daemon threads, libraries' threads and `__del__`s."""

import subprocess
import textwrap

import pytest

from ..records.framed import example, frames
from ..trace.spaces import SAMPLE
from .children import linux_only, python

pytestmark = linux_only

# The exit lasts long enough for other threads to ask for the GIL.
START = f"""
import threading, time
SAMPLE, started = {str(SAMPLE)!r}, threading.Event()
class Linger:
    def __del__(self, sleep=time.sleep): sleep(0.1)
sys.linger = Linger()
def pause():
    started.set()
    time.sleep(0.001)
"""


def outcome(folder, *parts):
    command = python(START, *map(textwrap.dedent, parts))
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True, timeout=60)
    return done.returncode, done.stdout, done.stderr


WORK = {
    "write": "tfmsg.AssetFileDef(filename='a').write(Slow())",
    "read": "tfmsg.AssetFileDef.read(Slow())",
    "delimited": "tfmsg.AssetFileDef(filename='a').write_delimited_to(Slow())",
    "export": "tfmsg.open_trace(SAMPLE).export('out.json'); started.set()",
    "a producer": "tfmsg.write_examples(from_batches(batch.schema, batches()), '/dev/null')",
    "a generator": "tfmsg.Int64List(value=(1 for _ in iter(pause, 0)))",
    "a builder's iterator": "tfmsg.Int64List.Builder().add_all_value(iter(Slow().__index__, 0))",
    "a merged stream": "tfmsg.AssetFileDef.new_builder().merge_from(Slow())",
    "a field's __index__": "tfmsg.XEvent(metadata_id=Slow())",
    "an argument's __index__": "tfmsg.Limits(max_depth=Slow())",
    "an __eq__": "Slow() in tfmsg.Int64List(value=[1]).value",
    "a blocked read": "started.set(); tfmsg.GraphDef.read(open(os.pipe()[0], 'rb', 0))",
}


@pytest.mark.parametrize("work", WORK.values(), ids=WORK)
def test_a_daemon_thread_does_not_spoil_the_exit(tmp_path, work):
    arrow = """
        import pyarrow
        batch = pyarrow.record_batch({"a": [1]})
        from_batches = pyarrow.RecordBatchReader.from_batches
        def batches():
            while not pause(): yield batch
    """
    code = f"""
        import os
        class Slow:
            def write(self, data): pause()
            def read(self, size=-1): return pause() or b""
            def __index__(self): return pause() or 1
            def __eq__(self, other): return pause()
        def work():
            while True: {work}
        threading.Thread(target=work, daemon=True).start()
        assert started.wait(30)
    """
    assert outcome(tmp_path, arrow * ("batch" in work), code) == (0, "", "")


@pytest.mark.parametrize("delay_s", [0.05, 999])
def test_a_fetch_on_arrows_thread_does_not_hold_up_the_exit(tmp_path, delay_s):
    (tmp_path / "in").write_bytes(frames([example(a=[1])]) * 1000)
    code = f"""
        import pyarrow, pyarrow.dataset
        from tfmsg import _native
        data, is_slow = open("in", "rb").read(), False
        def fetch(start, end):
            if is_slow:
                started.set()
                time.sleep({delay_s})
            return [data[start:end]]
        source = _native.Source.from_remote("in", len(data), fetch)
        options = dict(skip=False, shard=None, compression=None, limits=None, live=False)
        records = _native.Records([source] * 50, **options)
        table = tfmsg.Table(records.examples(False, [("a", "int64")], 100))
        reader, is_slow = pyarrow.RecordBatchReader.from_stream(table), True
        scanner = pyarrow.dataset.Scanner.from_batches(reader)
        threading.Thread(target=scanner.to_table, daemon=True).start()
        assert started.wait(30)
    """
    assert outcome(tmp_path, code)[:2] == (0, "")


def test_a_del_at_exit_writes_and_gets_the_usual_errors(tmp_path):
    code = """
        class Logger:
            def __init__(self):
                self.writer, self.graph = tfmsg.RecordWriter("out"), tfmsg.GraphDef
                self.full = tfmsg.RecordWriter("/dev/full")
            def __del__(self):
                self.writer.write(bytes(2 << 20))
                self.writer.close()
                try:
                    self.graph.parse(b"\\xff")
                except tfmsg.DecodeError:
                    print("bad")
                try:
                    self.full.write(bytes(2 << 20))
                except OSError as error:
                    print(error.filename)
        logger = Logger()
        del sys.linger  # It would keep the program's objects until `sys.stdout` is gone.
    """
    assert outcome(tmp_path, code) == (0, "bad\n/dev/full\n", "")
    assert (tmp_path / "out").read_bytes() == frames([bytes(2 << 20)])
