"""`read_examples` and `read_scalars`."""

import functools
from collections.abc import Iterable, Mapping
from typing import Any, Literal

from tfmsg import _native
from tfmsg._arguments import integer
from tfmsg._extras import need
from tfmsg._records import readers
from tfmsg._records.files import record_files
from tfmsg._storage import Location, Path, StorageOptions
from tfmsg.dask._frames import as_frame

_BYTES_PER_PARTITION = 128 << 20
_EVERY_RUN = 1 << 62


def read_examples(
    source: Path | Iterable[Path],
    features: Mapping[str, str] | None = None,
    *,
    bytes_per_partition: int = _BYTES_PER_PARTITION,
    on_error: Literal["raise", "skip"] = "raise",
    compression: str | None = None,
    limits: _native.Limits | None = None,
    storage_options: StorageOptions = None,
) -> Any:
    """The rows of `tfmsg.read_examples` as a Dask DataFrame.

    There are about as many partitions as files, and more where files are larger than
    `bytes_per_partition`. Only the features that a computation uses are decoded. With no
    `features`, this call first reads each file in a task to find them.

    >>> read_examples("train-*", {"label": "int64"}).label.value_counts().compute()
    """
    most_bytes = integer("bytes_per_partition", bytes_per_partition, 1) or _BYTES_PER_PARTITION
    options: dict[str, Any] = {"on_error": on_error, "compression": compression, "limits": limits}
    files = record_files(source, storage_options)
    if features is None and all(file.address for file in files):
        features = _all_features(files, options)
    table = readers.read_examples(files, features, **options)
    count = sum(max(1, -(-file.size_bytes // most_bytes)) for file in files)
    return as_frame(table, count, "read-examples")


def _features_in(options: dict[str, Any], files: list[Location]) -> dict[str, str]:
    return dict(readers.read_examples(files, **options).schema)


def _all_features(files: list[Location], options: dict[str, Any]) -> dict[str, str]:
    """Finding them reads every record, so the workers do it."""
    dask = need("dask", "dask")

    def find(groups: list[list[Location]]) -> Any:
        # Bound arguments are opaque to Dask, which would otherwise take them apart.
        tasks = (functools.partial(_features_in, options, group) for group in groups)
        return dask.compute(*(dask.delayed(task, pure=False)() for task in tasks))

    by_file = zip(files, find([[file] for file in files]), strict=True)
    witnesses = {feature: file for file, found in by_file for feature in found.items()}
    features = dict(sorted(witnesses))
    if disputed := {name for name, feature_type in witnesses if features[name] != feature_type}:
        # The reader settles it. A feature of no kind fits any type; another kind fails when read.
        group = list({file: None for (name, _), file in witnesses.items() if name in disputed})
        [settled] = find([group])
        features |= {name: settled[name] for name in disputed}
    return features


def read_scalars(
    source: Path | Iterable[Path],
    *,
    tag: str | Iterable[str] | None = None,
    keep_voided: bool = False,
    on_error: Literal["raise", "skip"] = "raise",
    compression: str | None = None,
    limits: _native.Limits | None = None,
    storage_options: StorageOptions = None,
) -> Any:
    """The rows of `tfmsg.read_scalars` as a Dask DataFrame, with a partition for each run.

    >>> read_scalars("logs/", tag="loss").groupby("run").value.min().compute()
    """
    table = readers.read_scalars(
        source,
        tag=tag,
        keep_voided=keep_voided,
        on_error=on_error,
        compression=compression,
        limits=limits,
        storage_options=storage_options,
    )
    return as_frame(table, _EVERY_RUN, "read-scalars")
