"""Writes TFRecord files."""

from __future__ import annotations

import sys
from collections.abc import Callable
from typing import TYPE_CHECKING, Self

from tfmsg import _native
from tfmsg._records.unclosed import RecordFile, is_dropped_by_error
from tfmsg._storage import Path, StorageOptions

if TYPE_CHECKING:
    from typing_extensions import Buffer


class RecordWriter:
    """Writes a TFRecord file, which appears under its name when the writer is closed.

    `compression` is "gzip", "zlib" or "none"; by default a name that ends in .gz or .zlib tells.
    Threads can share a writer, and processes cannot. One that is never closed finishes its file
    when it is collected or Python exits, unless an error is under way. `path` may be an fsspec URL.

    `atomic=False` writes a local file in place, for a log that is read while it grows: see `flush`.

    >>> with RecordWriter("train.tfrecord.gz") as writer:
    ...     writer.write(example)
    """

    __module__ = "tfmsg"

    def __init__(
        self,
        path: Path,
        compression: str | None = None,
        *,
        atomic: bool = True,
        storage_options: StorageOptions = None,
    ) -> None:
        self._file = RecordFile(path, compression, atomic, storage_options)

    def write(self, record: Buffer | _native.Message | _native.MutableMessage) -> None:
        """Append bytes, or a message's bytes."""
        sink = self._file.sink
        if sink is None:
            self._file.refuse_other_process()
            raise ValueError("the writer is closed")
        record = _native.frozen(record)
        try:
            sink.write(record.to_bytes() if isinstance(record, _native.Message) else record)
        except BaseException as error:
            if sink.is_broken:
                self._file.fail(error)
            raise

    def flush(self) -> None:
        """With `atomic=False`, put all records so far in the file, safe from a kill."""
        if self._file.is_atomic:
            raise ValueError("flush needs atomic=False; this file appears only when it is closed")
        sink = self._file.sink
        if sink is None:
            self._file.refuse_other_process()
            raise ValueError("the writer is closed")
        try:
            sink.flush()
        except BaseException as error:
            if sink.is_broken:
                self._file.fail(error)
            raise

    def close(self) -> None:
        """Finish the file, and give it its name. If a write failed, raise its error again."""
        self._file.finish()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        if error is None:
            self.close()
        else:
            self._file.discard()

    def __del__(self, is_finalizing: Callable[[], bool] = sys.is_finalizing) -> None:
        # At exit another object's `__del__` may yet write, so `unclosed` ends the file later.
        if not is_finalizing() and hasattr(self, "_file"):
            self._file.end_unclosed(is_dropped_by_error(self._file.earlier_errors))
