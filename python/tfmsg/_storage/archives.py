"""Members of zip and tar archives. An archive is opened once for all its members."""

import contextlib
import os
import threading
import types
from collections.abc import Iterator, Mapping
from typing import Any

from tfmsg import _native
from tfmsg._extras import need
from tfmsg._storage.location import Location
from tfmsg._storage.remote import refuse_bomb
from tfmsg._storage.stores import Stored

_BLOCK_BYTES, _BLOCKS_KEPT = 4 << 20, 8
# More than gzip can give, and far more than real data gives under xz.
_GREATEST_RATIO = 2000


def _seekable(source: _native.Source) -> Any:
    """The source as a file, which keeps its latest blocks."""
    buffered = need("fsspec.spec", "remote").AbstractBufferedFile
    file = buffered(None, "", block_size=_BLOCK_BYTES, cache_type="none", size=source.size_bytes)
    file.cache = need("fsspec.caching", "remote").BlockCache(
        _BLOCK_BYTES, source.read, source.size_bytes, _BLOCKS_KEPT
    )
    return file


class Archive:
    """An archive's file, and its filesystem in each process that has opened it."""

    def __init__(self, protocol: str, file: Location, options: Mapping[str, Any]) -> None:
        self.protocol, self.file, self._options = protocol, file, dict(options)
        self._opened: dict[int, tuple[threading.RLock, list[Any]]] = {}

    def __reduce__(self) -> tuple[Any, ...]:
        return Archive, (self.protocol, self.file, self._options)

    @contextlib.contextmanager
    def held(self) -> Iterator[Any]:
        """The filesystem. Members share the archive's position, so one is read at a time."""
        lock, made = self._opened.setdefault(os.getpid(), (threading.RLock(), []))
        with lock:
            if not made:
                made.append(self._open())
            yield made[0]

    def _open(self) -> Any:
        source, options, name = self.file.open(), dict(self._options), self.file.name
        named = need("fsspec.utils", "remote").infer_compression(self.file.file_name)
        compression = options.pop("compression", named) if self.protocol == "tar" else None
        # A tar is listed by going through all of it, and going back inflates it from its start.
        if compression or (self.protocol == "tar" and not self.file.on_disk):
            inflate = need("fsspec.compression", "remote").compr[compression]
            plain, most_bytes = (
                inflate(_seekable(source), mode="rb"),
                source.size_bytes * _GREATEST_RATIO,
            )

            def read(size: int) -> Any:
                refuse_bomb(name, plain.tell(), most_bytes)
                return plain.read(size)

            source = _native.Source.from_file(types.SimpleNamespace(read=read), name)
        return need("fsspec", "remote").filesystem(self.protocol, fo=_seekable(source), **options)


class Member(Stored):
    def __init__(self, archive: Archive, path: str) -> None:
        self._archive = archive
        # Runs in two archives are two runs, so the archive counts as a folder above them.
        super().__init__(archive.protocol, path, str(archive.file.address), {}, archive.file.parts)

    def _redacted(self) -> str:
        return f"{super()._redacted().partition('::')[0]}::{self._archive.file.name}"

    @property
    def on_disk(self) -> os.stat_result | None:
        return self._archive.file.on_disk

    def _resolve(self) -> tuple[Any, str]:
        with self._archive.held() as filesystem:
            return filesystem, self.given_path.strip("/")

    def _is_read_whole(self) -> bool:
        return True

    def _fetch_whole(self, may_grow: bool) -> _native.Source:
        with self._archive.held() as filesystem, filesystem.open(self._resolve()[1], "rb") as file:
            return _native.Source.from_file(file, self.name)
