"""Scripts give what TensorFlow's own modules give, in one process with those and with neither."""

import pickle
import subprocess
import sys
from importlib.util import find_spec

import pytest

from oracle import CORPUS

TOOLS = CORPUS.parent / "tools"
needs_scripts = pytest.mark.skipif(not (TOOLS / "pb2_scripts.py").exists(), reason="no scripts")

WITH_TENSORFLOW = """
import importlib, os, pickle, sys
import numpy, tensorflow as tf
from tfmsg.pb2 import attr_value_pb2, example_pb2, graph_pb2, text_format
from tfmsg.pb2._files import FILES

found = {"names": {}}
if os.path.exists(f"{sys.argv[1]}/pb2_scripts.py"):
    sys.path.insert(0, sys.argv[1])
    from pb2_scripts import SCRIPTS, namespace
    for side, package in (("google", None), ("ours", "tfmsg.pb2")):
        found[side] = {script.__name__: script(namespace(package)) for script in SCRIPTS}

for module, (path, *_) in FILES.items():
    name = path.removesuffix(".proto").replace("/", ".") + "_pb2"
    # The schema keeps some files that TensorFlow has dropped.
    if name.startswith("tensorflow.core.") and name in sys.modules:
        theirs, ours = importlib.import_module(name), importlib.import_module(f"tfmsg.pb2.{module}")
        public = {name for name in dir(theirs) if name[0] != "_" and not name.endswith("pb2")}
        found["names"][module] = public - set(dir(ours))

graph = graph_pb2.GraphDef()
node = graph.node.add(name="c", op="Const", attr={"dtype": attr_value_pb2.AttrValue(type=1)})
node.attr["value"].tensor.CopyFrom(tf.make_tensor_proto([[1.5, 2.0]]))
listed = type(node.attr["value"].tensor)(dtype=3, int_val=[4], tensor_shape={"dim": [{"size": 2}]})
found["arrays"] = [tf.make_ndarray(t).tolist() for t in (node.attr["value"].tensor, listed)]
theirs = graph.to_protobuf(tf.compat.v1.GraphDef)
found["written"] = [
    open(tf.io.write_graph(one, ".", "graph", as_text=as_text), "rb").read()
    for as_text in (True, False) for one in (graph, theirs)
]
load = lambda: tf.import_graph_def(theirs, return_elements=["c:0"])[0]
imported = tf.function(load, autograph=False)
found["imported"] = imported().numpy().tolist()
found["mixed"] = text_format.Parse(text_format.MessageToString(theirs), type(theirs)()) == theirs
pickle.dump(found, open("found.pickle", "wb"))
"""

WITH_NEITHER = """
import pickle, sys
sys.modules["google"] = sys.modules["tensorflow"] = None
sys.path.insert(0, sys.argv[1])
from pb2_scripts import SCRIPTS, namespace
found = {script.__name__: script(namespace("tfmsg.pb2")) for script in SCRIPTS}
pickle.dump(found, open("found.pickle", "wb"))
"""


def run(program, folder):
    command = [sys.executable, "-B", "-c", program, TOOLS]
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr[-3000:]
    return pickle.loads((folder / "found.pickle").read_bytes())


@pytest.fixture(scope="module")
def found(tmp_path_factory):
    if not find_spec("tensorflow"):
        pytest.skip("no TensorFlow")
    return run(WITH_TENSORFLOW, tmp_path_factory.mktemp("pb2"))


@needs_scripts
def test_every_script_gives_what_googles_runtime_gives(found):
    assert found["ours"] == found["google"] != {}


@needs_scripts
def test_the_scripts_need_neither_protobuf_nor_tensorflow(found, tmp_path):
    assert run(WITH_NEITHER, tmp_path) == found["google"]


def test_each_module_has_the_names_of_tensorflows(found):
    assert len(found["names"]) > 40
    assert {module: missing for module, missing in found["names"].items() if missing} == {}


def test_tensorflows_helpers_take_the_messages(found):
    assert found["arrays"] == [[[1.5, 2.0]], [4, 4]]
    text, their_text, binary, their_binary = found["written"]
    assert (text, binary) == (their_text, their_binary)
    assert found["imported"] == [[1.5, 2.0]]
    assert found["mixed"]
