"""Commands whose standard streams are closed, full, unread or a terminal."""

import contextlib
import json
import os
import subprocess
import sys

import pytest

from ..analysis.built import op, saved
from ..records.framed import example, frames, scalar_event
from ..trace.spaces import line, space_of

if sys.platform != "linux":
    pytest.skip("needs Linux's pipes, limits and terminals", allow_module_level=True)

import resource

HOSTILE = "a\u202eb\u2066c\rd\x9b"
PRINTERS = [
    *("summary fast.pb", "top fast.pb", "top fast.pb --format csv", "ops fast.pb --format json"),
    *("show fast.pb --type XSpace", "show good.tfrecord", "scalars tfevents"),
    *("top fast.pb -o /dev/stdout", "convert fast.pb --type XSpace -o /dev/stdout"),
]
OTHERS = {
    "diff fast.pb slow.pb --fail-above 1": 3,
    "diff fast.pb slow.pb --fail-above 1 --format csv -o /dev/stdout": 3,
    "diff fast.pb fast.pb --fail-above 1": 0,
    "check good.tfrecord bad.tfrecord": 1,
    "check good.tfrecord": 0,
    "export fast.pb -o out.json": 0,
    "report fast.pb": 0,
    "--help": 0,
}


@pytest.fixture(scope="module")
def start(tmp_path_factory):
    folder = tmp_path_factory.mktemp("streams")
    for name, time_ps in [("fast.pb", 5), ("slow.pb", 50)]:
        saved(space_of(line(*(op(f"op{n}", n * 99, time_ps) for n in range(2000)))), folder / name)
    saved(space_of(line(op(HOSTILE, 0, 5))), folder / "hostile.pb")
    (folder / "good.tfrecord").write_bytes(frames(example(a=[n]) for n in range(50)))
    (folder / "bad.tfrecord").write_bytes(b"damaged" * 10)
    (folder / "tfevents").write_bytes(frames(scalar_event("a", n, 1) for n in range(50)))

    def start(words, unbuffered="", **options):
        return subprocess.run(
            # A limit on the size of files would leave bytecode cut.
            [sys.executable, "-B", "-m", "tfmsg", *words.split()],
            cwd=folder,
            env=os.environ | {"PYTHONUNBUFFERED": unbuffered},
            timeout=60,
            **{"stdout": subprocess.PIPE, "stderr": subprocess.PIPE} | options,
        )

    return start


@contextlib.contextmanager
def unread_pipe():
    reader, writer = os.pipe()
    os.close(reader)
    with open(writer, "wb") as pipe:
        yield pipe


@pytest.mark.parametrize(("words", "status"), [*OTHERS.items(), *((w, 0) for w in PRINTERS)])
def test_the_status_stands_when_nobody_reads(start, words, status):
    with unread_pipe() as pipe:
        assert start(words, stdout=pipe, stderr=pipe).returncode == status
        assert start(words, "1", stdout=pipe).returncode == status


def test_a_printer_stops_before_damage_that_nobody_would_see(start, tmp_path):
    (tmp_path / "cut.tfrecord").write_bytes((frames([example(a=[1])]) * 20_000)[:-1])
    words = f"show {tmp_path}/cut.tfrecord --type Example"
    with unread_pipe() as pipe:
        assert [start(words, stdout=to).returncode for to in (subprocess.DEVNULL, pipe)] == [1, 0]


@pytest.mark.parametrize(("words", "status"), [*OTHERS.items(), *((w, 1) for w in PRINTERS)])
def test_closed_standard_output_fails_only_a_printer(start, words, status):
    done = start(words, preexec_fn=lambda: os.close(1))
    assert done.returncode == status
    assert b"Traceback" not in done.stderr
    assert (b"Bad file descriptor" in done.stderr) == (words in PRINTERS)


@pytest.mark.parametrize("words", ["top -", "show -", "diff fast.pb -"])
def test_closed_standard_input_is_told(start, words):
    done = start(words, preexec_fn=lambda: os.close(0))
    assert (done.returncode, done.stderr) == (1, b"tfmsg: standard input is closed\n")


@pytest.mark.parametrize(("words", "status"), [("top absent", 1), ("top --nonsense", 2)])
def test_closed_standard_error_keeps_errors_out_of_the_output(start, words, status):
    done = start(words, preexec_fn=lambda: os.close(2))
    assert (done.returncode, done.stdout) == (status, b"")


@pytest.mark.parametrize("words", PRINTERS)
@pytest.mark.parametrize("unbuffered", ["", "1"])
def test_output_that_lacks_its_last_byte_is_an_error(start, tmp_path, words, unbuffered):
    room = len(start(words).stdout) - 1
    with open(tmp_path / "out", "wb") as out:
        limit = lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (room, room))  # noqa: E731
        done = start(words, unbuffered, stdout=out, preexec_fn=limit)
    assert done.returncode == 1
    assert done.stderr.endswith(b": File too large\n")


def test_a_named_pipe_whose_reader_leaves_is_an_error(start, tmp_path):
    os.mkfifo(fifo := tmp_path / "out.json")
    with subprocess.Popen(["head", "-c1", fifo], stdout=subprocess.DEVNULL):
        done = start(f"export fast.pb -o {fifo}")
    assert (done.returncode, done.stderr) == (1, f"tfmsg: {fifo}: Broken pipe\n".encode())


@pytest.mark.parametrize("format", ["csv", "json", "jsonl"])
def test_a_terminal_gets_no_character_that_commands_it(start, format):
    ours, theirs = os.openpty()
    with open(ours, "rb", 0) as screen, open(theirs, "wb") as terminal:
        start(f"top hostile.pb --format {format}", stdout=terminal, check=True)
        os.write(theirs, b"\0")
        shown = b"".join(iter(lambda: screen.read(1), b"\0")).decode().replace("\r\n", "")
    assert shown.isprintable()
    assert "a\\u202eb" in shown
    if format == "jsonl":
        assert json.loads(shown)["name"] == HOSTILE
    assert "\u202e".encode() in start(f"top hostile.pb --format {format}").stdout
