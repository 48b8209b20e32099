"""Lays out `tfmsg summary`."""

import argparse
import datetime

from tfmsg._cli import options, terminal
from tfmsg._digests import StepTimes, quiet_rows
from tfmsg._display import duration, filled
from tfmsg._filters import checked
from tfmsg._table import Table
from tfmsg._trace import Trace

_LINES_SHOWN = 40
_OPS_SHOWN = 5


def show(trace: Trace, arguments: argparse.Namespace) -> None:
    filters = options.filters(arguments)
    table = Table(trace._open.lines(checked(filters), True))
    problems = [f"Profiler error: {text}" for text in trace.errors]
    problems += [f"Profiler warning: {text}" for text in trace.warnings]
    if not options.is_for_people(arguments):
        for problem in problems:
            terminal.say(problem)
        terminal.emit(table, arguments.format, arguments.output)
        return

    lines = table.to_pylist()
    timed = [line for line in lines if line["start_ps"] is not None]
    terminal.print_line(f"Hosts:    {', '.join(trace.hosts)}")
    terminal.print_line(f"Events:   {sum(line['num_events'] for line in lines):,}")
    if trace.start_time_ns is not None:
        started = datetime.datetime(1970, 1, 1) + datetime.timedelta(
            seconds=trace.start_time_ns // 10**9
        )
        terminal.print_line(f"Started:  {started} UTC")
    if timed:
        start, end = min(line["start_ps"] for line in timed), max(line["end_ps"] for line in timed)
        terminal.print_line(
            f"Span:     {duration(end - start)}, from {duration(start)} to {duration(end)}"
        )
    steps = quiet_rows(trace._open.steps(checked(filters)))
    terminal.print_line(f"Steps:    {StepTimes(steps) if steps else 'none'}")
    for problem in problems:
        terminal.print_line(problem)

    terminal.print_line()
    if ops := quiet_rows(trace._open.ops(checked(filters), _OPS_SHOWN, False)):
        terminal.print_rows(
            filled(["name", "module", "category", "count", "self_ps", "share"], ops), ops
        )
    else:
        terminal.print_line("No ops here; `tfmsg top` shows where the time went.")

    where = ["host", "plane"] if len(trace.hosts) > 1 else ["plane"]
    terminal.print_line()
    terminal.print_rows([*where, "num_events"], trace.planes(**filters).to_pylist())
    busiest = sorted(range(len(lines)), key=lambda index: -lines[index]["num_events"])
    shown = [lines[index] for index in sorted(busiest[:_LINES_SHOWN])]
    terminal.print_line()
    terminal.print_rows([*where, "line", "num_events", "start_ps", "end_ps"], shown)
    if len(lines) > len(shown):
        terminal.print_line(
            f"({len(lines) - len(shown):,} more lines with fewer events; --format csv lists all)"
        )
