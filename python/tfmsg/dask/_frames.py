"""A table's partitions as a Dask DataFrame."""

import contextlib
import dataclasses
import pickle
import sys
import uuid
from typing import Any

from tfmsg._errors import DataLossWarning
from tfmsg._extras import need
from tfmsg._losses import describe
from tfmsg._table import Partition, Piece, Table, piece_of


@dataclasses.dataclass(frozen=True)
class _Task:
    """Dask names a task for its arguments, so a new version of a file must be a new argument."""

    piece: Piece
    token: str

    def __repr__(self) -> str:
        return f"Piece({', '.join(file.name for file in self.piece.files)})"

    def __dask_tokenize__(self) -> str:
        return self.token


def _task(piece: Any, options: dict[str, object]) -> _Task:
    # Where the store tells no version, no result of an earlier call may be used again.
    files = [
        (f.address, f.storage_options, f.status[1:3] if f.status.version else uuid.uuid4())
        for f in piece.files
    ]
    piece = piece._replace(options=piece.options | options)
    rest = pickle.dumps(piece._replace(files=[]))
    return _Task(piece, need("dask.base", "dask").tokenize(files, rest))


def _read(task: _Task, columns: list[str]) -> Any:
    piece = task.piece.only(columns)
    table = Partition(piece)
    rows = table.to_arrow()
    if table.losses and (distributed := sys.modules.get("distributed")):
        with contextlib.suppress(ValueError):  # This is no worker.
            distributed.get_worker()
            distributed.warn(describe(table.losses), DataLossWarning)
    # A column is named apart from the others, some of which may be left out here.
    return _to_frame((rows.rename_columns(piece.columns) if columns else rows).select(columns))


def as_frame(table: Table, count: int, name: str, **options: object) -> Any:
    """Each of about `count` partitions decodes only the columns that a computation uses.

    `options` take the place of the reader's own in the tasks.
    """
    frames, pyarrow = need("dask.dataframe", "dask"), need("pyarrow", "dask")
    tasks = [_task(piece_of(partition), options) for partition in table.partitions(count)]
    meta = _to_frame(pyarrow.schema(table.schema).empty_table())
    return frames.from_map(_read, tasks, meta=meta, label=name)


def _to_frame(table: Any) -> Any:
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
