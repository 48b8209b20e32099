"""Figures that sum up a table, for the command line and the report."""

import statistics
from dataclasses import dataclass
from typing import Any

from tfmsg import _native
from tfmsg._display import Rows, duration


def quiet_rows(table: _native.Table) -> list[dict[str, Any]]:
    """The rows, without the table's warnings, for a caller that says itself what is missing."""
    return table.rows(None)


class StepTimes:
    """The times of `Trace.steps`. A step takes as long as its slowest device or host."""

    def __init__(self, rows: Rows) -> None:
        longest: dict[int, int] = {}
        for row in rows:
            longest[row["step"]] = max(longest.get(row["step"], 0), row["duration_ps"])
        self.by_step = dict(sorted(longest.items()))
        times = sorted(longest.values())
        self.median_ps = statistics.median(times)
        self.least_ps, self.greatest_ps = times[0], times[-1]
        # `quantiles` needs two values, and a single step is its own quartiles.
        quartiles = statistics.quantiles(
            times * 2 if len(times) == 1 else times, method="inclusive"
        )
        self.quartiles_ps = quartiles[0], quartiles[2]

    def __str__(self) -> str:
        low, high = map(duration, self.quartiles_ps)
        return (
            f"{len(self.by_step):,}, median {duration(self.median_ps)}, "
            f"middle half {low} to {high}, "
            f"range {duration(self.least_ps)} to {duration(self.greatest_ps)}"
        )


def describe_placement(rows: Rows) -> str:
    """The rows of `Trace.placement`, as a sentence."""
    shares = {row["method"]: row["share"] for row in rows}
    unplaced = shares.pop("unplaced", 0.0)
    ways = ", ".join(f"{share:.1%} by {method}" for method, share in shares.items())
    return f"Op time placed in steps: {ways or 'none'}; {unplaced:.1%} not placed."


@dataclass
class Change:
    """The whole of a `Trace.diff`."""

    before_ps: int
    after_ps: int

    @classmethod
    def of(cls, rows: Rows) -> "Change":
        return cls(*(sum(row[side] or 0 for row in rows) for side in ("before_ps", "after_ps")))

    @property
    def percent(self) -> float:
        if self.before_ps == self.after_ps:
            return 0.0
        return (
            100 * (self.after_ps - self.before_ps) / self.before_ps
            if self.before_ps
            else float("inf")
        )

    def __str__(self) -> str:
        change = "no change" if self.before_ps == self.after_ps else f"{self.percent:+.1f}%"
        return f"{duration(self.before_ps)} before, {duration(self.after_ps)} after: {change}"
