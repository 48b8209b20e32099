"""Files behind URLs: read in ranges where that works, and else copied once to a temporary file."""

import abc
import contextlib
import copy
import errno
import os
import posixpath
from collections.abc import Iterator
from typing import Any, Self

from tfmsg import _native
from tfmsg._errors import Error
from tfmsg._storage.location import Location, Status, as_text
from tfmsg._storage.urls import redacted

# What a location has learnt of its own file, and so does not pass on to another.
_LEARNT = ("_status", "is_listed_as_folder", "_spool", "listing")


class Remote(Location):
    """`path` within a store, whose URL is `before + path + after`."""

    address: str
    # Whether that copy stays once it has been read, since making it again would cost a fetch.
    _keeps_spool = True
    listing: dict[str, Location] | None = None

    def __init__(self, before: str, path: str, after: str, root: tuple[str, ...]) -> None:
        self._before, self._after, self._root = before, after, root
        self.move_to(path)

    def move_to(self, path: str) -> None:
        self.given_path, self.address = path, self._before + path + self._after
        self.name = redacted(as_text(self.address))
        shown = redacted(as_text(self._before + path)).partition("://")[2]
        self.parts = (*self._root, *filter(None, shown.split("/")))

    def at(self, path: str) -> Self:
        other = copy.copy(self)
        for key in _LEARNT:
            vars(other).pop(key, None)
        other.move_to(path)
        return other

    def __getstate__(self) -> dict[str, Any]:
        return {key: value for key, value in vars(self).items() if key not in _LEARNT[2:]}

    @property
    def parent(self) -> Self:
        return self.at(posixpath.dirname(self.given_path))

    def join(self, *names: str) -> Self:
        return self.at(posixpath.join(self.given_path, *names))

    @contextlib.contextmanager
    def _naming(self) -> Iterator[None]:
        """Raise a store's failure, whatever its class, as an OSError that shows no secret."""
        try:
            yield
        except (ImportError, MemoryError, Error):
            raise
        except Exception as error:
            if isinstance(error, OSError) and error.errno and error.filename:
                code, text, name = error.errno, str(error.strerror), redacted(str(error.filename))
                name = name if "://" in name or "TMPDIR" in name else self.name
            elif isinstance(error, FileNotFoundError):
                code, text, name = errno.ENOENT, os.strerror(errno.ENOENT), self.name
            else:
                code = errno.EACCES if isinstance(error, PermissionError) else errno.EIO
                text, name = f"{type(error).__name__}: {error}", self.name
            # The cause would print the whole URL in the traceback.
            raise OSError(code, redacted(text.replace(self.address, self.name)), name) from None

    def _fetch(self, start: int, end: int, may_grow: bool) -> bytes | None:
        """Some bytes from `start` on, of the version first seen. None if ranges do not work."""
        return None

    @abc.abstractmethod
    def _fetch_whole(self, may_grow: bool) -> _native.Source: ...

    def _check(self, now: Status, may_grow: bool) -> None:
        """Raise unless `now` describes the file that was first seen."""
        then = self.status
        if may_grow and now.kind == "file" and (now.size_bytes or 0) >= (then.size_bytes or 0):
            return
        if now[:3] != then[:3]:
            raise self._changed()

    def check_unchanged(self) -> None:
        self._check(self.describe(), may_grow=False)

    def _changed(self) -> OSError:
        return OSError(errno.EIO, "The file changed after it was first opened", self.name)

    def _whole(self, may_grow: bool) -> _native.Source:
        if (spool := self._spool) is None:
            with self._naming():
                spool = self._fetch_whole(may_grow)
                if not may_grow and self.status.size_bytes not in (None, size := spool.size_bytes):
                    raise ValueError(f"the store sent {size} bytes, not the size that it reports")
            self._spool = spool
        return spool

    def read(self, start: int, end: int, may_grow: bool = False) -> bytes:
        """Exactly these bytes. A store may send fewer than were asked for, so ask for the rest."""
        parts = []
        while start < end:
            with self._naming():
                data = None if self._spool else self._fetch(start, end, may_grow)
            if data is None:
                data = self._whole(may_grow).read(start, end)
                if not self._keeps_spool and end == self.status.size_bytes:
                    self._spool = None
            if not data:
                raise self._changed()
            parts.append(data)
            start += len(data)
        return b"".join(parts)

    def open(self, *, may_grow: bool = False) -> _native.Source:
        may_grow = may_grow or self.is_log
        if self.status.kind != "file":
            raise self._no_file()
        if self.status.size_bytes is None:
            return self._whole(may_grow)
        return _native.Source.from_remote(
            self.name, self.status.size_bytes, lambda start, end: [self.read(start, end, may_grow)]
        )
