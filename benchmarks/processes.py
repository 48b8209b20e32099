"""Commands, timed from their start to their exit."""

import os
import resource
import subprocess
import sys
import sysconfig
import tempfile

from benchmarks.clock import Clock


def script(name: str) -> str:
    """A command of this Python environment."""
    return os.path.join(sysconfig.get_path("scripts"), name)


def output(clock: Clock, *command: str) -> str:
    """Call this once in a job, as the peak is that of all its children."""
    # The first run leaves bytecode for the others, as an installer does.
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
    with tempfile.TemporaryFile() as file:
        with clock:
            subprocess.run(command, stdout=file, stderr=subprocess.DEVNULL, check=True)
        peak = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss
        clock.peak_bytes = peak if sys.platform == "darwin" else peak * 1024
        file.seek(0)
        return file.read().decode()
