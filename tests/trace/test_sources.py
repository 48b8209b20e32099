"""Everything that `open_trace` takes as a source."""

import gzip
import io
import os
import zlib

import pytest

import tfmsg

from .reference import Reference
from .spaces import SAMPLE, bytes_of, column, event

DATA = SAMPLE.read_bytes()


class Trickle(io.RawIOBase):
    """A stream that cannot seek, and gives few bytes at a time."""

    def __init__(self, data):
        self._rest = io.BytesIO(data)

    def readable(self):
        return True

    def readinto(self, buffer):
        return self._rest.readinto(memoryview(buffer)[:1000])


def write(path, name="a"):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(bytes_of(event(name)))
    return path


def names_in(source, **options):
    return column(tfmsg.open_trace(source, **options).events(), "name")


def two_gzip_members(data):
    return gzip.compress(data[:1000]) + gzip.compress(data[1000:])


@pytest.mark.parametrize("pack", [bytes, gzip.compress, zlib.compress, two_gzip_members])
def test_every_kind_of_source_gives_the_same_events(pack, tmp_path):
    data, path = pack(DATA), tmp_path / "no suffix"
    path.write_bytes(data)
    expected = Reference(("", DATA)).events()
    with open(path, "rb") as file:
        in_memory = [data, bytearray(data), memoryview(data), io.BytesIO(data), Trickle(data)]
        for source in [path, str(path), [path], file, tfmsg.XSpace.read(path), *in_memory]:
            assert tfmsg.open_trace(source).events().to_pylist() == expected, type(source)


def test_compression_can_be_overridden():
    with pytest.raises(tfmsg.DecodeError):
        tfmsg.open_trace(gzip.compress(DATA), compression="none")
    with pytest.raises(tfmsg.DecodeError):
        tfmsg.open_trace(DATA, compression="gzip")


def test_inflating_stops_at_the_limit():
    packed = gzip.compress(DATA)
    assert tfmsg.open_trace(packed, limits=tfmsg.Limits(max_decompressed_bytes=len(DATA))).hosts
    with pytest.raises(tfmsg.LimitError, match="max_decompressed_bytes"):
        tfmsg.open_trace(packed, limits=tfmsg.Limits(max_decompressed_bytes=len(DATA) - 1))


def test_the_host_is_the_traces_own_else_the_files_else_unknown(tmp_path):
    path = write(tmp_path / "node.3.xplane.pb")
    assert tfmsg.open_trace(path).hosts == ["node.3"]
    assert tfmsg.open_trace(path.read_bytes()).hosts == ["unknown"]
    path.write_bytes(bytes_of(event("a"), host="own"))
    assert tfmsg.open_trace(path).hosts == ["own"]


def test_the_hosts_of_a_run_form_one_trace_without_the_files_beside_them(tmp_path):
    write(tmp_path / "h1.xplane.pb", "one")
    first = write(tmp_path / "h0.xplane.pb", "zero")
    (tmp_path / "h0.xplane.pb.gz").write_bytes(gzip.compress(first.read_bytes()))
    for name in ["ALL_HOSTS.op_stats_v2.pb", "h0.trace.json.gz", "._h0.xplane.pb"]:
        (tmp_path / name).write_bytes(b"\xff no trace")
    trace = tfmsg.open_trace(tmp_path)
    assert trace.hosts == ["h0", "h1"]
    assert column(trace.events(), "event_id") == [0, 1]
    assert column(trace.events(host="*1"), "name") == ["one"]


@pytest.mark.parametrize("below", ["", "train"])
def test_a_log_directory_gives_its_newest_run_or_the_one_named(tmp_path, below):
    runs = tmp_path / below / "plugins/profile"
    os.utime(write(runs / "2025_01_02_00_00_00/h.xplane.pb", "new"), (0, 0))
    write(runs / "2024_12_31_23_59_59/h.xplane.pb", "old")
    (runs / "2026_01_01_00_00_00").mkdir()
    assert names_in(tmp_path) == ["new"]
    assert names_in(tmp_path, run="2024_12_31_23_59_59") == ["old"]
    with pytest.raises(FileNotFoundError, match="absent.*2024_12_31_23_59_59"):
        tfmsg.open_trace(tmp_path, run="absent")


def test_runs_with_other_names_go_by_file_time(tmp_path):
    write(tmp_path / "plugins/profile/a/h.xplane.pb", "new")
    os.utime(write(tmp_path / "plugins/profile/b/h.xplane.pb", "old"), (0, 0))
    assert names_in(tmp_path) == ["new"]


def test_a_glob_has_literal_brackets(tmp_path):
    for name in ["[a]2", "[a]1", "a1"]:
        write(tmp_path / f"{name}.xplane.pb", name)
    assert names_in(tmp_path / "[a]?.*") == ["[a]1", "[a]2"]
    with pytest.raises(FileNotFoundError, match=r"b\*"):
        tfmsg.open_trace(tmp_path / "b*")


@pytest.mark.skipif(os.name == "nt", reason="Windows has no * in file names")
def test_an_existing_path_is_never_a_glob(tmp_path):
    write(tmp_path / "ab.pb", "other")
    assert names_in(write(tmp_path / "a*.pb", "itself")) == ["itself"]


@pytest.mark.parametrize(
    ("source", "options", "error", "text"),
    [
        (7, {}, TypeError, "int"),
        (io.StringIO(), {}, TypeError, "binary mode"),
        (tfmsg.GraphDef(), {}, TypeError, "GraphDef"),
        ([], {}, ValueError, "empty"),
        ("absent.xplane.pb", {}, FileNotFoundError, "absent.xplane.pb"),
        (SAMPLE, {"run": "x"}, ValueError, "log directory"),
        (SAMPLE, {"threads": 0}, ValueError, "threads"),
        (SAMPLE, {"compression": "lz4"}, ValueError, "lz4"),
    ],
)
def test_a_wrong_source_or_option_is_named(source, options, error, text):
    with pytest.raises(error, match=text):
        tfmsg.open_trace(source, **options)
