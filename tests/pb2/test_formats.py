"""`text_format`, `json_format` and `str` against Google's, which also run on these classes."""

import io
import itertools
import json

import numpy as np
import pytest
from google.protobuf import json_format as google_json
from google.protobuf import text_format as google_text
from hypothesis import given, settings
from hypothesis import strategies as st

from oracle import google_class, pool
from tfmsg import _native
from tfmsg.pb2 import any_pb2, json_format, text_format

MODEL = "tensorflow.MetaGraphDef"
TEXT = r"""
meta_info_def { tags: ["a {", "é }"] any_info {
  [type.googleapis.com/tensorflow.VersionDef] { producer: 3 bad_consumers: [1, 2] } } }
graph_def {
  node { name: "n\n" attr { key: "" value {} } attr { key: "l" value { list {
    s: ["\377", "b"] i: [9007199254740993, 1] f: [0.1, 1, inf] b: true type: [DT_HALF, 999] } } } }
  node {}
  versions { producer: 1 }
}
saver_def { version: V2 }
"""


def pair(name=MODEL, text=TEXT):
    theirs = google_text.Parse(text, google_class(name)(), descriptor_pool=pool())
    return _native.mutable_type(name).from_protobuf(theirs), theirs


def choices(**options):
    return [dict(zip(options, one, strict=True)) for one in itertools.product(*options.values())]


def test_text_is_googles_in_every_style():
    ours, theirs = pair()
    flags = "as_utf8 as_one_line use_short_repeated_primitives pointy_brackets force_colon"
    flags = dict.fromkeys([*flags.split(), "use_field_number"], (False, True))
    for style in choices(indent=(0, 3), **flags):
        expected = google_text.MessageToString(theirs, descriptor_pool=pool(), **style)
        assert text_format.MessageToString(ours, **style) == expected, style
        printed, expected = io.StringIO(), io.StringIO()
        text_format.PrintMessage(ours, printed, **style)
        google_text.PrintMessage(theirs, expected, descriptor_pool=pool(), **style)
        assert printed.getvalue() == expected.getvalue(), style


def test_the_rare_options_go_to_googles_printer():
    ours, theirs = pair()
    for message in (ours, theirs):
        message.MergeFromString(b"\xf8\x7f\x07")
    style = {"print_unknown_fields": True, "use_index_order": True}
    expected = google_text.MessageToString(theirs, descriptor_pool=pool(), **style)
    assert text_format.MessageToString(ours, **style) == expected


def test_str_is_upbs():
    for ours, theirs in (pair(), pair("tensorflow.ConfigProto", "device_count { key: '' }")):
        assert (str(ours), repr(ours)) == (str(theirs), repr(theirs))


@settings(derandomize=True, database=None, deadline=None)
@given(st.lists(st.floats()), st.lists(st.floats(width=32)), st.text(), st.binary())
def test_str_has_upbs_numbers_and_escapes(doubles, floats, text, data):
    round_numbers = [0.1, 1e-5, 1e-4, 123456.0, 1234567.0, 1e15, 1e16]
    fields = {"double_val": doubles + round_numbers, "float_val": floats + round_numbers}
    fields |= {"string_val": [data], "tensor_shape": {"dim": [{"name": text}]}}
    name = "tensorflow.TensorProto"
    assert str(_native.mutable_type(name)(**fields)) == str(google_class(name)(**fields))


def test_json_is_googles_in_every_style():
    ours, theirs = pair()
    flags = "preserving_proto_field_name use_integers_for_enums unquote_int64_if_possible"
    flags = dict.fromkeys([*flags.split(), "always_print_fields_with_no_presence"], (False, True))
    for style in choices(**flags):
        expected = google_json.MessageToDict(theirs, descriptor_pool=pool(), **style)
        assert json_format.MessageToDict(ours, **style) == expected, style
        # No map, whose order is free.
        for part in ("meta_info_def", "saver_def"):
            for layout in choices(
                indent=(None, 0, 2), ensure_ascii=(False, True), sort_keys=(False, True)
            ):
                options = style | layout | {"descriptor_pool": pool()}
                expected = google_json.MessageToJson(getattr(theirs, part), **options)
                assert json_format.MessageToJson(getattr(ours, part), **options) == expected


def outcome(module, function, given, message, **options):
    try:
        assert (
            getattr(module, function)(given, message, descriptor_pool=pool(), **options) is message
        )
    except module.ParseError as error:
        return "refused", error.GetLine() if hasattr(error, "GetLine") else None
    return google_class(MODEL).FromString(message.SerializeToString())


