"""Short stand-ins for large answers."""

from typing import Any

from benchmarks import upb


def of_bytes(data: bytes) -> str:
    import hashlib

    return hashlib.sha256(data).hexdigest()


def of_message(full_name: str, data: bytes) -> str:
    """The same for any order of map entries, on which the two runtimes differ."""
    message = upb.message_type(full_name).FromString(data)
    return of_bytes(message.SerializeToString(deterministic=True))


def of_table(table: Any) -> str:
    """The same for any batching and any dictionaries."""
    import pyarrow
    import pyarrow.csv

    sink = pyarrow.BufferOutputStream()
    pyarrow.csv.write_csv(table, sink)
    return of_bytes(sink.getvalue())
