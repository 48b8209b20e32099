"""Tells the type of the messages that a file holds.

Nearly any bytes parse as any message, so a type fits only if its fields have their own wire types
and hold what a real file of that type would.
"""

import contextlib
import itertools
import re
from collections.abc import Callable, Iterable
from typing import Any

from tfmsg import _native
from tfmsg._errors import DecodeError, LimitError, TruncatedError
from tfmsg._formats import Format
from tfmsg._inspect.kinds import type_by_name
from tfmsg._messages.files import message_format
from tfmsg._native import Limits, Message
from tfmsg._records.readers import read_records
from tfmsg._storage import Location
from tfmsg.protos import tensorflow as tf
from tfmsg.protos import xla
from tfmsg.protos.tensorflow.profiler import XSpace

_SAMPLED = 20
_SAMPLED_BYTES = 32 << 20
_HEAD_BYTES = 4096
_WELL_IN_BYTES = 64

_Failures = dict[type[Message], DecodeError]


class UnrecognisedError(DecodeError):
    """No type fits, or several do."""


class ForeignError(UnrecognisedError):
    """The file seems to be a sound message, of a type that is not told."""


def _is_graph(graph: Any) -> bool:
    nodes = itertools.islice(graph.node, _SAMPLED)
    return _has_own_wire_types(graph) and all(
        re.fullmatch(r"[\w.>/-]+", node.op) and _has_own_wire_types(node) for node in nodes
    )


def _is_meta_graph(meta: Any) -> bool:
    return (
        meta.has_graph_def()
        and _is_graph(meta.graph_def)
        and _has_own_wire_types(meta.meta_info_def)
    )


def _has_no_unknown(message: Message) -> bool:
    return not message.get_unknown_fields()


def _is_features(features: Message, entries: Any) -> bool:
    """A list of Examples parses as one too, whose names are messages and have no values."""
    return _has_no_unknown(features) and all(
        _has_no_unknown(value) and (value.byte_size() or not re.search(r"[\x00-\x1f]", name))
        for name, value in entries.items()
    )


def _is_event(event: Any) -> object:
    """A DebugEvent has the same field numbers, so what each field holds must be looked at."""
    match what := event.which_oneof("what"):
        case None:
            return event.wall_time and _has_no_unknown(event) and not event.has_source_metadata()
        case "file_version":
            return event.file_version.startswith("brain.Event:")
        case "graph_def":
            return _is_graph(tf.GraphDef.parse(event.graph_def))
        case "meta_graph_def":
            return _is_meta_graph(tf.MetaGraphDef.parse(event.meta_graph_def))
    return _has_own_wire_types(event.get_field(what))


_FILES: dict[type[Message], Callable[[Any], object]] = {
    XSpace: lambda space: (
        space.planes
        and all(map(_has_own_wire_types, space.planes))
        and any(plane.name or plane.lines for plane in space.planes)
    ),
    tf.SavedModel: lambda model: model.meta_graphs and all(map(_is_meta_graph, model.meta_graphs)),
    tf.GraphDef: lambda graph: (graph.node or graph.library.function) and _is_graph(graph),
    tf.MetaGraphDef: _is_meta_graph,
    tf.FingerprintDef: lambda hashes: (
        hashes.has_version() and hashes.saved_model_checksum and _has_no_unknown(hashes)
    ),
}
# Text and JSON spell out their fields, so they can tell types that binary cannot.
_TEXT_FILES = (tf.ConfigProto, tf.OpList, tf.CheckpointState, xla.HloProto)
_RECORDS: dict[type[Message], Callable[[Any], object]] = {
    tf.Event: _is_event,
    tf.DebugEvent: lambda event: (
        event.which_oneof("what")
        and _has_own_wire_types(event.debug_metadata)
        and (not event.has_debug_metadata() or event.debug_metadata.file_version)
    ),
    tf.Example: lambda example: (
        _has_no_unknown(example) and _is_features(example.features, example.features.feature)
    ),
    tf.SequenceExample: lambda example: (
        _has_no_unknown(example)
        and _is_features(example.context, example.context.feature)
        and _is_features(example.feature_lists, example.feature_lists.feature_list)
    ),
    tf.TensorProto: lambda tensor: (
        getattr(tensor.dtype, "name", "DT_INVALID") != "DT_INVALID"
        and tensor.has_tensor_shape()
        and _has_no_unknown(tensor)
        and _has_no_unknown(tensor.tensor_shape)
    ),
}
# Where the content fits several, the names that TensorFlow gives its files decide.
_NAMED = {"tfevents": tf.Event, "tfdbg_events": tf.DebugEvent}


