"""Turns Examples into a table and back, or one message into another format."""

import os
import warnings
from collections.abc import Callable
from typing import Any, Literal, NamedTuple

import tfmsg
from tfmsg._formats import Format, format_of, split_suffix
from tfmsg._inspect.kinds import Kind, format_by_name, kind_by_name, kind_of
from tfmsg._inspect.show import one_message
from tfmsg._inspect.table_files import TableFile, table_files, write_rows
from tfmsg._messages.files import message_format
from tfmsg._models.saved_model import model_in
from tfmsg._native import Limits
from tfmsg._records.example_writer import shard_names
from tfmsg._records.index_files import without_indexes
from tfmsg._storage import Location, expand, files_below, refuse_input
from tfmsg._storage.urls import redacted

_TITLES = {
    Format.PARQUET: "Parquet",
    Format.CSV: "CSV",
    Format.TSV: "TSV",
    Format.JSONL: "JSON Lines",
}
_LIMITS = ("max_depth", "max_decompressed_bytes", "max_decoded_bytes")


class Options(NamedTuple):
    """Named as on the command line. Each default asks for nothing."""

    feature: dict[str, str] | None = None
    sequences: bool = False
    shards: int | None = None
    on_error: Literal["raise", "skip"] = "raise"
    type: str | None = None
    to: Literal["binary", "text", "json"] | None = None
    drop_unknown_fields: bool = False
    compression: str | None = None
    max_depth: int = Limits().max_depth
    max_decompressed_bytes: int | None = None
    max_decoded_bytes: int | None = None

    @property
    def limits(self) -> Limits:
        return Limits(**{name: getattr(self, name) for name in _LIMITS})

    def allow_only(self, allowed: tuple[str, ...], conversion: str) -> None:
        """Refuse every other option, so that none is ignored."""
        flags = [
            "--" + name.replace("_", "-")
            for name, default in self._field_defaults.items()
            if name not in allowed and getattr(self, name) != default
        ]
        if flags:
            raise ValueError(f"{' and '.join(flags)} cannot be used to convert {conversion}")


def _refuse_sibling(file: Location, output: str, is_output_flagged: bool) -> None:
    """`convert *.pb`, with the output forgotten, would put the first file over the second."""
    is_trace = kind_by_name(output) is Kind.TRACE
    suffixes = split_suffix(output)
    is_alike = suffixes[0] and suffixes == split_suffix(file.file_name)
    if is_alike and os.path.isfile(output) and (is_trace or not is_output_flagged):
        raise ValueError(
            f"{output}: this exists and is of the input's format, so it may be a second input; "
            "delete it first if it is the output"
        )


def _convert_message(file: Location, output: str, options: Options) -> None:
    implied = format_of(output)
    if implied in _TITLES:
        raise ValueError(
            f"{file.name} is not a file of Examples; `tfmsg export` makes a table of a trace"
        )
    if implied is Format.TFRECORD:
        raise ValueError(f"{redacted(output)}: {file.name} is one message, and no file of records")
    if implied is Format.PERFETTO:
        raise ValueError(f"{redacted(output)}: `tfmsg export` writes a trace for Perfetto")
    if implied is Format.RIEGELI:
        raise ValueError(f"{redacted(output)}: tfmsg does not write Riegeli; name it .xplane.pb")
    format: Any = Format(options.to or message_format(output))
    allowed = ("type", "to", "drop_unknown_fields", "compression", *_LIMITS)
    options.allow_only(allowed, "one message")
    message = one_message(file, options.type, options.compression, options.limits)
    message.write(output, format=format, drop_unknown_fields=options.drop_unknown_fields)
    if format is not Format.BINARY and not options.drop_unknown_fields and os.path.isfile(output):
        roomy = Limits(max_depth=1000, max_decompressed_bytes=1 << 62, max_decoded_bytes=1 << 62)
        if type(message).read(output, format=format, limits=roomy) != message:
            remark = f"{format} has no place for a NaN's payload, so the bytes may differ"
            warnings.warn(f"{output}: {remark} on the way back", stacklevel=2)


def _convert_records(inputs: list[Location], output: str, options: Options) -> None:
    allowed = ("feature", "sequences", "on_error", "compression", *_LIMITS)
    options.allow_only(allowed, "records to a table; `tfmsg show` prints any records")
    read = tfmsg.read_sequence_examples if options.sequences else tfmsg.read_examples
    read(
        inputs,
        options.feature,
        on_error=options.on_error,
        compression=options.compression,
        limits=options.limits,
    ).write(output)


def _convert_tables(
    inputs: list[Location],
    first: list[TableFile],
    output: str,
    options: Options,
    on_progress: Callable[[float], None],
) -> None:
    files, format, title = list(first), first[0].format, _TITLES[first[0].format]
    for place in inputs[1:]:
        if not (found := table_files(place)) or found[0].format != format:
            raise ValueError(f"{place.name} is not {title}, as the first input is")
        files += found
    allowed = ("sequences", "shards") + ("feature",) * (format is not Format.PARQUET)
    options.allow_only(allowed, f"{title} to Examples")
    is_message = kind_by_name(name := os.path.basename(output)) in (Kind.MESSAGE, Kind.TRACE)
    if is_message or format_by_name(name) not in (None, Format.TFRECORD):
        raise ValueError(
            f"{redacted(output)}: {title} is converted to a TFRecord file, such as x.tfrecord"
        )
    for name in shard_names(output, options.shards):
        refuse_input(name, (one.file for one in files))
    write = tfmsg.write_sequence_examples if options.sequences else tfmsg.write_examples
    write_rows(
        files, options.feature, lambda rows: write(rows, output, shards=options.shards), on_progress
    )


def convert(
    sources: list[str],
    output: str,
    options: Options,
    is_output_flagged: bool,
    on_progress: Callable[[float], None],
) -> None:
    """The first input says which conversion. A folder is a SavedModel, records or Parquet."""
    places = without_indexes(expand(sources))
    inputs = [place.is_folder and model_in(place) or place for place in places]
    for place in inputs:
        refuse_input(output, [place] if not place.is_folder else _records_below(place))
    kind = Kind.RECORDS if inputs[0].is_folder else kind_of(inputs[0])
    if tables := table_files(inputs[0]):
        _convert_tables(inputs, tables, output, options, on_progress)
    elif kind is Kind.RECORDS or (len(inputs) > 1 and kind not in (Kind.MESSAGE, Kind.TRACE)):
        _convert_records(inputs, output, options)
    elif len(inputs) > 1:
        raise ValueError(f"{inputs[0].name} is one message, which is converted by itself")
    else:
        if options.to is None:
            _refuse_sibling(inputs[0], output, is_output_flagged)
        _convert_message(inputs[0], output, options)


def _records_below(folder: Location) -> list[Location]:
    return [f for f in files_below(folder) if kind_by_name(f.file_name) is not Kind.SIDE_FILE]
