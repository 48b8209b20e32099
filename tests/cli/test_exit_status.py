"""Bad input exits with 1 and one line, and bad usage with 2."""

import json
import os
import re
import subprocess
import sys

import pytest

from ..trace.bad_files import BAD_FILES
from ..trace.spaces import SAMPLE, bytes_of, event


@pytest.mark.parametrize(("data", "cause"), BAD_FILES.values(), ids=BAD_FILES)
def test_a_bad_file_gets_one_line(run, tmp_path, data, cause):
    path = tmp_path / "h.xplane.pb"
    path.write_bytes(data)
    status, out, err = run("top", path)
    assert (status, out) == (1, "")
    assert re.fullmatch(rf"tfmsg: {re.escape(str(path))}: .*({cause}).*\n", err)
    assert re.search(r"byte \d+", err)


@pytest.mark.parametrize("command", ["summary", "top"])
@pytest.mark.parametrize("name", ["", "absent.xplane.pb", "*.pb"])
def test_a_path_without_a_trace_gets_one_line(run, tmp_path, command, name):
    status, out, err = run(command, tmp_path / name)
    assert (status, out) == (1, "")
    assert re.fullmatch(rf"tfmsg: {re.escape(str(tmp_path / name))}: No .*\n", err)


def test_salvage_turns_a_cut_into_a_warning(run):
    data = bytes_of(event("a", 0, 5), host="lost")[:-1]
    status, out, err = run("top", "-", "--salvage", "--format", "json", stdin=data)
    assert (status, [row["name"] for row in json.loads(out)]) == (0, ["a"])
    assert re.fullmatch("tfmsg: data was lost: .*\n", err)


@pytest.mark.parametrize(
    "flags",
    [
        "--sort speed",
        "--format xml",
        "-n -1",
        "--start 5",
        "--start 2s --end 1s",
        "--threads 0",
        "--run absent",
        "-o top.xlsx",
    ],
)
def test_bad_usage_exits_with_2(run, flags):
    status, out, err = run("top", SAMPLE, *flags.split())
    assert (status, out) == (2, "")
    assert err.splitlines()[-1].startswith("tfmsg")
    assert "Traceback" not in err


@pytest.mark.skipif(os.name != "posix", reason="needs POSIX pipes")
@pytest.mark.parametrize("format", ["table", "csv"])
def test_a_closed_pipe_is_no_error(format):
    reader, writer = os.pipe()
    os.close(reader)
    command = [sys.executable, "-m", "tfmsg", "top", SAMPLE, "--format", format]
    done = subprocess.run(command, stdout=writer, stderr=subprocess.PIPE)
    os.close(writer)
    assert (done.returncode, done.stderr) == (0, b"")
