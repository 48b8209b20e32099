"""`tfmsg ops` and `tfmsg steps`."""

from __future__ import annotations

import argparse

from tfmsg._cli import efficiency, options, terminal
from tfmsg._cli.options import command, flag
from tfmsg._digests import describe_placement, describe_steps
from tfmsg._display import Rows, filled, told_apart
from tfmsg._traces.filters import Filters
from tfmsg._traces.trace import Trace, opened

_STEPS_SHOWN = 40
PARTS = ("compute_ps", "collective_ps", "copies_ps", "compile_ps", "input_ps", "idle_ps")


def remark(arguments: argparse.Namespace, text: str) -> None:
    """A line beside a table, which stays out of CSV and JSON."""
    (terminal.print_line if options.is_for_people(arguments) else terminal.say)(text)


def _remark_on_placement(trace: Trace, filters: Filters, arguments: argparse.Namespace) -> None:
    if placement := opened(trace).rows("placement", filters):
        remark(arguments, describe_placement(placement))


def print_ops(rows: Rows, figures: list[str], leading: list[str] | None = None) -> None:
    names = told_apart([*(leading or []), "name", "module", "category", "scope"], rows)
    terminal.print_rows(filled([*names, *figures], rows), rows)


def _show_ops(trace: Trace, arguments: argparse.Namespace) -> None:
    filters, limit, by = options.filters(arguments), options.limit(arguments), arguments.by
    if arguments.per_step and by != "op":
        raise ValueError(f"--per-step is for ops; with --by {by}, choose one step with --step")
    if arguments.depth is not None and by != "scope":
        raise ValueError("--depth is for --by scope")
    if by == "scope":
        table = trace.scopes(depth=arguments.depth, limit=limit, **filters)
    elif by == "source":
        table = trace.source_lines(limit=limit, **filters)
    else:
        table = trace.ops(limit=limit, per_step=arguments.per_step, **filters)
    if not options.is_for_people(arguments):
        terminal.emit(table, arguments.format, arguments.output)
    elif rows := table.to_pylist():
        if by == "op":
            print_ops(
                rows, ["count", "total_ps", "self_ps", "share"], ["step"] * arguments.per_step
            )
        else:
            terminal.print_rows(
                table.schema.names, [row | {by: row[by] or f"(no {by})"} for row in rows]
            )
        options.note_default_limit(arguments, len(rows))
    if arguments.per_step:
        _remark_on_placement(trace, filters, arguments)


def _add_views(parser: argparse.ArgumentParser) -> None:
    views = parser.add_mutually_exclusive_group()
    flag("--roofline", "each op's FLOP/s and bytes/s, against the peaks")(views)
    flag("--kernels", "a GPU's kernels, and how they were launched")(views)


@command(
    *options.TRACE,
    *options.GROUPING,
    options.LIMIT,
    flag("--per-step", "split by the step that launched each op"),
    _add_views,
    *options.PEAKS,
    *options.OUTPUT,
)
def ops(arguments: argparse.Namespace) -> None:
    """Show where the time went, by op, scope, source line or kernel, or against the roofline."""
    show = _show_ops
    if not arguments.roofline and (arguments.peak_flops, arguments.peak_bandwidth) != (None, None):
        raise ValueError("--peak-flops and --peak-bandwidth are for --roofline")
    if arguments.roofline or arguments.kernels:
        if arguments.per_step or arguments.by != "op" or arguments.depth is not None:
            raise ValueError("--by, --depth and --per-step are not for --roofline or --kernels")
        show = efficiency.show_roofline if arguments.roofline else efficiency.show_kernels
    show(options.open_trace(arguments, arguments.trace), arguments)


@command(*options.TRACE, *options.OUTPUT)
def steps(arguments: argparse.Namespace) -> None:
    """Show each step's time and where it went."""
    trace, filters = options.open_trace(arguments, arguments.trace), options.filters(arguments)
    of_ops: Filters = {**filters, "line": None, "name": None}
    table = trace.steps(**filters)
    summary = opened(trace).rows("step_summary", filters)
    if not options.is_for_people(arguments):
        terminal.emit(table, arguments.format, arguments.output)
    elif summary:
        shown = opened(trace).rows("step_breakdown", filters, limit=_STEPS_SHOWN + 1)
        places = [key for key in ("host", "plane") if len({row[key] for row in shown}) > 1]
        parts = [part for part in PARTS if any(row[part] for row in shown)]
        columns = [*places, "step", "name", "start_ps", "duration_ps", "dispatch_ps", *parts]
        terminal.print_rows(filled(columns, shown), shown[:_STEPS_SHOWN])
        if len(shown) > _STEPS_SHOWN:
            terminal.print_line(f"(the first {_STEPS_SHOWN} rows; --format csv lists all)")
        terminal.print_line()
    if summary:
        remark(arguments, f"Steps: {describe_steps(summary[0])}")
        _remark_on_placement(trace, of_ops, arguments)
