"""Opens a file of any type as its messages, for printing."""

import warnings
from collections.abc import Iterator
from typing import NamedTuple

from tfmsg._inspect import identify
from tfmsg._inspect.kinds import Kind, kind_of
from tfmsg._models.saved_model import model_file
from tfmsg._native import Limits, Message
from tfmsg._records.readers import read_records
from tfmsg._storage import Location
from tfmsg.protos.tensorflow import Example, SequenceExample
from tfmsg.protos.tensorflow.profiler import XSpace


class Records(NamedTuple):
    message_type: type[Message]
    messages: Iterator[Message]


def one_message(
    file: Location, type_name: str | None, compression: str | None, limits: Limits
) -> Message:
    """The file's message. Of a trace, the profiler's own errors and warnings are passed on."""
    message_type = identify.find_type(type_name) if type_name is not None else None
    message = identify.read_message(file, message_type, compression, limits)
    if isinstance(message, XSpace):
        for what, texts in (("error", message.errors), ("warning", message.warnings)):
            for text in texts:
                warnings.warn(f"{file.name}: the profiler's {what}: {text}", stacklevel=2)
    return message


def _only_examples(file: Location, messages: Iterator[Message]) -> Iterator[Message]:
    """The first records told the type, and nearly any later one would parse as it."""
    for index, message in enumerate(messages):
        if not identify.is_record(message):
            full_name = message.get_descriptor().full_name
            cause = f"{file.name}: record {index} is no {full_name}, as those before it are"
            raise identify.UnrecognisedError(cause, file.name, record=index)
        yield message


def open_any(
    place: Location, type_name: str | None, compression: str | None, limits: Limits
) -> Message | Records:
    """A folder stands for its SavedModel."""
    file = model_file(place)
    if kind_of(file) is not Kind.RECORDS:
        return one_message(file, type_name, compression, limits)
    if type_name is None:
        message_type = identify.record_type(file, compression, limits)
    else:
        message_type = identify.find_type(type_name)
    messages: Iterator[Message]
    messages = read_records(file, message_type, compression=compression, limits=limits)
    if type_name is None and message_type in (Example, SequenceExample):
        messages = _only_examples(file, messages)
    return Records(message_type, messages)
