"""Files behind fsspec URLs. fsspec is imported when the first URL is used."""

from __future__ import annotations

import contextlib
import errno
import os
import posixpath
from collections.abc import Iterator, Mapping

from tfmsg import _native
from tfmsg._extras import need

TYPE_CHECKING = False  # Spares the import of typing.
if TYPE_CHECKING:
    from typing import Any, TypeAlias

    StorageOptions: TypeAlias = Mapping[str, Any] | None


# Each store has its own words for when a file last changed, and for a mark of its content.
_TIME_KEYS = ("LastModified", "mtime", "updated", "last_modified", "created")
_TAG_KEYS = ("ETag", "etag", "generation", "CRC", "sha", "Digest", "Content-MD5")
# Links of a chain that pass the next link's paths through.
_CACHES = ("simplecache", "filecache", "blockcache", "cached")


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
    _uncached(filesystem).invalidate_cache(path)
    return filesystem, path


def _uncached(filesystem: Any) -> Any:
    """The store behind any caches, some of which would list a directory to describe a file."""
    caching = need("fsspec.implementations.cached", "remote").CachingFileSystem
    while isinstance(filesystem, caching):
        filesystem = filesystem.fs
    return filesystem


def _info(url: str, options: StorageOptions) -> Mapping[str, Any]:
    with _naming(url):
        filesystem, path = _resolve(url, options)
        return dict(_uncached(filesystem).info(path))


def _split_chain(url: str) -> tuple[str, str, str]:
    """The link that holds the path, between what comes before it and what follows.

    In `simplecache::zip://a.pb::s3://b/c.zip`, that is `zip://a.pb`.
    """
    links = url.split("::")
    at = 0
    while at < len(links) - 1 and links[at].removesuffix("://") in _CACHES:
        at += 1
    link = links[at] + "://" * links[at].isalpha()
    return "::".join([*links[:at], ""]), link, "::".join(["", *links[at + 1 :]])


def _is_http(link: str) -> bool:
    return link.startswith(("http://", "https://"))


def own_path(url: str) -> str:
    """The part of a URL that ends in the file's name: no other link of a chain, and no query."""
    link = _split_chain(url)[1]
    return link.partition("?")[0] if _is_http(link) else link


def container(url: str) -> str:
    """The URL of the archive that holds the file, or nothing."""
    return _split_chain(url)[2].removeprefix("::")


def join(folder: str, *names: str) -> str:
    before, link, after = _split_chain(folder)
    return before + posixpath.join(link, *names) + after


def parent(url: str) -> str:
    before, _, after = _split_chain(url)
    protocol, separator, path = own_path(url).rpartition("://")
    return before + protocol + separator + posixpath.dirname(path) + after


def kind(url: str, options: StorageOptions) -> str | None:
    """`file` or `directory`, or None where nothing is."""
    try:
        return str(_info(url, options)["type"])
    except FileNotFoundError:
        return None


def size_and_time(url: str, options: StorageOptions) -> tuple[int, float]:
    """The size in bytes and the time of the last change, each 0 if the store does not tell."""
    info = _info(url, options)
    return info.get("size") or 0, _changed_s(info)


def _changed_s(info: Mapping[str, Any]) -> float:
    import datetime
    import email.utils

    time = next((info[key] for key in _TIME_KEYS if info.get(key)), 0)
    try:
        if "Last-Modified" in info:
            time = email.utils.parsedate_to_datetime(info["Last-Modified"])
        elif "date_time" in info:
            time = datetime.datetime(*info["date_time"])
        elif isinstance(time, str):
            time = datetime.datetime.fromisoformat(time)
    except ValueError:
        return 0
    return time.timestamp() if isinstance(time, datetime.datetime) else float(time)


def size_and_version(url: str, options: StorageOptions) -> tuple[int, str]:
    """The size in bytes, and a text that changes with the content, as far as the store tells."""
    info = _info(url, options)
    return info.get("size") or 0, _version(info)


