"""The `tfmsg` command: parses arguments, calls the library and prints."""

from __future__ import annotations

import argparse
import gc
import os
import sys
import warnings
from collections.abc import Sequence

import tfmsg
from tfmsg._cli import options, terminal, traces

BAD_INPUT, BAD_USAGE, INTERRUPTED = 1, 2, 130


def build_parser(command: str | None = None) -> argparse.ArgumentParser:
    """Start-up is much of a query's time, so a trace's `command` is declared without the others."""
    parser = argparse.ArgumentParser(
        prog="tfmsg",
        description="Read TensorFlow's and JAX's files, without TensorFlow.",
        formatter_class=options.HelpFormatter,
    )
    parser.add_argument("--version", action="version", version=f"tfmsg {tfmsg.__version__}")
    commands = parser.add_subparsers(metavar="COMMAND", required=True, prog="tfmsg")
    if command in traces.DECLARATIONS:
        traces.DECLARATIONS[command](commands)
    else:
        from tfmsg._cli import files, records

        for group in (traces, records, files):
            group.add_commands(commands)
    return parser


def run() -> int:
    """The program, which spares the collector's passes over all objects as Python exits."""
    status = main()
    gc.freeze()
    return status


def main(argv: Sequence[str] | None = None) -> int:
    argv = sys.argv[1:] if argv is None else argv
    arguments = build_parser(*argv[:1]).parse_args(argv)
    terminal.prepare()
    try:
        with warnings.catch_warnings(), terminal.progress():
            warnings.showwarning = lambda message, *_, **__: terminal.say(str(message))
            status: int = arguments.command(arguments) or 0
            sys.stdout.flush()
            return status
    except KeyboardInterrupt:
        return INTERRUPTED
    except OSError as error:
        if terminal.is_closed_pipe(error):
            # The reader, such as `head`, has all it wants. Python flushes again as it exits.
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
            return 0
        terminal.say(f"{error.filename}: {error.strerror}" if error.filename else str(error))
        return BAD_INPUT
    except (tfmsg.Error, ImportError, ValueError) as error:
        terminal.say(str(error))
        return BAD_INPUT if isinstance(error, tfmsg.Error | ImportError) else BAD_USAGE
