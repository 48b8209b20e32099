"""Verifies a file all through, and lists its faults."""

import warnings
from dataclasses import dataclass

from tfmsg import _native
from tfmsg._errors import DataLossWarning, DecodeError
from tfmsg._identify import UnrecognisedError, read_message
from tfmsg._loss import Loss
from tfmsg._losses import as_losses
from tfmsg._records import open_records
from tfmsg._sources import open_source, own_path
from tfmsg._trace import open_trace


@dataclass
class Verdict:
    """What a file holds, such as "100 records", and what is wrong with it."""

    content: str
    faults: list[Loss]


def _fault(error: DecodeError) -> Loss:
    return Loss(str(error), error.path, error.offset, error.record, None)


def _check_trace(path: str, compression: str | None, limits: _native.Limits) -> Verdict:
    with warnings.catch_warnings(action="ignore", category=DataLossWarning):
        trace = open_trace(path, salvage=True, compression=compression, limits=limits)
    faults = trace.losses + as_losses(trace._open.check())
    if not faults:
        trace.hlo_modules()
    return Verdict(f"a trace of {trace.num_events:,} events", faults)


def _check_records(path: str, compression: str | None, limits: _native.Limits) -> Verdict:
    records = open_records([path], "skip", None, compression, limits, None)
    count = records.count()
    return Verdict(f"{count:,} record{'s' * (count != 1)}", as_losses(records.losses()))


def _file_name(source: _native.Source) -> str:
    return own_path(source.name or "").replace("\\", "/").rpartition("/")[2].lower()


def _is_named_as_message(source: _native.Source) -> bool:
    return _file_name(source).removesuffix(".gz").endswith((".pb", ".pbtxt", ".meta"))


def is_record_file(source: _native.Source) -> bool:
    """By its first header or, since that may be the damaged part, by its name."""
    is_named = any(word in _file_name(source) for word in ("tfrec", "tfevents", "tfdbg_events"))
    return (is_named and not _is_named_as_message(source)) or _native.holds_records(source)


def check(
    path: str, compression: str | None, limits: _native.Limits, *, may_be_foreign: bool = False
) -> Verdict | None:
    """None is for a file that `may_be_foreign` and is no message by content or by name."""
    try:
        source = open_source(path)
        if "xplane.pb" in _file_name(source):
            return _check_trace(path, compression, limits)
        if not source.size_bytes or is_record_file(source):
            return _check_records(path, compression, limits)
        try:
            message = read_message(source, None, compression, limits)
        except UnrecognisedError:
            # Good records further on show that it is a record file with a damaged start.
            if open_records([path], "skip", None, compression, limits, None).count():
                return _check_records(path, compression, limits)
            if may_be_foreign and not _is_named_as_message(source):
                return None
            raise
        return Verdict(f"a {message.get_descriptor().full_name}", [])
    except DecodeError as error:
        return Verdict("unreadable", [_fault(error)])
