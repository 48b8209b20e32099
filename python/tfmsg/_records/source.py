"""`RecordSource`: the records of many files, by position."""

from __future__ import annotations

import zlib
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NamedTuple, SupportsIndex, TypeVar, overload

from tfmsg import _native
from tfmsg._errors import DecodeError
from tfmsg._records.files import record_files
from tfmsg._records.index_files import find_indexes
from tfmsg._records.readers import check_message_type, open_records
from tfmsg._storage import Location, Sources, StorageOptions, locate

_T_co = TypeVar("_T_co", covariant=True)
_M = TypeVar("_M", bound=_native.Message | _native.MutableMessage)
# Of the pickled form.
_VERSION = 1
# What an iterator reads at once.
_MOST_AHEAD, _BYTES_AHEAD = 4096, 8 << 20


class Files(NamedTuple):
    """Record files, and how to read them."""

    files: list[Location]
    compression: str | None
    limits: _native.Limits | None

    def in_order(self) -> _native.Records:
        return open_records(self.files, "raise", None, self.compression, self.limits)

    def indexed(self, layouts: Sequence[Any] | None = None) -> _native.RecordIndex:
        """`layouts` has what an earlier index of these files found."""
        inputs, nothing = [file.open_later() for file in self.files], [None] * len(self.files)
        indexes = nothing if layouts else find_indexes(self.files)
        opened = [index.open_later() if index else None for index in indexes]
        each = list(zip(inputs, opened, layouts or nothing, strict=True))
        return _native.RecordIndex(each, self.compression, self.limits)


class RecordSource(_native.RecordSequence[_T_co], Sequence[_T_co]):
    """The records of TFRecord and ArrayRecord files as a sequence, of bytes or of messages.

    Grain and PyTorch take it as it is. It pickles as its paths and offsets, threads and forked
    processes can share it, and each read checks the record's checksums.

    >>> source = RecordSource("train-*", Example)
    >>> source[len(source) // 2].features.feature["label"]
    """

    __module__ = "tfmsg"

    @overload
    def __init__(
        self: RecordSource[bytes],
        source: Sources,
        message_type: None = None,
        *,
        compression: str | None = None,
        limits: _native.Limits | None = None,
        storage_options: StorageOptions = None,
    ) -> None: ...
    @overload
    def __init__(
        self: RecordSource[_M],
        source: Sources,
        message_type: type[_M],
        *,
        compression: str | None = None,
        limits: _native.Limits | None = None,
        storage_options: StorageOptions = None,
    ) -> None: ...
    def __init__(
        self,
        source: Sources,
        message_type: type[Any] | None = None,
        *,
        compression: str | None = None,
        limits: _native.Limits | None = None,
        storage_options: StorageOptions = None,
    ) -> None:
        check_message_type(message_type)
        self._message_type = message_type
        self._files = Files(record_files(source, storage_options), compression, limits)
        self._index = self._files.indexed()
        self._open(self._index, message_type)

    def _getitems(self, indices: Iterable[SupportsIndex]) -> list[_T_co]:
        """Grain's name for `__getitems__`."""
        return self.__getitems__(indices)

    def __iter__(self) -> Iterator[_T_co]:
        count, size_bytes = len(self), sum(file.size_bytes for file in self._files.files)
        step = max(1, min(_MOST_AHEAD, count * _BYTES_AHEAD // max(size_bytes, 1)))
        for start in range(0, count, step):
            try:
                records: Iterable[_T_co] = self[start : start + step]
            except DecodeError:  # The records before the fault come first.
                records = (self[index] for index in range(count)[start : start + step])
            yield from records

    def __repr__(self) -> str:
        # Grain refuses a checkpoint whose source had another repr.
        first, *others = names = [file.name for file in self._files.files]
        digest = zlib.crc32(repr(names).encode())
        more = f" and {len(others):,} more ({digest:08x})" if others else ""
        cls = self._message_type
        kind = _native.frozen(cls()).get_descriptor().full_name if cls else "bytes"
        return f"RecordSource({first!r}{more}, {len(self):,} records, {kind})"

    def __reduce_ex__(self, protocol: SupportsIndex) -> str | tuple[Any, ...]:
        return super().__reduce_ex__(2)  # The older protocols would pickle the native base.

    def __getstate__(self) -> dict[str, Any]:
        files, compression, limits = self._files
        if not all(file.address and file.status.kind == "file" for file in files):
            raise TypeError("only a RecordSource that was opened from paths can be pickled")
        tied = [(file.address, file.storage_options, file.status[1:3], file.name) for file in files]
        stored = _VERSION, tied, compression, limits, self._index.layouts()
        return vars(self) | {"_files": stored, "_index": None}

    def __setstate__(self, state: dict[str, Any]) -> None:
        if (version := state["_files"][0]) != _VERSION:
            raise ValueError(f"a later tfmsg pickled this RecordSource, in version {version}")
        _, tied, compression, limits, layouts = state["_files"]
        archives: dict[str, object] = {}
        files = []
        for address, storage_options, then, name in tied:
            files.append(locate(address, storage_options, archives).tied_to(*then))
            files[-1].name = name
        vars(self).update(state)
        self._files = Files(files, compression, limits)
        self._index = self._files.indexed(layouts)
        self._open(self._index, self._message_type)


def parts_of(source: RecordSource[Any]) -> tuple[Files, _native.RecordIndex]:
    """The one way for the rest of tfmsg to reach what a source keeps from its users."""
    return source._files, source._index  # noqa: SLF001
