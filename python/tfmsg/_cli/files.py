"""The commands that look inside other files: `show`, `check` and `convert`."""

import argparse
import contextlib
import itertools
import sys
from collections.abc import Iterator

import tfmsg
from tfmsg._cli import options, terminal
from tfmsg._cli.options import command, flag, group, option
from tfmsg._inspect.field_paths import pick
from tfmsg._inspect.identify import UnrecognisedError
from tfmsg._inspect.show import open_any
from tfmsg._storage import locate


@contextlib.contextmanager
def _suggesting_type() -> Iterator[None]:
    try:
        yield
    except UnrecognisedError as error:
        raise tfmsg.DecodeError(f"{error}; name the type with --type") from None


@command(
    option("file", help="a trace, model, graph, event log, TFRecord or debug file, or -"),
    option(
        "--type",
        metavar="NAME",
        help="any message type, such as GraphDef (default: told from the content and name)",
    ),
    option(
        "--field", default="", metavar="PATH", help="a part, such as meta_graphs[0].signature_def"
    ),
    options.limit_option("at most this many records; 0 is all"),
    option("--format", choices=["text", "json"], default="text"),
    flag("--full", "do not cut long text short on a terminal"),
    *options.READING,
)
@_suggesting_type()
def show(arguments: argparse.Namespace) -> None:
    """Print any TensorFlow file as text or JSON, telling its type from its content and name."""
    is_json = arguments.format == "json"

    def announce(found: type[tfmsg.Message], what: str) -> None:
        heading = what + found.get_descriptor().full_name
        if is_json:  # JSON has no comments.
            terminal.say(heading)
        else:
            terminal.print_line(f"# {heading}")

    def rendered(message: tfmsg.Message) -> str:
        part = pick(message, arguments.field)
        return (
            part.to_json() if is_json else part.to_text(sys.stdout.isatty() and not arguments.full)
        )

    place = locate(sys.stdin.buffer if arguments.file == "-" else arguments.file)
    content = open_any(place, arguments.type, arguments.compression, options.limits(arguments))
    if isinstance(content, tfmsg.Message):
        text = rendered(content)
        announce(type(content), "")
        terminal.print_document(text + "\n" * is_json)
        return
    announce(content.message_type, "TFRecord file of ")
    opening = "["
    for index, record in enumerate(itertools.islice(content.messages, arguments.limit or None)):
        try:
            text = rendered(record)
        except LookupError as error:  # Other records may have this element.
            text = "null" if is_json else f"# {error}\n"
        terminal.print_document(f"{opening}\n{text}" if is_json else f"\n# record {index}\n{text}")
        opening = ","
    terminal.print_document(("[]\n" if opening == "[" else "\n]\n") * is_json)


@command(option("files", nargs="+", help="files, globs or directories"), *options.READING)
def check(arguments: argparse.Namespace) -> int:
    """Verify record files, traces and models all through, and list each fault."""
    from tfmsg._inspect.check import check

    is_bad = False
    for verdict in check(arguments.files, arguments.compression, options.limits(arguments)):
        count = len(verdict.faults)
        is_bad |= bool(count)
        for line in (*verdict.faults, *verdict.remarks):
            terminal.print_line(line)
        outcome = f"{count} fault{'s' * (count > 1)}" if count else "ok"
        terminal.print_line(
            f"{verdict.name}: {verdict.content}; {outcome}"
            if verdict.content
            else f"{verdict.name}: of no known type; not checked"
        )
    return int(is_bad)


def _features(given: list[str]) -> dict[str, str]:
    features: dict[str, str] = {}
    for name, equals, kind in (each.rpartition("=") for each in given):
        if not equals:
            raise ValueError("--feature takes NAME=TYPE, such as label=int64")
        if features.setdefault(name, kind) != kind:
            raise ValueError(f"--feature gives {name!r} two types")
    return features


@command(
    option("files", nargs="+", help="the input; without -o, the last is the output"),
    options.output_option("its name gives the format"),
    group(
        "records to a table, and back",
        option(
            "--feature",
            action="append",
            metavar="NAME=TYPE",
            help="a column to take, such as label=int64 or tokens=int64[] (default: all, as lists)",
        ),
        flag("--sequences", "the records are SequenceExamples"),
        option(
            "--shards",
            type=int,
            metavar="N",
            help="write N files of records, OUT-00000-of-N and so on",
        ),
        options.ON_ERROR,
    ),
    group(
        "one message",
        option("--type", metavar="NAME", help="its type (default: told from the content and name)"),
        option("--to", choices=["binary", "text", "json"], help="its new format"),
        flag(
            "--drop-unknown-fields",
            "write text or JSON without the fields that are outside the schema",
        ),
    ),
    group("records or one message", *options.READING),
)
@_suggesting_type()
def convert(arguments: argparse.Namespace) -> None:
    """Turn Examples into Parquet, CSV or JSON Lines and back, or a message into another format."""
    from tfmsg._inspect.convert import Options, convert

    is_flagged = arguments.output is not None
    *inputs, output = arguments.files + [arguments.output] * is_flagged
    if not inputs:
        raise ValueError("convert needs an input and an output")
    given = {name: getattr(arguments, name) for name in Options._fields}
    given["feature"] = arguments.feature and _features(arguments.feature)
    convert(inputs, output, Options(**given), is_flagged, terminal.show_progress)
