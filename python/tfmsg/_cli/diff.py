"""`tfmsg diff`, and its gate's status."""

from __future__ import annotations

import argparse
from typing import Any

from tfmsg._cli import options, terminal
from tfmsg._cli.ops import remark
from tfmsg._cli.options import command, option
from tfmsg._display import duration, filled, told_apart
from tfmsg._errors import Error
from tfmsg._storage.urls import redacted
from tfmsg._traces.trace import opened

TOO_SLOW = 3
_SCOPES_SHOWN = 5
_FIGURES = ["before_ps", "after_ps", "change_ps", "ratio", "before_count", "after_count", "note"]


def _print(names: list[str], rows: list[dict[str, Any]]) -> None:
    for row in rows:
        is_new, has_vanished = row["before_ps"] is None, row["after_ps"] is None
        row["note"] = "new" if is_new else "vanished" if has_vanished else None
        row[names[0]] = row[names[0]] or f"(no {names[0]})"
    terminal.print_line()
    terminal.print_rows(filled([*told_apart(names, rows), *_FIGURES], rows), rows)


def _change(sides: list[dict[str, Any]], metric: str) -> str:
    spreads = [side[f"{metric}_spread_ps"] for side in sides]
    spread = "" if None in spreads else " (standard deviations {} and {})"
    before_ps, after_ps = (side[f"{metric}_ps"] or 0 for side in sides)
    percent = sides[1][f"{metric}_percent"]
    change = f"{percent:+.1f}%" if percent else "no change"
    times = f"{duration(before_ps)} before, {duration(after_ps)} after"
    return f"{times}: {change}" + spread.format(*(duration(one or 0) for one in spreads))


def _is_page(arguments: argparse.Namespace) -> bool:
    return not arguments.format and (arguments.output or "").lower().endswith((".html", ".htm"))


@command(
    option("before", help="a trace file or directory"),
    option("after"),
    *options.GROUPING,
    option(
        "--per-step",
        action=argparse.BooleanOptionalAction,
        help="compare means over steps (default: when both traces have steps)",
    ),
    option(
        "--fail-above",
        type=options.percent,
        metavar="PERCENT",
        help="exit with status 3 if the time grew by more than this",
    ),
    option(
        "--metric",
        choices=["step", "ops"],
        help="the time to gate (default: step, if both traces have steps and there is no --name)",
    ),
    options.LIMIT,
    options.FILTERS,
    options.TRACE_READING,
    *options.OUTPUT,
)
def diff(arguments: argparse.Namespace) -> int:
    """Compare the steps, scopes and ops of two traces."""
    before = options.open_trace(arguments, [arguments.before])
    after = options.open_trace(arguments, [arguments.after])
    filters, limit, by = options.filters(arguments), options.limit(arguments), arguments.by
    if arguments.metric and arguments.fail_above is None:
        raise ValueError("--metric chooses what --fail-above gates, so give that too")
    traces = [opened(before), opened(after)]
    of_steps = filters | {"plane": None, "line": None, "name": None}
    has_steps = all(trace.rows("step_summary", of_steps) for trace in traces)
    per_step = has_steps if arguments.per_step is None else arguments.per_step
    table = before.diff(
        after, by=by, depth=arguments.depth, limit=limit, per_step=per_step, **filters
    )
    sides = traces[0].rows("gate", filters, other=traces[1].native, per_step=per_step)
    names = {"step": "Step time", "ops": f"Op time{' per step' * per_step}"}
    metrics = ["step"] * has_steps + ["ops"] * any(side["ops_ps"] is not None for side in sides)
    lines = [f"{names[metric]}: {_change(sides, metric)}" for metric in metrics]

    if _is_page(arguments):
        from tfmsg._traces.report import write_comparison

        asked = {"per_step": per_step, "depth": arguments.depth}
        write_comparison(traces, arguments.output, filters, lines, **asked)
    elif not options.is_for_people(arguments):
        terminal.emit(table, arguments.format, arguments.output)
    for line in lines:
        remark(arguments, line)
    if _is_page(arguments):
        terminal.print_line(f"Wrote {arguments.output}")
    elif options.is_for_people(arguments) and (rows := table.to_pylist()):
        if by == "op":
            asked = {"other": traces[1].native, "by": "scope", "per_step": per_step}
            scopes = traces[0].rows("diff", filters, limit=_SCOPES_SHOWN, **asked)
            if filled(["scope"], scopes):
                _print(["scope"], scopes)
        _print(["name", "module", "framework_op"] if by == "op" else [by], rows)
        options.note_default_limit(arguments, len(rows))
    if arguments.fail_above is None:
        return 0
    metric = arguments.metric or ("step" if has_steps and not arguments.name else "ops")
    return _gate(sides, metric, names[metric].lower(), arguments)


def _gate(
    sides: list[dict[str, Any]], metric: str, name: str, arguments: argparse.Namespace
) -> int:
    """A gate that compared nothing, or less than all, must not pass."""
    for path, side in zip((arguments.before, arguments.after), sides, strict=True):
        lacking = [f"no {'steps' if metric == 'step' else 'ops'} to compare"]
        if reasons := side["shortcomings"] + lacking * (side[f"{metric}_ps"] is None):
            raise Error(f"{redacted(path)}: {reasons[0]}, so --fail-above has no verdict")
    percent, allowed = sides[1][f"{metric}_percent"], arguments.fail_above
    fails = percent > allowed
    # As many decimals as it takes for the figure to lie on the verdict's side.
    digits = next((n for n in range(1, 17) if (round(percent, n) > allowed) == fails), 17)
    outcome = f"{name} changed by {percent:+.{digits}f}%, {{}} the {allowed:g}% allowed"
    if fails:
        terminal.say(outcome.format("above"))
        return TOO_SLOW
    if options.is_for_people(arguments):
        terminal.print_line()
    remark(arguments, f"Passed: {outcome.format('within')}")
    return 0
