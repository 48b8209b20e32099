"""The commands for event logs and record files: `scalars` and `index`."""

import argparse
from typing import Any

import tfmsg
from tfmsg import _native
from tfmsg._cli import options, terminal
from tfmsg._storage import refuse_input
from tfmsg._table import inputs_of, native_of


def add_commands(commands: options.Commands) -> None:
    parser = options.add_command(commands, scalars)
    parser.add_argument("logs", nargs="+", help="log directories or event files")
    parser.add_argument("--tag", action="append", metavar="GLOB", help="may be given again")
    parser.add_argument("--all", action="store_true", help="every point, not a row for each tag")
    parser.add_argument(
        "--keep-voided", action="store_true", help="keep the points that a restart voided"
    )
    options.add_on_error(parser)
    options.add_reading(parser)
    options.add_output(parser)
    parser = options.add_command(commands, index)
    parser.add_argument("files", nargs="+", help="TFRecord files, globs or directories")


def _by_tag(points: tfmsg.Table) -> tfmsg.Table:
    return tfmsg.Table(_native.summarize_scalars(native_of(points)))


def scalars(arguments: argparse.Namespace) -> None:
    """Show each tag of TensorBoard logs: its last, least and greatest value, and its course."""
    given = {key: getattr(arguments, key) for key in ("keep_voided", "on_error", "compression")}
    reading: dict[str, Any] = given | {"limits": options.limits(arguments)}
    table = tfmsg.read_scalars(arguments.logs, tag=arguments.tag, **reading)
    refuse_input(arguments.output, inputs_of(table))
    if not arguments.all:
        table = _by_tag(table)
    if not options.is_for_people(arguments) or native_of(table).rows(1):
        terminal.emit(table, arguments.format, arguments.output)
        return
    everything = tfmsg.read_scalars(arguments.logs, **reading)
    tags = dict.fromkeys(row["tag"] for row in _by_tag(everything).to_pylist())
    terminal.say(
        f"no tag matches; there are {', '.join(list(tags)[:30])}"
        if tags
        else "the logs hold no scalars"
    )


def index(arguments: argparse.Namespace) -> int:
    """Write FILE.idx beside each TFRecord file, so that RecordSource need not scan it.

    The format is that of DALI and the tfrecord package. The status is 1 if a file is damaged or
    compressed, and so gets none.
    """
    from tfmsg._records.files import record_files
    from tfmsg._records.index_files import write_index

    status = 0
    for file in record_files(arguments.files, None):
        try:
            written = write_index(file)
        except tfmsg.Error as error:
            terminal.say(str(error))
            status = 1
        else:
            terminal.say(f"wrote {written}" if written else f"{file.name}: ArrayRecord has its own")
    return status
