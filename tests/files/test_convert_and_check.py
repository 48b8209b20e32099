import json
import os
import shutil

from google.protobuf import json_format, text_format

import tfmsg
from oracle import google_class


def test_convert_goes_round_text_json_and_binary(recorded, model, tmp_path, run):
    text, as_json, binary = (tmp_path / name for name in ("a.pbtxt", "b.json", "c.pb"))
    assert run("convert", recorded / "tf2", text) == (0, "", "")
    assert run("convert", text, "-o", as_json) == (0, "", "")
    assert run("convert", as_json, binary) == (0, "", "")
    assert text_format.Parse(text.read_bytes(), type(model)()) == model
    assert json_format.Parse(as_json.read_bytes(), type(model)()) == model
    assert type(model).FromString(binary.read_bytes()) == model


def test_convert_says_when_unknown_fields_are_lost(tmp_path, run):
    (tmp_path / "in").write_bytes(b"\x12\x01a\xf8\x01\x01")
    status, _, errors = run(
        "convert", tmp_path / "in", tmp_path / "out", "--to", "json", "--type", "AssetFileDef"
    )
    assert (status, json.loads((tmp_path / "out").read_text())) == (0, {"filename": "a"})
    assert "fields outside the schema" in errors


def test_check_passes_over_foreign_files_of_a_folder_but_not_a_cut_model(recorded, tmp_path, run):
    folder = shutil.copytree(recorded / "tf2", tmp_path / "model")
    status, output, _ = run("check", folder)
    assert status == 0
    assert "words.txt: of no known type; not checked" in output
    assert run("check", folder / "assets/words.txt")[0] == 1
    os.truncate(folder / "saved_model.pb", 500)
    assert run("check", folder)[0] == 1


def test_a_message_with_tfrecord_in_its_name_is_no_record_file(recorded, tmp_path, run):
    path = shutil.copy(recorded / "tf2/saved_model.pb", tmp_path / "tfrecord_reader.pb")
    assert run("check", path) == (0, f"{path}: a tensorflow.SavedModel; ok\n", "")


def test_convert_names_the_options_that_suit_a_record_file(tmp_path, run):
    sequence = google_class("tensorflow.SequenceExample")()
    sequence.feature_lists.feature_list["x"].feature.add().int64_list.value.append(1)
    with tfmsg.RecordWriter(tmp_path / "in") as writer:
        writer.write(sequence.SerializeToString())
    command = "convert", tmp_path / "in", tmp_path / "out.jsonl"
    assert "needs --sequences" in run(*command)[2]
    assert run(*command, "--sequences", "--to", "text")[0] == 2
    assert run(*command, "--sequences")[0] == 0
