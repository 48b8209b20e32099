"""With only its required dependency tfmsg does its main job, and each option names its extra."""

import os
import re
import subprocess
import sys
import tomllib

import pyarrow
import pyarrow.parquet
import pytest

from oracle import ROOT, google_class
from records.framed import example, frames, scalar_event

SAMPLE = ROOT / "examples" / "sample.xplane.pb"
PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["project"]

# As sitecustomize, it reaches every Python below the one that a test starts.
HIDING = """
import sys

REQUIRED = {*sys.stdlib_module_names, "tfmsg", "rich", "pygments", "markdown_it", "mdurl"}

class Hiding:
    def find_spec(self, name, path=None, target=None):
        is_optional = path is None and name not in REQUIRED and not name.startswith("_sysconfig")
        if is_optional and WITHOUT in (None, name):
            raise ModuleNotFoundError(f"No module named {name!r}", name=name)

sys.meta_path.insert(0, Hiding())
"""


@pytest.fixture
def python(tmp_path):
    """Runs Python beside small inputs, without one optional module or, by default, any."""
    (tmp_path / "t.xplane.pb").write_bytes(SAMPLE.read_bytes())
    (tmp_path / "e.tfrecord").write_bytes(frames([example(n=[1])]))
    (tmp_path / "events.out.tfevents.1").write_bytes(frames([scalar_event("loss", 1, 0.5)]))
    pyarrow.parquet.write_table(pyarrow.table({"n": [1]}), tmp_path / "e.parquet")
    (tmp_path / "site").mkdir()

    def run(*arguments, without=None):
        (tmp_path / "site" / "sitecustomize.py").write_text(f"WITHOUT = {without!r}{HIDING}")
        return subprocess.run(
            [sys.executable, *arguments],
            capture_output=True,
            encoding="utf-8",
            cwd=tmp_path,
            env=os.environ | {"PYTHONPATH": str(tmp_path / "site"), "PYTHONUTF8": "1"},
        )

    return run


def advice_in(text):
    """The missing module, and the extra that the last line offers for it."""
    found = re.search(r"this needs (\w+): pip install ['\"]tfmsg\[(\w+)]['\"]\n\Z", text)
    assert found, text
    assert found[2] in PROJECT["optional-dependencies"]
    return found.groups()


def test_the_only_requirement_is_the_one_that_these_tests_allow():
    assert [re.match(r"[\w-]+", name)[0] for name in PROJECT["dependencies"]] == ["rich"]


def test_the_smoke_test_passes_without_extras(python):
    done = python(ROOT / "scripts" / "smoke_test.py")
    assert done.returncode == 0, done.stderr


def test_every_module_imports_without_extras(python):
    script = """
import importlib, pkgutil, tfmsg
for module in pkgutil.walk_packages(tfmsg.__path__, "tfmsg."):
    if module.name != "tfmsg.__main__":
        print(importlib.import_module(module.name).__name__)
"""
    done = python("-c", script)
    assert done.returncode == 0, done.stderr
    assert {"tfmsg.dask._traces", "tfmsg._models.tensors", "tfmsg._parquet"} <= set(
        done.stdout.split()
    )


@pytest.mark.parametrize(
    ("command", "printed"),
    [
        ("summary t.xplane.pb", "/host:CPU"),
        ("ops t.xplane.pb", "jit_train_step"),
        ("steps t.xplane.pb --format csv", "train"),
        ("diff t.xplane.pb t.xplane.pb", "jit_train_step"),
        ("scalars events.out.tfevents.1", "loss"),
        ("check e.tfrecord", "1 record; ok"),
        ("show e.tfrecord", "int64_list"),
    ],
)
def test_a_command_needs_no_extra(python, command, printed):
    done = python("-m", "tfmsg", *command.split())
    assert done.returncode == 0, done.stderr
    assert printed in done.stdout


def test_examples_become_text_without_extras(python, tmp_path):
    done = python("-m", "tfmsg", "convert", "e.tfrecord", "e.jsonl")
    assert done.returncode == 0, done.stderr
    assert (tmp_path / "e.jsonl").read_text().replace(" ", "") == '{"n":[1]}\n'


def test_converting_to_and_from_googles_messages_imports_nothing(python):
    script = """
import types, tfmsg
class Theirs:
    DESCRIPTOR = types.SimpleNamespace(full_name="tensorflow.AssetFileDef")
    FromString = staticmethod(bytes.hex)
    def SerializeToString(self): return b"\\x12\\x01v"
print(tfmsg.AssetFileDef.from_protobuf(Theirs()).to_protobuf(Theirs))
"""
    done = python("-c", script)
    assert (done.stdout, done.stderr) == ("120176\n", "")


