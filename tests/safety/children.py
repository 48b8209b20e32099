"""Runs code in a new process, where limits and signals cannot harm the test run."""

import subprocess
import sys

import pytest

linux_only = pytest.mark.skipif(sys.platform != "linux", reason="needs Linux's limits and signals")

_START = """
import signal, sys, warnings
import tfmsg, tfmsg._cli
warnings.simplefilter("ignore")
def command(words):
    return tfmsg._cli.main(words.split())
"""


def python(*parts, **limits):
    """The command that runs these parts. They can use `tfmsg` and `command(words)`.

    It writes no bytecode, which a limit on the size of files would leave cut for later tests.
    """
    caps = [
        f"resource.setrlimit(resource.{name}, ({value}, {value}))"
        for name, value in {"RLIMIT_CORE": 0, **limits}.items()
    ]
    return [sys.executable, "-B", "-c", "\n".join(["import resource", *caps, _START, *parts])]


def output_of(folder, *parts, **limits):
    """The timeout only turns a hang into a failure."""
    words = python(*parts, **limits)
    done = subprocess.run(words, cwd=folder, capture_output=True, text=True, timeout=300)
    assert done.returncode == 0, done.stderr[:1000]
    return done.stdout
