"""The keyword arguments that choose events."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import TypedDict

from tfmsg._arguments import integer, strings


class Filters(TypedDict, total=False):
    host: str | Iterable[str] | None
    plane: str | Iterable[str] | None
    line: str | Iterable[str] | None
    name: str | Iterable[str] | None
    start_ps: int | None
    end_ps: int | None
    step: int | None


GLOBS = ("host", "plane", "line", "name")
NUMBERS = ("start_ps", "end_ps", "step")


def checked(filters: Mapping[str, object]) -> dict[str, object]:
    """Every filter, in the form that the native module takes."""
    for unknown in filters.keys() - {*GLOBS, *NUMBERS}:
        raise TypeError(
            f"unexpected keyword {unknown!r}; the filters are {', '.join(GLOBS + NUMBERS)}"
        )
    globs = {key: None if filters.get(key) is None else strings(key, filters[key]) for key in GLOBS}
    return {**globs, **{key: integer(key, filters.get(key)) for key in NUMBERS}}
