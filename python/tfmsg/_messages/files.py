"""`Message.read` and `Message.write`: picks the format, and opens the file."""

import os
from contextlib import AbstractContextManager, nullcontext
from typing import Any, BinaryIO

from tfmsg import _native
from tfmsg._formats import Format, format_of, split_suffix
from tfmsg._storage import Path, Source, StorageOptions, locate, stream_name
from tfmsg._storage.output import whole_file


def message_format(name: Path | None) -> Format:
    """The format in which a file of this name holds a message."""
    implied = format_of(name or "")
    return implied if implied in (Format.TEXT, Format.JSON) else Format.BINARY


def read(
    cls: type[_native.Message],
    source: Source,
    format: str | None,
    compression: str | None,
    limits: _native.Limits | None,
    storage_options: StorageOptions = None,
) -> _native.Message:
    file = locate(source, storage_options)
    format = message_format(file.file_name) if format is None else format
    return _native.read_message(cls, file.open(), format, compression, limits)


def write(
    message: _native.Message,
    path: Path | BinaryIO,
    format: str | None,
    compression: str | None,
    drop_unknown_fields: bool,
) -> None:
    output: AbstractContextManager[Any]
    if isinstance(path, str | os.PathLike):
        name: str | None = os.fspath(path)
        output, compression = whole_file(path), compression or split_suffix(path)[1]
    elif hasattr(path, "write"):
        name, output = stream_name(path), nullcontext(path)
    else:
        raise TypeError(
            f"a message is written to a path or a binary file, not {type(path).__name__}"
        )
    format = message_format(name) if format is None else format
    with output as file:
        _native.write_message(message, file, name, format, compression, drop_unknown_fields)
