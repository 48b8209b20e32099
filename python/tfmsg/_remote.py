"""Files behind fsspec URLs. fsspec is imported when the first URL is used."""

import contextlib
import errno
import os
import posixpath
import re
from collections.abc import Iterator, Mapping
from typing import Any, TypeAlias

from tfmsg import _native
from tfmsg._extras import need

StorageOptions: TypeAlias = Mapping[str, Any] | None

# Each store has its own word for when a file last changed.
_TIME_KEYS = ("LastModified", "mtime", "updated", "last_modified", "created")


@contextlib.contextmanager
def _naming(url: str) -> Iterator[None]:
    """Raise a store's failure, whatever its class, as an OSError that names the URL."""
    try:
        yield
    except (ImportError, MemoryError):
        raise
    except FileNotFoundError as error:
        # The HTTP filesystem reports every failure so, with the real one as the cause.
        cause = f" ({error.__cause__})" if error.__cause__ else ""
        raise FileNotFoundError(errno.ENOENT, os.strerror(errno.ENOENT) + cause, url) from error
    except PermissionError as error:
        raise PermissionError(errno.EACCES, str(error), url) from error
    except Exception as error:
        raise OSError(errno.EIO, f"{type(error).__name__}: {error}", url) from error


def _resolve(url: str, options: StorageOptions) -> tuple[Any, str]:
    """The filesystem and the path in it. fsspec keeps its instances apart by process."""
    filesystem, path = need("fsspec.core", "remote").url_to_fs(url, **(options or {}))
    # A job may still be writing there, and fsspec would remember a listing for good.
    filesystem.invalidate_cache(path)
    return filesystem, path


def _info(url: str, options: StorageOptions) -> Mapping[str, Any]:
    with _naming(url):
        filesystem, path = _resolve(url, options)
        return dict(filesystem.info(path))


def _split_chain(url: str) -> tuple[str, str]:
    """Cut after the link that holds the path: `zip://a.pb` of `zip://a.pb::s3://b/c.zip`."""
    end = url.find("::", url.index("://"))
    return (url, "") if end < 0 else (url[:end], url[end:])


def join(folder: str, *names: str) -> str:
    head, rest = _split_chain(folder)
    return posixpath.join(head, *names) + rest


def kind(url: str, options: StorageOptions) -> str | None:
    """`file` or `directory`, or None where nothing is."""
    try:
        return str(_info(url, options)["type"])
    except FileNotFoundError:
        return None


def size_and_time(url: str, options: StorageOptions) -> tuple[int, float]:
    """The size in bytes and the time of the last change, each 0 if the store does not tell."""
    import datetime

    info = _info(url, options)
    time = next((info[key] for key in _TIME_KEYS if info.get(key)), 0)
    if isinstance(time, str):
        time = datetime.datetime.fromisoformat(time)
    seconds = time.timestamp() if isinstance(time, datetime.datetime) else float(time)
    return info.get("size") or 0, seconds


def _below(root: str, path: str) -> str:
    return path.strip("/").removeprefix(root.strip("/")).lstrip("/")


def entries(folder: str, options: StorageOptions) -> dict[str, bool]:
    with _naming(folder):
        filesystem, root = _resolve(folder, options)
        try:
            listed = filesystem.ls(root, detail=True)
        except (FileNotFoundError, NotADirectoryError):
            return {}
    found = {_below(root, entry["name"]): entry["type"] == "directory" for entry in listed}
    return {name: is_folder for name, is_folder in found.items() if name}


def walk(folder: str, options: StorageOptions) -> list[str]:
    with _naming(folder):
        filesystem, root = _resolve(folder, options)
        paths = filesystem.find(root)
    # An object whose name ends in a slash only marks a directory.
    names = (_below(root, path) for path in paths if not path.endswith("/"))
    return [join(folder, name) for name in names if name]


def glob(pattern: str, options: StorageOptions) -> list[str]:
    head, rest = _split_chain(pattern)
    with _naming(pattern):
        filesystem, path = _resolve(pattern, options)
        filesystem.invalidate_cache()
        matches = filesystem.glob(path.replace("[", "[[]"))
    root = _fixed_part(path)
    names = {_below(root, match) for match in matches}
    # As in a local glob, a hidden file matches only a pattern that asks for one.
    if "/." not in "/" + path.removeprefix(root):
        names = {name for name in names if "/." not in "/" + name}
    return [_fixed_part(head) + name + rest for name in names if name]


def _fixed_part(pattern: str) -> str:
    """The directories before the first wildcard, with the closing slash."""
    literal = re.split(r"[*?]", pattern)[0]
    return literal[: literal.rfind("/") + 1]


def open_url(url: str, options: StorageOptions) -> _native.Source:
    info = _info(url, options)
    if info["type"] == "directory":
        raise IsADirectoryError(errno.EISDIR, os.strerror(errno.EISDIR), url)
    ranges = _Ranges(url, options, info.get("size"))
    return _native.Source.from_remote(url, ranges.size_bytes, ranges.read)


class _Ranges:
    """Reads parts of one file. It holds no connection, so it stays good in a forked child."""

    def __init__(self, url: str, options: StorageOptions, size_bytes: int | None) -> None:
        self._url, self._options = url, options
        # All of the file, from a server that tells no size or ignores ranges.
        self._whole: bytes | None = None
        if size_bytes is None:
            self._whole = self._fetch(None, None)
            size_bytes = len(self._whole)
        self.size_bytes = size_bytes

    def _fetch(self, start: int | None, end: int | None) -> bytes:
        with _naming(self._url):
            filesystem, path = _resolve(self._url, self._options)
            return bytes(filesystem.cat_file(path, start=start, end=end))

    def read(self, start: int, end: int) -> bytes:
        if start == end:
            return b""
        if self._whole is None:
            data = self._fetch(start, end)
            if len(data) == end - start:
                return data
            if len(data) != self.size_bytes:
                cause = f"The file changed: {len(data)} of {end - start} bytes came from {start}"
                raise OSError(errno.EIO, cause, self._url)
            self._whole = data
        return self._whole[start:end]
