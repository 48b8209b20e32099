"""Files behind URLs: read in ranges where that works, and else copied once to a temporary file."""

import abc
import contextlib
import copy
import errno
import functools
import os
import posixpath
import threading
from collections.abc import Iterable, Iterator
from typing import Any, Self

from tfmsg import _native
from tfmsg._errors import LimitError
from tfmsg._storage.caches import Cache
from tfmsg._storage.location import Location, Status, as_text
from tfmsg._storage.urls import naming, redacted

# What a location has learnt of its own file, and so does not pass on to another.
_LEARNT = ("_status", "is_listed_as_folder", "_has_ranges", "_spool", "_locks", "listing")
_PART_BYTES = 16 << 20


def refuse_bomb(name: str, inflated_bytes: int, most_bytes: int) -> None:
    if inflated_bytes > (most_bytes := max(most_bytes, 256 << 20)):
        raise LimitError(f"{name}: it inflates past {most_bytes} bytes; unpack it first", name)


class Remote(Location):
    """`path` within a store, whose URL is `before + path + after`."""

    address: str
    is_remote = True
    _has_ranges = False
    # Whether `_fetch` hands on its bytes as they come.
    _streams = False
    # The cache links that it lies behind, outermost first.
    _caches: tuple[Cache, ...] = ()
    listing: dict[str, Location] | None = None

    def __init__(self, before: str, path: str, after: str, root: tuple[str, ...]) -> None:
        self._before, self._after, self._root = before, after, root
        self.move_to(path)

    def move_to(self, path: str) -> None:
        self.given_path, self._url = path, self._before + path + self._after
        links = "".join(cache.link for cache in self._caches)
        self.address, self.name = links + self._url, links + self._redacted()
        shown = redacted(as_text(self._before + path)).partition("://")[2]
        self.parts = (*self._root, *filter(None, shown.split("/")))

    def _redacted(self) -> str:
        return redacted(as_text(self._url))

    def behind(self, cache: Cache) -> Self:
        self._caches = (cache, *self._caches)
        return self.at(self.given_path)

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

    def _naming(self) -> contextlib.AbstractContextManager[None]:
        return naming(self._url, self.name)

    @abc.abstractmethod
    def _fetch(self, start: int, end: int, may_grow: bool) -> Iterable[bytes] | None:
        """Some bytes from `start` on, of the version first seen. None if ranges do not work."""

    @abc.abstractmethod
    def _fetch_whole(self, may_grow: bool) -> _native.Source: ...

    def _check(self, now: Status, may_grow: bool) -> None:
        """Raise unless `now` describes the file that was first seen."""
        then = self.status
        if may_grow and now.kind == "file" and (now.size_bytes or 0) >= (then.size_bytes or 0):
            return
        if now[:3] != then[:3]:
            raise self._changed()

    def _changed(self) -> OSError:
        return OSError(errno.EIO, "The file changed after it was first opened", self.name)

    def _lock(self) -> Any:
        """One for each process, as a fork can leave a lock held for good."""
        return vars(self).setdefault("_locks", {}).setdefault(os.getpid(), threading.RLock())

    def _is_cached(self) -> bool:
        """With no version, nothing would tell that a copy is stale."""
        return bool(self._caches) and self.status.version is not None

    def _is_read_whole(self) -> bool:
        """Whether a whole copy costs no further fetch to make again, and so need not be kept."""
        return self._is_cached()

    def _cached_copy(self, may_grow: bool) -> _native.Source:
        self._check(self.describe(), may_grow)
        original = copy.copy(self)
        vars(original)["_caches"] = self._caches[1:]
        original.move_to(self.given_path)

        def parts() -> Iterator[bytes]:
            source = original.open(may_grow=may_grow)
            for start in range(0, source.size_bytes, _PART_BYTES):
                yield source.read(start, start + _PART_BYTES)

        return _native.Source.from_path(self._caches[0].copy_of(original, parts()), self.name)

    def _whole(self, may_grow: bool) -> _native.Source:
        with self._lock(), self._naming():
            if (spool := self._spool) is None:
                spool = (self._cached_copy if self._is_cached() else self._fetch_whole)(may_grow)
            if not may_grow and self.status.size_bytes not in (None, size := spool.size_bytes):
                raise ValueError(f"the store sent {size} bytes, not the size that it reports")
            self._spool = spool
        return spool

    def _parts(self, start: int, end: int, may_grow: bool) -> Iterator[bytes]:
        """Exactly these bytes. A store may send fewer than were asked for, so ask for the rest."""
        while (first := start) < end:
            # Until ranges are known to work, any request may bring the whole file.
            with self._naming(), contextlib.nullcontext() if self._has_ranges else self._lock():
                is_whole = self._spool or self._is_read_whole()
                if (parts := None if is_whole else self._fetch(start, end, may_grow)) is None:
                    parts = [self._whole(may_grow).read(start, end)]
                    if end == self.status.size_bytes and self._is_read_whole():
                        self._spool = None
                else:
                    self._has_ranges = True
            with self._naming():
                for part in parts:
                    start += len(part)
                    yield part
            if start == first:
                raise self._changed()

    def open(self, *, may_grow: bool = False) -> _native.Source:
        may_grow = may_grow or self.is_log
        if self.status.kind != "file":
            raise self._no_file()
        if self.status.size_bytes is None:
            return self._whole(may_grow)
        read = functools.partial(self._parts, may_grow=may_grow)
        return _native.Source.from_remote(self.name, self.status.size_bytes, read, self._streams)

    def open_cached(self) -> _native.Source:
        source = self.open()
        if self._is_read_whole():
            source, self._spool = self._whole(self.is_log), None
            return source
        (source := source.cached()).read(0, 1)  # It tells whether ranges work.
        return self._spool or source
