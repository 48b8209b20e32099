"""Messages to and from files, streams and Google's runtime."""

import gzip
import io
import json
import pickle
import zlib

import pytest
from google.protobuf import json_format, proto, text_format

import tfmsg
from oracle import google_class, pool
from tfmsg import Any, CodeLocation, UnknownFieldSet, XStatMetadata

Google = google_class("tensorflow.profiler.XStatMetadata")
FIELDS = {"id": 7, "name": "é" * 100}
OURS, THEIRS = XStatMetadata(**FIELDS), Google(**FIELDS)
READERS = {
    ".pb": Google.FromString,
    ".json": lambda data: json_format.Parse(data, Google()),
    **dict.fromkeys(
        [".pbtxt", ".textproto", ".txtpb"], lambda data: text_format.Parse(data, Google())
    ),
}


@pytest.mark.parametrize("suffix", READERS)
@pytest.mark.parametrize("zipped", ["", ".gz"])
def test_the_extension_picks_the_format(tmp_path, suffix, zipped):
    path = tmp_path / f"stat{suffix}{zipped}"
    OURS.write(path)
    data = gzip.decompress(path.read_bytes()) if zipped else path.read_bytes()
    assert READERS[suffix](data) == THEIRS
    with path.open("rb") as file:
        assert XStatMetadata.read(path) == XStatMetadata.read(file) == OURS
    assert list(tmp_path.iterdir()) == [path]


def test_format_overrides_the_extension(tmp_path):
    path = tmp_path / "stat.json"
    OURS.write(path, format="text")
    assert text_format.Parse(path.read_bytes(), Google()) == THEIRS
    assert XStatMetadata.read(str(path), format="text") == OURS


@pytest.mark.parametrize("compress", [gzip.compress, zlib.compress])
def test_read_finds_compression_from_the_content_and_parse_does_not(compress):
    data = compress(THEIRS.SerializeToString())
    assert XStatMetadata.read(data) == XStatMetadata.read(io.BytesIO(data)) == OURS
    with pytest.raises(tfmsg.DecodeError):
        XStatMetadata.parse(data)
    with pytest.raises(tfmsg.LimitError):
        XStatMetadata.read(data, limits=tfmsg.Limits(max_decompressed_bytes=100))


@pytest.mark.parametrize("rest", [b"", b"\x12\x01a"])
def test_a_message_that_starts_like_zlib_is_read_as_plain(rest):
    assert XStatMetadata.read(b"\x08\x1d" + rest).id == 29


def test_a_failed_write_leaves_the_old_file(tmp_path):
    path = tmp_path / "any.json"
    path.write_text("old")
    with pytest.raises(ValueError, match="no.Such"):
        Any(type_url="x/no.Such").write(path)
    assert (list(tmp_path.iterdir()), path.read_text()) == ([path], "old")


def test_an_error_gives_the_file_the_field_and_the_offset_and_pickles(tmp_path):
    path = tmp_path / "stat.pb"
    path.write_bytes(b"\x08\x07\x12\x02a\xff")
    with pytest.raises(tfmsg.DecodeError, match=r"stat\.pb.*XStatMetadata\.name") as caught:
        XStatMetadata.read(path)
    error = pickle.loads(pickle.dumps(caught.value))
    assert (error.path, error.field, error.offset) == (str(path), "XStatMetadata.name", 5)
    with pytest.raises(FileNotFoundError, match="absent"):
        XStatMetadata.read(tmp_path / "absent.pb")


def test_delimited_streams_are_googles():
    ours, theirs = io.BytesIO(), io.BytesIO()
    for fields in (FIELDS, {}, FIELDS):
        XStatMetadata(**fields).write_delimited_to(ours)
        proto.serialize_length_prefixed(Google(**fields), theirs)
    assert ours.getvalue() == theirs.getvalue()
    theirs.seek(0)
    read = [XStatMetadata.parse_delimited_from(theirs) for _ in range(4)]
    assert read == [OURS, XStatMetadata(), OURS, None]


@pytest.mark.parametrize("data", [b"\x80", b"\x05\x08\x01", b"\xff" * 8 + b"\x7f\x08"])
def test_a_cut_delimited_stream_is_truncated_and_merges_nothing(data):
    builder = OURS.to_builder()
    with pytest.raises(tfmsg.TruncatedError):
        builder.merge_delimited_from(io.BytesIO(data))
    assert builder.build() == OURS


def test_unknown_fields_survive_builders_but_not_text_json_or_dicts():
    unknown = bytes.fromhex("980607 a1060100000000000000 aa060178 b3060801b406 bd0602000000")
    message = XStatMetadata.parse(unknown + b"\x08\x01")
    assert message.to_builder().set_id(2).build().to_bytes() == b"\x08\x02" + unknown
    assert message.replace(id=2).to_bytes() == b"\x08\x02" + unknown
    assert list(message.get_unknown_fields()) == [
        *[(99, 0, 7), (100, 1, 1), (101, 2, b"x")],
        *[(102, 3, UnknownFieldSet.parse(b"\x08\x01")), (103, 5, 2)],
    ]
    assert message.get_unknown_fields().to_bytes() == unknown
    assert (message.to_text(), message.to_dict()) == ("id: 1\n", {"id": 1})
    assert json.loads(message.to_json()) == {"id": "1"}


def test_any_packs_as_google_does():
    theirs = google_class("google.protobuf.Any")()
    theirs.Pack(THEIRS)
    packed = Any.pack(OURS)
    assert packed.to_bytes() == theirs.SerializeToString()
    assert packed.unpack() == OURS
    assert json.loads(packed.to_json()) == json_format.MessageToDict(theirs, descriptor_pool=pool())
    with pytest.raises(tfmsg.DecodeError, match="no.Such"):
        Any(type_url="x/no.Such").unpack()


def test_googles_messages_convert_both_ways_when_the_type_is_the_same():
    assert XStatMetadata.from_protobuf(THEIRS) == OURS
    assert OURS.to_protobuf(Google) == THEIRS
    with pytest.raises(TypeError, match="CodeLocation.*XStatMetadata"):
        CodeLocation.from_protobuf(THEIRS)
    with pytest.raises(TypeError, match="CodeLocation.*XStatMetadata"):
        CodeLocation().to_protobuf(Google)
