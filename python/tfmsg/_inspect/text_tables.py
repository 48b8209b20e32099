"""Reads CSV and JSON Lines through pyarrow, and refuses what it would misread."""

import contextlib
import io
import json
import re
from collections.abc import Iterator
from typing import Any

from tfmsg._errors import DecodeError
from tfmsg._extras import need
from tfmsg._formats import Format
from tfmsg._storage import Location

# pyarrow reads text in blocks, and a row must fit in one.
_BLOCK_BYTES = 64 << 20
_NOT_UTF8 = "this is not UTF-8; save the file as UTF-8"
_NUMBER = r"^\s*[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?\s*$"
# As a spreadsheet shows a number: with a currency, a percent sign, grouping or a decimal comma.
_SHOWN_NUMBER = r"^\s*[-−(]?[$€£¥]?\pN+([,.' ]\pN{3})*([,.．]\pN+)? ?[-)%€]?\s*$"


def _refusal(file: Location, cause: object) -> DecodeError:
    return DecodeError(f"{file.name}: {cause}".strip(), file.name)


@contextlib.contextmanager
def naming(file: Location) -> Iterator[None]:
    """Raise pyarrow's complaint as tfmsg's own, with the file's name."""
    try:
        yield
    except UnicodeError:
        raise _refusal(file, _NOT_UTF8) from None
    except (need("pyarrow", "arrow").ArrowException, OSError) as error:
        if getattr(error, "filename", None):
            raise
        raise _refusal(file, error) from None


def _stream(data: bytes) -> Any:
    """From memory, as pyarrow's threads would call a Python file even after an error."""
    pyarrow = need("pyarrow", "arrow")
    return pyarrow.input_stream(
        pyarrow.py_buffer(data), "gzip" if data[:2] == b"\x1f\x8b" else None
    )


def _json(file: Location, data: bytes, _format: Format, types: dict[str, Any]) -> Any:
    pyarrow, reader = need("pyarrow", "arrow"), need("pyarrow.json", "arrow")
    parsing = reader.ParseOptions(explicit_schema=pyarrow.schema(types))
    try:
        return reader.read_json(_stream(data), reader.ReadOptions(block_size=_BLOCK_BYTES), parsing)
    except pyarrow.ArrowInvalid:
        # pyarrow does not say where the syntax is wrong.
        for number, line in enumerate(io.BufferedReader(_stream(data)), 1):
            try:
                json.loads(line.strip() or "0")
            except (ValueError, RecursionError) as error:
                raise _refusal(file, f"line {number}: {getattr(error, 'msg', error)}") from None
        raise


def _csv(file: Location, data: bytes, format: Format, types: dict[str, Any]) -> Any:
    reader, separator = need("pyarrow.csv", "arrow"), "\t" if format is Format.TSV else ","
    headings = re.split("[\r\n]", _stream(data).read(1 << 16).decode("latin-1"))[0]
    if "\0" in headings:
        raise _refusal(file, _NOT_UTF8)
    if separator not in headings and (found := re.search("[;\t|,]", headings)):
        remedy = "a .csv has commas, and a .tsv tabs"
        raise _refusal(file, f"line 1: the columns are separated by {found[0]!r}; {remedy}")
    nulls = [text for text in reader.ConvertOptions().null_values if "nan" not in text.lower()]
    table = reader.read_csv(
        _stream(data),
        reader.ReadOptions(block_size=_BLOCK_BYTES, use_threads=False),  # So errors have a row.
        reader.ParseOptions(delimiter=separator, newlines_in_values=True),
        reader.ConvertOptions(column_types=types, null_values=nulls),
    )
    return table.remove_column(0) if table.column_names[0] == "" else table


def _refuse_spoilt_numbers(file: Location, name: str, column: Any) -> None:
    """One odd cell makes pyarrow take a whole column of numbers for text."""
    compute = need("pyarrow.compute", "arrow")
    is_plain, is_shown, is_filled = (
        compute.match_substring_regex(column, form) for form in (_NUMBER, _SHOWN_NUMBER, r"\S")
    )
    numbers = compute.sum(compute.or_(is_plain, is_shown)).as_py() or 0
    row = compute.index(compute.and_not(is_filled, is_plain), True).as_py()
    if row >= 0 and 2 * numbers > compute.sum(is_filled).as_py():
        raise _refusal(
            file,
            f"column {name!r}, row {row}: {column[row].as_py()[:40]!r} is not a plain number, in a "
            f"column of numbers; correct it, or pass --feature {name}=string to keep them as text",
        )


def _as_written(kind: Any) -> Any:
    """The type with text in place of a date or a time, which no feature holds."""
    pyarrow = need("pyarrow", "arrow")
    if pyarrow.types.is_list(kind):
        return pyarrow.list_(_as_written(kind.value_type))
    return pyarrow.string() if pyarrow.types.is_temporal(kind) else kind


def _arrow_type(name: str, type_name: str) -> Any:
    pyarrow = need("pyarrow", "arrow")
    found = re.fullmatch(r"(int64|float32|string|binary)((?:\[\]){0,2})\??", type_name)
    if not found:
        raise ValueError(
            f"feature {name!r}: {type_name!r} is not int64, float32, string or binary, "
            "with [] for a list"
        )
    kind = pyarrow.type_for_alias(found[1])
    for _ in range(len(found[2]) // 2):
        kind = pyarrow.list_(kind)
    return kind


def _table(file: Location, format: Format, types: dict[str, Any]) -> Any:
    source, read = file.open(), _json if format is Format.JSONL else _csv
    data = source.read(0, source.size_bytes)
    with naming(file):
        table = read(file, data, format, types)
        for name, column in zip(table.column_names, table.columns, strict=True):
            if read is _csv and not types and column.type == "string":
                _refuse_spoilt_numbers(file, name, column)
        dated = {f.name: _as_written(f.type) for f in table.schema if _as_written(f.type) != f.type}
        return read(file, data, format, types | dated) if dated else table


def read_text(files: list[Location], format: Format, features: dict[str, str]) -> Any:
    """One table of all the files. A column's type depends on all its values."""
    types = {name: _arrow_type(name, kind) for name, kind in features.items()}
    table, *others = (_table(file, format, types) for file in files)
    if others:
        with naming(files[-1]):
            join = need("pyarrow", "arrow").concat_tables
            table = join([table, *others], promote_options="permissive")
    for name, kind in features.items():
        is_absent = name not in table.column_names or table[name].null_count == len(table) > 0
        if is_absent and not kind.endswith("?"):
            known = ", ".join(table.column_names)
            raise _refusal(files[0], f"no row has the column {name!r}; there are {known}")
    kept = [at for at, name in enumerate(table.column_names) if name in features or not features]
    return table.select(kept)
