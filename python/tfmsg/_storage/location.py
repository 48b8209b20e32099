"""`Location`: a path, URL, stream or pipe, resolved once and passed on."""

from __future__ import annotations

import abc
import errno
import os
from collections.abc import Hashable, Iterable, Mapping
from typing import TYPE_CHECKING, Any, BinaryIO, Literal, NamedTuple, Self, TypeAlias

from tfmsg import _native

if TYPE_CHECKING:
    from typing_extensions import Buffer

Path: TypeAlias = str | os.PathLike[str]
Source: TypeAlias = "Path | Buffer | BinaryIO | Location"
Sources: TypeAlias = "Source | Iterable[Source]"
StorageOptions: TypeAlias = Mapping[str, Any] | None

# Files whose writers only ever add to them.
_LOG_WORDS = ("tfevents", "tfdbg_events")


class Status(NamedTuple):
    """What a store says of a name."""

    kind: Literal["file", "folder", "pipe", "missing"]
    # None where only reading the file tells.
    size_bytes: int | None = None
    # Changes with the content. None where the store has no such mark.
    version: Hashable = None
    changed_s: float = 0


def as_text(path: Path) -> str:
    """A path with its bytes that are not UTF-8 spelled out, so that two such paths stay apart."""
    return os.fsencode(path).decode(errors="backslashreplace")


class Location(abc.ABC):
    """One file or folder.

    It is tied to the file that was there when it was first asked about, also once it is pickled:
    opening a later version is an error.
    """

    # The only name to show: as the user gave it, without a URL's password or query.
    name: str
    # The absolute path or the whole URL, which may hold secrets. None for bytes and streams.
    address: str | None = None
    # The names that lead to it from the root of its store, and of the archive that holds it.
    parts: tuple[str, ...] = ()
    # The part of the argument in which wildcards count.
    given_path = ""
    storage_options: StorageOptions = None
    # Whether asking about it may wait for a request.
    is_remote = False
    # What a listing has told, which spares a request.
    is_listed_as_folder: bool | None = None
    _status: Status | None = None
    # A copy of what can be read only once, or only whole.
    _spool: _native.Source | None = None

    @abc.abstractmethod
    def describe(self) -> Status:
        """Ask the store now."""

    @abc.abstractmethod
    def open(self, *, may_grow: bool = False) -> _native.Source:
        """The file's bytes. One that `may_grow`, as any event log may, can have gained more."""

    def open_later(self, *, may_grow: bool = False) -> tuple[object, ...] | _native.Source:
        """As `open`, for a reader of more files than a process may hold open."""
        return self.open(may_grow=may_grow)

    def open_cached(self) -> _native.Source:
        """As `open`, for a reader that goes back and forth: no byte is fetched twice."""
        return self.open()

    def _no_file(self) -> OSError:
        code = errno.EISDIR if self.exists else errno.ENOENT
        return OSError(code, os.strerror(code), self.name)

    @property
    def status(self) -> Status:
        # Not `cached_property`, whose one lock in Python 3.11 would make all threads take turns.
        if self._status is None:
            self._status = self.describe()
        return self._status

    def tied_to(self, size_bytes: int | None, version: Hashable) -> Self:
        """Itself, as a file that must still have the size and version that it once had."""
        self._status = Status("file", size_bytes, version)
        return self

    def release(self) -> None:
        """Let go of any copy of the file's bytes."""
        self._spool = None

    @property
    def file_name(self) -> str:
        return self.parts[-1] if self.parts else ""

    @property
    def exists(self) -> bool:
        return self.status.kind != "missing"

    @property
    def is_folder(self) -> bool:
        listed = self.is_listed_as_folder
        return self.status.kind == "folder" if listed is None else listed

    @property
    def is_link(self) -> bool:
        return False

    @property
    def is_log(self) -> bool:
        return any(word in self.file_name for word in _LOG_WORDS)

    @property
    def size_bytes(self) -> int:
        size_bytes = self.status.size_bytes
        return self.open().size_bytes if size_bytes is None else size_bytes

    @property
    def identity(self) -> Hashable:
        """Equal for two names of one file."""
        return self.address or id(self)

    @property
    def on_disk(self) -> os.stat_result | None:
        """The status of the local file that the bytes come from."""
        return None

    @property
    def parent(self) -> Location:
        raise TypeError(f"{self.name} is not in a folder; give a path or a URL")

    def join(self, *names: str) -> Location:
        raise TypeError(f"{self.name} is not a folder; give a path or a URL")

    def entries(self) -> dict[str, Location]:
        """What a folder holds, by name and in order. What is no folder holds nothing."""
        return {}

    def listed_deeply(self) -> Self:
        """Itself, ready for a walk through all its folders."""
        return self

    def __str__(self) -> str:
        return self.name

    def __repr__(self) -> str:
        return f"Location({self.name!r})"
