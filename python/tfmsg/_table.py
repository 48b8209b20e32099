"""`Table`: every tabular result."""

from __future__ import annotations

import contextlib
import sys
import warnings
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from typing import Any, Protocol, Self

from tfmsg import _native
from tfmsg._arguments import integer
from tfmsg._display import LONGEST_CELL, as_html, as_text
from tfmsg._extras import check_polars, need
from tfmsg._formats import BY_SUFFIX, TABLE_FORMATS, Format, split_suffix
from tfmsg._losses import Loss, as_losses, warn_of
from tfmsg._storage import Location, Path, StorageOptions, refuse_input
from tfmsg._storage.output import refuse_message_name, whole_file
from tfmsg._storage.urls import redacted

_ROWS_SHOWN = 20
_COLUMNS_SHOWN = 40


class Schema(Mapping[str, str]):
    """The name of each column's type, by column. `pyarrow.schema(table.schema)` converts it."""

    __module__ = "tfmsg"

    def __init__(self, table: _native.Table) -> None:
        self._table = table
        self._types = dict(table.columns())

    @property
    def names(self) -> list[str]:
        return list(self._types)

    def __getitem__(self, name: str) -> str:
        return self._types[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._types)

    def __len__(self) -> int:
        return len(self._types)

    def __repr__(self) -> str:
        return f"Schema({self._types})"

    def __arrow_c_schema__(self) -> object:
        return self._table.schema_capsule()


class Piece(Protocol):
    """All that another process needs to read some of a table's rows. It holds no open file."""

    @property
    def files(self) -> Sequence[Location]: ...

    @property
    def columns(self) -> list[str]:
        """As the whole table names them."""

    def open(self) -> _native.Table: ...

    def only(self, columns: Collection[str]) -> Self:
        """Without those of the other columns that it costs time to decode."""


