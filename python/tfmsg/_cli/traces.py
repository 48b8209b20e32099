"""The commands that read a trace."""

from __future__ import annotations

import argparse
from collections.abc import Callable

from tfmsg._cli import options, terminal


def add_commands(commands: options.Commands) -> None:
    options.add_output(_add(commands, summary))

    parser = _add(commands, top)
    options.add_limit(parser)
    parser.add_argument(
        "--sort",
        default="self_ps",
        metavar="COLUMN",
        help="self (default), total, count, min, max, or a group column",
    )
    parser.add_argument(
        "--group-by",
        action="append",
        metavar="COLUMN",
        help="event columns or stats, with commas or repeated (default: name)",
    )
    options.add_output(parser)


def _add(
    commands: options.Commands, run: Callable[[argparse.Namespace], int | None]
) -> argparse.ArgumentParser:
    parser = options.add_command(commands, run)
    parser.add_argument(
        "trace",
        nargs="+",
        help="an .xplane.pb file for each host, a run or log directory, or - for standard input",
    )
    options.add_trace_options(parser)
    return parser


def summary(arguments: argparse.Namespace) -> None:
    """Show a trace's hosts, planes, lines and time span."""
    from tfmsg._cli.summary import show

    show(options.open_trace(arguments, arguments.trace), arguments)


def top(arguments: argparse.Namespace) -> None:
    """Show the events that took the most time."""
    group_by = [column for given in arguments.group_by or ["name"] for column in given.split(",")]
    sort = arguments.sort + "_ps" * (arguments.sort in ("self", "total", "min", "max"))
    trace = options.open_trace(arguments, arguments.trace)
    table = trace.top(
        limit=options.limit(arguments), sort=sort, group_by=group_by, **options.filters(arguments)
    )
    terminal.emit(table, arguments.format, arguments.output)
