"""To and from the messages of `google.protobuf`, through their bytes and without importing it,
and those of `tfmsg.pb2`, which share their values."""

from typing import Any

from tfmsg._native import Message, MutableMessage, frozen


def _check_type(ours: type[Message], theirs: Any, what: str) -> None:
    wanted = ours.get_descriptor().full_name
    found = getattr(getattr(theirs, "DESCRIPTOR", None), "full_name", None)
    if found != wanted or isinstance(theirs, type) != (what == "class"):
        given = found if found and found != wanted else type(theirs).__name__
        raise TypeError(f"expected a google.protobuf {what} of type {wanted}, not {given}")


def from_protobuf(cls: type[Message], message: Any) -> Message:
    if isinstance(shared := frozen(message), cls):
        return shared
    _check_type(cls, message, "message")
    return cls.parse(message.SerializeToString())


def to_protobuf(message: Message, cls: Any) -> Any:
    if cls is type(message):
        return message
    if isinstance(cls, type) and issubclass(cls, MutableMessage):
        return cls.from_protobuf(message)
    _check_type(type(message), cls, "class")
    return cls.FromString(message.to_bytes())
