"""`batches`: Examples as shuffled NumPy batches, in a stream that can be resumed."""

from __future__ import annotations

import functools
import os
import threading
import weakref
import zlib
from collections.abc import Callable, Iterator, Mapping
from typing import Any

from tfmsg import _native
from tfmsg._arguments import integer
from tfmsg._extras import need
from tfmsg._records.features import Fixed, Padded, fields_of, native_dtype
from tfmsg._records.files import record_files
from tfmsg._records.readers import checked_shard
from tfmsg._records.source import Files, RecordSource, parts_of
from tfmsg._storage import Sources, StorageOptions

# Of the state, and so of the order of records.
_VERSION = 1

_Position = tuple[int, int, tuple[int, int, int] | None]


def _features(given: object) -> dict[str, Fixed | Padded]:
    if not isinstance(given, Mapping) or not all(isinstance(name, str) for name in given):
        raise TypeError('features must be a dict such as {"label": "int64"}')
    if not given:
        raise ValueError("features is empty")
    features = {}
    for name, feature in given.items():
        try:
            features[name] = feature if isinstance(feature, Fixed | Padded) else Fixed(feature)
        except ValueError as error:
            raise ValueError(f"feature {name!r}: {error}") from None
        if isinstance(feature, Padded) and f"{name}_length" in given:
            raise ValueError(f"the lengths of {name!r} would hide the feature '{name}_length'")
    return features


def _digest(features: Mapping[str, Fixed | Padded]) -> str:
    """It is in stored states, so it never changes."""
    parts = [
        (name.encode(), getattr(features[name], "shape", None), *fields_of(features[name]))
        for name in sorted(features)
    ]
    return f"{zlib.crc32(repr(parts).encode()):08x}"


def _array_maker(feature: Fixed | Padded) -> Callable[[Any, int, int], Any]:
    """A function of the native values, the rows and the values in a row."""
    numpy, dtype = need("numpy", "numpy"), feature.dtype
    fixed: Any = getattr(feature, "shape", None)
    parsed = None if isinstance(dtype, str) else native_dtype(dtype)
    is_cast = parsed is not None and parsed != dtype

    def make(values: Any, rows: int, width: int) -> Any:
        shape = (rows, width) if fixed is None else (rows, *fixed)
        if parsed is None:
            return numpy.fromiter(values, object, len(values)).reshape(shape)
        array = numpy.ndarray(shape, parsed, values)
        return array.astype(dtype) if is_cast else array

    return make


class BatchStream(Iterator[dict[str, Any]]):
    """The iterator that `batches` gives."""

    __module__ = "tfmsg"

    def __init__(
        self,
        feed: _native.Feed,
        files: Files,
        features: dict[str, Fixed | Padded],
        settings: dict[str, Any],
    ) -> None:
        self._feed, self._files = feed, files
        self._settings = settings | {"features": _digest(features)}
        self._makers = [(name, _array_maker(feature)) for name, feature in features.items()]
        self._lengths = _array_maker(Fixed("int64"))
        self._position: _Position = (0, 0, None)
        self._reader: _native.FeedReader | None = None
        self._lock = threading.RLock()
        _STREAMS[id(self)] = self

    def _unshare(self) -> None:
        """In a forked child, which lacks the threads that hold the lock and feed the reader."""
        self._reader, self._lock = None, threading.RLock()

    def __next__(self) -> dict[str, Any]:
        with self._lock:
            try:
                self._reader = reader = self._reader or self._feed.after(self._position)
                if (taken := reader.take()) is None:
                    raise StopIteration
                position, rows, arrays = taken
                batch = {}
                for (name, make), (values, width, lengths) in zip(
                    self._makers, arrays, strict=True
                ):
                    batch[name] = make(values, rows, width)
                    if lengths is not None:
                        batch[f"{name}_length"] = self._lengths(lengths, rows, 1)
            except BaseException:
                self._reader = None  # The next call starts again at the same batch.
                raise
            self._position = position
            return batch

    def close(self) -> None:
        """Stop the threads and free the batches made ahead. The stream can still go on."""
        self._reader = None

    @functools.cached_property
    def _data(self) -> str:
        return f"{_native.fingerprint(self._files.in_order()):016x}"

    def state_dict(self) -> dict[str, Any]:
        """Where the stream stands, after the last batch that it gave. JSON can hold it."""
        epoch, batch, last = self._position
        position = {"epoch": epoch, "batch": batch, "last_record": last and list(last)}
        shard = self._settings["shard"]
        settings = self._settings | {"shard": shard and list(shard), "data": self._data}
        return {"version": _VERSION, **position, **settings}

    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        """Go on from a `state_dict` of a stream with the same data and arguments."""
        if not isinstance(state, Mapping):
            raise TypeError(f"the state is a dict, not {type(state).__name__}")
        own = self.state_dict()
        if state.get("version", _VERSION) != _VERSION:
            raise ValueError(f"the state has version {state['version']!r}, not {_VERSION}")
        if missing := [key for key in own if key not in state]:
            raise ValueError(f"this is not the state of a stream: it lacks {missing[0]!r}")
        for key in (*self._settings, "data"):
            stored = list(state[key]) if isinstance(state[key], tuple) else state[key]
            if stored != own[key] and key in ("features", "data"):
                raise ValueError(f"the state is of a stream with other {key}")
            if stored != own[key]:
                raise ValueError(f"the state is of a stream with {key}={stored}, not {own[key]}")
        try:
            last = state["last_record"]
            position: Any = state["epoch"], state["batch"], None if last is None else tuple(last)
            reader = self._feed.after(position)
        except (TypeError, ValueError, OverflowError):
            raise ValueError("the state's position is not in this data") from None
        with self._lock:
            self._reader, self._position = reader, position


