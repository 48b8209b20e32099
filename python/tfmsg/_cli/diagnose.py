"""`tfmsg diagnose`."""

from __future__ import annotations

import argparse
import itertools
import os
from collections.abc import Mapping
from typing import Any
from warnings import warn

from tfmsg._cli import options, terminal
from tfmsg._cli.ops import PARTS, remark
from tfmsg._digests import describe_steps, describe_verdict
from tfmsg._display import Rows, duration
from tfmsg._traces.filters import Filters
from tfmsg._traces.trace import Trace, opened

_MARKS = dict(zip(PARTS, "#=+ci.", strict=True))
_BARS, _BAR_WIDTH, _PLACES_SHOWN = 10, 56, 4


def print_findings(findings: Rows) -> None:
    for finding in findings:
        terminal.print_line(f"{finding['kind']}: {finding['message']}")


def _bar(row: Mapping[str, Any], longest_ps: int) -> str:
    ends_ps = itertools.accumulate((row[part] for part in PARTS), initial=0)
    ends = [round(_BAR_WIDTH * end_ps / longest_ps) for end_ps in ends_ps]
    spans = zip(_MARKS.values(), itertools.pairwise(ends), strict=True)
    return "".join(mark * (end - start) for mark, (start, end) in spans)


def _label(row: Mapping[str, Any]) -> str:
    first, last = row["step"], row["last_step"]
    return "all" if first is None else f"step {first}" + f"-{last}" * (last != first)


def _print_bars(trace: Trace, filters: Filters) -> None:
    rows = opened(trace).rows("step_parts", filters, most=_BARS)
    if not (longest_ps := max((row["duration_ps"] for row in rows), default=0)):
        return
    terminal.print_line()
    width = max(len(_label(row)) for row in rows)
    for row in rows:
        time = duration(row["duration_ps"])
        terminal.print_line(f"{_label(row):{width}}  {time:>8}  {_bar(row, longest_ps)}")
    [mean] = opened(trace).rows("step_parts", filters, most=1)
    shares = {part: mean[part] / (mean["duration_ps"] or 1) for part in PARTS}
    key = (
        f"{_MARKS[part]} {part[:-3]} {share:.0%}"
        for part, share in shares.items()
        if share >= 0.005
    )
    terminal.print_line(" " * (width + 12) + "   ".join(key))


def _print_costliest(trace: Trace, filters: Filters) -> None:
    """Where in the user's code the ops' time goes; or else in which ops."""
    printed = False
    for table, key in (("scopes", "scope"), ("source_lines", "source"), ("ops", "name")):
        rows = opened(trace).rows(table, filters, limit=_PLACES_SHOWN + 1)
        rows = [row for row in rows if row[key] is not None][:_PLACES_SHOWN]
        if rows and not (printed and table == "ops"):
            if key == "source":
                rows = [row | {key: os.path.basename(row[key])} for row in rows]
            passes = ["forward_ps", "backward_ps"] * any(row.get("backward_ps") for row in rows)
            terminal.print_line()
            terminal.print_rows([key, "self_ps", *passes, "share"], rows)
            printed = True


@options.command(*options.TRACE, *options.OUTPUT)
def diagnose(arguments: argparse.Namespace) -> None:
    """Say why the steps are slow, where in the code, and what to try."""
    trace, filters = options.open_trace(arguments, arguments.trace), options.filters(arguments)
    verdict = opened(trace).table("verdict", filters)
    verdicts = verdict.rows(None)
    if not options.is_for_people(arguments):
        if verdicts:
            remark(arguments, f"Verdict: {describe_verdict(verdicts[0])}")
        terminal.emit(trace.diagnose(**filters), arguments.format, arguments.output)
        return
    findings = opened(trace).table("diagnose", filters)
    steps = opened(trace).rows("step_summary", filters | {"line": None, "name": None})
    said = (
        describe_verdict(verdicts[0])
        if verdicts
        else f"none; {next(iter(verdict.notes()), 'no time passed')}"
    )
    terminal.print_line(f"Verdict:  {said}", bold=True)
    notes = [note for note in findings.notes() if note not in verdict.notes()]
    if steps:
        terminal.print_line(f"Steps:    {describe_steps(steps[0])}")
    elif notes:
        terminal.print_line(f"Steps:    {notes.pop()}")
    for note in notes:
        warn(note, stacklevel=1)
    _print_bars(trace, filters)
    if (rows := findings.rows(None)) or verdicts:
        terminal.print_line()
        print_findings(rows)
    is_device_bound = bool(verdicts) and verdicts[0]["verdict"] == "device-bound"
    if verdicts and not rows:
        terminal.print_line(
            "No findings." + " `tfmsg top` lists what the host did." * (not is_device_bound)
        )
    if is_device_bound:
        _print_costliest(trace, filters)
