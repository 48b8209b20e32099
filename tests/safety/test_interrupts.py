"""A long call runs signal handlers as it works, and stops when one raises."""

import contextlib
import gc
import gzip
import os
import signal
import subprocess
import time
from pathlib import Path

import polars  # noqa: F401  A signal within its import would prove nothing.
import pyarrow  # noqa: F401
import pytest

import tfmsg
from tfmsg import FullTypeDef

from ..analysis.built import op, step
from ..records.framed import example, frames, scalar_event
from ..trace.spaces import bytes_of, delimited
from .children import linux_only, python

pytestmark = [linux_only, pytest.mark.filterwarnings("ignore")]


class Stop(KeyboardInterrupt):
    pass


@contextlib.contextmanager
def stopped_within_a_call():
    """Raises from a handler once it has run three times running at one instruction.

    Signals that arrive during a call that never looks for them run the handler only once.
    """
    places = []

    def handle(_, frame):
        places.append((frame.f_code, frame.f_lasti))
        if places[-3:] == places[-1:] * 3:
            signal.setitimer(signal.ITIMER_REAL, 0)
            raise Stop

    before = signal.signal(signal.SIGALRM, handle)
    gc.disable()  # Other libraries' callbacks in the collector would take the signals.
    signal.setitimer(signal.ITIMER_REAL, 0.01, 0.01)
    try:
        yield
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)
        signal.signal(signal.SIGALRM, before)
        gc.enable()


def assert_stops(prepare, call, folder):
    """The input grows until the call is long on this machine."""
    for scale in (1, 3, 9):
        given, started = prepare(scale), time.monotonic()
        try:
            with stopped_within_a_call():
                call(given)
        except Stop:
            assert not [name for name in os.listdir(folder) if "out" in name]
            return
        for path in folder.glob("out*"):
            path.unlink()
        if time.monotonic() - started > 3:
            break
    pytest.fail("the call ran to its end")


def tree(scale):
    """Millions of messages, which share their memory."""
    message = FullTypeDef(s="leaf")
    for width in (100, 100, 100, 4 * scale):
        message = FullTypeDef(args=[message] * width)
    return message


def hosts(scale):
    one = bytes_of(step(0, 0, 10**6), *(op("a", n, 1) for n in range(1000)))
    space = tfmsg.XSpace.parse(one)
    line = space.planes[0].lines[0]
    plane = space.planes[0].replace(lines=[line] * 100)
    return tfmsg.open_trace([space.replace(planes=[plane]).to_bytes()] * 20 * scale, threads=1)


def file_of(record, members):
    def prepare(scale):
        Path("in").write_bytes(gzip.compress(record * 20_000) * members * scale)
        return "in"

    return prepare


def examples(scale):
    return tfmsg.read_examples(file_of(frames([example(a=[1])]), 400)(scale), {"a": "int64"})