@pytest.mark.parametrize("function", ["Parse", "Merge"])
@pytest.mark.parametrize("start", ["", TEXT])
@pytest.mark.parametrize(
    ("text", "options"),
    [
        (TEXT, {}),
        ("graph_def { versions { producer: 0 } }", {}),
        ("graph_def { node { attr { key: 'a' value { list { i: 1 } i: 2 list { i: 3 } } } } }", {}),
        (b"\n\nsaver_def { max_to_keep: 1\n max_to_keep: 2 }", {}),
        ("later { a: [1] b { c: 'x' } } asset_file_def {}", {"allow_unknown_field": True}),
        ("2 { 1 { 5 { 1: 'k' 2 { 3: 7 } } } }", {"allow_field_number": True}),
        ("2 {}", {}),
        ("asset_file_def {\n", {}),
        ("asset_file_def { tensor_info {} }", {"max_recursion_depth": 2}),
        ("asset_file_def { tensor_info {} }", {"max_recursion_depth": 3}),
    ],
)
def test_text_is_read_into_a_message_as_by_google(function, start, text, options):
    ours, theirs = pair(text=start)
    before, expected = (
        ours.SerializeToString(),
        outcome(google_text, function, text, theirs, **options),
    )
    found = outcome(text_format, function, text, ours, **options)
    if expected == ("refused", None):
        found = found[0], None
    assert found == expected
    assert not isinstance(found, tuple) or ours.SerializeToString() == before


@pytest.mark.parametrize("start", ["", TEXT])
@pytest.mark.parametrize(
    ("value", "options"),
    [
        ({}, {}),
        ({"graphDef": {"node": [{"name": "only"}], "versions": {"producer": 0}}}, {}),
        ({"graph_def": {"node": []}, "saverDef": None}, {}),
        ({"metaInfoDef": {"anyInfo": {"@type": "a/tensorflow.VersionDef", "producer": 9}}}, {}),
        ({"saverDef": {"version": "V9", "later": 1}}, {"ignore_unknown_fields": True}),
        ({"saverDef": {"version": "LEGACY", "maxToKeep": np.int64(2)}}, {}),
        ({"collectionDef": {"k": {"bytesList": {"value": [b"/wA="]}}}}, {}),
        ({"saverDef": {"maxToKeep": 1, "later": 1}}, {}),
        ({"saverDef": {"maxToKeep": "x"}}, {}),
    ],
)
def test_json_is_read_into_a_message_as_by_google(start, value, options):
    ours, theirs = pair(text=start)
    before, found = (
        ours.SerializeToString(),
        outcome(json_format, "ParseDict", value, ours, **options),
    )
    assert found == outcome(google_json, "ParseDict", value, theirs, **options)
    assert not isinstance(found, tuple) or ours.SerializeToString() == before


def test_handles_see_what_text_adds():
    for (graph, _), module in ((pair(), text_format), (pair()[::-1], google_text)):
        graph = graph.graph_def
        nodes, first, library = graph.node, graph.node[0], graph.library
        module.Merge("# nothing", graph.debug_info)
        module.MergeLines(io.StringIO("node { name: 'c' }\nlibrary { function {} }\n"), graph)
        first.op = "Live"
        assert (len(nodes), graph.node[0].op, len(library.function)) == (3, "Live", 1)
        assert not graph.HasField("debug_info")


def test_googles_modules_work_on_these_classes():
    ours, theirs = pair()
    options = {"descriptor_pool": pool()}
    text = google_text.MessageToString(theirs, **options)
    assert google_text.MessageToString(ours, **options) == text
    assert google_text.Parse(text, type(ours)(), **options) == ours
    value = google_json.MessageToDict(theirs, **options)
    assert google_json.MessageToDict(ours, **options) == value
    assert google_json.ParseDict(value, type(ours)(), **options) == ours
    ours, theirs = pair("tensorflow.ConfigProto", "device_count { key: 'GPU' }")
    assert google_text.MessageToString(ours) == google_text.MessageToString(theirs)
    assert google_text.Parse("device_count { key: 'GPU' }", type(ours)()) == ours


def test_these_modules_work_on_googles_classes():
    theirs = pair()[1].graph_def
    assert text_format.Parse(text_format.MessageToString(theirs), type(theirs)()) == theirs
    assert json_format.Parse(json_format.MessageToJson(theirs), type(theirs)()) == theirs
    with pytest.raises(text_format.ParseError):
        text_format.Merge("no: 1", theirs)
    with pytest.raises(json_format.ParseError):
        json_format.Parse(json.dumps({"no": 1}), theirs)


def test_an_any_of_an_unknown_type_has_no_json():
    with pytest.raises(json_format.SerializeToJsonError):
        json_format.MessageToDict(any_pb2.Any(type_url="a/b.C", value=b"x"))
