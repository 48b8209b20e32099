"""The methods that `any_pb2.Any` has beyond those of other messages."""

from typing import Any

from tfmsg import _native


def _full_name(message: Any) -> str:
    """Of any kind of message. For ours, this spares the import of Google's descriptors."""
    ours = _native.frozen(message)
    descriptor = ours.get_descriptor() if isinstance(ours, _native.Message) else ours.DESCRIPTOR
    return str(descriptor.full_name)


def Pack(
    self: Any,
    msg: Any,
    type_url_prefix: str = "type.googleapis.com/",
    deterministic: bool | None = None,
) -> None:
    """Hold a copy of the message."""
    type_url = f"{type_url_prefix.removesuffix('/')}/{_full_name(msg)}"
    self.value, self.type_url = msg.SerializeToString(deterministic=deterministic), type_url


def Unpack(self: Any, msg: Any) -> bool:
    """Parse what this holds into `msg`, and return True, if that is of its type."""
    if is_same := "/" in self.type_url and self.TypeName() == _full_name(msg):
        msg.ParseFromString(self.value)
    return bool(is_same)


def TypeName(self: Any) -> str:
    """Return the full name of the type that this holds."""
    return str(self.type_url.rpartition("/")[2])


def Is(self: Any, descriptor: Any) -> bool:
    """Tell whether this holds a message of the descriptor's type."""
    return bool("/" in self.type_url and self.TypeName() == descriptor.full_name)


METHODS = (Pack, Unpack, TypeName, Is)
