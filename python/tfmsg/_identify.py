"""Tells what a file holds from its content.

Nearly any bytes parse as any message, so a type fits only if its fields have their own wire types
and hold what a real file of that type would.
"""

from __future__ import annotations

import itertools
import os
import re
from collections.abc import Callable, Iterable
from typing import Any

from tfmsg import _native
from tfmsg._errors import DecodeError, LimitError, TruncatedError
from tfmsg._native import Limits, Message
from tfmsg._records import read_records

_SAMPLED = 20
_WELL_IN_BYTES = 64


class UnrecognisedError(DecodeError):
    """No type fits, or several do."""


def _is_graph(graph: Any) -> bool:
    nodes = itertools.islice(graph.node, _SAMPLED)
    return _has_no_misfit(graph) and all(
        re.fullmatch(r"[\w.>/-]+", node.op) and _has_no_misfit(node) for node in nodes
    )


def _is_meta_graph(meta: Any) -> bool:
    return meta.has_graph_def() and _is_graph(meta.graph_def) and _has_no_misfit(meta.meta_info_def)


def _has_no_unknown(message: Message) -> bool:
    return not message.get_unknown_fields()


def _is_features(features: Any) -> bool:
    return _has_no_unknown(features) and all(map(_has_no_unknown, features.feature.values()))


def _is_event(event: Any) -> object:
    """A DebugEvent has the same field numbers, so what each field holds must be looked at."""
    match what := event.which_oneof("what"):
        case None:
            return event.wall_time and _has_no_unknown(event) and not event.has_source_metadata()
        case "file_version":
            return event.file_version.startswith("brain.Event:")
        case "graph_def":
            return _is_graph(_native.message_type("tensorflow.GraphDef").parse(event.graph_def))
        case "meta_graph_def":
            meta_graph_type = _native.message_type("tensorflow.MetaGraphDef")
            return _is_meta_graph(meta_graph_type.parse(event.meta_graph_def))
    return _has_no_misfit(event.get_field(what))


_FILES: dict[str, Callable[[Any], object]] = {
    "tensorflow.profiler.XSpace": lambda space: (
        space.planes
        and all(map(_has_no_misfit, space.planes))
        and any(plane.name or plane.lines for plane in space.planes)
    ),
    "tensorflow.SavedModel": lambda model: (
        model.meta_graphs and all(map(_is_meta_graph, model.meta_graphs))
    ),
    "tensorflow.GraphDef": lambda graph: (
        (graph.node or graph.library.function) and _is_graph(graph)
    ),
    "tensorflow.MetaGraphDef": _is_meta_graph,
    "tensorflow.FingerprintDef": lambda hashes: (
        hashes.has_version() and hashes.saved_model_checksum and _has_no_unknown(hashes)
    ),
}
_RECORDS: dict[str, Callable[[Any], object]] = {
    "tensorflow.Event": _is_event,
    "tensorflow.DebugEvent": lambda event: (
        event.which_oneof("what")
        and _has_no_misfit(event.debug_metadata)
        and (not event.has_debug_metadata() or event.debug_metadata.file_version)
    ),
    "tensorflow.Example": lambda example: (
        _has_no_unknown(example) and _is_features(example.features)
    ),
    "tensorflow.SequenceExample": lambda example: (
        _has_no_unknown(example)
        and _is_features(example.context)
        and _has_no_unknown(example.feature_lists)
    ),
}
# Where the content fits several, the names that TensorFlow gives its files decide.
_NAMED = {"tfevents": "tensorflow.Event", "tfdbg_events": "tensorflow.DebugEvent"}


def _has_no_misfit(message: object) -> bool:
    """An unknown field with a declared number shows another type, not just a newer schema."""
    if not isinstance(message, Message):
        return True
    declared = message.get_descriptor().fields_by_number
    return all(number not in declared for number, _, _ in message.get_unknown_fields())


def _choose(name: str | None, what: str, fitting: list[str]) -> str:
    if len(fitting) == 1:
        return fitting[0]
    cause = (
        f"{what} could be {' or '.join(fitting)}" if fitting else f"tfmsg knows no type for {what}"
    )
    raise UnrecognisedError(f"{name}: {cause}", name)


