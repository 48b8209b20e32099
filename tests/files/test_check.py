import gzip
import os
import shutil
from pathlib import Path

import pytest

from oracle import corpus, google_class
from records.framed import example, frames, scalar_event

DATA = frames([example(id=[1])] * 20)
POINTER = b"version https://git-lfs.github.com/spec/v1\noid sha256:" + b"0" * 64 + b"\nsize 9\n"
LOST = {"zeroed": bytes(300), "empty": b"", "pointer": POINTER, "missing": None}
GRAPH = google_class("tensorflow.GraphDef")(node=[{"name": "x", "op": "NoOp"}] * 20)


@pytest.fixture(autouse=True)
def in_scratch(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def put(path, data):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    Path(path).unlink(missing_ok=True)
    if data is not None:
        Path(path).write_bytes(data)


def trace(**fields):
    space = google_class("tensorflow.profiler.XSpace")(planes=[{"name": "/host:CPU"}], **fields)
    return space.SerializeToString()


@pytest.mark.parametrize("lost", [*LOST, "page"])
@pytest.mark.parametrize(
    "pattern", ["train-{}-of-00003", "a.tfrecord-{}-of-00003", "v1.2_{}-of-00003.bin"]
)
def test_a_lost_shard_fails_its_set(pattern, lost, run):
    names = [pattern.format(f"{number:05}") for number in range(3)]
    for name in names:
        put(f"data/{name}", DATA)
    assert run("check", "data")[0] == 0
    put(f"data/{names[1]}", LOST.get(lost, b"<html>Not found</html>"))
    for sources in (["data"], ["data/*"], sorted(Path("data").iterdir())):
        status, output, _ = run("check", *sources)
        assert (status, names[1] in output, output.count("20 records; ok")) == (1, True, 2)
    assert run("check", f"data/{names[0]}")[0] == 0


@pytest.mark.parametrize("lost", LOST)
@pytest.mark.parametrize("first", [0, 1])
def test_a_set_of_another_format_passes_only_while_it_is_whole(first, lost, run):
    for number in (first, first + 1):
        put(last := f"data/w-{number:05}-of-00002.safetensors", b"\x02" + bytes(7) + b"{}")
    assert run("check", "data")[0] == 0
    put(last, LOST[lost])
    assert run("check", "data")[0] == 1


def test_a_zeroed_file_among_numbered_record_files_fails(run):
    put("data/part-0", DATA)
    put("data/part-1", bytes(300))
    assert run("check", "data")[0] == 1


def test_a_log_may_end_in_zeros_but_not_be_all_zeros(run):
    put("logs/events.out.tfevents.1", frames([scalar_event("loss", 0, 1.0)]) + bytes(300))
    assert run("check", "logs")[0] == 0
    put("logs/events.out.tfevents.1", bytes(300))
    assert run("check", "logs")[0] == 1


def test_a_compressed_shard_may_hold_no_record(run):
    put("data/a-00000-of-00001.gz", gzip.compress(b""))
    assert run("check", "data")[0] == 0


def test_only_the_first_missing_shards_of_a_huge_set_are_named(run):
    put("data/a-000000000-of-999999999", DATA)
    status, output, _ = run("check", "data")
    assert (status, output.count("is missing")) == (1, 11)


def test_what_cannot_be_read_is_a_fault_and_the_rest_is_checked(monkeypatch, run):
    for name in "abc":
        put(f"data/{name}/x.tfrecord", DATA)

    def listdir(folder, real=os.listdir):
        if os.path.basename(folder) == "b":
            raise PermissionError(13, "Permission denied", folder)
        return real(folder)

    monkeypatch.setattr(os, "listdir", listdir)
    status, output, _ = run("check", "nothing*", "data")
    assert (status, output.count("20 records; ok"), output.count("1 fault")) == (1, 2, 2)
    assert "b: Permission denied" in output


@pytest.mark.parametrize("name", ["tf2", "tf1", "text", "tag_sets"])
def test_a_fresh_model_passes(name, recorded, run):
    assert run("check", recorded / name)[0] == 0


@pytest.mark.parametrize(
    "folder", corpus("saved_model/*") + corpus("array_record") + corpus("graph")
)
def test_public_folders_pass(folder, run):
    assert run("check", folder)[0] == 0


@pytest.mark.parametrize("given", ["model", "model/saved_model.pb"])
@pytest.mark.parametrize(
    ("part", "lost"),
    [
        *(("assets/words.txt", lost) for lost in ("missing", "pointer")),
        *(("variables/variables.index", lost) for lost in LOST),
        *(("variables/variables.data-00000-of-00001", lost) for lost in LOST),
        *(("saved_model.pb", lost) for lost in ("zeroed", "empty", "pointer")),
    ],
)
def test_a_model_fails_without_a_part(given, part, lost, recorded, run):
    shutil.copytree(recorded / "tf2", "model")
    put(f"model/{part}", LOST[lost])
    status, output, _ = run("check", given)
    assert (status, Path(part).name in output) == (1, True)


@pytest.mark.parametrize("part", ["saved_model.pb", "variables/variables.index"])
def test_a_cut_part_fails_a_model(part, recorded, run):
    shutil.copytree(recorded / "tf2", "model")
    os.truncate(f"model/{part}", 100)
    assert run("check", "model")[0] == 1


def test_the_index_tells_how_many_shards_the_variables_have(recorded, run):
    shutil.copytree(recorded / "two_shards", "model")
    assert run("check", "model")[0] == 0
    os.unlink("model/variables/variables.data-00001-of-00002")
    status, output, _ = run("check", "model/saved_model.pb")
    assert (status, "data-00001-of-00002: this shard is missing" in output) == (1, True)


def test_a_foreign_file_passes_in_a_folder_but_not_by_name(recorded, run):
    assert "words.txt: of no known type; not checked" in run("check", recorded / "tf2")[1]
    assert run("check", recorded / "tf2/assets/words.txt")[0] == 1


def test_a_message_with_tfrecord_in_its_name_is_no_record_file(recorded, run):
    path = shutil.copy(recorded / "tf2/saved_model.pb", "tfrecord_reader.pb")
    assert run("check", path) == (0, f"{path}: a tensorflow.SavedModel; ok\n", "")


def test_the_side_files_of_models_and_logs_pass(run):
    keras = google_class("third_party.tensorflow.python.keras.protobuf.SavedMetadata")
    log = "events.out.tfevents.1.h"
    files = {
        log: frames([scalar_event("loss", 0, 1.0)]),
        f"{log}.csv": b"step,value\n0,1.0\n",
        "keras_metadata.pb": keras(nodes=[{"node_path": "root"}]).SerializeToString(),
        "projector_config.pbtxt": b'embeddings { tensor_name: "w" }\n',
        "label_map.pbtxt": b'item {\n  id: 1\n  name: "cat"\n}\n',
        "checkpoint": b'model_checkpoint_path: "ckpt-1"\n',
        "plugins/profile/r/h.xplane.pb": trace(),
        "plugins/profile/r/h.kernel_stats.pb": b"",
        "plugins/profile/r/h.overview_page.pb": b"\x12\x02\xff\xfe\x32\x04\x0a\x02ab",
    }
    if os.name != "nt":
        files[f"{log}:Zone.Identifier"] = b"[ZoneTransfer]\r\nZoneId=3\r\n"
    for name, data in files.items():
        put(f"logs/{name}", data)
    status, output, _ = run("check", "logs")
    assert (status, output.count("\n"), output.count("; ok")) == (0, len(files), 5), output


@pytest.mark.parametrize(
    ("name", "data"),
    [
        ("frozen.pb", GRAPH.SerializeToString()[:-3]),
        ("frozen.pb", GRAPH.SerializeToString()[:-1] + b"\xff"),
        ("frozen.binpb", GRAPH.SerializeToString()[:-3]),
        ("frozen.pb", b""),
        ("frozen.pb", bytes(99)),
        ("frozen.pbtxt", str(GRAPH).encode()[:-4]),
        ("frozen.pbtxt", b"<html>Not found</html>"),
        ("keras_metadata.pb", b"\x0a\x7fcut"),
    ],
    ids=["cut", "flipped", "cut binpb", "empty", "zeroed", "cut text", "page", "cut metadata"],
)
def test_a_damaged_message_is_not_taken_for_a_foreign_one(name, data, run):
    put(f"folder/{name}", data)
    assert run("check", "folder")[0] == 1


@pytest.mark.parametrize("name", ["h.xplane.pb", "renamed"])
@pytest.mark.parametrize(("field", "status"), [("errors", 1), ("warnings", 0)])
def test_the_profilers_own_words_are_shown(name, field, status, run):
    put(name, trace(**{field: ["900 events were dropped"]}))
    done = run("check", name)
    assert (done[0], "".join(done[1:]).count("900 events were dropped")) == (status, 1)
    assert "900 events were dropped" in run("convert", name, "out.pbtxt")[2]
    assert "900 events were dropped" in run("show", name, "--field", "planes")[2]
