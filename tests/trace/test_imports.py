"""tfmsg needs no other protobuf runtime or array library, and gets in the way of none."""

import importlib.util
import subprocess
import sys

import pytest

from .spaces import SAMPLE


def printed_by(script):
    done = subprocess.run([sys.executable, "-c", script, SAMPLE], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout.split()


def test_reading_a_trace_loads_no_heavy_library():
    loaded = printed_by("""
import sys, tfmsg
tfmsg.open_trace(sys.argv[1]).top().to_pylist()
tfmsg.XSpace.read(sys.argv[1])
print(*sys.modules)
""")
    assert "tfmsg._native" in loaded
    assert not {"google.protobuf", "numpy", "pyarrow", "pandas", "polars", "rich"} & set(loaded)


@pytest.mark.skipif(not importlib.util.find_spec("tensorflow"), reason="needs TensorFlow")
@pytest.mark.parametrize("order", ["tfmsg, tensorflow", "tensorflow, tfmsg"])
def test_it_works_beside_tensorflow(order):
    assert printed_by(f"""
import sys, {order}
theirs = tensorflow.TensorShape([3]).as_proto().SerializeToString()
print(tfmsg.TensorShapeProto.parse(theirs).dim[0].size, *tfmsg.open_trace(sys.argv[1]).hosts)
""") == ["3", "sample"]
