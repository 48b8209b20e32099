"""The stubs match the running module, and make a type checker useful on builder code."""

import re
import subprocess
import sys

from oracle import ROOT

PROGRAM = """\
from collections.abc import Sequence
from typing import assert_type

from tfmsg import AssetFileDef, DataType, DebuggedSourceFile, TensorInfo, XPlane, XSpace
from tfmsg.protos.xla import HloProto

info = TensorInfo(name="a:0", dtype=DataType.DT_STRING)
builder = AssetFileDef.new_builder().set_filename("vocab.txt").set_tensor_info(info)
builder.get_tensor_info_builder().get_tensor_shape_builder().add_dim_builder().set_size(3)
builder.tensor_info = {"name": "b:0"}
asset = builder.merge_from(b"").merge_from(builder).clone().build()
assert_type(asset, AssetFileDef)
assert_type(asset.replace(filename="x").to_builder(), AssetFileDef.Builder)
assert_type(XSpace.read("a.pb").planes[0].event_metadata[1].name, str)
assert_type(XPlane.new_builder().put_stat_metadata_builder_if_absent(1).get_id(), int)
assert_type(DebuggedSourceFile().bytes, int)
assert_type(DebuggedSourceFile().get_host_bytes(), bytes)
assert_type(DebuggedSourceFile().lines, Sequence[str])
assert_type(HloProto.parse(b"").hlo_module.name, str)

builder.set_filename(3)  # wrong
builder.set_filename(None)  # wrong
builder.set_file_name("x")  # wrong
builder.set_tensor_info(asset)  # wrong
builder.merge_from(XSpace())  # wrong
builder.filename = 3  # wrong
asset.filename = "x"  # wrong
asset.set_filename("x")  # wrong
AssetFileDef(file_name="x")  # wrong
AssetFileDef.Builder(filename=3)  # wrong
"""


def run(*arguments, cwd):
    command = [sys.executable, "-m", *arguments]
    return subprocess.run(command, cwd=cwd, capture_output=True, text=True, check=False)


def test_stubs_match_the_running_module(tmp_path):
    (tmp_path / "mypy.ini").write_text("[mypy]\nignore_missing_imports = True\n")
    options = ["--concise", "--mypy-config-file", "mypy.ini"]
    allowlist = ["--allowlist", str(ROOT / "tests/stubtest_allowlist.txt")]
    result = run("mypy.stubtest", "tfmsg", *options, *allowlist, cwd=tmp_path)
    assert result.returncode == 0, result.stdout[:4000] + result.stderr


def test_mypy_rejects_the_wrong_lines_and_no_others(tmp_path):
    (tmp_path / "program.py").write_text(PROGRAM)
    result = run("mypy", "--strict", "--follow-imports=silent", "program.py", cwd=tmp_path)
    rejected = {int(line) for line in re.findall(r"program\.py:(\d+): error", result.stdout)}
    wrong = {n for n, line in enumerate(PROGRAM.splitlines(), 1) if line.endswith("# wrong")}
    assert rejected == wrong, result.stdout + result.stderr
