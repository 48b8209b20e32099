import subprocess
import sys

import pytest


@pytest.fixture
def stored(tmp_path):
    """Puts bytes in a file, and gives its path."""

    def stored(data, name="data"):
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(data)
        return str(path)

    return stored


@pytest.fixture
def run():
    """Runs the command in a new process. Gives its exit status, output and error output."""

    def run(*arguments):
        command = [sys.executable, "-X", "utf8", "-m", "tfmsg", *map(str, arguments)]
        done = subprocess.run(command, capture_output=True, encoding="utf-8")
        return done.returncode, done.stdout, done.stderr

    return run
