"""How a command declares its options, and the options that several share."""

from __future__ import annotations

import argparse
import re
import sys
from collections.abc import Callable
from typing import Any, TypeAlias, cast

import tfmsg
from tfmsg._cli import terminal
from tfmsg._storage import refuse_input
from tfmsg._traces.filters import GLOBS, NUMBERS, Filters
from tfmsg._traces.trace import opened

# Adds itself to a parser, or to a group of one.
Option: TypeAlias = Callable[[Any], object]
Run: TypeAlias = Callable[[argparse.Namespace], int | None]

_PS_DIGITS = {"ps": 0, "ns": 3, "us": 6, "µs": 6, "μs": 6, "ms": 9, "s": 12}
ROWS_SHOWN = 20
_RUNS_NAMED = 20


def command(*declared: Option) -> Callable[[Run], tuple[Run, tuple[Option, ...]]]:
    """Makes a function a command with these options. Its docstring is the command's help."""
    return lambda run: (run, declared)


def option(*flags: str, **settings: Any) -> Option:
    return lambda parser: parser.add_argument(*flags, **settings)


def flag(name: str, help: str) -> Option:
    return option(name, action="store_true", help=help)


def group(title: str, *members: Option, description: str | None = None) -> Option:
    def add_to(parser: argparse.ArgumentParser) -> None:
        section = parser.add_argument_group(title, description)
        for member in members:
            member(section)

    return add_to


def count(text: str) -> int:
    if not text.isdecimal():
        raise argparse.ArgumentTypeError(f"{text!r} is not a whole number")
    return int(text)


def percent(text: str) -> float:
    if not re.fullmatch(r"-?(\d+\.?\d*|\.\d+)%?", text):
        raise argparse.ArgumentTypeError(f"{text!r} is not a percentage")
    return float(text.removesuffix("%"))


def names(given: list[str] | None) -> list[str]:
    """The names in an option that takes commas and may be repeated."""
    return [name for group in given or [] for name in group.split(",")]


def is_for_people(arguments: argparse.Namespace) -> bool:
    return arguments.format in (None, "table") and not arguments.output


def _time_ps(text: str) -> int:
    from decimal import Decimal

    found = re.fullmatch(r"(-?(?:\d+\.?\d*|\.\d+)) ?(\w*)", text)
    if not found or (found[2] not in _PS_DIGITS and text != "0"):
        raise argparse.ArgumentTypeError(f"{text!r} is not a time such as 1.5s, 20ms, 3us or 10ps")
    return round(Decimal(found[1]).scaleb(_PS_DIGITS.get(found[2], 0)))


def output_option(help: str, **settings: Any) -> Option:
    return option("-o", "--output", metavar="FILE", help=help, **settings)


def limit_option(help: str, default: int | None = None) -> Option:
    return option("-n", "--limit", type=count, default=default, metavar="N", help=help)


def count_option(name: str, help: str, default: int | None = None) -> Option:
    return option(name, type=count, default=default, metavar="N", help=help)


OUTPUT = (
    option(
        "--format",
        choices=["table", "csv", "json", "jsonl"],
        help="default: table; CSV and JSON have times in picoseconds",
    ),
    output_option("write to this file, in the format that its name implies"),
)
LIMIT = limit_option(f"how many rows; 0 is all (default: {ROWS_SHOWN} in a table, else all)")
ON_ERROR = option(
    "--on-error",
    choices=["raise", "skip"],
    default="raise",
    help="skip goes on at the next good record",
)
LIMITS = (
    count_option("--max-decompressed-bytes", "how far compressed input may inflate"),
    count_option("--max-decoded-bytes", "how much memory may be built from the input"),
    count_option("--max-depth", "how deep messages may nest", default=100),
)
READING = (
    option(
        "--compression",
        choices=["none", "gzip", "zlib"],
        help="of the input (default: told from its content)",
    ),
    *LIMITS,
)
FILTERS = group(
    "filters",
    *(option(f"--{name}", action="append", metavar="GLOB") for name in GLOBS),
    option(
        "--start",
        type=_time_ps,
        dest="start_ps",
        metavar="TIME",
        help="from the trace's start, such as 1.5s or 20ms",
    ),
    option("--end", type=_time_ps, dest="end_ps", metavar="TIME"),
    option("--start-ps", type=int, metavar="N", help="--start, in picoseconds"),
    option("--end-ps", type=int, metavar="N"),
    option("--step", type=int, metavar="N", help="this step's time, and the ops that it launched"),
    description="A GLOB has * and ?, and may be given again.",
)
TRACE_READING = group(
    "reading",
    option("--run", help="the run in a log directory (default: the newest)"),
    flag("--salvage", "read what is left of a cut trace"),
    count_option("--threads", "default: all cores"),
    *READING,
)
TRACE = (
    option(
        "trace",
        nargs="+",
        help="an .xplane.pb or .xplane.riegeli file for each host, a run or log directory, "
        "or - for standard input",
    ),
    FILTERS,
    TRACE_READING,
)
GROUPING = (
    option("--by", choices=["op", "scope", "source"], default="op", help="default: op"),
    count_option("--depth", "how many levels of scopes"),
)
PEAKS = tuple(
    option(f"--peak-{name}", type=float, metavar="N", help=f"for the roofline: the device's {what}")
    for name, what in (("flops", "FLOP/s, such as 2e12"), ("bandwidth", "bytes/s, such as 5e10"))
)


def limit(arguments: argparse.Namespace) -> int | None:
    if arguments.limit is None and is_for_people(arguments):
        return ROWS_SHOWN
    return arguments.limit or None


def note_default_limit(arguments: argparse.Namespace, shown: int) -> None:
    """Tell someone at a terminal that a table may go on."""
    if arguments.limit is None and shown == limit(arguments) and sys.stdout.isatty():
        print(f"(the first {shown} rows; -n 0 shows all)")


def limits(arguments: argparse.Namespace) -> tfmsg.Limits:
    return tfmsg.Limits(
        max_depth=arguments.max_depth,
        max_decompressed_bytes=arguments.max_decompressed_bytes,
        max_decoded_bytes=arguments.max_decoded_bytes,
    )


def filters(arguments: argparse.Namespace) -> Filters:
    return cast(Filters, {key: getattr(arguments, key) for key in (*GLOBS, *NUMBERS)})


def open_trace(
    arguments: argparse.Namespace, paths: list[str], *, with_problems: bool = True
) -> tfmsg.Trace:
    """Open it, and say what anyone who reads its figures must know."""
    trace = tfmsg.open_trace(
        [sys.stdin.buffer if path == "-" else path for path in paths],
        run=arguments.run,
        salvage=arguments.salvage,
        threads=arguments.threads,
        compression=arguments.compression,
        limits=limits(arguments),
    )
    refuse_input(arguments.output, opened(trace).files)
    if trace.other_runs or len(trace.runs) > 1:
        others = f"; --run chooses another: {_listed(trace.other_runs)}" * bool(trace.other_runs)
        terminal.say(f"read the run{'s' * (len(trace.runs) > 1)} {_listed(trace.runs)}{others}")
    files = opened(trace).files
    name = files[0].name + f" and {len(files) - 1} more" * (len(files) > 1)
    for kind, texts in (("error", trace.errors), ("warning", trace.warnings)):
        for text in dict.fromkeys(texts if with_problems else ()):
            terminal.say(f"{name}: profiler {kind}: {text}")
    return trace


def _listed(runs: list[str]) -> str:
    rest = len(runs) - _RUNS_NAMED
    return ", ".join(runs[:_RUNS_NAMED]) + f" and {rest} more" * (rest > 0)
