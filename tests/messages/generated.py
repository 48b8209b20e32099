"""Random values and messages on Google's runtime, for any type of the schema."""

import math
import struct

from google.protobuf.descriptor import FieldDescriptor as Field

from oracle import google_class

_INTEGERS = {
    Field.CPPTYPE_INT32: (-(2**31), 2**31 - 1),
    Field.CPPTYPE_INT64: (-(2**63), 2**63 - 1),
    Field.CPPTYPE_UINT32: (0, 2**32 - 1),
    Field.CPPTYPE_UINT64: (0, 2**64 - 1),
}
_FLOATS = [0.0, -0.0, 0.1, 1.0, 1e16, 1e-5, 1e-45, math.inf, -math.inf, math.nan]
_CHARACTERS = "az09 _\"'\\\n\r\t\0\x7f#<{é\u2028日😀"


def is_map(field):
    return field.message_type is not None and field.message_type.GetOptions().map_entry


def map_fields(field):
    return field.message_type.fields_by_name["key"], field.message_type.fields_by_name["value"]


def random_value(random, field, depth):
    """One value of a field, often an extreme one."""
    if field.message_type:
        return random_message(random, field.message_type.full_name, depth - 1)
    if field.enum_type:
        undeclared = [] if field.enum_type.is_closed else [-7, 12345]
        return random.choice([value.number for value in field.enum_type.values] + undeclared)
    if field.cpp_type in _INTEGERS:
        low, high = _INTEGERS[field.cpp_type]
        return random.choice([0, 1, 128, low, high, random.randint(low, high)])
    if field.type == Field.TYPE_BOOL:
        return random.random() < 0.7
    if field.type == Field.TYPE_BYTES:
        return random.randbytes(random.randrange(6))
    if field.type == Field.TYPE_STRING:
        return "".join(random.choices(_CHARACTERS, k=random.randrange(6)))
    code = "f" if field.type == Field.TYPE_FLOAT else "d"
    (number,) = struct.unpack(code, random.randbytes(struct.calcsize(code)))
    # Text has one spelling for all NaNs, so keep to the usual one.
    return random.choice(_FLOATS) if math.isnan(number) or random.random() < 0.5 else number


def assign(message, field, value):
    if field.message_type:
        getattr(message, field.name).SetInParent()
        getattr(message, field.name).CopyFrom(value)
    else:
        setattr(message, field.name, value)


def put(message, field, key, value):
    if map_fields(field)[1].message_type:
        getattr(message, field.name)[key].CopyFrom(value)
    else:
        getattr(message, field.name)[key] = value


def random_message(random, full_name, depth=2):
    """A message whose maps have at most one entry, so that its bytes have a single order."""
    message = google_class(full_name)()
    fields = message.DESCRIPTOR.fields
    if full_name == "google.protobuf.Any":
        message.Pack(random_message(random, "tensorflow.CodeLocation"))
    elif full_name in ("google.protobuf.Duration", "google.protobuf.Timestamp"):
        message.FromNanoseconds(random.randint(-(10**9), 10**9) * 1000 ** random.randrange(4))
    elif depth >= 0:
        for field in random.sample(list(fields), min(len(fields), 3 + 20 * max(depth - 1, 0))):
            if is_map(field):
                put(message, field, *(random_value(random, f, depth) for f in map_fields(field)))
            elif field.is_repeated:
                values = [random_value(random, field, depth) for _ in range(random.randrange(3))]
                getattr(message, field.name).extend(values)
            elif random.random() < 0.8:
                assign(message, field, random_value(random, field, depth))
    return message


def canonical(message):
    return message.SerializeToString(deterministic=True)


def same(ours, theirs):
    """Whether a tfmsg message holds what a Google one does, whatever the order of map entries."""
    return canonical(type(theirs).FromString(ours.to_bytes())) == canonical(theirs)
