"""The TFRecord format, written out from its rules, and Examples from Google's runtime."""

import gzip
import itertools
import struct
import zlib

from oracle import google_class

Example = google_class("tensorflow.Example")
SequenceExample = google_class("tensorflow.SequenceExample")
Event = google_class("tensorflow.Event")

COMPRESSORS = {
    "none": bytes,
    "gzip": lambda data: gzip.compress(data, mtime=0),
    "zlib": zlib.compress,
}


def _crc_of_byte(crc):
    for _ in range(8):
        crc = crc >> 1 ^ 0x82F63B78 * (crc & 1)
    return crc


_CRC_TABLE = [_crc_of_byte(byte) for byte in range(256)]


def checksum(data):
    crc = 0xFFFFFFFF
    for byte in data:
        crc = _CRC_TABLE[(crc ^ byte) & 255] ^ crc >> 8
    crc ^= 0xFFFFFFFF
    return struct.pack("<I", ((crc >> 15 | crc << 17) + 0xA282EAD8) & 0xFFFFFFFF)


def header(length):
    return struct.pack("<Q", length) + checksum(struct.pack("<Q", length))


def frames(records):
    """A file's bytes, from bytes or Google's messages."""
    datas = (r if isinstance(r, bytes) else r.SerializeToString() for r in records)
    return b"".join(header(len(data)) + data + checksum(data) for data in datas)


def offsets(records):
    """Where each record starts, and where the last one ends."""
    return [0, *itertools.accumulate(len(frames([record])) for record in records)]


def flipped(data, position, mask=1):
    return data[:position] + bytes([data[position] ^ mask]) + data[position + 1 :]


def feature(values):
    """The first value tells the kind. None is a feature of no kind."""
    if values is None:
        return {}
    kind = {int: "int64_list", float: "float_list", bytes: "bytes_list"}[type(values[0])]
    return {kind: {"value": values}}


def example(**features):
    return Example(features={"feature": {name: feature(v) for name, v in features.items()}})


def values_of(feature):
    kind = feature.WhichOneof("kind")
    return kind and list(getattr(feature, kind).value)


def rows_of(messages):
    """What a table of Examples or SequenceExamples should hold, when no features are given."""
    rows, list_names = [], set()
    for message in messages:
        is_sequence = isinstance(message, SequenceExample)
        features = message.context if is_sequence else message.features
        row = {name: values_of(feature) for name, feature in features.feature.items()}
        if is_sequence:
            for name, steps in message.feature_lists.feature_list.items():
                list_names.add(name)
                row[name] = [values_of(feature) for feature in steps.feature]
        rows.append(row)
    names = sorted({name for row in rows for name in row} - list_names) + sorted(list_names)
    return [{name: row.get(name) for name in names} for row in rows]


def scalar_event(tag, step, value):
    summary = {"value": [{"tag": tag, "simple_value": value}]}
    return Event(wall_time=100.0 + step, step=step, summary=summary)
