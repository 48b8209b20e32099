"""The `tfmsg` command: parses arguments, calls the library and prints."""

import argparse
import contextlib
import gc
import sys
import warnings
from argparse import HelpFormatter
from collections.abc import Iterator, Sequence
from typing import Any, NoReturn

import tfmsg
from tfmsg import _native
from tfmsg._cli import streams, terminal
from tfmsg._storage.urls import redacted

BAD_INPUT, BAD_USAGE, INTERRUPTED = 1, 2, 130
# Their status is an answer, so they run to the end whether or not their output is read.
_WITH_VERDICT = ("check", "debug", "diff")
# The module of each command, in the order of the help.
_MODULES = {
    "diagnose": "diagnose",
    "summary": "summary",
    "top": "traces",
    "ops": "ops",
    "steps": "ops",
    "memory": "efficiency",
    "stat-names": "traces",
    "diff": "diff",
    "export": "traces",
    "report": "traces",
    "scalars": "records",
    "index": "records",
    "check": "files",
    "convert": "files",
    "show": "files",
    "model": "model",
    "debug": "debug",
}


class _Parser(argparse.ArgumentParser):
    """It asks for the terminal's width only to print help, since that imports three compressors."""

    def __init__(self, **settings: Any) -> None:
        super().__init__(formatter_class=lambda prog: HelpFormatter(prog, width=80), **settings)

    def parse_known_args(self, *given: Any, **named: Any) -> Any:
        self.formatter_class = HelpFormatter
        return super().parse_known_args(*given, **named)

    def error(self, message: str) -> NoReturn:
        super().error(redacted(message))


def build_parser(command: str | None = None) -> argparse.ArgumentParser:
    """Given a command, the others are neither declared nor imported."""
    parser = _Parser(
        prog="tfmsg", description="Read TensorFlow's and JAX's files, without TensorFlow."
    )
    parser.add_argument("--version", action="version", version=f"tfmsg {tfmsg.__version__}")
    commands = parser.add_subparsers(metavar="COMMAND", required=True)
    for name in [command] if command in _MODULES else _MODULES:
        module = __import__(f"tfmsg._cli.{_MODULES[name]}", fromlist=["_"])
        run, declared = getattr(module, name.replace("-", "_"))
        summary = run.__doc__ or ""
        own = commands.add_parser(name, help=summary.partition("\n")[0], description=summary)
        own.set_defaults(command=run)
        for add_to in declared:
            add_to(own)
    return parser


def run() -> int:
    """The program, which spares the collector's passes over all objects as Python exits."""
    status = main()
    gc.freeze()
    return status


def main(argv: Sequence[str] | None = None) -> int:
    argv = sys.argv[1:] if argv is None else argv
    with streams.guarded(needs_reader=False):
        try:
            arguments = build_parser(argv[0] if argv else None).parse_args(argv)
        finally:
            with contextlib.suppress(OSError):  # As argparse does with its help.
                sys.stdout.flush()
    output = getattr(arguments, "output", None)
    writes_file = not terminal.is_standard_output(output) if output else argv[0] == "convert"
    has_verdict = argv[0] in _WITH_VERDICT
    with (
        streams.guarded(needs_reader=not writes_file and not has_verdict),
        _cleaning_up_on_signals() if writes_file else contextlib.nullcontext(),
    ):
        if sys.stdin is None and "-" in argv:
            terminal.say("standard input is closed")
            return BAD_INPUT
        status = _status_of(arguments, has_verdict)
        if status != INTERRUPTED:
            with contextlib.suppress(OSError):  # What came before an error, which has been told.
                sys.stdout.flush()
        return status


def _status_of(arguments: argparse.Namespace, has_verdict: bool) -> int:
    _native.name_flags_in_errors(True)
    try:
        with warnings.catch_warnings(), terminal.progress():
            warnings.showwarning = lambda message, *_, **__: terminal.say(str(message))
            status: int = arguments.command(arguments) or 0
            sys.stdout.flush()
            return status
    except KeyboardInterrupt:
        return INTERRUPTED
    except streams.ReaderGone:
        return 0
    except OSError as error:
        is_unread = isinstance(error, BrokenPipeError) and error.filename and not has_verdict
        if is_unread and terminal.is_standard_output(error.filename):
            return 0
        terminal.say(f"{error.filename}: {error.strerror}" if error.filename else str(error))
        return BAD_INPUT
    except MemoryError:
        terminal.say("the result does not fit in this process's memory")
        return BAD_INPUT
    except (tfmsg.Error, ImportError, ValueError) as error:
        terminal.say(str(error))
        return BAD_INPUT if isinstance(error, tfmsg.Error | ImportError) else BAD_USAGE
    finally:
        _native.name_flags_in_errors(False)


@contextlib.contextmanager
def _cleaning_up_on_signals() -> Iterator[None]:
    """SIGTERM and SIGHUP unwind the block as Ctrl-C does, and only then end the process."""
    import signal

    received: list[int] = []

    def unwind(number: int, _: object) -> None:
        received.append(number)
        if len(received) == 1:  # A second one would cut the cleanup short.
            raise KeyboardInterrupt

    handled = []
    for number in signal.Signals:
        # `nohup` has SIGHUP ignored, and so it stays.
        if number.name in ("SIGTERM", "SIGHUP") and signal.getsignal(number) == signal.SIG_DFL:
            with contextlib.suppress(ValueError):  # Only the main thread can set a handler.
                signal.signal(number, unwind)
                handled.append(number)
    try:
        yield
    finally:
        for number in handled:
            signal.signal(number, signal.SIG_DFL)
        if received:
            signal.raise_signal(received[0])
            raise SystemExit(128 + received[0])  # A container's first process survives that.
