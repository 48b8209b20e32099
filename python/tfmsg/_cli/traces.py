"""The commands for a trace that need no layout: `top`, `stat-names`, `export` and `report`."""

from __future__ import annotations

import argparse

from tfmsg._cli import options, terminal
from tfmsg._cli.options import command, flag, option
from tfmsg._table import native_of


@command(
    *options.TRACE,
    options.LIMIT,
    option(
        "--sort",
        default="self_ps",
        metavar="COLUMN",
        help="self (default), total, count, min, max, or a group column",
    ),
    option(
        "--group-by",
        action="append",
        metavar="COLUMN",
        help="event columns or stats, with commas or repeated (default: name)",
    ),
    *options.OUTPUT,
)
def top(arguments: argparse.Namespace) -> None:
    """Show the events that took the most time."""
    group_by = options.names(arguments.group_by) or ["name"]
    sort = arguments.sort + "_ps" * (arguments.sort in ("self", "total", "min", "max"))
    trace = options.open_trace(arguments, arguments.trace)
    table = trace.top(
        limit=options.limit(arguments), sort=sort, group_by=group_by, **options.filters(arguments)
    )
    terminal.emit(table, arguments.format, arguments.output)
    options.note_default_limit(arguments, len(native_of(table).rows(options.ROWS_SHOWN)))


@command(*options.TRACE, *options.OUTPUT)
def stat_names(arguments: argparse.Namespace) -> None:
    """Show which stats the events and planes have."""
    table = options.open_trace(arguments, arguments.trace).stat_names(**options.filters(arguments))
    terminal.emit(table, arguments.format, arguments.output)


@command(
    *options.TRACE,
    options.output_option(
        ".pftrace or .json (for Perfetto), .xplane.pb, .parquet, .csv or .jsonl; "
        "add .gz to compress",
        required=True,
    ),
    option(
        "--stats",
        action="append",
        metavar="NAME",
        help="stats to add to a table, with commas or repeated",
    ),
    flag("--nesting", "add self_ps and depth to a table"),
)
def export(arguments: argparse.Namespace) -> None:
    """Write events for Perfetto, as a table, or as a smaller or merged trace."""
    trace, stats = options.open_trace(arguments, arguments.trace), options.names(arguments.stats)
    trace.export(
        arguments.output, stats=stats, nesting=arguments.nesting, **options.filters(arguments)
    )


@command(
    *options.TRACE,
    options.output_option("default: report.html", default="report.html"),
    *options.PEAKS,
)
def report(arguments: argparse.Namespace) -> None:
    """Write one HTML file with the findings, steps, a timeline, ops, roofline and memory."""
    options.open_trace(arguments, arguments.trace).report(
        arguments.output,
        peak_flops=arguments.peak_flops,
        peak_bandwidth=arguments.peak_bandwidth,
        **options.filters(arguments),
    )
    terminal.print_line(f"Wrote {arguments.output}")
