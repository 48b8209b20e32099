"""What the readers share: files that workers can reach, and frames made from Arrow tables."""

from __future__ import annotations

import errno
import functools
import os
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple, TypeVar

from tfmsg._extras import need
from tfmsg._remote import size_and_version
from tfmsg._sources import absolute, is_url
from tfmsg._table import Schema

if TYPE_CHECKING:
    from tfmsg._sources import StorageOptions

_Item = TypeVar("_Item")
_Result = TypeVar("_Result")


class File(NamedTuple):
    """One version of a file. Dask names a task for its arguments, so a new version is new work."""

    path: str
    size_bytes: int
    version: str

    @classmethod
    def at(cls, path: str, storage_options: StorageOptions) -> File:
        if is_url(path):
            return cls(path, *size_and_version(path, storage_options))
        status = os.stat(path)
        return cls(path, status.st_size, str(status.st_mtime_ns))

    def check_unchanged(self, reader: str, storage_options: StorageOptions) -> None:
        if self.at(self.path, storage_options) != self:
            raise OSError(errno.ESTALE, f"The file changed after {reader}", self.path)


def shared_path(source: object) -> str:
    if not isinstance(source, str):
        raise TypeError(f"Dask's workers read paths and URLs, not {type(source).__name__}")
    return absolute(source)


def in_tasks(work: Callable[[_Item], _Result], items: Sequence[_Item]) -> list[_Result]:
    """Do the work for each item now, in a task of its own."""
    dask = need("dask", "dask")
    # Bound arguments are opaque to Dask, which would otherwise take tuples and lists apart.
    tasks = [dask.delayed(functools.partial(work, item), pure=False)() for item in items]
    return list(dask.compute(*tasks))


def to_frame(table: Any) -> Any:
    """A pyarrow table as pandas, in types that are exact and alike in every partition.

    Each file has its own dictionaries, so they become plain strings. Bytes and lists stay in
    Arrow, because Dask turns a column of Python objects into text.
    """
    pandas, pyarrow = need("pandas", "dask"), need("pyarrow", "dask")
    exact = {
        pyarrow.int64(): pandas.Int64Dtype(),
        pyarrow.uint64(): pandas.UInt64Dtype(),
        pyarrow.string(): pandas.StringDtype("pyarrow"),
        pyarrow.large_string(): pandas.StringDtype("pyarrow"),
    }

    def dtype(arrow_type: Any) -> Any:
        if pyarrow.types.is_floating(arrow_type):
            return None
        return exact.get(arrow_type) or pandas.ArrowDtype(arrow_type)

    if not table.num_columns:
        return pandas.DataFrame(index=pandas.RangeIndex(table.num_rows))
    # Written out, a partition's names can pass the 2 GiB that a plain string column holds.
    text = pyarrow.dictionary(pyarrow.int32(), pyarrow.large_string())
    for index, field in enumerate(table.schema):
        if pyarrow.types.is_dictionary(field.type):
            names = table.column(index).cast(text).cast(text.value_type)
            table = table.set_column(index, field.name, names)
    return table.to_pandas(types_mapper=dtype)


def from_parts(read: Callable[..., Any], parts: Sequence[object], schema: Schema, name: str) -> Any:
    """A Dask DataFrame whose partitions are `read(part, columns)`, for the columns in use."""
    frames, pyarrow = need("dask.dataframe", "dask"), need("pyarrow", "dask")
    meta = to_frame(pyarrow.schema(schema).empty_table())
    return frames.from_map(read, parts, meta=meta, label=name)
