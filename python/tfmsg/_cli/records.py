"""The commands for event logs and record files: `scalars` and `index`."""

import argparse
from typing import Any

import tfmsg
from tfmsg import _native
from tfmsg._cli import options, terminal
from tfmsg._cli.options import command, flag, option
from tfmsg._records.files import record_files
from tfmsg._records.index_files import write_index
from tfmsg._storage import refuse_input
from tfmsg._table import inputs_of, native_of


def _by_tag(points: tfmsg.Table) -> tfmsg.Table:
    return tfmsg.Table(_native.summarize_scalars(native_of(points)))


@command(
    option("logs", nargs="+", help="log directories or event files"),
    option("--tag", action="append", metavar="GLOB", help="may be given again"),
    flag("--all", "every point, not a row for each tag"),
    flag("--keep-voided", "keep the points that a restart voided"),
    options.ON_ERROR,
    *options.READING,
    *options.OUTPUT,
)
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


@command(option("files", nargs="+", help="TFRecord files, globs or directories"))
def index(arguments: argparse.Namespace) -> int:
    """Write FILE.idx beside each TFRecord file, so that RecordSource need not scan it.

    The format is that of DALI and the tfrecord package. The status is 1 if a file is damaged or
    compressed, and so gets none.
    """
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
