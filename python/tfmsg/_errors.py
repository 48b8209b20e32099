"""The exceptions and warnings of tfmsg."""


class Error(Exception):
    """The base of tfmsg's own errors."""

    __module__ = "tfmsg"


class DecodeError(Error, ValueError):
    """The input is bad.

    `path` is the file, `offset` the byte, `field` a path such as `XSpace.planes[2].name`, and
    `record` the record's index. Each is None where it does not apply, and the text says them all.
    """

    __module__ = "tfmsg"

    def __init__(
        self,
        message: str,
        path: str | None = None,
        offset: int | None = None,
        field: str | None = None,
        record: int | None = None,
    ) -> None:
        super().__init__(message)
        self.path = path
        self.offset = offset
        self.field = field
        self.record = record


class TruncatedError(DecodeError):
    """The input ends early."""

    __module__ = "tfmsg"


class ChecksumError(DecodeError):
    """A record's checksum fails."""

    __module__ = "tfmsg"


class LimitError(DecodeError):
    """A limit is exceeded: on nesting, decompressed size, memory, or the 64 bits of a time."""

    __module__ = "tfmsg"


class DataLossWarning(UserWarning):
    """A partial result that the caller asked for leaves something out."""

    __module__ = "tfmsg"
