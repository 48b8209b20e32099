"""TensorFlow's protobuf messages and XPlane profiler traces, without TensorFlow.

>>> import tfmsg
>>> tfmsg.open_trace("logs/").top(limit=10)
>>> tfmsg.AssetFileDef(filename="vocab.txt").to_bytes()

The messages and enums of the packages `tensorflow` and `tensorflow.profiler` are here under their
own names, and every package is under `tfmsg.protos`.
"""

# Start-up time is a feature: all but the native module loads when it is first used.
import collections.abc as _abc

from tfmsg import _native
from tfmsg._errors import (
    ChecksumError,
    DataLossWarning,
    DecodeError,
    Error,
    LimitError,
    TruncatedError,
)
from tfmsg._native import Builder, Limits, Message, UnknownFieldSet, message_type, message_types
from tfmsg._packages import find_type as _find_type
from tfmsg._packages import type_names as _type_names

__version__: str = _native.VERSION

_abc.Sequence.register(_native.SequenceView)
_abc.Mapping.register(_native.MapView)

_PACKAGES = ("tensorflow", "tensorflow.profiler")
_EAGER = (
    *(Error, DecodeError, TruncatedError, ChecksumError, LimitError, DataLossWarning),
    *(Message, Builder, Limits, UnknownFieldSet, message_type, message_types),
)
_LAZY = {
    "Any": "protos.google.protobuf",
    "Descriptor": "_messages.descriptors",
    "EnumDescriptor": "_messages.descriptors",
    "EnumValueDescriptor": "_messages.descriptors",
    "FieldDescriptor": "_messages.descriptors",
    "OneofDescriptor": "_messages.descriptors",
    "Loss": "_losses",
    "Schema": "_table",
    "Table": "_table",
    "Trace": "_traces.trace",
    "open_trace": "_traces.trace",
    "to_numpy": "_models.tensors",
    "from_numpy": "_models.tensors",
    "open_saved_model": "_models.saved_model",
    "Model": "_models.saved_model",
    "Asset": "_models.saved_model",
    "open_debug_dump": "_models.debug_dump",
    "DebugDump": "_models.debug_dump",
    "BadTensor": "_models.debug_worker",
    "RecordWriter": "_records.writer",
    "write_examples": "_records.example_writer",
    "write_sequence_examples": "_records.example_writer",
    "RecordSource": "_records.source",
    "batches": "_records.feeding",
    "BatchStream": "_records.feeding",
    "Fixed": "_records.features",
    "Padded": "_records.features",
    "parse_examples": "_records.parsing",
    "read_records": "_records.readers",
    "read_examples": "_records.readers",
    "read_sequence_examples": "_records.readers",
    "read_scalars": "_records.readers",
}


def __getattr__(name: str) -> object:
    value: object
    if name == "__all__":
        value = [name for name in __dir__() if not name.startswith("_")]
    elif name in ("protos", "dask", "pb2"):
        value = __import__(f"tfmsg.{name}", fromlist=[name])
    elif name in _LAZY:
        value = getattr(__import__(f"tfmsg.{_LAZY[name]}", fromlist=[name]), name)
    elif (value := _find_type(_PACKAGES, name)) is None:
        raise AttributeError(f"module 'tfmsg' has no attribute {name!r}", name=name)
    globals()[name] = value
    return value


def __dir__() -> list[str]:
    eager = [value.__name__ for value in _EAGER]
    return sorted([*eager, *_LAZY, *_type_names(_PACKAGES), "protos", "__version__"])