def _has_own_wire_types(message: object) -> bool:
    """An unknown field with a declared number shows another type, not just a newer schema."""
    if not isinstance(message, Message):
        return True
    declared = message.get_descriptor().fields_by_number
    return all(number not in declared for number, _, _ in message.get_unknown_fields())


def _choose(name: str, what: str, fitting: list[type[Message]]) -> type[Message]:
    if len(fitting) == 1:
        return fitting[0]
    names = " or ".join(cls.get_descriptor().full_name for cls in fitting)
    cause = f"{what} could be {names}" if fitting else f"tfmsg knows no type for {what}"
    raise UnrecognisedError(f"{name}: {cause}", name)


def find_type(name: str) -> type[Message]:
    """The type with this full name, or the only one whose name ends so."""
    known = _native.message_types()
    usual = (name, f"tensorflow.{name}", f"tensorflow.profiler.{name}")
    likely = [full for full in usual if full in known]
    matches = likely[:1] or [full for full in known if full.endswith(f".{name}")]
    if len(matches) > 1:
        raise ValueError(f"the type {name!r} could be {' or '.join(matches)}")
    if not matches:
        import difflib

        names = {full.rpartition(".")[2] for full in known}
        near = " or ".join(difflib.get_close_matches(name.rpartition(".")[2], names))
        hint = near and f"; did you mean {near}?"
        raise ValueError(f"no message type is called {name!r}{hint}")
    return _native.message_type(matches[0])


def _formats(head: str) -> list[Format]:
    """The formats that the file may be in, the likeliest first. Binary can start with text."""
    if re.search(r"[\x00-\x08\x0e-\x1f]", head[:512]):
        return [Format.BINARY]
    if head.lstrip().startswith("{"):
        return [Format.JSON, Format.BINARY]
    # JSON below a comment or a fence is not valid, and its own parser says so best.
    is_json = re.search(r'\{\s*"\w+"\s*:', head)
    return [Format.JSON] * bool(is_json) + [Format.TEXT, Format.BINARY]


def _fits(message: Message) -> bool:
    is_real = _FILES.get(type(message), Message.byte_size)
    return _has_own_wire_types(message) and bool(is_real(message))


def _is_spelt_in(head: str, cls: type[Message]) -> bool:
    """Whether text or JSON has one of the type's own fields."""
    fields = cls.get_descriptor().fields
    names = "|".join(f"{field.name}|{field.json_name}" for field in fields)
    return bool(re.search(rf'(?m)^({names}) *[:{{<]|"({names})" *:', head))


