from tfmsg import protos as protos
from tfmsg._errors import ChecksumError as ChecksumError
from tfmsg._errors import DataLossWarning as DataLossWarning
from tfmsg._errors import DecodeError as DecodeError
from tfmsg._errors import Error as Error
from tfmsg._errors import LimitError as LimitError
from tfmsg._errors import TruncatedError as TruncatedError
from tfmsg._losses import Loss as Loss
from tfmsg._messages.descriptors import Descriptor as Descriptor
from tfmsg._messages.descriptors import EnumDescriptor as EnumDescriptor
from tfmsg._messages.descriptors import EnumValueDescriptor as EnumValueDescriptor
from tfmsg._messages.descriptors import FieldDescriptor as FieldDescriptor
from tfmsg._messages.descriptors import OneofDescriptor as OneofDescriptor
from tfmsg._models.debug_dump import DebugDump as DebugDump
from tfmsg._models.debug_dump import open_debug_dump as open_debug_dump
from tfmsg._models.debug_worker import BadTensor as BadTensor
from tfmsg._models.saved_model import Asset as Asset
from tfmsg._models.saved_model import Model as Model
from tfmsg._models.saved_model import open_saved_model as open_saved_model
from tfmsg._models.tensors import from_numpy as from_numpy
from tfmsg._models.tensors import to_numpy as to_numpy
from tfmsg._native import Builder as Builder
from tfmsg._native import Limits as Limits
from tfmsg._native import Message as Message
from tfmsg._native import UnknownFieldSet as UnknownFieldSet
from tfmsg._native import message_type as message_type
from tfmsg._native import message_types as message_types
from tfmsg._records.example_writer import write_examples as write_examples
from tfmsg._records.example_writer import write_sequence_examples as write_sequence_examples
from tfmsg._records.readers import read_examples as read_examples
from tfmsg._records.readers import read_records as read_records
from tfmsg._records.readers import read_scalars as read_scalars
from tfmsg._records.readers import read_sequence_examples as read_sequence_examples
from tfmsg._records.writer import RecordWriter as RecordWriter
from tfmsg._table import Schema as Schema
from tfmsg._table import Table as Table
from tfmsg._traces.trace import Trace as Trace
from tfmsg._traces.trace import open_trace as open_trace
from tfmsg.protos.google.protobuf import Any as Any
from tfmsg.protos.tensorflow import *  # noqa: F403
from tfmsg.protos.tensorflow.profiler import *  # noqa: F403

__version__: str
