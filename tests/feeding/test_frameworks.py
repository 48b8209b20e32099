"""PyTorch, Grain, ArrayRecord and tfrecord themselves, in the environment that has them.

`scripts/test-heavy` makes it, since tfrecord cannot share a process with TensorFlow.
"""

import os
import re
import subprocess
from pathlib import Path

import pytest

from oracle import ROOT

pytestmark = pytest.mark.heavy

SIDE = Path(__file__).with_name("frameworks_side.py")
PYTHON = os.environ.get("TFMSG_FRAMEWORKS_PYTHON")
PAGE = (ROOT / "docs/feeding.md").read_text(encoding="utf-8")
RECIPES = re.findall(r"^```python heavy\n(.*?)^```", PAGE, re.MULTILINE | re.DOTALL)


@pytest.fixture
def python(tmp_path):
    if not PYTHON:
        pytest.skip("scripts/test-heavy installs the frameworks")

    def python(*arguments):
        quiet = os.environ | {"ENABLE_PYGRAIN_PROMETHEUS_TELEMETRY": "false"}
        return subprocess.check_output([PYTHON, *arguments], cwd=tmp_path, env=quiet, text=True)

    return python


@pytest.mark.parametrize("start_method", ["fork", "spawn"])
@pytest.mark.parametrize("framework", ["pytorch", "grain"])
def test_a_framework_reads_a_source_as_it_is(python, framework, start_method):
    python(SIDE, framework, start_method)


def test_the_real_writers_files_give_its_readers_records(python):
    python(SIDE, "array_record")


@pytest.mark.skipif(not Path("/proc/self/status").exists(), reason="needs Linux's peak memory")
def test_opening_an_array_record_file_takes_at_most_24_bytes_a_record(python):
    python(SIDE, "footer_memory")


def test_indexes_pass_between_tfmsg_and_the_tfrecord_package(python):
    python(SIDE, "tfrecord")


@pytest.mark.parametrize("number", range(3))
def test_a_recipe_of_the_docs_prints_what_it_says(python, tmp_path, number):
    assert len(RECIPES) == 3
    python("-c", re.search(r"^```python\n(.*?)^```", PAGE, re.MULTILINE | re.DOTALL)[1])
    (tmp_path / "recipe.py").write_text(RECIPES[number])
    assert python("recipe.py").splitlines() == re.findall(r"print\(.*\)  # (.*)", RECIPES[number])