def read_message(
    file: Location, message_type: type[Message] | None, compression: str | None, limits: Limits
) -> Message:
    """The message in a file of any format: of the type given, its name's, or the one that fits."""
    source, named = file.open(), type_by_name(file.file_name)
    if message_type is None and not source.size_bytes:
        raise UnrecognisedError(
            f"{file.name}: the file is empty, so it could be of any type", file.name, 0
        )
    head = _native.decode_head(source.plain_head(_HEAD_BYTES))
    formats = _formats(head)

    def attempt(types: Iterable[type[Message]], format: Format) -> tuple[Message | None, _Failures]:
        fitting, failures = {}, {}
        for cls in types:
            try:
                message = _native.read_message(cls, source, format, compression, limits)
            except DecodeError as error:
                failures[cls] = error
                continue
            if message_type or _fits(message):
                fitting[cls] = message
        return fitting[_choose(file.name, "the file", list(fitting))] if fitting else None, failures

    refusals: list[DecodeError] = []
    if expected := message_type or named:
        for format in formats:
            message, failures = attempt([expected], format)
            if message is not None:
                return message
            refusals += failures.values()
    if message_type or (refusals and isinstance(refusals[0], LimitError)):
        raise refusals[0]

    errors = []
    for format in formats:
        types = [*_FILES, *_TEXT_FILES * (format is not Format.BINARY)]
        message, failures = attempt([cls for cls in types if cls is not named], format)
        if message is not None:
            return message
        errors.append(failures)
    furthest = max((errors[0] or errors[-1]).values(), key=_offset, default=None)
    if isinstance(furthest, LimitError):
        raise furthest
    if refusals:
        raise refusals[0]

    if formats == [Format.BINARY]:
        detail = _detail(list(errors[0].values()))
        is_foreign = _is_foreign_binary(source, compression, limits)
    else:
        likely = [error for cls, error in errors[0].items() if _is_spelt_in(head, cls)]
        is_foreign = not likely and bool(re.search(r"(?m)^\s*[\w.\[\]]+ *[:{<]|\A\s*#", head))
        # Where the content or the name says that it is a message, any error has its place.
        is_meant = likely or message_format(file.file_name) is not Format.BINARY
        best = max(likely or errors[0].values(), key=_offset, default=None) if is_meant else None
        details = (_detail(list(each.values())) for each in errors)
        detail = _cause(best) if best else next(filter(None, details), None)
    raise (ForeignError if is_foreign and not named else UnrecognisedError)(
        f"{file.name}: tfmsg knows no type for the file" + f" ({detail})" * bool(detail),
        file.name,
        furthest.offset if furthest and detail else None,
    )


def _is_foreign_binary(source: _native.Source, compression: str | None, limits: Limits) -> bool:
    """Whether the outermost fields are whole, and no first one starts a graph or a trace."""
    opaque = tf.BytesList  # Its one field is repeated bytes, which hold anything.
    try:
        firsts = _native.read_message(opaque, source, Format.BINARY, compression, limits).value[:2]
    except DecodeError:
        return False
    for cls, first in itertools.product(_FILES, firsts):
        with contextlib.suppress(DecodeError):
            start = opaque(value=[first]).to_bytes()
            if _fits(cls.parse(start, limits=limits)):
                return False
    return True


def _offset(error: DecodeError) -> int:
    return error.offset or 0


def _cause(error: DecodeError) -> str:
    return str(error).removeprefix(f"{error.path}: ")


def _detail(failures: list[DecodeError]) -> str | None:
    """Why the type that got furthest failed, if that says anything about the file."""
    if not failures:
        return None
    error = max(failures, key=_offset)
    text = _cause(error)
    if hasattr(error, "_is_text"):  # Text and JSON have been tried too.
        return None
    # An error with no field is about the whole file, such as that it is an archive.
    if error.field and _offset(error) < _WELL_IN_BYTES and not isinstance(error, TruncatedError):
        return None
    is_shared = sum(other.offset == error.offset for other in failures) > 1
    return text.removeprefix(f"{error.field}: ") if is_shared else text


def is_record(message: Message) -> bool:
    """Whether a record holds what a real one of its type would."""
    return _has_own_wire_types(message) and bool(_RECORDS[type(message)](message))


def _are_records(cls: type[Message], records: Iterable[bytes], limits: Limits) -> bool:
    # A tight limit is for the reading that follows to report, with its place.
    limits = Limits(max_depth=max(limits.max_depth, Limits().max_depth))
    try:
        return all(is_record(cls.parse(record, limits=limits)) for record in records)
    except DecodeError:
        return False


def record_type(file: Location, compression: str | None, limits: Limits) -> type[Message]:
    """The type of a TFRecord file's messages, going by the first few."""
    records: list[bytes] = []
    size_bytes = 0
    try:
        for record in read_records(file, compression=compression, limits=limits):
            records.append(record)
            size_bytes += len(record)
            if len(records) == _SAMPLED or size_bytes > _SAMPLED_BYTES:
                break
    except DecodeError:
        if not records:
            raise
    fitting = [cls for cls in _RECORDS if _are_records(cls, records, limits)]
    if tf.Example in fitting and any(records):
        fitting = [tf.Example]  # It is also a SequenceExample that has only a context.
    named = [cls for word, cls in _NAMED.items() if word in file.file_name and cls in fitting]
    return _choose(file.name, "the records of this TFRecord file", named[:1] or fitting)
