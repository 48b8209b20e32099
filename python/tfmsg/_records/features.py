"""`Fixed` and `Padded`: the array that a feature becomes in a batch."""

from __future__ import annotations

import math
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

from tfmsg._arguments import integer
from tfmsg._extras import need

STRING_TYPES = ("string", "binary")


def _dtype(given: Any) -> Any:
    """A NumPy dtype, "string" or "binary"."""
    if isinstance(given, str) and given in STRING_TYPES:
        return given
    numpy = need("numpy", "numpy")
    if isinstance(given, str) and given == "bfloat16":
        given = need("ml_dtypes", "numpy").bfloat16
    try:
        dtype = None if given is None else numpy.dtype(given)
    except (TypeError, SyntaxError, ValueError):
        dtype = None
    if dtype is None or (dtype.kind not in "iuf" and dtype.name != "bfloat16"):
        hint = ""
        if isinstance(given, str) and given.endswith(("[]", "?")):
            hint = "; Padded takes a list, and Fixed a default"
        raise ValueError(f"{given!r} is not an integer or float type, string or binary{hint}")
    return dtype


def native_dtype(dtype: Any) -> Any:
    """The nearest type that is parsed into: of this machine's byte order, and at most 64 bits."""
    return need("numpy", "numpy").dtype("f8") if dtype.itemsize > 8 else dtype.newbyteorder("=")


def _size(argument: str, value: Any) -> int:
    if (size := integer(argument, value, least=0)) is None:
        raise TypeError(f"{argument} takes integers, not None")
    return size


def _encoded(argument: str, value: Any, dtype: Any, shape: tuple[int, ...]) -> list[bytes]:
    """`value` spread over `shape`: each string, or all the numbers' bytes as one."""
    numpy, is_strings = need("numpy", "numpy"), isinstance(dtype, str)
    given = numpy.asarray(value, object if is_strings else None)
    try:
        is_whole = given.size == math.prod(shape)
        spread = given.reshape(shape) if is_whole else numpy.broadcast_to(given, shape)
    except ValueError:
        raise ValueError(f"{argument} has the shape {given.shape}, not {shape}") from None
    misfit = ValueError(f"{argument} {value!r} does not fit {dtype}")
    if is_strings:
        if not all(isinstance(item, str | bytes) for item in given.flat):
            raise misfit
        items = [item.encode() if isinstance(item, str) else item for item in spread.flat]
        if dtype == "string" and any(
            item.decode(errors="ignore").encode() != item for item in items
        ):
            raise misfit
        return items
    if given.dtype.kind not in "biuf" and given.dtype.name != "bfloat16":
        raise misfit
    with numpy.errstate(all="ignore"):
        cast = given.astype(native_dtype(dtype))
    if dtype.kind in "iu":
        fits = cast.tolist() == given.tolist()
    else:
        fits = numpy.array_equal(numpy.isfinite(cast), numpy.isfinite(given))
    if not fits:
        raise misfit
    return [spread.astype(cast.dtype).tobytes()]


@dataclass(frozen=True, eq=False)
class Fixed:
    """A feature with exactly the values that fill `shape`, as `tf.io.FixedLenFeature`.

    `dtype` is a NumPy integer or float type, "string" or "binary". A record that lacks the feature
    gets `default`, which is one value or all of them, and without a default it is an error.

    >>> Fixed("float32", (28, 28))
    >>> Fixed("int32", default=-1)
    """

    __module__ = "tfmsg"

    dtype: Any
    shape: int | Iterable[int] = ()
    default: Any = field(default=None, kw_only=True)

    def __post_init__(self) -> None:
        sizes = self.shape if isinstance(self.shape, Iterable) else [self.shape]
        vars(self).update(dtype=_dtype(self.dtype), shape=tuple(_size("shape", n) for n in sizes))
        fields_of(self)


@dataclass(frozen=True, eq=False)
class Padded:
    """A list of any length, filled up with `value` to `length`, or to the batch's longest.

    The batch also gets the lengths before padding, as `<name>_length`. An absent feature is an
    empty list. A list longer than `length` is an error, unless `truncate` cuts it.

    >>> Padded("int32", 64, truncate=True)
    """

    __module__ = "tfmsg"

    dtype: Any
    length: int | None = None
    value: Any = field(default=0, kw_only=True)
    truncate: bool = field(default=False, kw_only=True)

    def __post_init__(self) -> None:
        vars(self).update(dtype=_dtype(self.dtype), length=integer("length", self.length, least=0))
        fields_of(self)


def fields_of(feature: Fixed | Padded) -> tuple[str, bool, int | None, bool, list[bytes] | None]:
    """What the native parser is told of a feature."""
    dtype = feature.dtype
    type_name = dtype if isinstance(dtype, str) else native_dtype(dtype).name
    if isinstance(feature, Padded):
        is_unset = isinstance(dtype, str) and isinstance(feature.value, int) and not feature.value
        padding = _encoded("value", b"" if is_unset else feature.value, dtype, ())
        return type_name, True, feature.length, bool(feature.truncate), padding
    shape: Any = feature.shape
    default = (
        None if feature.default is None else _encoded("default", feature.default, dtype, shape)
    )
    return type_name, False, _size("shape", math.prod(shape)), False, default