class Table:
    """Rows that pyarrow, Polars and DuckDB take as they are, any number of times.

    A large table is read from its source, batch by batch, each time it is used.

    >>> events = trace.events(stats=["hlo_op"])
    >>> duckdb.sql("select hlo_op, sum(duration_ps) from events group by 1")
    """

    __module__ = "tfmsg"

    def __init__(
        self,
        table: _native.Table,
        inputs: Sequence[Location] = (),
        stacklevel: int = 3,
        divide: Callable[[list[tuple[str, str]], int], list[Piece]] | None = None,
    ) -> None:
        self._opened: _native.Table | None = table
        self._inputs, self._divide = inputs, divide
        for note in table.notes():
            warnings.warn(note, stacklevel=stacklevel)

    @property
    def _table(self) -> _native.Table:
        assert self._opened is not None
        return self._opened

    @property
    def schema(self) -> Schema:
        return Schema(self._table)

    @property
    def losses(self) -> list[Loss]:
        """What the latest pass over the table skipped, as its reader was asked to."""
        return as_losses(self._table.losses())

    def partitions(self, count: int) -> list[Table]:
        """Split into about `count` tables that pickle, and that together hold the same rows.

        Each reads only its own part of the files, so any process that reaches them can take one.
        It is for `events`, `stats`, `read_examples`, `read_sequence_examples` and `read_scalars`.

        >>> pool.map(work, read_examples("train-*", {"label": "int64"}).partitions(8))
        """
        if (wanted := integer("count", count, least=1)) is None:
            raise TypeError("count takes an integer, not None")
        if self._divide is None:
            raise TypeError(
                "partitions are for the tables of events, stats, read_examples, "
                "read_sequence_examples and read_scalars; to_arrow() gives this one whole"
            )
        if not all(file.address and file.status.kind == "file" for file in self._inputs):
            raise TypeError("partitions read paths and URLs, not bytes, pipes or file objects")
        return [Partition(piece) for piece in self._divide(self._table.columns(), wanted)]

    def __reduce__(self) -> tuple[object, ...]:
        raise TypeError("a table does not pickle, but those of its partitions(count) do")

    def __arrow_c_stream__(self, requested_schema: object = None) -> object:
        # The protocol does not name the consumer, but `polars.DataFrame(table)` is the caller.
        caller = sys._getframe().f_back  # noqa: SLF001
        if caller and caller.f_globals.get("__name__", "").startswith("polars."):
            check_polars(sys.modules["polars"].__version__)
        stream = self._table.stream(lambda losses: warn_of(as_losses(losses), stacklevel=2))
        return stream.__arrow_c_stream__(requested_schema)

    def to_pylist(self) -> list[dict[str, Any]]:
        """Return a dict for each row. This needs no other library."""
        rows = self._table.rows(None)
        warn_of(self.losses, stacklevel=2)
        return rows

    def to_arrow(self) -> Any:
        """Return a `pyarrow.Table`."""
        pyarrow = need("pyarrow", "arrow")
        with streamed(self) as stream:
            return pyarrow.RecordBatchReader.from_stream(stream).read_all()

    def to_pandas(self) -> Any:
        """Return a `pandas.DataFrame`. Integers are nullable, so that none becomes a float."""
        pandas, pyarrow = need("pandas", "pandas"), need("pyarrow", "pandas")
        exact = {pyarrow.int64(): pandas.Int64Dtype(), pyarrow.uint64(): pandas.UInt64Dtype()}
        return self.to_arrow().to_pandas(types_mapper=exact.get)

    def to_polars(self) -> Any:
        """Return a `polars.DataFrame`."""
        polars = need("polars", "polars")
        check_polars(polars.__version__)
        with streamed(self) as stream:
            return polars.DataFrame(stream)

    def write(
        self, path: Path, *, format: str | None = None, storage_options: StorageOptions = None
    ) -> None:
        """Write a .parquet, .csv or .jsonl file, a batch at a time. Add .gz to compress text."""
        refuse_message_name(path)
        suffix, compression = split_suffix(path)
        chosen = BY_SUFFIX.get(f".{format}" if format else suffix)
        if chosen not in TABLE_FORMATS or (chosen is Format.PARQUET and compression):
            given = format or redacted(str(path))
            raise ValueError(f"{given}: a table is written as .parquet, .csv[.gz] or .jsonl[.gz]")
        refuse_input(path, self._inputs)
        with whole_file(path, storage_options) as file:
            if chosen is Format.PARQUET:
                from tfmsg._parquet import write_parquet

                with streamed(self) as stream:
                    write_parquet(stream, file)
            else:
                self._table.write_text(file, chosen, compression)
                warn_of(self.losses, stacklevel=2)

    def _corner(self) -> tuple[list[str], list[dict[str, Any]], str]:
        """The columns and the rows that are shown, and a footer for what is not."""
        names = self.schema.names
        rows = self._table.corner(_ROWS_SHOWN + 1, _COLUMNS_SHOWN, LONGEST_CELL + 1)
        cuts = [f"the first {_ROWS_SHOWN} rows"] * (len(rows) > _ROWS_SHOWN)
        if len(names) > _COLUMNS_SHOWN:
            cuts.append(f"the first {_COLUMNS_SHOWN} of {len(names):,} columns")
        # The rows' own keys, as a name that two columns share is one key.
        shown = list(rows[0]) if rows else names[:_COLUMNS_SHOWN]
        return shown, rows[:_ROWS_SHOWN], f"({', '.join(cuts)})" if cuts else ""

    def __repr__(self) -> str:
        import shutil

        columns, rows, footer = self._corner()
        text = as_text(columns, rows, width=shutil.get_terminal_size((160, 0)).columns)
        return f"{text}\n{footer if rows else '(no rows)'}".rstrip()

    def _repr_html_(self) -> str:
        columns, rows, footer = self._corner()
        return as_html(columns, rows) + footer


class Partition(Table):
    """A table from `Table.partitions`. It opens its files when it is first used."""

    def __init__(self, piece: Piece) -> None:
        self._piece, self._inputs, self._opened = piece, piece.files, None
        self._divide = lambda _columns, _count: [piece]

    @property
    def _table(self) -> _native.Table:
        if self._opened is None:
            self._opened = self._piece.open()
        return self._opened

    def __reduce__(self) -> tuple[object, ...]:
        return Partition, (self._piece,)


def piece_of(partition: Table) -> Piece:
    assert isinstance(partition, Partition)
    return partition._piece  # noqa: SLF001


def native_of(table: Table) -> _native.Table:
    return table._table  # noqa: SLF001


def inputs_of(table: Table) -> Sequence[Location]:
    """The files that it reads, which no output may replace."""
    return table._inputs  # noqa: SLF001


@contextlib.contextmanager
def streamed(table: Table) -> Iterator[_native.Stream]:
    """A stream for a consumer, whose failure is raised again as tfmsg's own error."""
    stream = native_of(table).stream()
    try:
        yield stream
    except BaseException:
        try:
            stream.raise_error()
        except BaseException as ours:
            raise ours from None
        raise
    warn_of(table.losses, stacklevel=4)
