"""What commands print: results on standard output, all else on standard error."""

from __future__ import annotations

import codecs
import contextlib
import io
import sys
import time
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Any, BinaryIO

from tfmsg import _display, _native
from tfmsg._formats import BY_SUFFIX, Format, split_suffix
from tfmsg._losses import warn_of
from tfmsg._storage.output import descriptor_of, refuse_message_name, whole_file
from tfmsg._table import Table, native_of

if TYPE_CHECKING:
    from rich.live import Live

_QUIET_SECONDS = 0.5
_started = time.monotonic()
_bar: Live | None = None


def _clear_bar() -> None:
    global _bar
    if _bar:
        _bar.stop()
    _bar = None


def show_progress(share: float | None) -> None:
    """Show on a terminal how far a long pass has come, or else how long the command has run."""
    global _bar
    seconds = time.monotonic() - _started
    # While a bar shows, rich stands in for stderr, and in version 14 says that it is no terminal.
    if seconds <= _QUIET_SECONDS or not (_bar or sys.stderr.isatty()):
        return
    from rich import columns, console, live, progress_bar

    if not _bar:
        if not (errors := console.Console(stderr=True)).is_interactive:
            return
        _bar = live.Live(console=errors, transient=True, auto_refresh=False, redirect_stdout=False)
        _bar.start()
        errors.show_cursor()  # Or a command that is killed would leave it hidden.
    bar = progress_bar.ProgressBar(None if share is None else 1, share or 0, width=30)
    label = f"working, {seconds:.0f} s" if share is None else f"{share:.0%}"
    _bar.update(columns.Columns([bar, label]), refresh=True)


@contextlib.contextmanager
def progress() -> Iterator[None]:
    """Show the progress of the native passes within the block."""
    _native.set_progress(show_progress)
    try:
        yield
    finally:
        _native.set_progress(None)
        _clear_bar()


def say(text: str) -> None:
    _clear_bar()
    print(f"tfmsg: {_display.safe(text)}", file=sys.stderr)


def print_line(text: str = "", bold: bool = False) -> None:
    _clear_bar()
    if bold and sys.stdout.isatty():
        from rich.console import Console

        if not (console := Console()).no_color:
            return console.out(_display.safe(text), style="bold", highlight=False)
    return print(_display.safe(text))


def print_document(text: str) -> None:
    """Text format or JSON: exact UTF-8 into a pipe, and harmless on a terminal."""
    with output(None) as file:
        if sys.stdout.isatty():
            print("\n".join(map(_display.safe, text.split("\n"))), end="")
        else:
            file.write(text.encode())


def print_rows(columns: Sequence[str], rows: _display.Rows) -> None:
    from rich.console import Console

    width = Console().width if sys.stdout.isatty() else None
    head, _, body = _display.as_text(columns, rows, width).partition("\n")
    print_line(head, bold=True)
    if rows:
        print(body)


@contextlib.contextmanager
def output(path: str | None) -> Iterator[BinaryIO]:
    """The file that `-o` names, or standard output."""
    _clear_bar()
    if path is None or is_standard_output(path):
        yield sys.stdout.buffer
    else:
        with whole_file(path) as file:
            yield file


def is_standard_output(path: str) -> bool:
    return descriptor_of(path) == 1


class _Escaping(io.BufferedIOBase):
    """Passes CSV or JSON to a terminal, with what could command it spelled as JSON would."""

    def __init__(self, terminal: BinaryIO) -> None:
        self._terminal = terminal
        self._decoder = codecs.getincrementaldecoder("utf-8")()

    def write(self, data: Any) -> int:
        text = self._decoder.decode(data)
        escapes = {
            ord(character): f"\\u{ord(character):04x}"
            for character in set(text) - {"\n", "\t"}
            if _display.safe(character) != character
        }
        self._terminal.write(text.translate(escapes).encode())
        return len(data)


def emit(table: Table, asked: str | None, path: str | None) -> None:
    """Print a table, or write it to `path` in the format asked for or implied by its name."""
    suffix, compression = split_suffix(path or "")
    format = Format(asked) if asked else BY_SUFFIX.get(suffix) if suffix else Format.TABLE
    if path is not None:
        refuse_message_name(path)
        if not asked and format not in (Format.JSON, Format.TABLE):
            return table.write(path)
    if format in (Format.CSV, Format.JSON, Format.JSONL):
        with output(path) as file:
            shown: Any = _Escaping(file) if file.isatty() and not compression else file
            native_of(table).write_text(shown, format, compression)
        warn_of(table.losses, stacklevel=2)
    elif path is None:
        print_rows(table.schema.names, table.to_pylist())
    else:
        import zlib

        text = _display.as_text(table.schema.names, table.to_pylist()).encode() + b"\n"
        with output(path) as file:
            window_bits = 31 if compression == "gzip" else 15
            file.write(zlib.compress(text, wbits=window_bits) if compression else text)
    return None
