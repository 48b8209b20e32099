"""What pickles call. Stored pickles name these functions, so they never move or change."""

from typing import Any

import tfmsg
from tfmsg import _native

# Whatever could be made must load, however deep the limit was raised for it.
_LIMITS = _native.Limits(max_depth=1000, max_decoded_bytes=1 << 62)


def load_message(full_name: str, data: bytes) -> _native.Message:
    return _native.message_type(full_name).parse(data, limits=_LIMITS)


def load_builder(full_name: str, data: bytes) -> _native.Builder:
    return load_message(full_name, data).to_builder()


def load_mutable(full_name: str, data: bytes) -> _native.MutableMessage:
    return _native.mutable_type(full_name).from_protobuf(load_message(full_name, data))


def load_unknown_fields(data: bytes) -> _native.UnknownFieldSet:
    return _native.UnknownFieldSet.parse(data)


def load_trace(paths: list[str], options: dict[str, Any]) -> object:
    return tfmsg.open_trace(paths, **options)


def load_tied_trace(
    version: int, files: list[tuple[str, Any, tuple[Any, Any]]], options: dict[str, Any]
) -> object:
    """Each file is its address, its storage options, and the size and version that it had."""
    from tfmsg._storage import locate

    if version != 1:
        raise ValueError(
            f"this trace was pickled by a later tfmsg, in version {version} of its form"
        )
    archives: dict[str, object] = {}
    tied = [locate(address, stored, archives).tied_to(*then) for address, stored, then in files]
    return tfmsg.open_trace(tied, **options)
