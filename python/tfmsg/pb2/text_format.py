"""As `google.protobuf.text_format`. Google's own messages are handed on to that module."""

import re
from collections.abc import Iterable, Iterator
from typing import IO, Any, TypeVar

from tfmsg import _native
from tfmsg._errors import DecodeError
from tfmsg._messages.descriptors import Descriptor, FieldDescriptor, message_descriptor
from tfmsg.pb2._google import googles, pool

__all__ = [
    "Error",
    "Merge",
    "MergeLines",
    "MessageToBytes",
    "MessageToString",
    "Parse",
    "ParseError",
    "ParseLines",
    "PrintField",
    "PrintFieldValue",
    "PrintMessage",
]

_M = TypeVar("_M")
_QUOTED = (FieldDescriptor.TYPE_STRING, FieldDescriptor.TYPE_BYTES)


class Error(Exception):
    """The base of this module's errors."""


class ParseError(Error):
    """The text is not a message of the type."""

    def __init__(
        self, message: str | None = None, line: int | None = None, column: int | None = None
    ) -> None:
        super().__init__(message)
        self._line, self._column = line, column

    def GetLine(self) -> int | None:
        return self._line

    def GetColumn(self) -> int | None:
        return self._column


def MessageToString(
    message: Any,
    as_utf8: bool = True,
    as_one_line: bool = False,
    use_short_repeated_primitives: bool = False,
    pointy_brackets: bool = False,
    use_index_order: bool = False,
    use_field_number: bool = False,
    descriptor_pool: Any = None,
    indent: int = 0,
    message_formatter: Any = None,
    print_unknown_fields: bool = False,
    force_colon: bool = False,
) -> str:
    """Return the text format.

    `use_index_order`, `descriptor_pool`, `message_formatter` and `print_unknown_fields` need
    protobuf, whose printer then does the work.
    """
    options = dict(locals())
    ours = _native.frozen(options.pop("message"))
    is_ours = isinstance(ours, _native.Message)
    needs_google = use_index_order or descriptor_pool or message_formatter or print_unknown_fields
    if needs_google or not is_ours:
        printer = googles("text_format")
        if is_ours:
            descriptor = pool().FindMessageTypeByName(ours.get_descriptor().full_name)
            message = ours.to_protobuf(googles("message_factory").GetMessageClass(descriptor))
            options["descriptor_pool"] = descriptor_pool or pool()
        return str(printer.MessageToString(message, **options))
    text: str = ours.to_text()
    if not as_utf8 and not text.isascii():
        text = re.sub(r"[^\0-\x7f]+", lambda run: _octal(run[0]), text)
    # Each line is one value, or opens or closes one message, so the other styles follow from them.
    if use_short_repeated_primitives or use_field_number:
        descriptor = ours.get_descriptor()
        text = "".join(_by_field(text, descriptor, use_short_repeated_primitives, use_field_number))
    if force_colon:
        text = text.replace(" {\n", ": {\n")
    if as_one_line:
        text = re.sub(r"(?m)^ +", "", text)
    if indent:
        text = re.sub(r"(?m)^(?=[^}])" if as_one_line else r"(?m)^(?=.)", " " * indent, text)
    if pointy_brackets:
        text = text.replace(" {\n", " <\n").replace("}\n", ">\n")
    return text.replace("\n", " ").rstrip() if as_one_line else text


def _octal(text: str) -> str:
    return "".join(f"\\{byte:03o}" for byte in text.encode())


def _by_field(text: str, root: Descriptor, joins: bool, numbers: bool) -> Iterator[str]:
    """The lines, with each list of numbers on one if `joins`, and fields numbered if `numbers`."""
    within = [root]
    for run in re.finditer(r"( *)(?:}\n|(\S+) {\n|(\w+): .*\n(?:\1\3: .*\n)*)", text):
        lines, margin, name = run[0], run[1], run[2] or run[3]
        if name is None:
            within.pop()
        elif name.startswith("["):
            within.append(message_descriptor(name[:-1].rpartition("/")[2]))
        else:
            field = within[-1].fields_by_name[name]
            if field.message_type is not None:
                within.append(field.message_type)
            elif joins and field.is_repeated and field.type not in _QUOTED:
                lines = f"{margin}{name}: [{', '.join(lines.split()[1::2])}]\n"
            if numbers:
                lines = re.sub(r"(?m)^( *)\w+", rf"\g<1>{field.number}", lines)
        yield lines


