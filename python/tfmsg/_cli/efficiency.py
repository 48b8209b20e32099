"""`tfmsg memory`, and the layout of `tfmsg ops --roofline` and `--kernels`."""

from __future__ import annotations

import argparse
from warnings import warn

from tfmsg._cli import options, terminal
from tfmsg._display import Rows, filled, scaled, size, told_apart
from tfmsg._traces.filters import Filters
from tfmsg._traces.trace import Trace, opened

_HOLDERS_SHOWN = 5
_RATES = ["flops_per_second", "bytes_per_second", "flops_utilization", "bandwidth_utilization"]
_LAUNCH = ["grid", "block", "registers", "shared_bytes", "occupancy", "tensor_cores"]


def show_roofline(trace: Trace, arguments: argparse.Namespace) -> None:
    peaks, filters = (arguments.peak_flops, arguments.peak_bandwidth), options.filters(arguments)
    table = trace.roofline(*peaks, limit=options.limit(arguments), **filters)
    if not options.is_for_people(arguments):
        terminal.emit(table, arguments.format, arguments.output)
    elif rows := table.to_pylist():
        names = told_apart(["name", "module", "scope"], rows)
        columns = filled([*names, "executions", "total_ps", "intensity", *_RATES, "bound_by"], rows)
        terminal.print_rows(columns, rows)
        options.note_default_limit(arguments, len(rows))
        roofs = {(row["peak_flops"], row["peak_bandwidth"]) for row in rows}
        for flops, bandwidth in sorted(roof for roof in roofs if all(roof)):
            terminal.print_line(f"Peaks: {scaled(flops)}FLOP/s and {scaled(bandwidth)}B/s")


def show_kernels(trace: Trace, arguments: argparse.Namespace) -> None:
    table = trace.kernels(limit=options.limit(arguments), **options.filters(arguments))
    if not options.is_for_people(arguments):
        terminal.emit(table, arguments.format, arguments.output)
    elif rows := table.to_pylist():
        rows = [row | {"tensor_cores": "likely" if row["tensor_cores"] else None} for row in rows]
        columns = ["kernel", "framework_op", *_LAUNCH, "count", "total_ps"]
        terminal.print_rows(filled(columns, rows), rows)
        options.note_default_limit(arguments, len(rows))


def _print_part(title: str, columns: list[str], rows: Rows, most: int | None) -> None:
    terminal.print_line(title)
    terminal.print_rows(filled(columns, rows[:most]), rows[:most])
    if most and len(rows) > most:
        terminal.print_line(f"(and {len(rows) - most:,} more; -n 0 shows all)")
    terminal.print_line()


def _print_holders(title: str, key: str, rows: Rows, most: int | None) -> None:
    """Unless none of them has a name."""
    if filled([key], rows):
        rows = [{**row, key: row[key] or "(none)"} for row in rows]
        _print_part(title, [key, "count", "bytes"], rows, most)


def _print_allocators(trace: Trace, filters: Filters, peaks: Rows, most: int | None) -> None:
    places = ["host"] * (len(trace.hosts) > 1) + ["allocator"]
    figures = ["peak_bytes", "capacity", "share", "time_ps", "untracked_bytes"]
    _print_part("Each allocator's peak:", [*places, *figures], peaks, None)
    by_op, by_scope = (
        opened(trace).rows("memory_holders", filters, by_scope=flag) for flag in (False, True)
    )
    for peak in peaks:
        ops, scopes = (
            [row for row in rows if all(row[place] == peak[place] for place in places)]
            for rows in (by_op, by_scope)
        )
        title = f"Alive at the peak of {' '.join(str(peak[place]) for place in places)}"
        _print_holders(f"{title}, by op:", "framework_op", ops, most)
        _print_holders(f"{title}, by scope:", "scope", scopes, most)
    if not filled(["framework_op"], by_op):
        terminal.print_line("The allocators do not name the ops of what was alive then.")
        terminal.print_line()


def _print_program(trace: Trace, filters: Filters, key: str, most: int | None) -> None:
    if buffers := trace.peak_buffers(key, host=filters["host"]).to_pylist():
        [total] = (
            row["peak_bytes"]
            for row in opened(trace).rows("program_memory", filters)
            if row["program"] == key
        )
        columns = ["name", "kind", "shape", "framework_op", "bytes"]
        _print_part(f"Alive at the planned peak of {key}, {size(total)}:", columns, buffers, most)
        scopes = opened(trace).rows("memory_holders", filters, program=key, by_scope=True)
        _print_holders("By scope:", "scope", scopes, most)


@options.command(
    *options.TRACE,
    options.option(
        "--program", metavar="KEY", help="the buffers at this program's peak, such as 'jit_f(7)'"
    ),
    options.limit_option(
        "how many rows of each printed list; 0 is all (default: 5, or 20 with --program)"
    ),
    *options.OUTPUT,
)
def memory(arguments: argparse.Namespace) -> None:
    """Show each device's peak of memory against its capacity, and what was alive then."""
    trace = options.open_trace(arguments, arguments.trace)
    filters, key, limit = options.filters(arguments), arguments.program, arguments.limit
    most, format, output = options.limit(arguments), arguments.format, arguments.output
    if key is not None:
        if options.is_for_people(arguments):
            return _print_program(trace, filters, key, most)
        return terminal.emit(trace.peak_buffers(key, host=filters["host"]), format, output)
    tables = [opened(trace).table(name, filters) for name in ("memory_peaks", "program_memory")]
    peaks, programs = (table.rows(None) for table in tables)
    has_events = bool(peaks or opened(trace).rows("memory_peaks", {}))
    if not options.is_for_people(arguments):
        if programs and not has_events:
            return terminal.emit(trace.program_memory(host=filters["host"]), format, output)
        return terminal.emit(trace.memory_peaks(**filters), format, output)
    most = _HOLDERS_SHOWN if limit is None else most
    if peaks:
        _print_allocators(trace, filters, peaks, most)
    if programs:
        programs.sort(key=lambda row: -(row["peak_bytes"] or 0))
        title = "What the compiler planned (--program KEY shows each):"
        _print_part(title, ["program", "peak_bytes", "allocated_bytes"], programs, most)
        _print_program(trace, filters, programs[0]["program"], most)
    if programs and not has_events:
        terminal.print_line("The trace has no allocator events, so only the plans are known.")
    elif not peaks:
        for note in dict.fromkeys(note for table in tables for note in table.notes()):
            warn(note, stacklevel=1)
    return None
