"""`Loss`, apart from `_losses` so that a read without losses does not import typing."""

from typing import NamedTuple


class Loss(NamedTuple):
    """A part of the input that was left out. `size_bytes` is None where its size is unknown."""

    message: str
    path: str | None
    offset: int | None
    record: int | None
    size_bytes: int | None
