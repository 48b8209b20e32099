"""The commands that read a trace."""

from __future__ import annotations

import argparse
from collections.abc import Callable

from tfmsg._cli import options, terminal
from tfmsg._table import native_of


def add_commands(commands: options.Commands) -> None:
    for declare in DECLARATIONS.values():
        declare(commands)


def _declare_summary(commands: options.Commands) -> None:
    options.add_output(_add(commands, summary))


def _declare_top(commands: options.Commands) -> None:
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


def _add_grouping(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--by", choices=["op", "scope", "source"], default="op", help="default: op")
    parser.add_argument(
        "--depth", type=options.count, metavar="N", help="how many levels of scopes"
    )


def _add_peaks(parser: argparse.ArgumentParser) -> None:
    for flag, what in (("flops", "FLOP/s, such as 2e12"), ("bandwidth", "bytes/s, such as 5e10")):
        parser.add_argument(
            f"--peak-{flag}", type=float, metavar="N", help=f"for the roofline: the device's {what}"
        )


def _declare_ops(commands: options.Commands) -> None:
    parser = _add(commands, ops)
    _add_grouping(parser)
    options.add_limit(parser)
    parser.add_argument(
        "--per-step", action="store_true", help="split by the step that launched each op"
    )
    views = parser.add_mutually_exclusive_group()
    views.add_argument(
        "--roofline", action="store_true", help="each op's FLOP/s and bytes/s, against the peaks"
    )
    views.add_argument(
        "--kernels", action="store_true", help="a GPU's kernels, and how they were launched"
    )
    _add_peaks(parser)
    options.add_output(parser)


def _declare_memory(commands: options.Commands) -> None:
    parser = _add(commands, memory)
    parser.add_argument(
        "--program", metavar="KEY", help="the buffers at this program's peak, such as 'jit_f(7)'"
    )
    parser.add_argument(
        "-n",
        "--limit",
        type=options.count,
        metavar="N",
        help="how many rows of each printed list; 0 is all (default: 5, or 20 with --program)",
    )
    options.add_output(parser)


def _declare_steps(commands: options.Commands) -> None:
    options.add_output(_add(commands, steps))


def _declare_diff(commands: options.Commands) -> None:
    parser = options.add_command(commands, diff)
    parser.add_argument("before", help="a trace file or directory")
    parser.add_argument("after")
    _add_grouping(parser)
    parser.add_argument(
        "--per-step",
        action=argparse.BooleanOptionalAction,
        help="compare means over steps (default: when both traces have steps)",
    )
    parser.add_argument(
        "--fail-above",
        type=options.percent,
        metavar="PERCENT",
        help="exit with status 3 if the time grew by more than this",
    )
    parser.add_argument(
        "--metric",
        choices=["step", "ops"],
        help="the time to gate (default: step, if both traces have steps and there is no --name)",
    )
    options.add_limit(parser)
    options.add_trace_options(parser)
    options.add_output(parser)


def _declare_export(commands: options.Commands) -> None:
    parser = _add(commands, export)
    parser.add_argument(
        "-o",
        "--output",
        required=True,
        metavar="FILE",
        help=".pftrace or .json (for Perfetto), .xplane.pb, .parquet, .csv or .jsonl; "
        "add .gz to compress",
    )
    parser.add_argument(
        "--stats",
        action="append",
        metavar="NAME",
        help="stats to add to a table, with commas or repeated",
    )
    parser.add_argument("--nesting", action="store_true", help="add self_ps and depth to a table")


def _declare_report(commands: options.Commands) -> None:
    parser = _add(commands, report)
    parser.add_argument(
        "-o", "--output", default="report.html", metavar="FILE", help="default: report.html"
    )
    _add_peaks(parser)


DECLARATIONS = {
    "diagnose": lambda commands: options.add_output(_add(commands, diagnose)),
    "summary": _declare_summary,
    "top": _declare_top,
    "ops": _declare_ops,
    "steps": _declare_steps,
    "memory": _declare_memory,
    "stat-names": lambda commands: options.add_output(_add(commands, stat_names)),
    "diff": _declare_diff,
    "export": _declare_export,
    "report": _declare_report,
}


def _add(
    commands: options.Commands, run: Callable[[argparse.Namespace], int | None]
) -> argparse.ArgumentParser:
    parser = options.add_command(commands, run)
    parser.add_argument(
        "trace",
        nargs="+",
        help="an .xplane.pb or .xplane.riegeli file for each host, a run or log directory, "
        "or - for standard input",
    )
    options.add_trace_options(parser)
    return parser


def diagnose(arguments: argparse.Namespace) -> None:
    """Say why the steps are slow, where in the code, and what to try."""
    from tfmsg._cli.diagnose import show

    show(options.open_trace(arguments, arguments.trace), arguments)


def summary(arguments: argparse.Namespace) -> None:
    """Show a trace's verdict, hosts, step time, top ops, planes and lines."""
    from tfmsg._cli.summary import show

    show(options.open_trace(arguments, arguments.trace, with_problems=False), arguments)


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


def stat_names(arguments: argparse.Namespace) -> None:
    """Show which stats the events and planes have."""
    table = options.open_trace(arguments, arguments.trace).stat_names(**options.filters(arguments))
    terminal.emit(table, arguments.format, arguments.output)


def ops(arguments: argparse.Namespace) -> None:
    """Show where the time went, by op, scope, source line or kernel, or against the roofline."""
    from tfmsg._cli import efficiency
    from tfmsg._cli.ops import show_ops

    show = show_ops
    if not arguments.roofline and (arguments.peak_flops, arguments.peak_bandwidth) != (None, None):
        raise ValueError("--peak-flops and --peak-bandwidth are for --roofline")
    if arguments.roofline or arguments.kernels:
        if arguments.per_step or arguments.by != "op" or arguments.depth is not None:
            raise ValueError("--by, --depth and --per-step are not for --roofline or --kernels")
        show = efficiency.show_roofline if arguments.roofline else efficiency.show_kernels
    show(options.open_trace(arguments, arguments.trace), arguments)


def memory(arguments: argparse.Namespace) -> None:
    """Show each device's peak of memory against its capacity, and what was alive then."""
    from tfmsg._cli.efficiency import show_memory

    show_memory(options.open_trace(arguments, arguments.trace), arguments)


def steps(arguments: argparse.Namespace) -> None:
    """Show each step's time and where it went."""
    from tfmsg._cli.ops import show_steps

    show_steps(options.open_trace(arguments, arguments.trace), arguments)


def diff(arguments: argparse.Namespace) -> int:
    """Compare the steps, scopes and ops of two traces."""
    from tfmsg._cli.diff import show_diff

    before, after = (
        options.open_trace(arguments, [path]) for path in (arguments.before, arguments.after)
    )
    return show_diff(before, after, arguments)


def export(arguments: argparse.Namespace) -> None:
    """Write events for Perfetto, as a table, or as a smaller or merged trace."""
    trace, stats = options.open_trace(arguments, arguments.trace), options.names(arguments.stats)
    trace.export(
        arguments.output, stats=stats, nesting=arguments.nesting, **options.filters(arguments)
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
