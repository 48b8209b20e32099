"""Record files, from Google's runtime and the format's rules."""

import struct

from oracle import google_class

Example = google_class("tensorflow.Example")
Event = google_class("tensorflow.Event")


def _crc_of_byte(crc):
    for _ in range(8):
        crc = crc >> 1 ^ 0x82F63B78 * (crc & 1)
    return crc


_CRC_TABLE = [_crc_of_byte(byte) for byte in range(256)]


def _checked(data):
    crc = 0xFFFFFFFF
    for byte in data:
        crc = _CRC_TABLE[(crc ^ byte) & 0xFF] ^ crc >> 8
    crc ^= 0xFFFFFFFF
    return data + struct.pack("<I", ((crc >> 15 | crc << 17) + 0xA282EAD8) & 0xFFFFFFFF)


def framed(records):
    return b"".join(_checked(struct.pack("<Q", len(data))) + _checked(data) for data in records)


def example(**features):
    """A serialized Example. A feature with no values has no kind."""
    made = Example()
    kinds = {int: "int64_list", float: "float_list", bytes: "bytes_list"}
    for name, values in features.items():
        feature = made.features.feature[name]
        if values:
            getattr(feature, kinds[type(values[0])]).value.extend(values)
    return made.SerializeToString()


def scalar(tag, step, value):
    made = Event(step=step, wall_time=1000.5 + step)
    made.summary.value.add(tag=tag, simple_value=value)
    return made.SerializeToString()


def tensor_scalar(tag, step, value, *, is_first):
    """As TensorFlow 2 writes a scalar: only a tag's first event says that it is one."""
    made = Event(step=step, wall_time=1000.5 + step)
    entry = made.summary.value.add(tag=tag, tensor={"dtype": "DT_FLOAT", "float_val": [value]})
    if is_first:
        entry.metadata.plugin_data.plugin_name = "scalars"
    return made.SerializeToString()
