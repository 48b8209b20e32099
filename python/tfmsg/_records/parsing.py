"""`parse_examples`: Examples that the caller holds, as a table."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING, Any

from tfmsg import _native
from tfmsg._records.readers import typed_columns
from tfmsg._table import Table

if TYPE_CHECKING:
    from typing_extensions import Buffer


def parse_examples(
    records: Iterable[Buffer] | Any,
    features: Mapping[str, str] | None = None,
    *,
    limits: _native.Limits | None = None,
) -> Table:
    """Parse serialized Examples, from a sequence of bytes or an Arrow binary array, as a table.

    `features` is as in `read_examples`, except that a feature that no record has is null.

    >>> parse_examples([source[0], source[7]], {"label": "int64"}).to_pylist()
    """
    if isinstance(records, str | bytes | bytearray | memoryview):
        raise TypeError(f"records takes a list of bytes, not {type(records).__name__}")
    # An Arrow array iterates over wrappers of its values.
    items = records.to_pylist() if hasattr(records, "to_pylist") else records
    return Table(_native.parse_examples(items, typed_columns(features), limits))
