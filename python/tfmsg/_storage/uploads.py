"""Outputs behind URLs. Each is written to a temporary file, and uploaded once it is whole."""

import contextlib
import errno
import sys
from collections.abc import Iterator
from typing import Any

from tfmsg._extras import need
from tfmsg._storage.location import StorageOptions
from tfmsg._storage.urls import is_http, redacted, split_chain


class Upload:
    def __init__(self, url: str, storage_options: StorageOptions) -> None:
        self._url, self.name = url, redacted(url)
        protocol, path, rest = split_chain(url)
        if is_http(url) or rest or protocol in ("zip", "tar"):
            raise ValueError(
                f"{self.name}: an output is a path or a store's URL, such as s3://bucket/name"
            )
        if path.endswith("/") or not path:
            raise OSError(errno.EISDIR, "This names a directory, not a file", self.name)
        with self._naming():
            found = need("fsspec.core", "remote").url_to_fs(url, **(storage_options or {}))
        self._filesystem: Any = found[0]
        self._path: str = found[1]

    @contextlib.contextmanager
    def _naming(self) -> Iterator[None]:
        """Raise a store's failure, whatever its class, as an OSError that shows no secret."""
        try:
            yield
        except (ImportError, MemoryError):
            raise
        except Exception as error:
            codes: dict[type, int] = {
                FileNotFoundError: errno.ENOENT,
                PermissionError: errno.EACCES,
            }
            text = redacted(f"{type(error).__name__}: {error}".replace(self._url, self.name))
            raise OSError(codes.get(type(error), errno.EIO), text, self.name) from None

    def put(self, finished: str) -> None:
        """An object store shows nothing of an upload until it is complete."""
        if sys.is_finalizing():  # fsspec's thread has stopped, and would never answer.
            raise OSError(errno.EIO, "Its writer was still open when Python exited", self.name)
        with self._naming():
            self._filesystem.put_file(finished, self._path)
            self._filesystem.invalidate_cache(self._path)

    def remove(self) -> None:
        with self._naming():
            self._filesystem.invalidate_cache(self._path)
            if self._filesystem.exists(self._path):
                self._filesystem.rm_file(self._path)
