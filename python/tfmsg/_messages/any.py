"""The two methods that `google.protobuf.Any` has beyond those of other messages."""

from __future__ import annotations

from typing import TYPE_CHECKING

from tfmsg import _native
from tfmsg._errors import DecodeError

if TYPE_CHECKING:
    from tfmsg.protos.google.protobuf import Any


def pack(cls: type[Any], message: _native.Message | _native.Builder) -> Any:
    """Return an Any that holds the message.

    >>> Any.pack(CodeLocation(host_name="h")).unpack()
    CodeLocation(host_name='h')
    """
    message = message.build() if isinstance(message, _native.Builder) else _native.frozen(message)
    if not isinstance(message, _native.Message):
        raise TypeError(f"Any.pack: expected a message, not {type(message).__name__}")
    type_url = f"type.googleapis.com/{message.get_descriptor().full_name}"
    return cls(type_url=type_url, value=message.to_bytes())


def unpack(self: Any) -> _native.Message:
    """Return the message that this holds. Raise DecodeError if its type is not in the schema."""
    try:
        message_type = _native.message_type(self.type_url.rpartition("/")[2])
    except KeyError as error:
        raise DecodeError(f"Any.type_url: {error.args[0]}", field="Any.type_url") from None
    return message_type.parse(self.value)
