"""Reads TFRecord files: as records, as Examples in a table, and as the scalars of event logs."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import Any, Literal, TypeVar, overload

from tfmsg import _native
from tfmsg._arguments import integer, strings
from tfmsg._losses import as_losses, warn_of
from tfmsg._records.files import event_files, record_files
from tfmsg._records.partitions import Examples, Scalars
from tfmsg._storage import Location, Sources, StorageOptions
from tfmsg._table import Table

_M = TypeVar("_M", bound=_native.Message | _native.MutableMessage)
_OnError = Literal["raise", "skip"]
_Shard = tuple[int, int] | None


def check_message_type(message_type: object) -> None:
    if message_type is not None and not (
        isinstance(message_type, type)
        and issubclass(message_type, _native.Message | _native.MutableMessage)
    ):
        raise TypeError(f"message_type must be a class such as tfmsg.Example, not {message_type!r}")


def typed_columns(features: object) -> list[tuple[str, str]] | None:
    if features is None:
        return None
    if not isinstance(features, Mapping):
        raise TypeError('features must be a dict such as {"label": "int64", "tokens": "int64[]"}')
    names, types = strings("features", features), strings("features", features.values())
    return list(zip(names, types, strict=True))


def checked_shard(shard: object) -> _Shard:
    match shard:
        case None:
            return None
        case [first, second]:
            index, count = integer("shard", first), integer("shard", second)
            if index is not None and count is not None and 0 <= index < count:
                return index, count
    raise ValueError(f"shard must be (i, n) with 0 <= i < n, not {shard!r}")


def _options(
    on_error: str,
    shard: _Shard,
    compression: str | None,
    limits: _native.Limits | None,
    live: bool = False,
) -> dict[str, Any]:
    if on_error not in ("raise", "skip"):
        raise ValueError(f"on_error must be 'raise' or 'skip', not {on_error!r}")
    return {
        "skip": on_error == "skip",
        "shard": checked_shard(shard),
        "compression": compression,
        "limits": limits,
        "live": live,
    }


def open_records(
    files: Iterable[Location],
    on_error: str,
    shard: _Shard,
    compression: str | None,
    limits: _native.Limits | None,
) -> _native.Records:
    options = _options(on_error, shard, compression, limits)
    return _native.Records([file.open_later() for file in files], **options)


@overload
def read_records(
    source: Sources,
    message_type: None = None,
    *,
    on_error: _OnError = "raise",
    shard: _Shard = None,
    compression: str | None = None,
    limits: _native.Limits | None = None,
    storage_options: StorageOptions = None,
) -> _native.RecordReader[bytes]: ...
@overload
def read_records(
    source: Sources,
    message_type: type[_M],
    *,
    on_error: _OnError = "raise",
    shard: _Shard = None,
    compression: str | None = None,
    limits: _native.Limits | None = None,
    storage_options: StorageOptions = None,
) -> _native.RecordReader[_M]: ...
def read_records(
    source: Sources,
    message_type: type[Any] | None = None,
    *,
    on_error: _OnError = "raise",
    shard: _Shard = None,
    compression: str | None = None,
    limits: _native.Limits | None = None,
    storage_options: StorageOptions = None,
) -> _native.RecordReader[Any]:
    """Iterate over the records of TFRecord files, as bytes or as messages, checksums checked.

    `on_error="skip"` goes on at the next good record; the iterator's `losses` then lists what
    was lost, and a `DataLossWarning` follows the last record. `shard=(i, n)` takes the i-th of n
    disjoint shares, also of a single file.

    >>> for example in read_records("train-*.tfrecord", Example):
    ...     print(example.features.feature["label"])
    """
    check_message_type(message_type)
    files = record_files(source, storage_options)
    records = open_records(files, on_error, shard, compression, limits)
    return records.iterate(message_type, lambda losses: warn_of(as_losses(losses), stacklevel=2))


def _examples(
    files: list[Location],
    options: dict[str, Any],
    sequences: bool,
    features: Mapping[str, str] | None,
    batch_size: int,
) -> Table:
    columns = typed_columns(features)
    if (rows := integer("batch_size", batch_size, least=1)) is None:
        raise TypeError("batch_size takes an integer, not None")
    whole = Examples(files, [], options, sequences, columns, rows)
    return Table(whole.open(), files, stacklevel=4, divide=whole.divide)


def read_examples(
    source: Sources,
    features: Mapping[str, str] | None = None,
    *,
    batch_size: int = 8192,
    on_error: _OnError = "raise",
    shard: _Shard = None,
    compression: str | None = None,
    limits: _native.Limits | None = None,
    storage_options: StorageOptions = None,
) -> Table:
    """Read files of `Example` records as a table, with a column for each feature.

    `features` picks the columns and gives their types: int64, float32, string or binary, with
    `[]` for a list. Without it, a first pass finds every feature, and each is a list. An absent
    feature is null, but one that no record has is an error, unless its type ends in `?` or this
    is a shard. The other options are those of `read_records`.

    >>> read_examples("train-*", {"label": "int64", "tokens": "int64[]"}).to_polars()
    """
    files = record_files(source, storage_options)
    options = _options(on_error, shard, compression, limits)
    return _examples(files, options, False, features, batch_size)


def read_sequence_examples(
    source: Sources,
    features: Mapping[str, str] | None = None,
    *,
    batch_size: int = 8192,
    on_error: _OnError = "raise",
    shard: _Shard = None,
    compression: str | None = None,
    limits: _native.Limits | None = None,
    storage_options: StorageOptions = None,
) -> Table:
    """As `read_examples`, for `SequenceExample` records. A feature list's type ends in `[][]`.

    >>> read_sequence_examples("clips-*", {"id": "int64", "frames": "float32[][]"})
    """
    files = record_files(source, storage_options)
    options = _options(on_error, shard, compression, limits)
    return _examples(files, options, True, features, batch_size)


def read_scalars(
    source: Sources,
    *,
    tag: str | Iterable[str] | None = None,
    keep_voided: bool = False,
    on_error: _OnError = "raise",
    compression: str | None = None,
    limits: _native.Limits | None = None,
    storage_options: StorageOptions = None,
) -> Table:
    """Read every scalar of TensorBoard event logs: `run`, `tag`, `step`, `wall_time`, `value`.

    `tag` is a glob or a list of globs. A half-written last record is a live log, not an error.
    Points that a restart voided are left out, as in TensorBoard, unless `keep_voided` is set.

    >>> read_scalars("logs/", tag="*/loss").to_pandas()
    """
    found = event_files(source, storage_options)
    options = _options(on_error, None, compression, limits, live=True)
    files, runs = [file for file, _ in found], [run for _, run in found]
    tags = None if tag is None else strings("tag", tag)
    whole = Scalars(files, [], options, runs, tags, keep_voided)
    return Table(whole.open(), files, divide=whole.divide)
