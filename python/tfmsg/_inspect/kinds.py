"""Tells what kind of file something is, from its first bytes and its name."""

import enum
import re
from typing import NamedTuple

from tfmsg import _native
from tfmsg._formats import Format, format_of
from tfmsg._records.files import SIDE_NAME
from tfmsg._storage import Location

# The names that TensorFlow, Keras and XLA give to files of one message.
_FIXED_NAMES = {
    r".*xplane\.(pb|riegeli)": "tensorflow.profiler.XSpace",
    r"saved_model\.pb(txt)?": "tensorflow.SavedModel",
    r"fingerprint\.pb": "tensorflow.FingerprintDef",
    r"graph\.pb(txt)?": "tensorflow.GraphDef",
    r".*\.meta": "tensorflow.MetaGraphDef",
    r"saved_model_debug_info\.pb": "tensorflow.GraphDebugInfo",
    r"keras_metadata\.pb": "third_party.tensorflow.python.keras.protobuf.SavedMetadata",
    r"projector_config\.pbtxt": "third_party.tensorflow.python.keras.protobuf.ProjectorConfig",
    r"checkpoint": "tensorflow.CheckpointState",
    r"ops(_history.*)?\.pb(txt)?": "tensorflow.OpList",
    r"api_def_.*\.pbtxt": "tensorflow.ApiDefs",
    r".*\.hlo(_proto)?\.pb(txt)?": "xla.HloProto",
}
_RECORD_NAME = r"tfrec|tfevents|tfdbg_events|\.records?$"


class Kind(enum.Enum):
    RECORDS = enum.auto()
    TRACE = enum.auto()
    PARQUET = enum.auto()
    # Named as one message is.
    MESSAGE = enum.auto()
    # A note, an index or an export beside the data.
    SIDE_FILE = enum.auto()
    UNKNOWN = enum.auto()


class Shard(NamedTuple):
    """The parts of a name such as `train-00003-of-00008.tfrecord`."""

    prefix: str
    number: str
    total: str
    suffix: str

    def named(self, number: int) -> str:
        return f"{self.prefix}{number:0{len(self.number)}}-of-{self.total}{self.suffix}"


def shard_of(file_name: str) -> Shard | None:
    found = re.fullmatch(r"(.*\D|)([0-9]{1,9})-of-([0-9]{1,9})(\.[\w.]+|)", file_name)
    return Shard(*found.groups()) if found else None


def plain_name(file_name: str) -> str:
    """In lower case, and without what compression adds."""
    return file_name.lower().removesuffix(".gz").removesuffix(".zlib")


def format_by_name(file_name: str) -> Format | None:
    """Also of a name that is only a suffix, as `"$name.pb"` is when the variable is unset."""
    return format_of(f"_{file_name}")


def type_by_name(file_name: str) -> type[_native.Message] | None:
    name = plain_name(file_name)
    fitting = (full for fixed, full in _FIXED_NAMES.items() if re.fullmatch(fixed, name))
    return next(map(_native.message_type, fitting), None)


def kind_by_name(file_name: str) -> Kind:
    name = plain_name(file_name)
    if shard := shard_of(name):
        name = shard.prefix.rstrip("-_.") + shard.suffix
    if name.endswith(("xplane.pb", "xplane.riegeli")):
        return Kind.TRACE
    if format_by_name(name) in (Format.BINARY, Format.TEXT):
        return Kind.MESSAGE
    if format_by_name(name) is Format.PARQUET:
        return Kind.PARQUET
    if SIDE_NAME.search(name) or name.endswith(".tmp"):
        return Kind.SIDE_FILE
    is_bare_shard = shard and "." not in name
    return Kind.RECORDS if is_bare_shard or re.search(_RECORD_NAME, name) else Kind.UNKNOWN


def kind_of(file: Location) -> Kind:
    """By the first bytes or, since those may be the damaged part, by the name."""
    source = file.open()
    if _native.holds_records(source):
        return Kind.RECORDS
    return Kind.PARQUET if source.plain_head(4) == b"PAR1" else kind_by_name(file.file_name)
