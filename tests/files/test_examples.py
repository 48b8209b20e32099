import importlib.util
import runpy
import shutil
import subprocess
import sys
from collections import Counter
from pathlib import Path

import pytest

from oracle import ROOT, google_class

RECORDER = Path(__file__).with_name("tensorflow_side.py")


@pytest.fixture
def example(monkeypatch, capsys):
    def example(name, *arguments):
        monkeypatch.setattr(sys, "argv", [name, *map(str, arguments)])
        runpy.run_path(str(ROOT / "examples" / name), run_name="__main__")
        return capsys.readouterr().out

    return example


def test_list_stats_counts_each_stat_by_name(example):
    path = ROOT / "examples/sample.xplane.pb"
    expected = Counter(
        f"{plane.name}\t{plane.stat_metadata[stat.metadata_id].name}"
        for plane in google_class("tensorflow.profiler.XSpace").FromString(path.read_bytes()).planes
        for line in plane.lines
        for event in line.events
        for stat in event.stats
    )
    lines = example("list_stats.py", path).splitlines()
    assert lines
    assert sorted(lines) == sorted(f"{stat}\t{count}" for stat, count in expected.items())


def test_print_source_gives_the_program_that_ran(example, recorded):
    heading, *lines = example("print_source.py", recorded / "SHAPE", RECORDER.name).splitlines()
    assert heading.endswith(str(RECORDER))
    assert "\n".join(line[5:] for line in lines).strip() == RECORDER.read_text().strip()


def test_locate_op_gives_the_stack_that_tensorflow_reads(example, recorded, answers):
    output = example("locate_op.py", recorded / "FULL_HEALTH", "Log")
    frames = [line for line in output.splitlines() if line.startswith("  File ")]
    stack = answers["FULL_HEALTH"][0][-1]
    assert frames == [f'  File "{path}", line {line}, in {name}' for path, line, name, _ in stack]
    assert "return tf.math.log(x) * 2.0" in output


def test_rename_asset_changes_the_file_and_its_definition_alone(example, recorded, tmp_path):
    folder = shutil.copytree(recorded / "tf2", tmp_path / "model")
    parse = google_class("tensorflow.SavedModel").FromString
    expected = parse((folder / "saved_model.pb").read_bytes())
    expected.meta_graphs[0].asset_file_def[0].filename = "trees.txt"
    example("rename_asset.py", folder, "words.txt", "trees.txt")
    assert parse((folder / "saved_model.pb").read_bytes()) == expected
    assert [file.name for file in (folder / "assets").iterdir()] == ["trees.txt"]


def test_record_critical_section_writes_what_googles_runtime_reads(example, tmp_path):
    meta_graph = google_class("tensorflow.MetaGraphDef")
    source, target = tmp_path / "in.meta", tmp_path / "out.meta"
    graph = {"node": [{"name": "add", "op": "AssignAddVariableOp"}]}
    source.write_bytes(meta_graph(graph_def=graph).SerializeToString())
    output = example("record_critical_section.py", source, "add", target)
    expected = google_class("tensorflow.CriticalSectionExecutionDef")(
        execute_in_critical_section_name="add", exclusive_resource_access=True
    )
    collections = meta_graph.FromString(target.read_bytes()).collection_def
    assert collections["critical_section_executions"].bytes_list.value == [
        expected.SerializeToString()
    ]
    assert output == str(expected)


@pytest.mark.skipif(not importlib.util.find_spec("mypy"), reason="mypy is not installed")
def test_the_examples_pass_strict_type_checks():
    scripts = [path for path in ROOT.glob("examples/*.py") if "import jax" not in path.read_text()]
    command = [sys.executable, "-m", "mypy", "--strict", *scripts]
    done = subprocess.run(command, cwd=ROOT, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout
