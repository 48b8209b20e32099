"""The commands that look inside other files: `show`, `model`, `debug`, `check` and `convert`."""

import argparse
import contextlib
import itertools
import sys
import warnings
from collections.abc import Iterator

import tfmsg
from tfmsg._cli import options, terminal
from tfmsg._storage import locate


def add_commands(commands: options.Commands) -> None:
    parser = options.add_command(commands, check)
    parser.add_argument("files", nargs="+", help="files, globs or directories")
    options.add_reading(parser)

    parser = options.add_command(commands, convert)
    parser.add_argument("files", nargs="+", help="the input; without -o, the last is the output")
    parser.add_argument("-o", "--output", metavar="FILE", help="its name gives the format")
    group = parser.add_argument_group("records to a table, and back")
    group.add_argument(
        "--feature",
        action="append",
        metavar="NAME=TYPE",
        help="a column to take, such as label=int64 or tokens=int64[] (default: all, as lists)",
    )
    group.add_argument("--sequences", action="store_true", help="the records are SequenceExamples")
    group.add_argument(
        "--shards", type=int, metavar="N", help="write N files of records, OUT-00000-of-N and so on"
    )
    options.add_on_error(group)
    group = parser.add_argument_group("one message")
    group.add_argument(
        "--type", metavar="NAME", help="its type (default: told from the content and name)"
    )
    group.add_argument("--to", choices=["binary", "text", "json"], help="its new format")
    group.add_argument(
        "--drop-unknown-fields",
        action="store_true",
        help="write text or JSON without the fields that are outside the schema",
    )
    options.add_reading(parser.add_argument_group("records or one message"))

    parser = options.add_command(commands, show)
    parser.add_argument(
        "file", help="a trace, model, graph, event log, TFRecord or debug file, or -"
    )
    parser.add_argument(
        "--type",
        metavar="NAME",
        help="any message type, such as GraphDef (default: told from the content and name)",
    )
    parser.add_argument(
        "--field", default="", metavar="PATH", help="a part, such as meta_graphs[0].signature_def"
    )
    options.add_limit(parser, "at most this many records; 0 is all")
    parser.add_argument("--format", choices=["text", "json"], default="text")
    parser.add_argument(
        "--full", action="store_true", help="do not cut long text short on a terminal"
    )
    options.add_reading(parser)

    parser = options.add_command(commands, model)
    parser.add_argument("path", help="a SavedModel's folder, or its saved_model.pb or .pbtxt")
    parser.add_argument(
        "--tags", action="append", metavar="TAG", help="one tag set, with commas (default: all)"
    )
    parser.add_argument("--format", choices=["text", "json"], default="text")
    options.add_limits(parser)

    parser = options.add_command(commands, debug)
    parser.add_argument("path", help="the folder given to enable_dump_debug_info")
    parser.add_argument("--run", help="only the workers with this run id (default: all)")
    options.add_limit(parser, "how many bad tensors; 0 is all (default: 1)", default=1)
    parser.add_argument(
        "--all-frames", action="store_true", help="show the frames of libraries too"
    )
    options.add_limits(parser)


@contextlib.contextmanager
def _suggesting_type() -> Iterator[None]:
    from tfmsg._inspect.identify import UnrecognisedError

    try:
        yield
    except UnrecognisedError as error:
        raise tfmsg.DecodeError(f"{error}; name the type with --type") from None


@_suggesting_type()
def show(arguments: argparse.Namespace) -> None:
    """Print any TensorFlow file as text or JSON, telling its type from its content and name."""
    from tfmsg._inspect.field_paths import pick
    from tfmsg._inspect.show import open_any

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


def model(arguments: argparse.Namespace) -> None:
    """Show a SavedModel's tags, signatures, ops and assets."""
    from tfmsg._cli.model import show_models
    from tfmsg._models.saved_model import open_all

    limits = options.limits(arguments)
    models = (
        [tfmsg.open_saved_model(arguments.path, arguments.tags, limits=limits)]
        if arguments.tags
        else open_all(locate(arguments.path), limits)
    )
    show_models(models, arguments.format == "json")


def debug(arguments: argparse.Namespace) -> int:
    """Find the first op that made a NaN or an infinity in a debug dump."""
    from tfmsg._cli.debug import show_dump
    from tfmsg._models.debug_dump import open_dump

    with warnings.catch_warnings(action="ignore"):  # The dump's gaps are printed in their place.
        dump = open_dump(
            locate(arguments.path), arguments.run, options.limits(arguments), goes_on=True
        )
        return show_dump(dump, arguments.run, arguments.limit or None, arguments.all_frames)
