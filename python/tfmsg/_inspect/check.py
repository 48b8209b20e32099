"""Verifies files all through, and lists their faults."""

import contextlib
import re
import warnings
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from tfmsg import _native
from tfmsg._errors import DecodeError, LimitError
from tfmsg._inspect.identify import ForeignError, UnrecognisedError, read_message
from tfmsg._inspect.kinds import Kind, Shard, kind_by_name, kind_of, plain_name, shard_of
from tfmsg._inspect.model_parts import missing_parts
from tfmsg._inspect.shards import is_pointer, lost_content, missing_shards
from tfmsg._losses import Loss, as_losses
from tfmsg._models.saved_model import FILE_NAMES, open_all
from tfmsg._records.index_files import without_indexes
from tfmsg._records.readers import open_records
from tfmsg._storage import Location, expand, files_below, locate
from tfmsg._traces.trace import open_trace, opened
from tfmsg.protos.tensorflow.profiler import XSpace

# Messages that TensorFlow leaves empty when it has nothing to tell.
_MAY_BE_EMPTY = ("_stats.pb", "_debug_info.pb", "projector_config.pbtxt")


class Verdict(NamedTuple):
    """What a file holds, such as "100 records", or None if it was not checked."""

    name: str
    content: str | None
    faults: Sequence[str] = ()
    remarks: Sequence[str] = ()


def _described(losses: list[Loss]) -> list[str]:
    return [
        loss.message + f" ({loss.size_bytes} bytes lost)" * bool(loss.size_bytes) for loss in losses
    ]


def _failed(name: str, error: OSError) -> Verdict:
    return Verdict(name, "unreadable", [f"{error.filename or name}: {error.strerror or error}"])


@dataclass
class _Checker:
    compression: str | None
    limits: _native.Limits

    def trace(self, file: Location, source: Any) -> Verdict:
        with warnings.catch_warnings(action="ignore"):  # The verdict has all that they would say.
            trace = open_trace(
                source,
                salvage=True,
                compression=self.compression if source is file else None,
                limits=self.limits,
            )
        faults = _described(trace.losses + as_losses(opened(trace).native.check()))
        if not faults:
            trace.hlo_modules()
        faults += [f"{file.name}: the profiler's error: {text}" for text in trace.errors]
        remarks = [f"{file.name}: the profiler's warning: {text}" for text in trace.warnings]
        return Verdict(file.name, f"a trace of {trace.num_events:,} events", faults, remarks)

    def records(self, file: Location) -> tuple[int, Verdict]:
        records = open_records([file], "skip", None, self.compression, self.limits)
        count = records.count()
        faults = _described(as_losses(records.losses()))
        if not count and not faults and file.size_bytes:
            faults = lost_content(file)  # Zeros alone pass for the tail of an event log.
        return count, Verdict(file.name, f"{count:,} record{'s' * (count != 1)}", faults)

    def message(self, file: Location) -> Verdict:
        if file.file_name in FILE_NAMES:
            faults = missing_parts(file, open_all(file, self.limits, self.compression))
            return Verdict(file.name, "a tensorflow.SavedModel", faults)
        message = read_message(file, None, self.compression, self.limits)
        if isinstance(message, XSpace):
            return self.trace(file, message)
        return Verdict(file.name, f"a {message.get_descriptor().full_name}")

    def file(self, file: Location, is_named: bool, is_among_records: bool) -> Verdict:
        """A file that `is_named` by the user must be of a known type; one in a folder need not."""
        kind, source, unchecked = kind_of(file), file.open(), Verdict(file.name, None)
        if kind is Kind.SIDE_FILE and not is_named:
            return unchecked
        if kind is Kind.TRACE:
            return self.trace(file, file)
        is_shard = shard_of(file.file_name) is not None
        if is_pointer(source) or (is_shard and kind is not Kind.RECORDS) or not source.size_bytes:
            # The variables of a checkpoint can all be 0.
            faults = lost_content(file, may_be_zeros=".data-" in file.file_name)
            must_hold = is_shard or kind in (Kind.MESSAGE, Kind.PARQUET) or source.size_bytes
            if faults and must_hold and not file.file_name.endswith(_MAY_BE_EMPTY):
                return Verdict(file.name, "unreadable", faults)
        if kind is Kind.RECORDS or (kind is Kind.UNKNOWN and is_among_records):
            return self.records(file)[1]
        if not source.size_bytes:
            return self.records(file)[1] if is_named and kind is not Kind.MESSAGE else unchecked
        if not is_named and (kind is Kind.PARQUET or ".data-" in file.file_name and is_shard):
            return unchecked
        try:
            return self.message(file)
        except DecodeError as error:
            if isinstance(error, UnrecognisedError) and kind is not Kind.MESSAGE:
                # Good records further on show that it is a record file with a damaged start.
                count, verdict = self.records(file)
                if count:
                    return verdict
            is_foreign = kind is not Kind.MESSAGE or isinstance(error, ForeignError)
            if is_named or not is_foreign or isinstance(error, LimitError):
                raise
            return unchecked


