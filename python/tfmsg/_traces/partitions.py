"""The pieces of `Table.partitions` for a trace's `events` and `stats`. Rust plans them."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from typing import Any, NamedTuple, Self

from tfmsg import _native
from tfmsg._storage import Location
from tfmsg._table import Piece
from tfmsg._traces.files import as_inputs
from tfmsg._traces.runs import Fetched

_NESTING_COLUMNS = ("self_ps", "depth")


class Events(NamedTuple):
    files: Sequence[Location]
    columns: list[str]
    # The keywords of `open_trace`.
    options: dict[str, Any]
    filters: dict[str, Any]
    # The name and the type of each stat's column, in order. None for the table of `stats()`.
    stats: list[tuple[str, str | None]] | None
    nesting: bool
    plan: Any = None

    def open(self) -> _native.Table:
        inputs, names = as_inputs(list(self.files), Fetched()), self.filters["name"]
        return _native.open_piece(
            inputs, self.plan, names, self.stats, self.nesting, **self.options
        )

    def _stat_columns(self, count: int) -> slice:
        """Their place among so many columns."""
        end = count - len(_NESTING_COLUMNS) * self.nesting
        return slice(end - len(self.stats or ()), end)

    def only(self, columns: Collection[str]) -> Self:
        if self.stats is None:
            return self
        place = self._stat_columns(len(self.columns))
        pairs = zip(self.columns[place], self.stats, strict=True)
        kept = {column: stat for column, stat in pairs if column in columns}
        nesting = self.nesting and any(column in columns for column in _NESTING_COLUMNS)
        names = [*self.columns[: place.start], *kept, *_NESTING_COLUMNS * nesting]
        return self._replace(columns=names, stats=list(kept.values()), nesting=nesting)

    def divide(
        self, trace: _native.Trace, columns: list[tuple[str, str]], count: int
    ) -> list[Piece]:
        whole = self._replace(columns=[name for name, _ in columns])
        if self.stats:
            # A piece's own values could suggest another type.
            pairs = zip(self.stats, columns[self._stat_columns(len(columns))], strict=True)
            whole = whole._replace(stats=[(name, kind) for (name, _), (_, kind) in pairs])
        sizes = [file.size_bytes for file in self.files]
        return [
            whole._replace(files=[self.files[input] for input in inputs], plan=plan)
            for inputs, plan in trace.plan(self.filters, self.nesting, count, sizes)
        ]
