"""The keyword arguments that choose events."""

from __future__ import annotations

import operator
from collections.abc import Iterable, Mapping

TYPE_CHECKING = False  # Spares the import of typing.
if TYPE_CHECKING:
    from typing import Any, TypedDict

    class Filters(TypedDict, total=False):
        host: str | Iterable[str] | None
        plane: str | Iterable[str] | None
        line: str | Iterable[str] | None
        name: str | Iterable[str] | None
        start_ps: int | None
        end_ps: int | None
        step: int | None


_GLOBS = ("host", "plane", "line", "name")
_NUMBERS = ("start_ps", "end_ps", "step")


def strings(argument: str, value: object) -> list[str]:
    """One string or several, as a list."""
    is_many = isinstance(value, Iterable) and not isinstance(value, str | bytes)
    values = list(value) if is_many else [value]  # type: ignore[call-overload]
    for item in values:
        if not isinstance(item, str):
            raise TypeError(
                f"{argument} takes a string or a list of strings, not {type(item).__name__}"
            )
    return list(map(str, values))


def integer(argument: str, value: Any, least: int = -(2**63)) -> int | None:
    """An int64, or None. A whole float such as 1e12 will do."""
    if value is None:
        return None
    if isinstance(value, float) and value.is_integer():
        value = int(value)
    if isinstance(value, bool) or not hasattr(value, "__index__"):
        raise TypeError(f"{argument} takes an integer, not {value!r}")
    if not least <= (number := operator.index(value)) < 2**63:
        raise ValueError(f"{argument} must be from {least} to 2**63 - 1, not {number}")
    return number


def checked(filters: Mapping[str, object]) -> dict[str, object]:
    """Every filter, in the form that the native module takes."""
    for unknown in filters.keys() - {*_GLOBS, *_NUMBERS}:
        raise TypeError(
            f"unexpected keyword {unknown!r}; the filters are {', '.join(_GLOBS + _NUMBERS)}"
        )
    globs = {
        key: None if filters.get(key) is None else strings(key, filters[key]) for key in _GLOBS
    }
    return {**globs, **{key: integer(key, filters.get(key)) for key in _NUMBERS}}
