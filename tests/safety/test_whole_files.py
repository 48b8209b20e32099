"""A full disk or a kill leaves no half-written file under the final name."""

import errno
import json
import os
import random
import signal
import subprocess

import pyarrow.parquet
import pytest

from ..analysis.built import op, saved, step
from ..records.framed import example, frames, scalar_event
from ..trace.spaces import line, space_of
from .children import linux_only, output_of, python

pytestmark = linux_only

CALLS = {
    **{
        f"message{suffix}": "tfmsg.XSpace.read(TRACE).write(out)"
        for suffix in (".pb", ".pb.gz", ".pbtxt", ".json")
    },
    **{
        f"table{suffix}": "tfmsg.open_trace(TRACE).top().write(out)"
        for suffix in (".csv", ".jsonl.gz", ".parquet")
    },
    **{
        f"export{suffix}": "tfmsg.open_trace(TRACE).export(out)"
        for suffix in (".json", ".json.gz", ".xplane.pb", ".xplane.pb.gz", ".jsonl", ".parquet")
    },
    "report.html": "tfmsg.open_trace(TRACE).report(out)",
    **{
        f"records{suffix}": "with tfmsg.RecordWriter(out) as w: w.write(open(TRACE, 'rb').read())"
        for suffix in ("", ".gz")
    },
    "examples": "tfmsg.write_examples(tfmsg.read_examples('in.tfrecord'), out)",
}
COMMANDS = {
    "top.txt": "top {trace} -n 0 -o {out}",
    "top.json": "top {trace} -o {out}",
    "ops.csv": "ops {trace} -o {out}",
    "steps.csv": "steps {trace} -o {out}",
    "diff.csv": "diff {trace} {trace} -o {out}",
    "summary.csv": "summary {trace} -o {out}",
    "cut.xplane.pb": "export {trace} -o {out}",
    "page.html": "report {trace} -o {out}",
    "scalars.csv": "scalars in.tfevents --all -o {out}",
    "converted.pbtxt": "convert {trace} {out}",
    "converted.parquet": "convert in.tfrecord {out}",
    "converted.tfrecord": "convert in.parquet {out}",
}
NAMES = [*CALLS, *COMMANDS]
ROOM_BYTES = 40

# Each writer runs in a fork of one process, and the limit strikes within its first write.
SCRIPT = """
import contextlib, io, json, os, pyarrow.parquet
TRACE = "in.xplane.pb"

def write(name, out):
    if name in CALLS:
        try:
            exec(CALLS[name], globals() | {"out": out})
        except OSError as error:
            return [error.errno, error.filename]
    else:
        with contextlib.redirect_stderr(io.StringIO()) as errors:
            return [command(COMMANDS[name].format(trace=TRACE, out=out)), errors.getvalue()]

def in_a_fork(name, out):
    ours, theirs = os.pipe()
    if not (child := os.fork()):
        signal.signal(signal.SIGXFSZ, ON_FULL)
        resource.setrlimit(resource.RLIMIT_FSIZE, (ROOM_BYTES, ROOM_BYTES))
        os.write(theirs, json.dumps(write(name, out)).encode())
        os._exit(0)
    os.close(theirs)
    return os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]) or json.load(open(ours))

names = [(name, f"{age}/{name}") for name in [*CALLS, *COMMANDS] for age in ("old", "new")]
print(json.dumps({out: in_a_fork(name, out) for name, out in names}))
"""


def run_all(folder, on_full):
    events = [step(0, 0, 99), *(op(f"op{n}", n, 1) for n in range(50))]
    saved(space_of(line(*events)), folder / "in.xplane.pb")
    (folder / "in.tfrecord").write_bytes(frames(example(a=[n]) for n in range(50)))
    (folder / "in.tfevents").write_bytes(frames(scalar_event("a", n, 1) for n in range(50)))
    pyarrow.parquet.write_table(pyarrow.table({"a": range(50)}), folder / "in.parquet")
    for age in ("old", "new"):
        (folder / age).mkdir()
    for name in NAMES:
        (folder / "old" / name).write_bytes(b"old")
    settings = (
        f"CALLS, COMMANDS, ROOM_BYTES, ON_FULL = {CALLS}, {COMMANDS}, {ROOM_BYTES}, {on_full}"
    )
    return folder, json.loads(output_of(folder, settings, SCRIPT))


@pytest.fixture(scope="module")
def full(tmp_path_factory):
    return run_all(tmp_path_factory.mktemp("full"), "signal.SIG_IGN")


@pytest.fixture(scope="module")
def killed(tmp_path_factory):
    """By default the limit's signal ends a process as SIGKILL would, and in mid-write."""
    return run_all(tmp_path_factory.mktemp("killed"), "signal.SIG_DFL")


@pytest.mark.parametrize("name", NAMES)
def test_a_full_disk_is_an_error_that_names_the_file(full, name):
    folder, outcomes = full
    for out in (f"old/{name}", f"new/{name}"):
        said = [1, f"tfmsg: {out}: {os.strerror(errno.EFBIG)}\n"]
        assert outcomes[out] == ([errno.EFBIG, out] if name in CALLS else said)
    assert (folder / "old" / name).read_bytes() == b"old"
    assert not (folder / "new" / name).exists()


def test_a_full_disk_leaves_no_temporary_file(full):
    assert sorted(os.listdir(full[0] / "old") + os.listdir(full[0] / "new")) == sorted(NAMES)


@pytest.mark.parametrize("name", NAMES)
def test_death_in_mid_write_leaves_the_old_file_or_none(killed, name):
    folder, outcomes = killed
    assert outcomes[f"old/{name}"] == outcomes[f"new/{name}"] == -signal.SIGXFSZ
    assert (folder / "old" / name).read_bytes() == b"old"
    assert not (folder / "new" / name).exists()


@pytest.mark.parametrize("name", ["SIGKILL", "SIGTERM", "SIGINT"])
def test_a_signal_leaves_the_old_file(tmp_path, name):
    (tmp_path / "out").write_bytes(b"old")
    (tmp_path / "in").write_bytes(random.Random(0).randbytes(1 << 22))
    script = """
import select
signal.signal(signal.SIGINT, signal.default_int_handler)
with tfmsg.RecordWriter("out") as writer:
    writer.write(open("in", "rb").read())
    print(flush=True)
    while not select.select([sys.stdin], [], [], 0.05)[0]:  # A signal can just miss one long wait.
        pass
"""
    pipes = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE)
    with subprocess.Popen(python(script), cwd=tmp_path, **pipes) as child:
        child.stdout.readline()
        child.send_signal(getattr(signal, name))
        assert child.wait() == -getattr(signal, name)
    assert (tmp_path / "out").read_bytes() == b"old"
    assert sorted(path.name for path in tmp_path.glob("[!.]*")) == ["in", "out"]