def _set_of(file: Location) -> Hashable:
    """What the files of one `-of-N` set have in common."""
    shard = shard_of(file.file_name)
    if shard is None or kind_by_name(file.file_name) is Kind.SIDE_FILE:
        return None
    return file.parts[:-1], shard.prefix, shard.total, plain_name(shard.suffix)


def _likeness(file: Location) -> Hashable:
    """Equal for the files of a folder whose names differ only in digits."""
    return file.parts[:-1], re.sub(r"\d+", "0", file.file_name)


def _groups(files: Iterable[Location], key: Callable[[Location], Hashable]) -> list[list[Location]]:
    groups: dict[Hashable, list[Location]] = {}
    for file in files:
        if shared := key(file):
            groups.setdefault(shared, []).append(file)
    return list(groups.values())


def _hold_records(files: list[Location]) -> bool:
    for file in files:
        with contextlib.suppress(OSError, DecodeError):  # Its own verdict will say so.
            if kind_of(file) is Kind.RECORDS:
                return True
    return False


def _check_set(files: list[Location]) -> Iterator[Verdict]:
    shards: list[Shard] = list(filter(None, (shard_of(file.file_name) for file in files)))
    folder, first = files[0].parent, shards[0]
    name = folder.join(f"{first.prefix}*-of-{first.total}{first.suffix}").name
    try:
        if faults := missing_shards(folder, first, {int(shard.number) for shard in shards}):
            yield Verdict(name, f"a set of {int(first.total):,} shards", faults)
    except OSError as error:
        yield _failed(name, error)


def _files_of(source: str, failures: list[Verdict]) -> Iterator[tuple[Location, bool]]:
    """Each file that a source stands for, and whether it is named, not found in a folder."""

    def fail(error: OSError) -> None:
        failures.append(_failed(error.filename or "the input", error))

    try:
        places = expand(source)
    except OSError as error:
        return fail(error)
    for place in places:
        known = len(failures)
        try:
            files = files_below(place, on_error=fail) if place.is_folder else [place]
        except OSError as error:
            fail(error)
            continue
        if not files and len(failures) == known:
            failures.append(Verdict(place.name, "empty", [f"{place.name}: it holds no files"]))
        yield from ((file, file is place) for file in files)


def check(sources: list[str], compression: str | None, limits: _native.Limits) -> Iterator[Verdict]:
    """A verdict for each file, and for each folder or set of shards that has a fault."""
    failures: list[Verdict] = []
    found = {each[0].address: each for source in sources for each in _files_of(source, failures)}
    yield from failures
    files = without_indexes([file for file, _ in found.values()])
    alike = (group for group in _groups(files, _likeness) if len(group) > 1)
    of_records = {_likeness(group[0]) for group in alike if _hold_records(group)}
    checker = _Checker(compression, limits)
    for file, is_named in (found[file.address] for file in files):
        try:
            yield checker.file(file, is_named, _likeness(file) in of_records)
        except DecodeError as error:
            yield Verdict(file.name, "unreadable", [str(error)])
        except OSError as error:
            yield _failed(file.name, error)
    # One shard that is named by itself says nothing of its set.
    if [file.name for file in files] != [locate(sources[0]).name]:
        for members in _groups(files, _set_of):
            yield from _check_set(members)
