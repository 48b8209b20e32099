"""Reads Parquet, CSV and JSON Lines through pyarrow, and writes their rows as Examples."""

import contextlib
import io
import re
import urllib.parse
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

from tfmsg._errors import DecodeError
from tfmsg._extras import need
from tfmsg._inspect.kinds import Kind, kind_of, plain_name
from tfmsg._native import Source
from tfmsg._storage import Location, files_below

_FORMATS = {".csv": "CSV", ".tsv": "TSV", ".jsonl": "JSON Lines", ".ndjson": "JSON Lines"}
# pyarrow reads text in blocks, and a row must fit in one.
_BLOCK_BYTES = 64 << 20
_NOT_UTF8 = "this is not UTF-8; save the file as UTF-8"
_NULL_FOLDER = "__HIVE_DEFAULT_PARTITION__"


class TableFile(NamedTuple):
    file: Location
    format: str
    # The columns that its folders give, as `year=2024/` does.
    keys: dict[str, str | None]


def format_of(file: Location) -> str | None:
    kind, name = kind_of(file), plain_name(file.file_name)
    if kind is Kind.PARQUET:
        return "Parquet"
    return _FORMATS.get(name[name.rfind(".") :]) if kind is not Kind.RECORDS else None


def table_files(place: Location) -> list[TableFile]:
    """The file itself if it is a table, or the Parquet files of a folder that has no records."""
    if not place.is_folder:
        return [TableFile(place, told, {})] if (told := format_of(place)) else []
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
            found.append(TableFile(file, "Parquet", keys))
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


@contextlib.contextmanager
def _naming(file: Location) -> Iterator[None]:
    try:
        yield
    except UnicodeError:
        raise DecodeError(f"{file.name}: {_NOT_UTF8}", file.name) from None
    except (need("pyarrow", "arrow").ArrowException, OSError) as error:
        if getattr(error, "filename", None):
            raise
        raise DecodeError(f"{file.name}: {error}".strip(), file.name) from None


def _parquet(inputs: list[TableFile], on_progress: Callable[[float], None]) -> Iterator[Any]:
    """The schema, and then the batches."""
    pyarrow, parquet = need("pyarrow", "arrow"), need("pyarrow.parquet", "arrow")

    @contextlib.contextmanager
    def opened(file: Location) -> Iterator[Any]:
        source = _File(file.open())
        with _naming(file), parquet.ParquetFile(source, pre_buffer=False) as reader:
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


def _read_text(file: Location, format: str, types: dict[str, Any]) -> Any:
    pyarrow, source = need("pyarrow", "arrow"), file.open()
    # In memory, since pyarrow's threads would otherwise call into Python, even after an error.
    data = pyarrow.py_buffer(source.read(0, source.size_bytes))
    stream = pyarrow.input_stream(data, "gzip" if source.read(0, 2) == b"\x1f\x8b" else None)
    if format == "JSON Lines":
        json = need("pyarrow.json", "arrow")
        parsing = json.ParseOptions(explicit_schema=pyarrow.schema(types))
        return json.read_json(stream, json.ReadOptions(block_size=_BLOCK_BYTES), parsing)
    csv = need("pyarrow.csv", "arrow")
    return csv.read_csv(
        stream,
        csv.ReadOptions(block_size=_BLOCK_BYTES, use_threads=False),  # So that errors have a row.
        csv.ParseOptions(delimiter="\t" if format == "TSV" else ",", newlines_in_values=True),
        csv.ConvertOptions(column_types=types),
    )


def _as_written(kind: Any) -> Any:
    """The type with text in place of a date or a time, which no feature holds."""
    pyarrow = need("pyarrow", "arrow")
    if pyarrow.types.is_list(kind):
        return pyarrow.list_(_as_written(kind.value_type))
    return pyarrow.string() if pyarrow.types.is_temporal(kind) else kind


def _arrow_type(name: str, type_name: str) -> Any:
    pyarrow = need("pyarrow", "arrow")
    found = re.fullmatch(r"(int64|float32|string|binary)((?:\[\]){0,2})(\??)", type_name)
    if not found:
        raise ValueError(
            f"feature {name!r}: {type_name!r} is not int64, float32, string or binary, "
            "with [] for a list"
        )
    kind = pyarrow.type_for_alias(found[1])
    for _ in range(len(found[2]) // 2):
        kind = pyarrow.list_(kind)
    return kind


def _text_table(file: Location, format: str, features: dict[str, str] | None) -> Any:
    types = {name: _arrow_type(name, kind) for name, kind in (features or {}).items()}
    with _naming(file):
        table = _read_text(file, format, types)
        dated = {f.name: _as_written(f.type) for f in table.schema if _as_written(f.type) != f.type}
        table = _read_text(file, format, types | dated) if dated else table
        names = table.column_names
    if format != "JSON Lines" and (cause := _fault_of_headings(names)):
        raise DecodeError(f"{file.name}: line 1: {cause}", file.name)
    return table


def _fault_of_headings(names: list[str]) -> str | None:
    if any("\0" in name for name in names):
        return _NOT_UTF8
    if len(names) == 1 and (found := re.search("[;\t|,]", names[0])):
        return f"the columns are separated by {found[0]!r}; a .csv has commas, and a .tsv tabs"
    return None


def _text(inputs: list[TableFile], features: dict[str, str] | None) -> Iterator[Any]:
    """As `_parquet`. A column's type depends on all its values, so the files are read whole."""
    tables = [_text_table(file, format, features) for file, format, _ in inputs]
    with _naming(inputs[-1].file):
        table = tables[0]
        if tables[1:]:
            table = need("pyarrow", "arrow").concat_tables(tables, promote_options="permissive")
    for name, kind in (features or {}).items():
        is_absent = name not in table.column_names or table[name].null_count == len(table) > 0
        if is_absent and not kind.endswith("?"):
            cause = f"no row has the column {name!r}; there are {', '.join(table.column_names)}"
            raise DecodeError(f"{inputs[0].file.name}: {cause}", inputs[0].file.name)
    if features:
        table = table.select([name for name in features if name in table.column_names])
    yield table.schema
    yield from table.to_batches(8192)


def write_rows(
    inputs: list[TableFile],
    features: dict[str, str] | None,
    write: Callable[[Any], object],
    on_progress: Callable[[float], None],
) -> None:
    """Calls `write` with a stream of the rows of `inputs`, which are of one format."""
    rows = (
        _parquet(inputs, on_progress) if inputs[0].format == "Parquet" else _text(inputs, features)
    )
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
