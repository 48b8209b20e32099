"""Messages behave as Python values do."""

import copy
import enum
import gc
import inspect
import math
import pickle
import pydoc
from collections.abc import Mapping, Sequence

import pytest

import tfmsg
from tfmsg import AssetFileDef, CodeLocation, DataType, TensorInfo, XPlane, XStat

ASSET = AssetFileDef(filename="vocab.txt", tensor_info={"name": "a:0"})


def test_a_message_field_takes_a_message_a_builder_or_a_dict():
    info = TensorInfo(name="a:0")
    for given in (info, info.to_builder(), {"name": "a:0"}):
        assert AssetFileDef(tensor_info=given).to_bytes() == b"\x0a\x05\x0a\x03a:0"


def test_an_enum_takes_a_member_a_number_or_a_name():
    for given in (DataType.DT_STRING, 7, "DT_STRING"):
        assert TensorInfo(dtype=given).dtype is DataType.DT_STRING
    assert issubclass(DataType, enum.IntEnum)
    assert type(TensorInfo(dtype=999).dtype) is int


def test_an_unset_message_field_reads_as_the_default():
    assert AssetFileDef().tensor_info == TensorInfo.get_default_instance()
    assert not AssetFileDef().has_field("tensor_info")
    assert ASSET.tensor_info.which_oneof("encoding") == "name"


def test_replace_swaps_whole_fields_in_a_copy():
    assert ASSET.replace(tensor_info={"dtype": 1}).to_dict() == {
        "tensor_info": {"dtype": 1},
        "filename": "vocab.txt",
    }
    assert ASSET.tensor_info.name == "a:0"


def test_equality_and_hashes_go_by_content():
    assert len({ASSET, AssetFileDef.parse(ASSET.to_bytes()), AssetFileDef()}) == 2
    assert AssetFileDef() != CodeLocation()
    assert XStat(double_value=math.nan) == XStat(double_value=math.nan)
    assert XStat(double_value=0.0) != XStat(double_value=-0.0)
    assert XStat.parse(b"\x98\x06\x07") != XStat()
    one, other = (XPlane(stat_metadata={key: {} for key in keys}) for keys in ([1, 2], [2, 1]))
    assert (one, hash(one)) == (other, hash(other))


@pytest.mark.parametrize("duplicate", [copy.copy, copy.deepcopy])
def test_copies_are_equal_and_independent(duplicate):
    assert duplicate(ASSET) == ASSET
    builder = ASSET.to_builder()
    duplicate(builder).get_tensor_info_builder().set_name("b:0")
    assert builder.build() == ASSET


@pytest.mark.parametrize("protocol", range(2, pickle.HIGHEST_PROTOCOL + 1))
def test_messages_builders_classes_and_enums_pickle(protocol):
    nested = tfmsg.TensorShapeProto.Dim(size=3)
    for value in (ASSET, ASSET.tensor_info, nested, type(nested), DataType.DT_HALF):
        assert pickle.loads(pickle.dumps(value, protocol)) == value
    assert pickle.loads(pickle.dumps(ASSET.to_builder(), protocol)).build() == ASSET


def test_a_pickle_holds_the_type_name_and_the_wire_bytes():
    assert b"tensorflow.AssetFileDef" in pickle.dumps(ASSET)
    assert ASSET.to_bytes() in pickle.dumps(ASSET)


def test_match_takes_messages_lists_and_maps_apart():
    match XPlane(id=4, lines=[{"name": "a"}, {}], stat_metadata={1: {"name": "s"}}):
        case XPlane(4, lines=[first, *_], stat_metadata={1: tfmsg.XStatMetadata(name=stat)}):
            assert (first.name, stat) == ("a", "s")
        case _:
            pytest.fail("no match")


def test_a_repeated_field_is_a_sequence():
    plain = list("abcda")
    ids = CodeLocation(stack_frame_ids=plain).stack_frame_ids
    assert isinstance(ids, Sequence)
    for index in (0, -1, -5, slice(1, 3), slice(None, None, -2), slice(9, None)):
        assert ids[index] == plain[index]
    assert list(reversed(ids)) == plain[::-1]
    assert (ids.index("a", 1), ids.count("a"), "c" in ids, 3 in ids) == (4, 2, True, False)
    assert not CodeLocation().stack_frame_ids
    for index in (5, -6):
        with pytest.raises(IndexError):
            ids[index]


def test_a_map_field_is_a_mapping_in_key_order():
    plain = {key: tfmsg.XStatMetadata(id=key) for key in (-1, 2, 10)}
    entries = XPlane(stat_metadata=dict(reversed(plain.items()))).stat_metadata
    assert isinstance(entries, Mapping)
    assert entries == plain == dict(entries)
    assert list(entries.items()) == list(plain.items())
    assert (entries.get(3), entries.get(3, "x"), "2" in entries) == (None, "x", False)
    with pytest.raises(KeyError):
        entries[3]


def test_a_child_outlives_its_root():
    names = XPlane.parse(XPlane(lines=[{"name": "x" * 100}]).to_bytes()).lines
    gc.collect()
    assert names[0].name == "x" * 100


def test_what_is_read_from_a_builder_does_not_change_later():
    builder = ASSET.to_builder()
    before = builder.tensor_info
    builder.get_tensor_info_builder().set_name("b:0")
    assert before.name == "a:0"


def test_a_small_repr_evaluates_and_a_large_one_is_cut():
    assert eval(repr(ASSET), {"AssetFileDef": AssetFileDef, "TensorInfo": TensorInfo}) == ASSET
    large = XPlane(name="x" * 10**6, lines=[{"events": [{"metadata_id": 1}] * 300}] * 300)
    assert len(repr(large)) < 5000


def test_dir_and_help_show_fields_and_signatures():
    assert {"filename", "get_filename"} <= set(dir(ASSET))
    assert list(inspect.signature(AssetFileDef).parameters) == ["tensor_info", "filename"]
    assert list(inspect.signature(ASSET.to_builder().set_filename).parameters) == ["value"]
    page = pydoc.plain(pydoc.render_doc(AssetFileDef.Builder))
    assert "set_filename(self, value" in page
    assert "string filename = 2" in page


def test_types_are_found_by_name_and_by_package():
    from tfmsg.protos.xla import HloProto

    assert tfmsg.message_type("xla.HloProto") is HloProto
    with pytest.raises(KeyError, match="XSpace"):
        tfmsg.message_type("tensorflow.profiler.XSpaec")


def test_a_limit_may_be_any_object_with_an_index():
    class Seven:
        def __index__(self):
            return 7

    names = "max_depth", "max_decompressed_bytes", "max_decoded_bytes"
    given = tfmsg.Limits(**dict.fromkeys(names, Seven()))
    assert given == tfmsg.Limits(**dict.fromkeys(names, 7))