RAISED = tfmsg.Limits(max_decompressed_bytes=1 << 40)
POINT = frames([scalar_event("a", 1, 0.5)])
NODE = delimited(1, delimited(1, b"name") + delimited(5, delimited(1, b"key")))
CALLS = {
    "parse": (lambda scale: NODE * 10**6 * scale, tfmsg.GraphDef.parse),
    "from_text": (
        lambda scale: "node {op: 'a'} " * 10**6 * scale,
        tfmsg.GraphDef.from_text,
    ),
    "from_json": (
        lambda scale: '{"node":[' + '{"op":"a"},' * 10**6 * scale + "{}]}",
        tfmsg.GraphDef.from_json,
    ),
    "to_bytes": (lambda scale: tree(4 * scale), lambda message: message.to_bytes()),
    "to_text": (tree, lambda message: message.to_text()),
    "to_json": (tree, lambda message: message.to_json()),
    "to_dict": (tree, lambda message: message.to_dict()),
    "write": (tree, lambda message: message.write("out.pb.gz")),
    "hash": (lambda scale: tree(4 * scale), hash),
    "equality": (lambda scale: (tree(4 * scale), tree(4 * scale)), lambda two: two[0] == two[1]),
    "top": (hosts, lambda trace: trace.top(group_by=["hlo_op", "hlo_module"]).to_pylist()),
    "ops": (hosts, lambda trace: trace.ops(per_step=True).to_pylist()),
    "export to json": (hosts, lambda trace: trace.export("out.json.gz")),
    "export to xplane": (hosts, lambda trace: trace.export("out.xplane.pb.gz")),
    "report": (hosts, lambda trace: trace.report("out.html")),
    "to_arrow": (examples, lambda table: table.to_arrow()),
    "to_polars": (examples, lambda table: table.to_polars()),
    "to_pylist": (examples, lambda table: table.to_pylist()),
    "write a table": (examples, lambda table: table.write("out.csv.gz")),
    "write_examples": (examples, lambda table: tfmsg.write_examples(table, "out.gz")),
    "records": (file_of(POINT, 200), lambda path: set(tfmsg.read_records(path))),
    "messages": (file_of(POINT, 30), lambda path: set(tfmsg.read_records(path, tfmsg.Event))),
    "scalars": (
        file_of(POINT, 400),
        lambda path: tfmsg.read_scalars(path, tag="other").to_pylist(),
    ),
    "skipping": (
        file_of(bytes(99), 200),
        lambda path: set(tfmsg.read_records(path, on_error="skip", limits=RAISED)),
    ),
}


@pytest.mark.parametrize(("prepare", "call"), CALLS.values(), ids=CALLS)
def test_a_long_call_stops_and_leaves_no_file(prepare, call, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert_stops(prepare, call, tmp_path)


TABLE = "tfmsg.open_trace('in.xplane.pb').events()"
BLOCKED = {
    "trace": "tfmsg.open_trace('/dev/stdin')",
    "message": "tfmsg.XSpace.read('/dev/stdin')",
    "records": "list(tfmsg.read_records('/dev/stdin'))",
    "file object": "tfmsg.XSpace.read(sys.stdin.buffer)",
    "no writer yet": "tfmsg.XSpace.read('fifo')",
    "table out": f"{TABLE}.write('/dev/stdout', format='csv')",
    "message out": "tfmsg.XSpace.read('in.xplane.pb').write('/dev/stdout')",
}


@pytest.mark.parametrize("call", BLOCKED.values(), ids=BLOCKED)
def test_ctrl_c_ends_a_wait_for_a_pipe(call, tmp_path):
    os.mkfifo(tmp_path / "fifo")
    (tmp_path / "in.xplane.pb").write_bytes(bytes_of(*[op("a", 0, 1)] * 5000))
    start = "signal.signal(signal.SIGINT, signal.default_int_handler); print(flush=True)"
    pipes = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE)
    with subprocess.Popen(python(start, call), cwd=tmp_path, **pipes) as child:
        try:
            os.read(child.stdout.fileno(), 1)
            asleep = 0
            while asleep < 5 and child.poll() is None:
                asleep = (asleep + 1) * (") S " in Path(f"/proc/{child.pid}/stat").read_text())
                time.sleep(0.02)
            child.send_signal(signal.SIGINT)
            assert child.wait(timeout=10) == -signal.SIGINT  # The timeout is for a hang.
        finally:
            child.kill()


def test_a_call_from_within_a_files_write_is_stopped_too():
    class Comparing:
        def write(self, _):
            first, second = tree(4).args, tree(4).args
            signal.setitimer(signal.ITIMER_REAL, 0.02)
            while first == second:
                pass

    before = signal.signal(signal.SIGALRM, signal.default_int_handler)
    try:
        with pytest.raises(KeyboardInterrupt):
            tfmsg.TensorProto(tensor_content=bytes(1 << 22)).write(Comparing())
    finally:
        signal.signal(signal.SIGALRM, before)
