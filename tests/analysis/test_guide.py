"""The guide's own scripts, before and after its fix, under each of its commands."""

import gzip
import importlib.util
import json
import re
import shlex
import subprocess
import sys

import pytest

from oracle import ROOT

GUIDE = (ROOT / "docs/guide.md").read_text(encoding="utf-8")
JAX, TENSORFLOW, JAX_FIX, TENSORFLOW_FIX = re.findall(r"```python no-run\n(.*?)```", GUIDE, re.S)
COMMANDS = re.findall(r"^(?:\$ )?tfmsg (.*)", GUIDE, re.M)


@pytest.mark.parametrize(
    ("framework", "script", "fix", "loader"),
    [
        ("jax", JAX, JAX_FIX, "load_batch (train.py:"),
        ("tensorflow", TENSORFLOW, TENSORFLOW_FIX, "stage load "),
    ],
    ids=["jax", "tensorflow"],
)
def test_each_step_of_the_guide_works(framework, script, fix, loader, tmp_path):
    if not importlib.util.find_spec(framework):
        pytest.skip(f"needs {framework}")

    def run(*arguments):
        command = [sys.executable, *arguments]
        return subprocess.run(command, cwd=tmp_path, capture_output=True, encoding="utf-8")

    # A longer wait keeps the loader the bound on a busy machine.
    script = script.replace("sleep(0.08)", "sleep(0.25)")
    for name, text in (("slow", script), ("fast", re.sub(r"(?m)^batches = .*\n", fix, script))):
        (tmp_path / "train.py").write_text(text)
        recorded = run("train.py", f"logs/{name}")
        assert recorded.returncode == 0, recorded.stderr

    slow, _, ops, *_, gate = done = [run("-m", "tfmsg", *shlex.split(one)) for one in COMMANDS]
    assert [one.returncode for one in done] == [0] * (len(done) - 1) + [3]
    assert "input-bound" in slow.stdout
    assert loader in slow.stdout
    assert "scope" in ops.stdout
    assert "step time changed by +" in gate.stderr
    events = json.loads(gzip.decompress((tmp_path / "step10.json.gz").read_bytes()))["traceEvents"]
    assert any(re.match("dot|.*MatMul", event["name"]) for event in events)