_STREAMS: weakref.WeakValueDictionary[int, BatchStream] = weakref.WeakValueDictionary()


def _for_all_streams(method: Callable[[BatchStream], None]) -> None:
    for reference in _STREAMS.valuerefs():
        if (stream := reference()) is not None:
            method(stream)


if hasattr(os, "register_at_fork"):
    # A thread that runs during a fork could leave the allocator locked in the child.
    os.register_at_fork(
        before=functools.partial(_for_all_streams, BatchStream.close),
        after_in_child=functools.partial(_for_all_streams, BatchStream._unshare),  # noqa: SLF001
    )


def batches(
    source: Sources | RecordSource[Any],
    features: Mapping[str, str | Fixed | Padded],
    *,
    batch_size: int,
    seed: int | None = None,
    shard: tuple[int, int] | None = None,
    epochs: int | None = 1,
    drop_remainder: bool = False,
    compression: str | None = None,
    limits: _native.Limits | None = None,
    storage_options: StorageOptions = None,
) -> BatchStream:
    """Iterate over Examples in batches, each a dict of NumPy arrays, which are made ahead.

    A feature is `Fixed`, `Padded`, or a type's name for one value. With a `seed`, each epoch is
    another permutation of all records. `shard=(rank, ranks)` takes a share that has as many
    batches as any other. `epochs=None` never ends.

    >>> stream = batches("train-*", {"label": "int64"}, batch_size=256, seed=0)
    >>> for batch in stream:
    ...     saved = stream.state_dict()  # load_state_dict(saved) goes on after this batch
    """
    chosen = _features(features)
    if (rows := integer("batch_size", batch_size, least=1)) is None:
        raise TypeError("batch_size takes an integer, not None")
    seed, shard = integer("seed", seed), checked_shard(shard)
    options = rows, integer("epochs", epochs, least=0), bool(drop_remainder)
    index = None
    if not isinstance(source, RecordSource):
        files = Files(record_files(source, storage_options), compression, limits)
    elif (compression, limits, storage_options) == (None, None, None):
        files, index = parts_of(source)
    else:
        raise TypeError("give compression, limits and storage_options to the RecordSource itself")
    fields = [(name, *fields_of(feature)) for name, feature in chosen.items()]
    if seed is None and shard is None:
        feed = _native.Feed.in_order(files.in_order(), fields, options)
    else:
        index = files.indexed() if index is None else index
        feed = _native.Feed.indexed(index, seed, shard or (0, 1), fields, options)
    settings = dict(zip(("batch_size", "epochs", "drop_remainder"), options, strict=True))
    return BatchStream(feed, files, chosen, settings | {"seed": seed, "shard": shard})
