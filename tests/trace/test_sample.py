"""The sample in examples/ is real, small, and tells nothing of the machine that recorded it."""

import importlib.util
import re
import subprocess
import sys

import pytest

from oracle import google_class

from .reference import GoogleSpace, Reference
from .spaces import SAMPLE

# Common top folders, and any Python file with a folder before it.
MACHINE_PATH = re.compile(rb"/(home|Users|root|tmp|usr|opt|work)/|site-packages|[/\\]\w+\.py")


@pytest.fixture(params=["committed", "recorded again"])
def sample(request, tmp_path):
    if request.param == "committed":
        return SAMPLE.read_bytes()
    if importlib.util.find_spec("jax") is None:
        pytest.skip("jax is not installed")
    script, output = SAMPLE.with_name("record_sample.py"), tmp_path / "again.xplane.pb"
    subprocess.run([sys.executable, script, output], check=True)
    return output.read_bytes()


def test_the_sample_is_a_small_anonymous_training_trace(sample):
    assert len(sample) < 300_000
    assert MACHINE_PATH.search(sample) is None
    space = GoogleSpace.FromString(sample)
    assert space.hostnames == ["sample"]

    steps = Reference(("", sample)).events(name="train", stats=["step_num"])
    assert [step["step_num"] for step in steps] == [0, 1, 2, 3, 4]

    [plane] = [plane for plane in space.planes if plane.name == "/host:metadata"]
    stats = [stat for metadata in plane.event_metadata.values() for stat in metadata.stats]
    modules = [google_class("xla.HloProto").FromString(s.bytes_value).hlo_module for s in stats]
    files = {name for module in modules for name in module.stack_frame_index.file_names}
    assert files == {"record_sample.py"}
