"""Writes a table as TFRecord files of Examples or SequenceExamples."""

import contextlib
import itertools
import os
import sys
from collections.abc import Mapping
from typing import Any, BinaryIO
from warnings import warn

from tfmsg import _native
from tfmsg._arguments import integer
from tfmsg._formats import split_suffix
from tfmsg._records.arrays import as_table
from tfmsg._records.pandas_index import split_index
from tfmsg._records.readers import read_records
from tfmsg._storage import Path, StorageOptions, expand, refuse_input
from tfmsg._storage.output import scratch_file, whole_file, whole_set
from tfmsg._table import Table, inputs_of, streamed

_MOST_SHARDS = 99_999


def write_examples(
    table: Any,
    path: Path,
    compression: str | None = None,
    *,
    shards: int | None = None,
    storage_options: StorageOptions = None,
) -> int:
    """Write each row of an Arrow stream or a dict of arrays as an `Example`, and count them.

    Integers and bools become int64, floats float32, and strings bytes; a list becomes the
    feature's values, and a null leaves the feature out. A pandas index is written only if it has
    a name. Floats that overflow float32 are refused, as are whole numbers that it would change.
    `shards=8` writes `path-00000-of-00008` and so on. `path` may be an fsspec URL.

    >>> write_examples({"image": images, "label": labels}, "train", shards=8)
    """
    return _write(table, False, path, compression, shards, storage_options)


def write_sequence_examples(
    table: Any,
    path: Path,
    compression: str | None = None,
    *,
    shards: int | None = None,
    storage_options: StorageOptions = None,
) -> int:
    """As `write_examples`, for `SequenceExample` records.

    Lists of lists, and arrays of three or more axes, are feature lists. The rest is the context.

    >>> write_sequence_examples({"id": [7], "frames": [[[0.5, 1.0], [2.0, 0.0]]]}, "clips")
    """
    return _write(table, True, path, compression, shards, storage_options)


def shard_names(path: Path, shards: int | None) -> list[str]:
    path, count = os.fsdecode(path), integer("shards", shards, least=1)
    if count is None:
        return [path]
    if count > _MOST_SHARDS:
        raise ValueError(f"shards must be from 1 to {_MOST_SHARDS}, not {count}")
    if not os.path.basename(path):
        raise ValueError("shards need the start of a name, such as data/train, not a directory")
    return [f"{path}-{index:05}-of-{count:05}" for index in range(count)]


def _write(
    table: Any,
    sequences: bool,
    path: Path,
    compression: str | None,
    shards: int | None,
    storage_options: StorageOptions,
) -> int:
    if not hasattr(table, "__arrow_c_stream__"):
        if not isinstance(table, Mapping):
            raise TypeError(
                "expected an Arrow stream, such as a Polars table, or a dict of arrays, "
                f"not {type(table).__name__}"
            )
        table = as_table(table, sequences)
    if compression is None:
        compression = split_suffix(path)[1]
    names = shard_names(path, shards)
    for name in names:
        refuse_input(name, inputs_of(table) if isinstance(table, Table) else ())
    if shards is None:
        with whole_file(path, storage_options) as file:
            return _encode(table, sequences, file, compression)
    # A stream does not tell its length, which is needed to give each shard a run of the rows.
    with scratch_file(names[0]) as scratch, whole_set(storage_options) as create:
        with open(scratch, "wb") as file:
            count = _encode(table, sequences, file, None)
        records = read_records(scratch, compression="none")
        for index, name in enumerate(names):
            with create(name) as file:
                sink = _native.RecordSink(file, compression, False)
                rows = count // len(names) + (index < count % len(names))
                for record in itertools.islice(records, rows):
                    sink.write(record)
                sink.finish()
        del records  # Windows does not remove an open file.
    _warn_of_other_shards(os.fsdecode(path), len(names), storage_options)
    return count


def _encode(table: Any, sequences: bool, file: BinaryIO, compression: str | None) -> int:
    is_own = isinstance(table, Table)
    stream = streamed(table) if is_own else contextlib.nullcontext(_without_null_type(table))
    with stream as source, split_index(source) as (rows, left_out):
        capsule = rows.__arrow_c_stream__()
        return _native.write_examples(capsule, sequences, left_out, file, compression)


def _without_null_type(table: Any) -> Any:
    """Polars exports its Null type with a buffer too many, which Arrow's Rust library refuses."""
    polars = sys.modules.get("polars")
    if polars is None or not isinstance(table, polars.DataFrame):
        return table
    null, binary, of = polars.Null(), polars.Binary(), polars.List
    return table.cast({null: binary, of(null): of(binary), of(of(null)): of(of(binary))})


def _warn_of_other_shards(path: str, count: int, storage_options: StorageOptions) -> None:
    with contextlib.suppress(OSError):  # A store may let one write and not list.
        for file in expand(f"{path}-?????-of-?????", storage_options):
            if not file.file_name.endswith(f"-of-{count:05}"):
                remark = "is of an earlier set of shards, which a glob would read with the new ones"
                warn(f"{file.name} {remark}; delete that set", stacklevel=4)
                return
