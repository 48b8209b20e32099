"""An `xplane_pb2.py` that makes the calls which a module from protoc makes."""

from benchmarks import upb

TEMPLATE = """\
from google.protobuf import descriptor, descriptor_pool, runtime_version, symbol_database
from google.protobuf.internal import builder

runtime_version.ValidateProtobufRuntimeVersion(
    runtime_version.Domain.PUBLIC, {major}, 0, 0, "", {name!r}
)
_sym_db = symbol_database.Default()
DESCRIPTOR = descriptor_pool.Default().AddSerializedFile({serialized!r})
builder.BuildMessageAndEnumDescriptors(DESCRIPTOR, globals())
builder.BuildTopDescriptorsAndMessages(DESCRIPTOR, "xplane_pb2", globals())
"""


def source() -> str:
    from google.protobuf import runtime_version

    file = upb.message_type(upb.XSPACE).DESCRIPTOR.file
    return TEMPLATE.format(
        major=runtime_version.MAJOR, name=file.name, serialized=file.serialized_pb
    )
