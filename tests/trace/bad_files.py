"""What people hand to a trace reader by mistake: each file's bytes, and words of its cause."""

import gzip
import json
import struct

from oracle import google_class

from .spaces import SAMPLE, bytes_of, event


def _masked_crc32c(data):
    crc = 0xFFFFFFFF
    for byte in data:
        crc ^= byte
        for _ in range(8):
            crc = crc >> 1 ^ 0x82F63B78 * (crc & 1)
    crc ^= 0xFFFFFFFF
    return struct.pack("<I", ((crc >> 15 | crc << 17) + 0xA282EAD8) & 0xFFFFFFFF)


def _tfrecord(data):
    length = struct.pack("<Q", len(data))
    return length + _masked_crc32c(length) + data + _masked_crc32c(data)


def _graph(**fields):
    nodes = [{"name": "x", "op": "Const", "attr": {"dtype": {"type": 1}}}]
    return google_class("tensorflow.GraphDef")(node=nodes, **fields).SerializeToString()


_TRACE = SAMPLE.read_bytes()
_CHROME = json.dumps({"traceEvents": [{"ph": "X", "name": "a", "ts": 0, "dur": 1}]}).encode()
_LFS = b"version https://git-lfs.github.com/spec/v1\noid sha256:" + b"0" * 64 + b"\nsize 9\n"

BAD_FILES = {
    "empty": (b"", "empty.*2 GB"),
    "cut": (_TRACE[:-100], "ends|cut|truncated"),
    "cut gzip": (gzip.compress(_TRACE)[:-100], "ends|cut|truncated"),
    "corrupt name": (bytes_of(event("a")).replace(b"thread", b"thr\xffad"), "name.*UTF-8"),
    "lfs pointer": (_LFS, "Git LFS"),
    "replaced bytes": (_TRACE.decode(errors="replace").encode(), "text conversion"),
    "crlf": (_TRACE.replace(b"\n", b"\r\n"), "text conversion"),
    "chrome": (_CHROME, "Chrome JSON"),
    "chrome gzip": (gzip.compress(_CHROME), "Chrome JSON"),
    "riegeli": (bytes.fromhex("83af70d10d884a3f") + bytes(8) + b"\x40" + bytes(47), "Riegeli"),
    "tfrecord": (_tfrecord(_TRACE[:200]), "TFRecord"),
    "graph": (_graph(), "GraphDef"),
    "graph with versions": (_graph(versions={"producer": 27}), "GraphDef"),
}
