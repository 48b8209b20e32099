"""The `tfmsg` command: parses arguments, calls the library and prints."""

from __future__ import annotations

import gc
import os
import sys
import warnings
from collections.abc import Sequence

import tfmsg
from tfmsg._cli import plain, terminal, traces

TYPE_CHECKING = False  # Spares the import of typing.
if TYPE_CHECKING:
    import argparse

BAD_INPUT, BAD_USAGE, INTERRUPTED = 1, 2, 130


def build_parser() -> argparse.ArgumentParser:
    import argparse

    from tfmsg._cli import files, records

    parser = argparse.ArgumentParser(
        prog="tfmsg", description="Read TensorFlow's and JAX's files, without TensorFlow."
    )
    parser.add_argument("--version", action="version", version=f"tfmsg {tfmsg.__version__}")
    commands = parser.add_subparsers(metavar="COMMAND", required=True)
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
    declare = traces.DECLARATIONS.get(argv[0]) if argv else None
    arguments = (declare and plain.parse(declare, argv[1:])) or build_parser().parse_args(argv)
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
