"""`tfmsg summary`."""

import argparse
import datetime

from tfmsg._cli import options, terminal
from tfmsg._cli.diagnose import print_findings
from tfmsg._cli.ops import print_ops
from tfmsg._digests import describe_steps, describe_verdict
from tfmsg._display import duration
from tfmsg._table import Table
from tfmsg._traces.filters import checked
from tfmsg._traces.trace import opened

_ROWS_SHOWN = 40
_OPS_SHOWN = 5
_FINDINGS_SHOWN = 3


@options.command(*options.TRACE, *options.OUTPUT)
def summary(arguments: argparse.Namespace) -> None:
    """Show a trace's verdict, hosts, step time, top ops, planes and lines."""
    trace = options.open_trace(arguments, arguments.trace, with_problems=False)
    filters = options.filters(arguments)
    problems = [f"Profiler error: {text}" for text in trace.errors]
    problems += [f"Profiler warning: {text}" for text in trace.warnings]
    if not options.is_for_people(arguments):
        table = Table(opened(trace).native.lines(checked(filters), True))
        for problem in problems:
            terminal.say(problem)
        terminal.emit(table, arguments.format, arguments.output)
        return

    num_events, span, planes, lines = opened(trace).native.outline(checked(filters), _ROWS_SHOWN)
    plane_rows, line_rows = Table(planes[0]).to_pylist(), Table(lines[0]).to_pylist()
    if verdicts := opened(trace).rows("verdict", filters):
        terminal.print_line(f"Verdict:  {describe_verdict(verdicts[0])}", bold=True)
        findings = opened(trace).rows("diagnose", filters, limit=_FINDINGS_SHOWN)
        print_findings([row for row in findings if row["kind"] != "incomplete" or row["cost_ps"]])
        terminal.print_line()
    terminal.print_line(f"Hosts:    {', '.join(trace.hosts)}")
    terminal.print_line(f"Events:   {num_events:,}")
    if trace.start_time_ns is not None:
        started = datetime.datetime(1970, 1, 1) + datetime.timedelta(
            seconds=trace.start_time_ns // 10**9
        )
        terminal.print_line(f"Started:  {started} UTC")
    if span:
        start, end = span
        terminal.print_line(
            f"Span:     {duration(end - start)}, from {duration(start)} to {duration(end)}"
        )
    steps = opened(trace).rows("step_summary", filters)
    terminal.print_line(f"Steps:    {describe_steps(steps[0]) if steps else 'none'}")
    for problem in problems:
        terminal.print_line(problem)

    terminal.print_line()
    if ops := opened(trace).rows("ops", filters, limit=_OPS_SHOWN):
        print_ops(ops, ["count", "self_ps", "share"])
    else:
        terminal.print_line("No ops here; `tfmsg top` shows where the time went.")

    where = ["host", "plane"] if len(trace.hosts) > 1 else ["plane"]
    terminal.print_line()
    terminal.print_rows([*where, "num_events"], plane_rows)
    if planes[1]:
        terminal.print_line(f"({planes[1]:,} more planes with fewer events)")
    terminal.print_line()
    terminal.print_rows([*where, "line", "num_events", "start_ps", "end_ps"], line_rows)
    if lines[1]:
        terminal.print_line(f"({lines[1]:,} more lines with fewer events; --format csv lists all)")
