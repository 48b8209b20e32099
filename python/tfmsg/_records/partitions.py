"""Divides the files of Examples and of event logs into the pieces of `Table.partitions`."""

from __future__ import annotations

import heapq
import itertools
from collections.abc import Callable, Collection, Sequence
from typing import Any, NamedTuple, Self

from tfmsg import _native
from tfmsg._storage import Location
from tfmsg._table import Piece

_EMPTY_RECORD_BYTES = 16
# Small files can use up the count. A piece that is this many times too large is cut all the same.
_MOST_SHARES = 1.8
# A piece hops over the headers before its own. For more pieces, planning does so once for all.
_MOST_HOPPING_PIECES = 8
_CLASH_PREFIX = "feature_list_"


def _records(files: Sequence[Location], options: dict[str, Any]) -> _native.Records:
    return _native.Records([file.open_later(may_grow=options["live"]) for file in files], **options)


class Examples(NamedTuple):
    files: Sequence[Location]
    columns: list[str]
    # The keywords of `_native.Records`.
    options: dict[str, Any]
    sequences: bool
    # The feature of each column, and its type.
    features: list[tuple[str, str]] | None
    batch_size: int

    def open(self) -> _native.Table:
        return _records(self.files, self.options).examples(
            self.sequences, self.features, self.batch_size
        )

    def only(self, columns: Collection[str]) -> Self:
        if self.features is None:
            return self
        is_kept = [column in columns for column in self.columns]
        return self._replace(
            columns=list(itertools.compress(self.columns, is_kept)),
            features=list(itertools.compress(self.features, is_kept)),
        )

    def divide(self, columns: list[tuple[str, str]], count: int) -> list[Piece]:
        """`columns` are the whole table's, with their types."""
        names = [name for name, _ in columns]
        whole = self._replace(columns=names)
        if self.options["shard"]:
            return [whole]
        if self.features is None:
            if any("\\0" in name or name.startswith(_CLASH_PREFIX) for name in names):
                # Such a column's name does not tell its feature's, so each piece must find that.
                return [whole.shard(self.files, index, count) for index in range(count)]
            whole = whole._replace(features=columns)
        sizes = [file.size_bytes for file in self.files]
        records = _records(self.files, self.options)
        pieces: list[Piece] = []
        for group, parts in _groups(sizes, count, records.is_divisible):
            files = [self.files[position] for position in group]
            starts = records.starts(group[0], parts) if parts > _MOST_HOPPING_PIECES else []
            for index, start in itertools.zip_longest(range(parts), starts):
                pieces.append(whole.shard(files, index, parts, start))
        return pieces

    def shard(
        self,
        files: Sequence[Location],
        index: int,
        count: int,
        start: tuple[int, int] | None = None,
    ) -> Self:
        options = self.options | {"shard": (index, count), "start": start}
        return self._replace(files=files, options=options)


class Scalars(NamedTuple):
    files: Sequence[Location]
    columns: list[str]
    options: dict[str, Any]
    # The run of each file.
    runs: list[str]
    tags: list[str] | None
    keep_voided: bool

    def open(self) -> _native.Table:
        return _records(self.files, self.options).scalars(self.runs, self.tags, self.keep_voided)

    def only(self, columns: Collection[str]) -> Self:
        return self

    def divide(self, columns: list[tuple[str, str]], count: int) -> list[Piece]:
        """A run stays whole: its later files can void points, and its first declare the tags."""
        by_run: dict[str, list[tuple[Location, str]]] = {}
        for file, run in zip(self.files, self.runs, strict=True):
            by_run.setdefault(run, []).append((file, run))
        runs, names = list(by_run.values()), [name for name, _ in columns]
        sizes = [sum(file.size_bytes for file, _ in run) for run in runs]
        groups = [
            [log for position in group for log in runs[position]]
            for group, _ in _groups(sizes, count, lambda _: False)
        ]
        return [
            self._replace(
                files=[file for file, _ in logs], runs=[run for _, run in logs], columns=names
            )
            for logs in groups
        ]


def _groups(
    sizes: list[int], count: int, is_divisible: Callable[[int], bool]
) -> list[tuple[list[int], int]]:
    """Joins small neighbours and cuts large files, for about `count` pieces of a like size.

    Each group is the positions of its files, and the number of pieces that it is cut into.
    """
    sizes = [max(size, 1) for size in sizes]
    share, ends = sum(sizes) / count, list(itertools.accumulate(sizes))

    def place(position: int) -> float:
        size = sizes[position]
        return -1 - position if size > share else (ends[position] - size / 2) // share

    groups = [list(group) for _, group in itertools.groupby(range(len(sizes)), place)]
    parts, spare = [1] * len(groups), count - len(groups)
    # The file whose pieces are the largest gets one more.
    largest = [(-float(sizes[own[0]]), at) for at, own in enumerate(groups) if len(own) == 1]
    heapq.heapify(largest)
    while largest and (spare > 0 or -largest[0][0] > _MOST_SHARES * share):
        size, at = heapq.heappop(largest)
        if -size >= 2 * _EMPTY_RECORD_BYTES and (parts[at] > 1 or is_divisible(groups[at][0])):
            parts[at], spare = parts[at] + 1, spare - 1
            heapq.heappush(largest, (-sizes[groups[at][0]] / parts[at], at))
    return list(zip(groups, parts, strict=True))
