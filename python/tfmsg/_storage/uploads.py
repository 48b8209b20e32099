"""Outputs behind URLs. Each is written to a temporary file, and uploaded once it is whole."""

import errno
import functools
import sys

from tfmsg._extras import need
from tfmsg._storage.location import StorageOptions
from tfmsg._storage.urls import is_http, naming, redacted, split_chain


class Upload:
    def __init__(self, url: str, storage_options: StorageOptions) -> None:
        self.name = redacted(url)
        self._naming = functools.partial(naming, url, self.name, is_output=True)
        protocol, path, rest = split_chain(url)
        if is_http(url) or rest or protocol in ("zip", "tar"):
            raise ValueError(
                f"{self.name}: an output is a path or a store's URL, such as s3://bucket/name"
            )
        if path.endswith("/") or not path:
            raise OSError(errno.EISDIR, "This names a directory, not a file", self.name)
        with self._naming():
            resolve = need("fsspec.core", "remote").url_to_fs
            self._filesystem, self._path = resolve(url, **(storage_options or {}))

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
