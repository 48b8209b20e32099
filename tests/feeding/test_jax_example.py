"""The JAX example learns, and a run that was stopped ends as an unbroken one does."""

import importlib.util
import re
import subprocess
import sys

import numpy
import pytest

from oracle import ROOT

WITHOUT_TENSORFLOW = """
import runpy, sys
sys.modules["tensorflow"] = None
runpy.run_path(sys.argv.pop(1), run_name="__main__")
"""


@pytest.mark.skipif(not importlib.util.find_spec("jax"), reason="jax is not installed")
def test_a_resumed_run_ends_with_the_same_weights(tmp_path):
    def train(folder, *options):
        script = ROOT / "examples/train_jax.py"
        command = [sys.executable, "-c", WITHOUT_TENSORFLOW, script, tmp_path / folder, *options]
        output = subprocess.check_output(command, text=True)
        with numpy.load(tmp_path / folder / "checkpoint.npz") as saved:
            return output, [saved[name].tolist() for name in ("embedding", "head")]

    output, unbroken = train("unbroken")
    losses = [float(loss) for loss in re.findall(r"loss (\S+)", output)]
    assert losses[-1] < 0.4 and output.endswith("finished at step 186\n")
    assert train("broken", "--stop-at", "80")[1] != unbroken
    output, resumed = train("broken")
    assert output.startswith("resumed after step 75\n") and resumed == unbroken