TOP = "tfmsg.open_trace('t.xplane.pb').top()"


@pytest.mark.parametrize(
    ("call", "missing", "extra"),
    [
        (f"{TOP}.to_arrow()", "pyarrow", "arrow"),
        (f"{TOP}.to_pandas()", "pandas", "pandas"),
        (f"{TOP}.to_polars()", "polars", "polars"),
        (f"{TOP}.write('out.parquet')", "pyarrow", "arrow"),
        ("tfmsg.open_trace('t.xplane.pb').export('out.parquet')", "pyarrow", "arrow"),
        ("tfmsg.to_numpy(tfmsg.TensorProto(dtype='DT_FLOAT'))", "numpy", "numpy"),
        ("tfmsg.from_numpy([1.0])", "numpy", "numpy"),
        ("tfmsg.batches(b'', {'id': 'int64'}, batch_size=1)", "numpy", "numpy"),
        ("tfmsg.open_trace('memory://a/t.xplane.pb')", "fsspec", "remote"),
        ("tfmsg.XSpace.read('memory://a/t.xplane.pb')", "fsspec", "remote"),
        ("tfmsg.read_examples('memory://a/*')", "fsspec", "remote"),
        ("tfmsg.read_scalars('memory://a')", "fsspec", "remote"),
        ("tfmsg.open_saved_model('memory://a')", "fsspec", "remote"),
        ("tfmsg.open_debug_dump('memory://a')", "fsspec", "remote"),
        ("tfmsg.dask.read_trace_events('t.xplane.pb')", "dask", "dask"),
        ("tfmsg.dask.read_examples('e.tfrecord')", "dask", "dask"),
        ("tfmsg.dask.read_scalars('.')", "dask", "dask"),
    ],
)
def test_a_call_names_the_extra_that_it_needs(python, tmp_path, call, missing, extra):
    done = python("-c", f"import tfmsg; {call}")
    assert advice_in(done.stderr) == (missing, extra)
    assert done.stderr.splitlines()[-1].startswith("ImportError: ")
    assert not list(tmp_path.glob("*out.parquet*"))


@pytest.mark.parametrize(
    ("call", "missing", "extra"),
    [
        (f"{TOP}.to_pandas()", "pyarrow", "pandas"),
        ("tfmsg.to_numpy(tfmsg.TensorProto(dtype='DT_BFLOAT16'))", "ml_dtypes", "numpy"),
        ("tfmsg.dask.read_examples('e.tfrecord')", "pandas", "dask"),
        ("tfmsg.dask.read_trace_events('t.xplane.pb')", "pyarrow", "dask"),
    ],
)
def test_an_extra_that_is_partly_there_is_named(python, call, missing, extra):
    done = python("-c", f"import tfmsg; {call}", without=missing)
    assert advice_in(done.stderr) == (missing, extra)


@pytest.mark.parametrize(
    ("command", "missing", "extra"),
    [
        ("top t.xplane.pb -o out.parquet", "pyarrow", "arrow"),
        ("export t.xplane.pb -o out.parquet", "pyarrow", "arrow"),
        ("scalars . -o out.parquet", "pyarrow", "arrow"),
        ("convert e.tfrecord out.parquet", "pyarrow", "arrow"),
        ("convert e.parquet out.tfrecord", "pyarrow", "arrow"),
        ("top memory://a/t.xplane.pb", "fsspec", "remote"),
        ("check memory://a", "fsspec", "remote"),
        ("show memory://a/t.xplane.pb", "fsspec", "remote"),
    ],
)
def test_a_command_names_the_extra_in_one_line(python, command, missing, extra):
    done = python("-m", "tfmsg", *command.split())
    assert advice_in(done.stderr) == (missing, extra)
    assert (done.returncode, done.stderr.count("\n")) == (1, 1)


@pytest.mark.parametrize("mode", ["FULL_TENSOR", "CURT_HEALTH"])
def test_only_a_debug_dump_of_whole_tensors_needs_numpy(python, tmp_path, mode):
    values = [float("nan")] * 2 if mode == "FULL_TENSOR" else [0, 1]
    tensor = {"dtype": "DT_FLOAT", "tensor_shape": {"dim": [{"size": 2}]}, "float_val": values}
    execution = {"op_type": "Log", "tensor_debug_mode": mode, "tensor_protos": [tensor]}
    event = google_class("tensorflow.DebugEvent")(execution=execution)
    (tmp_path / "tfdbg_events.1.execution").write_bytes(frames([event]))
    done = python("-m", "tfmsg", "debug", ".")
    if mode == "FULL_TENSOR":
        assert advice_in(done.stderr) == ("numpy", "numpy")
    else:
        assert (done.returncode, "Log" in done.stdout) == (3, True), done.stderr
