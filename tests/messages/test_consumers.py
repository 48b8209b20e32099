"""TensorFlow and XProf accept what builders make. Each runs in a process of its own."""

import importlib.util
import json
import subprocess
import sys

import pytest

from tfmsg import SavedModel, XSpace

SAVE = """
import sys, tensorflow as tf
model = tf.Module()
model.vocabulary = tf.saved_model.Asset(sys.argv[2])
model.read = tf.function(lambda: tf.io.read_file(model.vocabulary), input_signature=[])
tf.saved_model.save(model, sys.argv[1])
"""
LOAD = """
import sys, tensorflow as tf
print(tf.saved_model.load(sys.argv[1]).read().numpy().decode())
"""
CONVERT = """
import sys
from xprof.convert import raw_to_tool_data
data, _ = raw_to_tool_data.xspace_to_tool_data([sys.argv[1]], "trace_viewer", {})
open(sys.argv[2], "wb").write(data if isinstance(data, bytes) else data.encode())
"""


def needs(module):
    return pytest.mark.skipif(not importlib.util.find_spec(module), reason=f"no {module}")


def run(script, *arguments):
    command = [sys.executable, "-c", script, *map(str, arguments)]
    result = subprocess.run(command, capture_output=True, text=True, check=False)
    assert result.returncode == 0, result.stderr
    return result.stdout


@needs("tensorflow")
def test_tensorflow_runs_a_model_whose_asset_a_builder_renamed(tmp_path):
    model = tmp_path / "model"
    (tmp_path / "old.txt").write_text("alpha beta")
    run(SAVE, model, tmp_path / "old.txt")
    (tmp_path / "old.txt").unlink()
    (model / "assets/old.txt").rename(model / "assets/new.txt")

    builder = SavedModel.read(model / "saved_model.pb").to_builder()
    builder.get_meta_graphs_builder(0).get_asset_file_def_builder(0).set_filename("new.txt")
    builder.build().write(model / "saved_model.pb")
    assert run(LOAD, model).strip() == "alpha beta"


@needs("xprof")
def test_xprof_opens_a_trace_made_with_builders(tmp_path):
    space = XSpace.new_builder().add_hostnames("host")
    plane = space.add_planes_builder().set_name("/host:CPU")
    plane.put_stat_metadata_builder_if_absent(1).set_id(1).set_name("rows")
    line = plane.add_lines_builder().set_id(1).set_name("main")
    for id, name in [(1, "load"), (2, "train")]:
        plane.put_event_metadata_builder_if_absent(id).set_id(id).set_name(name)
        event = line.add_events_builder().set_metadata_id(id)
        event.set_offset_ps(id * 10_000_000).set_duration_ps(id * 2_000_000)
        event.add_stats_builder().set_metadata_id(1).set_int64_value(id * 100)
    space.build().write(tmp_path / "host.xplane.pb")

    run(CONVERT, tmp_path / "host.xplane.pb", tmp_path / "trace.json")
    events = json.loads((tmp_path / "trace.json").read_text())["traceEvents"]
    spans = [(e["name"], e["ts"], e["dur"], e["args"]["rows"]) for e in events if "dur" in e]
    assert sorted(spans) == [("load", 10, 2, "100"), ("train", 20, 4, "200")]
