"""The formats of files, and the suffixes that imply them."""

import enum
import os


class Format(enum.StrEnum):
    """Its value is the name that arguments and the native module have for it."""

    BINARY = "binary"
    TEXT = "text"
    JSON = "json"
    JSONL = "jsonl"
    CSV = "csv"
    TSV = "tsv"
    PARQUET = "parquet"
    # In columns, for people.
    TABLE = "table"
    HTML = "html"
    PERFETTO = "perfetto"
    TFRECORD = "tfrecord"
    RIEGELI = "riegeli"


# What `Table.write` writes.
TABLE_FORMATS = (Format.PARQUET, Format.CSV, Format.JSONL)
BY_SUFFIX = {
    **dict.fromkeys([".pb", ".binpb", ".meta"], Format.BINARY),
    **dict.fromkeys([".pbtxt", ".txtpb", ".textproto"], Format.TEXT),
    ".json": Format.JSON,
    **dict.fromkeys([".jsonl", ".ndjson"], Format.JSONL),
    ".csv": Format.CSV,
    ".tsv": Format.TSV,
    ".parquet": Format.PARQUET,
    ".txt": Format.TABLE,
    **dict.fromkeys([".html", ".htm"], Format.HTML),
    **dict.fromkeys([".pftrace", ".perfetto-trace"], Format.PERFETTO),
    **dict.fromkeys([".tfrecord", ".tfrecords"], Format.TFRECORD),
    ".riegeli": Format.RIEGELI,
}


def split_suffix(path: str | os.PathLike[str]) -> tuple[str, str | None]:
    """The suffix that tells the format, in lower case, and the compression that is implied."""
    stem, suffix = os.path.splitext(os.fsdecode(path).lower())
    compression = {".gz": "gzip", ".zlib": "zlib"}.get(suffix)
    return (os.path.splitext(stem)[1] if compression else suffix), compression


def format_of(path: str | os.PathLike[str]) -> Format | None:
    return BY_SUFFIX.get(split_suffix(path)[0])
