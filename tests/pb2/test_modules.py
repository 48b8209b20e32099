"""Every `.proto` file has its module and its stub, and importing one makes next to nothing."""

import ast
import importlib
import pickle
import re
import subprocess
import sys
from pathlib import Path

import pytest
from google.protobuf import descriptor_pb2

from oracle import SCHEMA, pool
from tfmsg import pb2
from tfmsg.pb2 import event_pb2, types_pb2

PATHS = [
    file.name for file in descriptor_pb2.FileDescriptorSet.FromString(SCHEMA.read_bytes()).file
]
MODULES = [
    importlib.import_module(f"tfmsg.pb2.{path.stem}")
    for path in sorted(Path(pb2.__file__).parent.glob("*_pb2.py"))
]


def assert_declares(scope, messages, enums):
    for enum in enums:
        values = [(value.name, value.number) for value in enum.values]
        assert getattr(scope, enum.name).items() == values
        assert [(name, getattr(scope, name)) for name, _ in values] == values
    for message in messages:
        cls = getattr(scope, message.name)
        assert cls.DESCRIPTOR.full_name == message.full_name
        if not message.GetOptions().map_entry:
            assert pickle.loads(pickle.dumps(cls)) is cls
            for field in message.fields:
                assert getattr(cls, f"{field.name.upper()}_FIELD_NUMBER") == field.number
                if not field.message_type and not field.is_repeated:
                    assert getattr(cls(), field.name) == pytest.approx(field.default_value)
            assert_declares(cls, message.nested_types, message.enum_types)


def test_every_file_has_a_module_with_all_that_it_declares():
    assert sorted(module.DESCRIPTOR.name for module in MODULES) == sorted(PATHS)
    for module in MODULES:
        file = pool().FindFileByName(module.DESCRIPTOR.name)
        for one in (file, *file.public_dependencies):
            assert_declares(
                module, one.message_types_by_name.values(), one.enum_types_by_name.values()
            )


@pytest.mark.parametrize(
    ("module", "path"),
    [
        ("types_pb2", "tensorflow/core/framework/types.proto"),
        ("versions_pb2", "tensorflow/core/framework/versions.proto"),
        ("tensorflow_lite_toco_types_pb2", "tensorflow/lite/toco/types.proto"),
    ],
)
def test_the_usual_file_has_a_shared_name(module, path):
    assert importlib.import_module(f"tfmsg.pb2.{module}").DESCRIPTOR.name == path


def test_an_enum_has_googles_errors():
    assert event_pb2.SessionLog.SessionStatus.Name(event_pb2.SessionLog().START) == "START"
    with pytest.raises(TypeError):
        types_pb2.DataType.Name("DT_FLOAT")
    assert not hasattr(types_pb2, "DT_FLAOT") and not hasattr(types_pb2.DataType, "DT_FLAOT")


def test_using_a_class_loads_no_slow_module():
    program = (
        "import sys; before = set(sys.modules)\n"
        "from tfmsg.pb2.xplane_pb2 import XSpace\n"
        "XSpace.FromString(XSpace(planes=[{}]).SerializeToString()).planes[0].name\n"
        "print(*set(sys.modules) - before)"
    )
    loaded = subprocess.check_output([sys.executable, "-c", program], text=True).split()
    assert "tfmsg.pb2.xplane_pb2" in loaded
    assert not {"google", "numpy", "typing", "re", "inspect", "enum"}.intersection(loaded)


def test_a_stub_declares_what_its_module_has():
    def names(body):
        for node in body:
            if isinstance(node, ast.ImportFrom):
                yield node.names[0].name, None
            elif isinstance(node, ast.AnnAssign):
                yield node.target.id, None
            elif isinstance(node, ast.ClassDef | ast.FunctionDef) and node.name[0] != "_":
                yield node.name, node.body if isinstance(node, ast.ClassDef) else None

    def check(scope, body, own):
        declared = dict(names(body))
        assert {name for name in own if not name.endswith("Entry")} <= declared.keys() <= own, scope
        for name, inner in declared.items():
            if inner:
                cls = getattr(scope, name)
                check(cls, inner, {name for name in vars(cls) if name[0] != "_"} - {"DESCRIPTOR"})

    for module in MODULES:
        check(module, ast.parse(Path(f"{module.__file__}i").read_text()).body, set(dir(module)))


PROGRAM = """\
from typing import assert_type

from tfmsg.pb2 import example_pb2, graph_pb2, summary_pb2, text_format, types_pb2, xplane_pb2

graph = text_format.Parse("", graph_pb2.GraphDef(node=[{"name": "x"}]))
node = graph.node.add()
node.name = "y"
node.input.append("x")
node.attr["T"].type = types_pb2.DT_FLOAT
del graph.node[:1]
assert_type(types_pb2.DataType.Name(types_pb2.DataType.DT_HALF), str)
assert_type(xplane_pb2.XSpace.FromString(b"").planes[0].event_metadata[1].name, str)
assert_type(example_pb2.Example().features.feature["x"].float_list.value[:], list[float])
assert_type(summary_pb2.HistogramProto().max, float)

node.nme = "y"  # wrong
node.name = 3  # wrong
node.input = ["x"]  # wrong
node.input.append(3)  # wrong
graph.node[0].atr  # wrong
graph.CopyFrom(node)  # wrong
graph_pb2.GraphDef(nodes=[])  # wrong
types_pb2.DT_FLAOT  # wrong
types_pb2.DataType.DT_FLAOT  # wrong
"""


def test_mypy_rejects_the_wrong_lines_and_no_others(tmp_path):
    (tmp_path / "program.py").write_text(PROGRAM)
    command = [sys.executable, "-m", "mypy", "--strict", "--follow-imports=silent", "program.py"]
    result = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    rejected = {int(line) for line in re.findall(r"program\.py:(\d+): error", result.stdout)}
    wrong = {n for n, line in enumerate(PROGRAM.splitlines(), 1) if line.endswith("# wrong")}
    assert rejected == wrong, result.stdout + result.stderr
