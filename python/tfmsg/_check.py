"""Verifies a file all through, and lists its faults."""

import warnings
from dataclasses import dataclass

from tfmsg import _native
from tfmsg._errors import DataLossWarning, DecodeError
from tfmsg._losses import Loss, as_losses
from tfmsg._records import open_records
from tfmsg._sources import open_source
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
    return Verdict(f"{records.count():,} records", as_losses(records.losses()))


def _check_message(path: str, compression: str | None, limits: _native.Limits) -> Verdict:
    """With no type to go by, only the outermost fields can be checked."""
    _native.UnknownFieldSet.parse(
        open_source(path).plain_head(limits.max_decompressed_bytes or 1 << 31)
    )
    return Verdict("a message of an unknown type, whose outer fields are whole", [])


def check(path: str, compression: str | None, limits: _native.Limits) -> Verdict:
    """Tell a file's kind by its name, or else by its first bytes, and check it as that."""
    name = path.replace("\\", "/").rpartition("/")[2].lower()
    try:
        if "xplane.pb" in name:
            return _check_trace(path, compression, limits)
        is_named = any(word in name for word in ("tfrec", "tfevents", "tfdbg_events"))
        source = open_source(path)
        if is_named or not source.size_bytes or _native.holds_records(source):
            return _check_records(path, compression, limits)
        try:
            return _check_message(path, compression, limits)
        except DecodeError:
            return _check_records(path, compression, limits)
    except DecodeError as error:
        return Verdict("unreadable", [_fault(error)])
