"""Reads Parquet, CSV and JSON Lines through pyarrow, and writes their rows as Examples."""

import contextlib
import io
import re
import urllib.parse
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

from tfmsg._errors import DecodeError
from tfmsg._extras import need
from tfmsg._formats import Format
from tfmsg._inspect.kinds import Kind, format_by_name, kind_of
from tfmsg._inspect.text_tables import naming, read_text
from tfmsg._native import Source
from tfmsg._storage import Location, files_below

_TEXT_FORMATS = (Format.CSV, Format.TSV, Format.JSONL)
_NULL_FOLDER = "__HIVE_DEFAULT_PARTITION__"


class TableFile(NamedTuple):
    file: Location
    format: Format
    # The columns that its folders give, as `year=2024/` does.
    keys: dict[str, str | None]


def _table_format(file: Location) -> Format | None:
    kind, implied = kind_of(file), format_by_name(file.file_name)
    if kind is Kind.PARQUET:
        return Format.PARQUET
    return implied if implied in _TEXT_FORMATS and kind is not Kind.RECORDS else None


def table_files(place: Location) -> list[TableFile]:
    """The file itself if it is a table, or the Parquet files of a folder that has no records."""
    if not place.is_folder:
        return [TableFile(place, told, {})] if (told := _table_format(place)) else []
    found = []
    for file in files_below(
        place, lambda inner: re.match(r"\.|_[^=]*$", inner.file_name) is not None
    ):
        if (kind := kind_of(file)) is Kind.RECORDS:
            return []
        if kind is Kind.PARQUET:
            pairs = [
                name.split("=", 1) for name in file.parts[len(place.parts) : -1] if "=" in name
            ]
            keys = {
                urllib.parse.unquote(key): None
                if text == _NULL_FOLDER
                else urllib.parse.unquote(text)
                for key, text in pairs
            }
            found.append(TableFile(file, Format.PARQUET, keys))
    return found


class _File(io.RawIOBase):
    """A source as pyarrow reads it, so that any name, URL or pipe will do."""

    def __init__(self, source: Source) -> None:
        self._source, self._position = source, 0

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        self._position = offset + (0, self._position, self._source.size_bytes)[whence]
        return self._position

    def read(self, size: int = -1) -> bytes:
        last = self._source.size_bytes
        start = min(self._position, last)
        self._position = last if size < 0 else min(start + size, last)
        return self._source.read(start, self._position)


def _parquet(inputs: list[TableFile], on_progress: Callable[[float], None]) -> Iterator[Any]:
    """The schema, and then the batches."""
    pyarrow, parquet = need("pyarrow", "arrow"), need("pyarrow.parquet", "arrow")

    @contextlib.contextmanager
    def opened(file: Location) -> Iterator[Any]:
        source = _File(file.open())
        with naming(file), parquet.ParquetFile(source, pre_buffer=False) as reader:
            yield reader

    schema, first = None, inputs[0]
    for file, _, own_keys in inputs:
        with opened(file) as reader:
            schema = reader.schema_arrow if schema is None else schema
            if not reader.schema_arrow.equals(schema) or own_keys.keys() != first.keys.keys():
                cause = f"{file.name}: its columns differ from those of {first.file.name}"
                raise DecodeError(cause, file.name)
    assert schema is not None
    keys = {}
    for name in (name for name in first.keys if name not in schema.names):
        texts = [own.keys[name] for own in inputs]
        is_whole = all(re.fullmatch("0|-?[1-9][0-9]{0,17}", t) for t in texts if t is not None)
        keys[name] = pyarrow.array(texts, "string").cast("int64" if is_whole else "string")
        schema = schema.append(pyarrow.field(name, keys[name].type))
    yield schema
    for position, (file, _, _) in enumerate(inputs):
        with opened(file) as reader:
            done = 0
            for batch in reader.iter_batches(8192):
                added = [pyarrow.repeat(key[position], batch.num_rows) for key in keys.values()]
                yield pyarrow.record_batch(batch.columns + added, schema=schema) if keys else batch
                done += batch.num_rows
                on_progress((position + done / max(reader.metadata.num_rows, 1)) / len(inputs))


def write_rows(
    inputs: list[TableFile],
    features: dict[str, str] | None,
    write: Callable[[Any], object],
    on_progress: Callable[[float], None],
) -> None:
    """Calls `write` with a stream of the rows of `inputs`, which are of one format."""
    if inputs[0].format is Format.PARQUET:
        rows = _parquet(inputs, on_progress)
    else:
        table = read_text([one.file for one in inputs], inputs[0].format, features or {})
        rows = iter([table.schema, *table.to_batches(8192)])
    schema = next(rows)
    # Arrow's C interface passes an error on only as text, with a traceback in it.
    failures: list[BaseException] = []

    def batches() -> Iterator[Any]:
        try:
            yield from rows
        except (Exception, KeyboardInterrupt) as error:
            failures.append(error)
            raise

    try:
        write(need("pyarrow", "arrow").RecordBatchReader.from_batches(schema, batches()))
    except (ValueError, OSError) as error:
        if failures or isinstance(error, OSError):
            raise (failures[0] if failures else error) from None
        # What is wrong here is the input, not the command line.
        raise DecodeError(f"{', '.join(one.file.name for one in inputs[:3])}: {error}") from None