def find_type(name: str) -> type[Message]:
    """The type with this full name, or the only one whose name ends so."""
    known = _native.message_types()
    likely = [
        full
        for full in (name, f"tensorflow.{name}", f"tensorflow.profiler.{name}")
        if full in known
    ]
    matches = likely[:1] or [full for full in known if full.endswith(f".{name}")]
    if len(matches) > 1:
        raise ValueError(f"the type {name!r} could be {' or '.join(matches)}")
    if not matches:
        import difflib

        near = difflib.get_close_matches(
            name.rpartition(".")[2], {full.rpartition(".")[2] for full in known}
        )
        raise ValueError(
            f"no message type is called {name!r}"
            + (f"; did you mean {' or '.join(near)}?" if near else "")
        )
    return _native.message_type(matches[0])


def _formats(source: _native.Source) -> list[str]:
    """The formats that the file may be in. A binary file can start with text."""
    head = source.plain_head(512)
    is_wide = head.startswith((b"\xff\xfe", b"\xfe\xff"))
    if not is_wide and re.search(rb"[\x00-\x08\x0e-\x1f]", head):
        return ["binary"]
    is_json = head.lstrip(b"\xff\xfe\xef\xbb\xbf\0 \t\r\n").startswith(b"{")
    return ["json" if is_json else "text", "binary"]


def read_message(
    source: _native.Source,
    message_type: type[Message] | None,
    compression: str | None,
    limits: Limits,
) -> Message:
    """The message in a file of any format, of the type given or of the one that fits."""
    if message_type is None and not source.size_bytes:
        raise UnrecognisedError(
            f"{source.name}: the file is empty, so it could be of any type", source.name, 0
        )
    types = [message_type] if message_type else list(map(_native.message_type, _FILES))
    errors: list[list[DecodeError]] = []
    for format in _formats(source):
        fitting: dict[str, Message] = {}
        failures = []
        for candidate in types:
            full_name = candidate.get_descriptor().full_name
            try:
                message = _native.read_message(candidate, source, format, compression, limits)
            except DecodeError as error:
                failures.append(error)
                continue
            if message_type or (_has_no_misfit(message) and _FILES[full_name](message)):
                fitting[full_name] = message
        if fitting:
            return fitting[_choose(source.name, "the file", list(fitting))]
        errors.append(failures)
    furthest = max(errors[0] or errors[-1], key=lambda error: error.offset or 0, default=None)
    if furthest and (message_type or isinstance(furthest, LimitError)):
        raise furthest
    detail = next(filter(None, map(_detail, errors)), None)
    raise UnrecognisedError(
        f"{source.name}: tfmsg knows no type for the file" + f" ({detail})" * bool(detail),
        source.name,
        furthest.offset if furthest and detail else None,
    )


def _detail(failures: list[DecodeError]) -> str | None:
    """Why the type that got furthest failed, if that says anything about the file."""
    if not failures:
        return None
    error = max(failures, key=lambda error: error.offset or 0)
    text = str(error).removeprefix(f"{error.path}: ")
    if "format=" in text:  # That it is text or JSON, which has been tried too.
        return None
    # An error with no field is about the whole file, such as that it is an archive.
    if (
        error.field
        and (error.offset or 0) < _WELL_IN_BYTES
        and not isinstance(error, TruncatedError)
    ):
        return None
    is_shared = sum(other.offset == error.offset for other in failures) > 1
    return text.removeprefix(f"{error.field}: ") if is_shared else text


def _fits(full_name: str, records: Iterable[bytes]) -> bool:
    try:
        messages = map(_native.message_type(full_name).parse, records)
        return all(_has_no_misfit(message) and _RECORDS[full_name](message) for message in messages)
    except DecodeError:
        return False


def record_type(
    source: str | bytes, name: str | None, compression: str | None, limits: Limits
) -> type[Message]:
    """The type of a TFRecord file's messages, going by the first few."""
    records: list[bytes] = []
    try:
        records.extend(
            itertools.islice(read_records(source, compression=compression, limits=limits), _SAMPLED)
        )
    except DecodeError:
        if not records:
            raise
    fitting = [full_name for full_name in _RECORDS if _fits(full_name, records)]
    if "tensorflow.Example" in fitting and any(records):
        fitting = ["tensorflow.Example"]  # It is also a SequenceExample that has only a context.
    named = [
        full_name
        for word, full_name in _NAMED.items()
        if word in os.path.basename(name or "") and full_name in fitting
    ]
    return _native.message_type(
        _choose(name, "the records of this TFRecord file", named[:1] or fitting)
    )