def MessageToBytes(message: Any, **options: Any) -> bytes:
    """Return `MessageToString` as UTF-8."""
    return MessageToString(message, **options).encode()


def PrintMessage(
    message: Any,
    out: IO[str],
    indent: int = 0,
    as_utf8: bool = True,
    as_one_line: bool = False,
    **options: Any,
) -> None:
    """Write what `MessageToString` returns."""
    text = MessageToString(message, as_utf8, as_one_line, indent=indent, **options)
    out.write(f"{text} " if text and as_one_line else text)


def PrintField(field: Any, value: Any, out: IO[str], *style: Any, **options: Any) -> None:
    """Write one field's name and value. This needs protobuf."""
    googles("text_format").PrintField(field, value, out, *style, **options)


def PrintFieldValue(field: Any, value: Any, out: IO[str], *style: Any, **options: Any) -> None:
    """Write one field's value. This needs protobuf."""
    googles("text_format").PrintFieldValue(field, value, out, *style, **options)


def Parse(
    text: str | bytes,
    message: _M,
    allow_unknown_extension: bool = False,
    allow_field_number: bool = False,
    descriptor_pool: Any = None,
    allow_unknown_field: bool = False,
    max_recursion_depth: int | None = None,
) -> _M:
    """Merge the text into the message, and return that. A singular field may be set only once."""
    _read(False, **locals())
    return message


def Merge(
    text: str | bytes,
    message: _M,
    allow_unknown_extension: bool = False,
    allow_field_number: bool = False,
    descriptor_pool: Any = None,
    allow_unknown_field: bool = False,
    max_recursion_depth: int | None = None,
) -> _M:
    """As `Parse`, but a singular field's last value counts."""
    _read(True, **locals())
    return message


def ParseLines(lines: Iterable[str | bytes], message: _M, *flags: Any, **options: Any) -> _M:
    """As `Parse`, from lines or from an open file."""
    return Parse(_joined(lines), message, *flags, **options)


def MergeLines(lines: Iterable[str | bytes], message: _M, *flags: Any, **options: Any) -> _M:
    """As `Merge`, from lines or from an open file."""
    return Merge(_joined(lines), message, *flags, **options)


def _joined(lines: Iterable[str | bytes]) -> str:
    return "\n".join(_decoded(line).removesuffix("\n") for line in lines)


def _decoded(text: str | bytes) -> str:
    try:
        return text if isinstance(text, str) else text.decode()
    except UnicodeDecodeError as error:
        raise ParseError(f"the text is not UTF-8 at byte {error.start}") from error


def _read(overwrites: bool, text: str | bytes, message: Any, **options: Any) -> None:
    depth = options.pop("max_recursion_depth")
    if not isinstance(message, _native.MutableMessage):
        google = googles("text_format")
        options |= {} if depth is None else {"max_recursion_depth": depth}
        try:
            (google.Merge if overwrites else google.Parse)(text, message, **options)
        except google.ParseError as error:
            raise ParseError(str(error), error.GetLine(), error.GetColumn()) from error
        return
    text = _decoded(text)
    flags = overwrites, bool(options["allow_unknown_field"]), bool(options["allow_field_number"])
    try:
        # Google counts the message itself.
        _native.merge_text(message, text, *flags, None if depth is None else max(depth - 1, 0))
    except DecodeError as error:
        before = text.rstrip().encode()[: error.offset or 0].decode(errors="replace").split("\n")
        raise ParseError(str(error), len(before), len(before[-1]) + 1) from error
