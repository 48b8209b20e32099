import subprocess
import sys

import pytest


@pytest.fixture
def run():
    """Runs the command in a new process. Gives its exit status, output and error output."""

    def run(*arguments, stdin=b""):
        command = [sys.executable, "-X", "utf8", "-m", "tfmsg", *map(str, arguments)]
        done = subprocess.run(command, input=stdin, capture_output=True)
        texts = (data.decode().replace("\r\n", "\n") for data in (done.stdout, done.stderr))
        return done.returncode, *texts

    return run
