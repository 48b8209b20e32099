"""`Opened`: what lies behind a `Trace`, for the commands and the report."""

from typing import Any, NamedTuple

from tfmsg import _native
from tfmsg._storage import Location
from tfmsg._traces.filters import Filters, checked


class Opened(NamedTuple):
    native: _native.Trace
    files: list[Location]

    def table(self, name: str, filters: Filters, **arguments: object) -> _native.Table:
        return self.native.table(name, checked(filters), arguments)

    def rows(self, name: str, filters: Filters, **arguments: object) -> list[dict[str, Any]]:
        """An analysis without its warnings, for a caller that says itself what is missing."""
        return self.table(name, filters, **arguments).rows(None)
