"""The `tfmsg` command: parses arguments, calls the library and prints."""

from __future__ import annotations

import argparse
import os
import sys
import warnings
from collections.abc import Sequence

import tfmsg
from tfmsg._cli import files, records, terminal, traces

BAD_INPUT, BAD_USAGE, INTERRUPTED = 1, 2, 130


def build_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="tfmsg", description="Read TensorFlow's and JAX's files, without TensorFlow."
    )
    parser.add_argument("--version", action="version", version=f"tfmsg {tfmsg.__version__}")
    commands = parser.add_subparsers(metavar="COMMAND", required=True)
    traces.add_commands(commands)
    records.add_commands(commands)
    files.add_commands(commands)
    return parser


def main(argv: Sequence[str] | None = None) -> int:
    arguments = build_parser().parse_args(argv)
    terminal.prepare()
    try:
        with warnings.catch_warnings(), terminal.progress():
            warnings.showwarning = lambda message, *_, **__: terminal.say(str(message))
            status: int = arguments.command(arguments) or 0
            sys.stdout.flush()
            return status
    except BrokenPipeError:
        # The reader, such as `head`, has all it wants. Python flushes again as it exits.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 0
    except KeyboardInterrupt:
        return INTERRUPTED
    except OSError as error:
        terminal.say(f"{error.filename}: {error.strerror}" if error.filename else str(error))
        return BAD_INPUT
    except (tfmsg.Error, ImportError, ValueError) as error:
        terminal.say(str(error))
        return BAD_INPUT if isinstance(error, tfmsg.Error | ImportError) else BAD_USAGE
