"""The summary tables of a trace as sentences, for the command line and the report."""

from collections.abc import Mapping
from typing import Any

from tfmsg._display import Rows, duration

_STALLS = {
    "compile-bound": "compiling",
    "input-bound": "waiting for input",
    "host-bound": "waiting for the host, with no op running",
}


def describe_steps(summary: Mapping[str, Any]) -> str:
    """From the row of `step_summary`."""
    shown = {key.removesuffix("_ps"): duration(value) for key, value in summary.items()}
    return (
        f"{summary['count']:,}, mean {shown['mean']}, median {shown['median']}, "
        f"middle half {shown['lower_quartile']} to {shown['upper_quartile']}, "
        f"range {shown['least']} to {shown['greatest']}"
    )


def describe_placement(rows: Rows) -> str:
    """From the rows of `Trace.placement`."""
    shares = {row["method"]: row["share"] for row in rows}
    unplaced = shares.pop("unplaced", 0.0)
    ways = ", ".join(f"{share:.1%} by {method}" for method, share in shares.items())
    return f"Op time placed in steps: {ways or 'none'}; {unplaced:.1%} not placed."


def describe_verdict(row: Mapping[str, Any]) -> str:
    """From the row of `Trace.verdict`."""
    what = row["cause"] or _STALLS[row["verdict"]]
    return f"{row['verdict']}: {row['share']:.0%} of the time goes to {what}"
