"""Turns what a user gives as a source into opened inputs."""

from __future__ import annotations

import errno
import io
import os
import re
from collections.abc import Iterable
from typing import TYPE_CHECKING, BinaryIO, TypeAlias

from tfmsg import _native

if TYPE_CHECKING:
    from typing_extensions import Buffer

    Path: TypeAlias = str | os.PathLike[str]
    Source: TypeAlias = Path | Buffer | BinaryIO
    Sources: TypeAlias = Source | Iterable[Source]


def as_path(source: object) -> str | None:
    return os.fsdecode(source) if isinstance(source, str | os.PathLike) else None


def file_name(file: object) -> str | None:
    return as_path(getattr(file, "name", None))


def open_source(source: object) -> _native.Source:
    """Open one path, bytes-like object or binary file."""
    if (path := as_path(source)) is not None:
        return _native.Source.from_path(path)
    if isinstance(source, io.TextIOBase):
        raise TypeError(f"{file_name(source) or 'the file'} must be opened in binary mode")
    if hasattr(source, "read") and not isinstance(source, _native.Message):
        return _native.Source.from_file(source, file_name(source))
    if not _is_buffer(source):
        raise TypeError(f"a source is a path, bytes or a binary file, not {type(source).__name__}")
    return _native.Source.from_bytes(source)


def _is_buffer(source: object) -> bool:
    try:
        memoryview(source).release()  # type: ignore[arg-type]
    except TypeError:
        return False
    return True


def expand(sources: object) -> list[object]:
    """The single sources that a list or a glob stands for. Paths come back as strings."""
    if (path := as_path(sources)) is not None:
        return list(_expand_glob(path))
    if isinstance(sources, Iterable) and not hasattr(sources, "read") and not _is_buffer(sources):
        expanded = [single for source in sources for single in expand(source)]
        if not expanded:
            raise ValueError("the list of sources is empty")
        return expanded
    return [sources]


def _expand_glob(path: str) -> list[str]:
    if os.path.lexists(path) or not re.search(r"[*?]", path):
        return [path]
    import glob

    if matches := sorted(glob.glob(path.replace("[", "[[]"), recursive=True)):
        return matches
    raise FileNotFoundError(errno.ENOENT, "No file matches the pattern", path)
