"""fsspec's cache links, such as `simplecache::`. A copy serves only the version that it is of.

fsspec's own caches know a copy by its URL alone, and would give the rows of a replaced file.
"""

import functools
import hashlib
import os
import shutil
import tempfile
from collections.abc import Iterable, Mapping
from typing import Any

from tfmsg._storage.location import Location
from tfmsg._storage.output import whole_file

PROTOCOLS = ("simplecache", "filecache", "blockcache", "cached")
# All but the first always hold: a copy has its file's name, and is checked at each use.
_OPTIONS = {"cache_storage", "same_names", "check_files", "cache_check", "expiry_time"}


@functools.cache
def _own_storage(process_id: int) -> tempfile.TemporaryDirectory[str]:
    return tempfile.TemporaryDirectory(prefix="tfmsg-cache-")


def _digest(value: object) -> str:
    return hashlib.sha256(ascii(value).encode()).hexdigest()[:32]


class Cache:
    def __init__(self, protocol: str, options: Mapping[str, Any]) -> None:
        if unknown := set(options) - _OPTIONS:
            raise ValueError(f"{protocol} takes the option cache_storage, not {min(unknown)}")
        storage = options.get("cache_storage", "TMP")
        folders = [storage] if isinstance(storage, str | os.PathLike) else list(storage)
        self._folders = [os.path.abspath(folder) for folder in folders if folder != "TMP"]
        self.link = f"{protocol}::"

    def copy_of(self, file: Location, parts: Iterable[bytes]) -> str:
        """Its path. As in fsspec, the last folder takes new copies, and others are only read."""
        folders = self._folders or [_own_storage(os.getpid()).name]
        homes = [os.path.join(folder, _digest(file.address)) for folder in folders]
        version, name = _digest(file.status[:3]), os.path.basename(file.file_name).lstrip(".")
        copies = [os.path.join(home, version, name or "file") for home in homes]
        if not (path := next(filter(os.path.isfile, copies), None)):
            os.makedirs(os.path.dirname(path := copies[-1]), exist_ok=True)
            with whole_file(path) as copy:
                copy.writelines(parts)
            for stale in set(os.listdir(homes[-1])) - {version}:
                shutil.rmtree(os.path.join(homes[-1], stale), ignore_errors=True)
        return path
