"""As `google.protobuf.json_format`. Google's own messages are handed on to that module."""

import json
from typing import Any, TypeVar

from tfmsg import _native
from tfmsg._errors import DecodeError
from tfmsg.pb2._google import googles

__all__ = [
    "Error",
    "MessageToDict",
    "MessageToJson",
    "Parse",
    "ParseDict",
    "ParseError",
    "SerializeToJsonError",
]

_M = TypeVar("_M")


class Error(Exception):
    """The base of this module's errors."""


class SerializeToJsonError(Error):
    """The message has no JSON, as when an `Any` holds a type that is not in the schema."""


class ParseError(Error):
    """The JSON is not a message of the type."""


def MessageToJson(
    message: Any,
    preserving_proto_field_name: bool = False,
    indent: int | str | None = 2,
    sort_keys: bool = False,
    use_integers_for_enums: bool = False,
    descriptor_pool: Any = None,
    ensure_ascii: bool = True,
    always_print_fields_with_no_presence: bool = False,
    *,
    unquote_int64_if_possible: bool = False,
    including_default_value_fields: bool = False,
) -> str:
    """Return the proto3 JSON mapping, as `json.dumps` lays out `MessageToDict`."""
    defaults = always_print_fields_with_no_presence or including_default_value_fields
    names, numbers = preserving_proto_field_name, use_integers_for_enums
    is_plain = ensure_ascii and not sort_keys and isinstance(indent, int) and 0 <= indent < 256
    if is_plain and isinstance(message, _native.MutableMessage):
        text = _print(message, indent, names, numbers, defaults, unquote_int64_if_possible)
        if text.isascii():
            return text
    unquotes = unquote_int64_if_possible
    value = MessageToDict(
        message, defaults, names, numbers, descriptor_pool, unquote_int64_if_possible=unquotes
    )
    return json.dumps(value, indent=indent, sort_keys=sort_keys, ensure_ascii=ensure_ascii)


def MessageToDict(
    message: Any,
    always_print_fields_with_no_presence: bool = False,
    preserving_proto_field_name: bool = False,
    use_integers_for_enums: bool = False,
    descriptor_pool: Any = None,
    *,
    unquote_int64_if_possible: bool = False,
    including_default_value_fields: bool = False,
) -> Any:
    """Return the proto3 JSON mapping as dicts and lists.

    `including_default_value_fields` is the earlier name of the second parameter.
    """
    defaults = always_print_fields_with_no_presence or including_default_value_fields
    names, numbers = preserving_proto_field_name, use_integers_for_enums
    if isinstance(message, _native.MutableMessage):
        return json.loads(
            _print(message, None, names, numbers, defaults, unquote_int64_if_possible)
        )
    more = {"unquote_int64_if_possible": True} if unquote_int64_if_possible else {}
    printer = googles("json_format")
    return printer.MessageToDict(message, defaults, names, numbers, descriptor_pool, **more)


def _print(message: _native.MutableMessage, indent: Any, *flags: object) -> str:
    try:
        return _native.print_json(message, indent, *map(bool, flags))
    except DecodeError as error:
        raise SerializeToJsonError(str(error)) from error


def Parse(
    text: str | bytes,
    message: _M,
    ignore_unknown_fields: bool = False,
    descriptor_pool: Any = None,
    max_recursion_depth: int = 100,
) -> _M:
    """Set the fields that the JSON names, and return the message. Lists and maps are replaced."""
    if not isinstance(message, _native.MutableMessage):
        google = googles("json_format")
        try:
            google.Parse(text, message, ignore_unknown_fields, descriptor_pool, max_recursion_depth)
        except google.ParseError as error:
            raise ParseError(str(error)) from error
        return message
    before = _native.frozen(message)
    # Google counts the message itself.
    limits = _native.Limits(max_depth=min(max(max_recursion_depth - 1, 1), 100))
    try:
        ignores = bool(ignore_unknown_fields)
        parsed = before.from_json(text, ignore_unknown_fields=ignores, limits=limits)
        if before == before.get_default_instance() != parsed:
            message.MergeFrom(parsed)
        else:
            del before  # Or each change would first copy what it changes.
            _overwrite(message, parsed, json.loads(text))
    except DecodeError as error:
        raise ParseError(str(error)) from error
    return message


def _overwrite(message: Any, parsed: _native.Message, given: Any) -> None:
    """`given` has what `parsed` has forgotten: which zeros, nulls and empty lists were named."""
    descriptor = parsed.get_descriptor()
    if descriptor.full_name.startswith("google.protobuf."):
        if given != {}:
            message.CopyFrom(parsed)
        return
    fields = {name: field for field in descriptor.fields for name in (field.name, field.json_name)}
    for field, value in ((fields[name], given[name]) for name in given if name in fields):
        content = parsed.get_field(field.name)
        if value is None or field.is_repeated:
            message.ClearField(field.name)
            if value:
                getattr(message, field.name).MergeFrom(content)
        elif isinstance(content, _native.Message):
            getattr(message, field.name).SetInParent()
            _overwrite(getattr(message, field.name), content, value)
        elif parsed.has_field(field.name) or not _is_unknown_member(field.enum_type, value):
            setattr(message, field.name, content)


def _is_unknown_member(enum: Any, value: object) -> bool:
    is_name = enum is not None and isinstance(value, str) and value.isidentifier()
    return is_name and value not in enum.values_by_name


def ParseDict(
    js_dict: Any,
    message: _M,
    ignore_unknown_fields: bool = False,
    descriptor_pool: Any = None,
    max_recursion_depth: int = 100,
) -> _M:
    """As `Parse`, from what `json.loads` gives."""
    try:
        text = json.dumps(js_dict, default=_plain, allow_nan=False)
    except (TypeError, ValueError, RecursionError) as error:
        raise ParseError(str(error)) from error
    return Parse(text, message, ignore_unknown_fields, descriptor_pool, max_recursion_depth)


def _plain(value: Any) -> object:
    """Google takes base64 as bytes, and NumPy's numbers."""
    if isinstance(value, bytes):
        return value.decode()
    return int(value) if hasattr(value, "__index__") else float(value)
