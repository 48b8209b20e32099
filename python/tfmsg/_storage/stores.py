"""Files in an fsspec filesystem, such as S3."""

import contextlib
import datetime
import io
from collections.abc import Iterable, Mapping
from typing import Any, Self

from tfmsg import _native
from tfmsg._extras import need
from tfmsg._storage.location import Location, Status
from tfmsg._storage.remote import Remote

# Each store has its own words for when a file last changed, and for a mark of its content.
_TIME_KEYS = ("LastModified", "mtime", "updated", "last_modified", "created")
_TAG_KEYS = ("ETag", "etag", "generation", "CRC", "sha")


def _changed_s(info: Mapping[str, Any]) -> float:
    time = next((info[key] for key in _TIME_KEYS if info.get(key)), 0)
    try:
        if "date_time" in info:
            time = datetime.datetime(*info["date_time"])
        elif isinstance(time, str):
            time = datetime.datetime.fromisoformat(time)
    except ValueError:
        return 0
    return time.timestamp() if isinstance(time, datetime.datetime) else float(time)


class Stored(Remote):
    def __init__(
        self, protocol: str, path: str, rest: str, options: Mapping[str, Any], root: tuple[str, ...]
    ) -> None:
        super().__init__(f"{protocol}://", path, rest and f"::{rest}", root)
        self._options = dict(options)

    def _resolve(self) -> tuple[Any, str]:
        """The filesystem and the path in it. fsspec keeps its instances apart by process."""
        filesystem, path = need("fsspec.core", "remote").url_to_fs(self._url, **self._options)
        # A job may still be writing there, and fsspec would remember a listing for good.
        filesystem.invalidate_cache(path)
        return filesystem, path

    def describe(self) -> Status:
        with self._naming():
            filesystem, path = self._resolve()
            try:
                info = filesystem.info(path)
            except FileNotFoundError:
                return Status("missing")
        if info["type"] == "directory":
            return Status("folder")
        # GCS inflates such an object as it sends it, and tells the size as stored.
        is_inflated = info.get("contentEncoding") not in (None, "", "identity")
        changed_s = _changed_s(info)
        # A tag if there is one, since many stores count time in whole seconds.
        version = next((str(info[key]) for key in _TAG_KEYS if info.get(key)), changed_s or None)
        return Status("file", None if is_inflated else info.get("size"), version, changed_s)

    def _fetch(self, start: int, end: int, may_grow: bool) -> list[bytes] | None:
        filesystem, path = self._resolve()
        data = bytes(filesystem.cat_file(path, start=start, end=end))
        # A file's head alone mixes no versions, and the parts after it are checked.
        if start > 0 or len(data) != end or end == self.status.size_bytes:
            self._check(self.describe(), may_grow)
        return [data] if len(data) <= end - start else None

    def _fetch_whole(self, may_grow: bool) -> _native.Source:
        filesystem, path = self._resolve()
        # Not `open`, whose file would end at the size that the store tells.
        spool = _native.Source.from_file(io.BytesIO(filesystem.cat_file(path)), self.name)
        self._check(self.describe(), may_grow)
        return spool

    def entries(self) -> dict[str, Location]:
        if self.listing is not None:
            return self.listing
        with self._naming():
            filesystem, root = self._resolve()
            listed = []
            with contextlib.suppress(FileNotFoundError, NotADirectoryError):
                listed = filesystem.ls(root, detail=True)
        return self._tree(root, listed, is_whole=False)

    def listed_deeply(self) -> Self:
        """An object store lists all that lies below a folder in one request."""
        with self._naming():
            filesystem, root = self._resolve()
            if not filesystem.async_impl or self.listing is not None:
                return self
            listed = filesystem.find(root, detail=True).values()
        folder = self.at(self.given_path)
        folder.listing = self._tree(root, listed, is_whole=True)
        return folder

    def _tree(
        self, root: str, listed: Iterable[Mapping[str, Any]], is_whole: bool
    ) -> dict[str, Location]:
        top: dict[str, Any] = {}
        for info in sorted(listed, key=lambda info: info["name"]):
            below = info["name"].lstrip("/").removeprefix(root.strip("/"))
            names = [name for name in below.split("/") if name]
            # An object whose name ends in a slash only marks a folder.
            is_folder = info["type"] == "directory" or below.endswith("/")
            folder, entries = self, top
            for depth, name in enumerate(names, 1):
                folder = entries.get(name) or entries.setdefault(name, folder.join(name))
                folder.is_listed_as_folder = is_folder or depth < len(names)
                if folder.is_folder and is_whole:
                    entries = folder.listing = folder.listing or {}
        return top
