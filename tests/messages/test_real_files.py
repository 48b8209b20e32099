"""Graphs and SavedModels that TensorFlow wrote."""

import json

import pytest
from google.protobuf import json_format, text_format

import tfmsg
from messages.generated import same
from oracle import corpus, google_class, pool

FILES = [*corpus("graph/*"), *corpus("saved_model/*/*.pb")]


@pytest.fixture(scope="module", params=FILES)
def pair(request):
    path = request.param
    name = {"saved_model.pb": "SavedModel", "fingerprint.pb": "FingerprintDef"}.get(
        path.name, "MetaGraphDef" if path.suffix == ".meta" else "GraphDef"
    )
    theirs = google_class(f"tensorflow.{name}")()
    if path.suffix == ".pbtxt":
        text_format.Parse(path.read_text(encoding="utf-8"), theirs, descriptor_pool=pool())
    else:
        theirs.ParseFromString(path.read_bytes())
    return getattr(tfmsg, name).read(path), theirs


def test_a_file_reads_as_google_reads_it(pair):
    assert same(*pair)


def test_text_is_googles(pair):
    ours, theirs = pair
    expected = text_format.MessageToString(theirs, descriptor_pool=pool())
    assert ours.to_text().split("\n") == expected.split("\n")


def test_json_is_googles(pair):
    ours, theirs = pair
    assert json.loads(ours.to_json()) == json_format.MessageToDict(theirs, descriptor_pool=pool())


@pytest.mark.parametrize("suffix", [".pb", ".pbtxt", ".json", ".pb.gz"])
def test_a_file_comes_back_equal_from_each_format(pair, suffix, tmp_path):
    ours, _ = pair
    ours.write(tmp_path / f"copy{suffix}")
    assert type(ours).read(tmp_path / f"copy{suffix}") == ours


def test_a_file_comes_back_equal_from_a_dict(pair):
    ours, _ = pair
    assert type(ours).from_dict(ours.to_dict()) == ours