def _version(info: Mapping[str, Any]) -> str:
    """A tag if there is one, since many stores count time in whole seconds."""
    return str(next((info[key] for key in _TAG_KEYS if info.get(key)), None) or _changed_s(info))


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
    before, link, after = _split_chain(pattern)
    if _is_http(link) and "*" not in own_path(pattern):
        _info(pattern, options)  # It has only a query, so let the server say what is wrong.
        return [pattern]
    with _naming(pattern):
        filesystem, path = _resolve(pattern, options)
        _uncached(filesystem).invalidate_cache()
        matches = filesystem.glob(path.replace("[", "[[]"))
    root = _fixed_part(path)
    names = {_below(root, match) for match in matches}
    # As in a local glob, a hidden file matches only a pattern that asks for one.
    if "/." not in "/" + path.removeprefix(root):
        names = {name for name in names if "/." not in "/" + name}
    return [before + _fixed_part(link) + name + after for name in names if name]


def _fixed_part(pattern: str) -> str:
    """The directories before the first wildcard, with the closing slash."""
    literal = pattern.replace("?", "*").partition("*")[0]
    return literal[: literal.rfind("/") + 1]


def open_url(url: str, options: StorageOptions) -> _native.Source:
    info = _info(url, options)
    if info["type"] == "directory":
        raise IsADirectoryError(errno.EISDIR, os.strerror(errno.EISDIR), url)
    if info.get("size") is None:
        with _naming(url):
            filesystem, path = _resolve(url, options)
            data = bytes(filesystem.cat_file(path))
        return _native.Source.from_remote(url, len(data), lambda start, end: data[start:end])
    ranges = (_ChainedRanges if "::" in url else _Ranges)(url, options, info)
    return _native.Source.from_remote(url, info["size"], ranges.read)


class _File:
    """The version of a file that was there when it was opened."""

    def __init__(self, url: str, options: StorageOptions, info: Mapping[str, Any]) -> None:
        self._url, self._options = url, options
        self._size_bytes: int = info["size"]
        self._version = _version(info)
        # An event log only gains records, so what it held stays where it was.
        self._may_grow = "tfevents" in posixpath.basename(own_path(url))

    def _check(self, info: Mapping[str, Any]) -> None:
        size_bytes = info.get("size") or 0
        if self._may_grow and size_bytes >= self._size_bytes:
            return
        if (size_bytes, _version(info)) != (self._size_bytes, self._version):
            raise self._changed("while it was open")

    def _changed(self, when: str) -> OSError:
        return OSError(errno.EIO, f"The file changed {when}", self._url)


class _Ranges(_File):
    """Makes a request for each part. It holds no connection, so it is good in a forked child."""

    # All of the file, from a server that ignores ranges.
    _whole: bytes | None = None

    def read(self, start: int, end: int) -> bytes:
        if self._whole is None:
            with _naming(self._url):
                filesystem, path = _resolve(self._url, self._options)
                data = bytes(filesystem.cat_file(path, start=start, end=end))
            # A file's head alone mixes no versions, and the parts after it are checked.
            if start > 0 or len(data) != end or end == self._size_bytes:
                self._check(_info(self._url, self._options))
            if len(data) == end - start:
                return data
            if len(data) < self._size_bytes:
                raise self._changed("while it was open")
            self._whole = data
        return self._whole[start:end]


class _ChainedRanges(_File):
    """Keeps the file open between parts: an archive would inflate it from its start for each."""

    def __init__(self, url: str, options: StorageOptions, info: Mapping[str, Any]) -> None:
        super().__init__(url, options, info)
        # By process, the file and its filesystem, which would close it when collected. A thread
        # takes them out while it reads.
        self._idle: dict[int, tuple[Any, Any]] = {}

    def _open(self) -> tuple[Any, Any]:
        with _naming(self._url):
            filesystem, path = _resolve(self._url, self._options)
            file, info = filesystem.open(path, "rb"), _uncached(filesystem).info(path)
        self._check(info)
        return file, filesystem

    def read(self, start: int, end: int) -> bytes:
        idle = self._idle.pop(os.getpid(), None)
        file, filesystem = idle or self._open()
        is_last = end == self._size_bytes
        with _naming(self._url):
            file.seek(start)
            # A cache gives the size of the original, and the bytes of a copy that may be longer.
            data = bytes(file.read(end - start + (is_last and not self._may_grow)))
            if is_last:
                file.close()
        if len(data) != end - start:
            raise self._changed("since it was opened or cached")
        if not is_last:
            self._idle[os.getpid()] = file, filesystem
        return data
