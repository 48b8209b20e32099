"""A dict of NumPy arrays as an Arrow table. An array's first axis is the rows."""

import math
from collections.abc import Mapping
from typing import Any

from tfmsg._extras import need


def as_table(arrays: Mapping[str, Any], sequences: bool) -> Any:
    """Further axes are flattened into a row's values. In a sequence, the second of three or more
    is the steps."""
    pyarrow, columns = need("pyarrow", "arrow"), {}
    for name, values in arrays.items():
        if not isinstance(name, str):
            raise TypeError(f"a feature's name is a string, not {name!r}")
        try:
            columns[name] = _column(values, sequences)
        except (ValueError, TypeError, OverflowError, pyarrow.ArrowException) as error:
            raise ValueError(f"column {name!r}: {error}") from None
        first = next(iter(columns))
        if (rows := len(columns[name])) != len(columns[first]):
            raise ValueError(
                f"column {name!r} has {rows} rows, and {first!r} has {len(columns[first])}"
            )
    return pyarrow.table(columns)


def _column(values: Any, sequences: bool) -> Any:
    pyarrow = need("pyarrow", "arrow")
    if hasattr(values, "__arrow_c_array__") or hasattr(values, "__arrow_c_stream__"):
        return pyarrow.table({"": values}).column(0)
    if isinstance(values, str | bytes | Mapping) or getattr(values, "ndim", 1) == 0:
        raise ValueError("this is one value, not a value for each row")
    if hasattr(values, "__array__") and (values := _plain(values)).dtype != object:
        return _nested(values, sequences)
    # Rows of different lengths, or text.
    if getattr(values, "ndim", 1) > 1:
        return _nested(values, sequences)
    rows = [_row(row, sequences) for row in values]
    column = pyarrow.array([_untyped_if_empty(row, sequences) for row in rows])
    kind = column.type
    while pyarrow.types.is_list(kind):
        kind = kind.value_type
    return pyarrow.array(rows) if pyarrow.types.is_null(kind) else column


def _untyped_if_empty(row: Any, sequences: bool) -> Any:
    """`numpy.array([])` is of floats, and would turn the integers of other rows into floats."""
    if sequences and isinstance(row, list | tuple):
        return [_untyped_if_empty(step, False) for step in row]
    return [] if getattr(row, "size", None) == 0 and row.dtype.kind == "f" else row


def _plain(values: Any) -> Any:
    """As a NumPy array of a type that pyarrow takes unchanged."""
    array = need("numpy", "numpy").asanyarray(values)
    if array.dtype.kind in "SUT":  # pyarrow would end each at its first NUL.
        return array.astype(object)
    if array.dtype.name.startswith(("bfloat", "float8")):
        return array.astype("float32")
    return array.astype(array.dtype.newbyteorder("="), copy=False)


def _nested(array: Any, sequences: bool) -> Any:
    pyarrow, numpy = need("pyarrow", "arrow"), need("numpy", "numpy")
    column, levels = pyarrow.array(array.ravel()), min(array.ndim - 1, 1 + sequences)
    for level in range(levels, 0, -1):
        width = math.prod(array.shape[level:]) if level == levels else array.shape[level]
        offsets = numpy.arange(math.prod(array.shape[:level]) + 1, dtype="int64") * width
        column = pyarrow.LargeListArray.from_arrays(offsets, column)
    return column


def _row(row: Any, sequences: bool) -> Any:
    if not hasattr(row, "__array__"):
        return row
    if (array := _plain(row)).ndim == 0:
        return array[()]
    return [step.ravel() for step in array] if sequences and array.ndim > 1 else array.ravel()
