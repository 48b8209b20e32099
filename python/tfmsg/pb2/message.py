"""As `google.protobuf.message`: the base of the classes, and their errors."""

from tfmsg._errors import DecodeError, Error
from tfmsg._native import MutableMessage as Message

__all__ = ["DecodeError", "EncodeError", "Error", "Message"]


class EncodeError(Error):
    """Never raised, since the schema has no required field."""
