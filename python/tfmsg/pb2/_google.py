"""What is taken from `google.protobuf` where that is installed: descriptors, and its error.

Its helpers, such as `text_format`, work on any class that has its descriptors. These are in a pool
of their own, so they cannot clash with TensorFlow's.
"""

import importlib
import sys
from functools import cache
from importlib.resources import files
from types import SimpleNamespace
from typing import Any

from tfmsg._errors import DecodeError
from tfmsg._messages import descriptors


def googles(name: str) -> Any:
    """A module of `google.protobuf`."""
    try:
        return importlib.import_module(f"google.protobuf.{name}")
    except ModuleNotFoundError as error:
        raise ImportError("this needs Google's runtime: pip install protobuf") from error


@cache
def pool() -> Any:
    """None without Google's runtime."""
    try:
        result = googles("descriptor_pool").DescriptorPool()
    except ImportError:
        return None
    schema = files("tfmsg.protos").joinpath("descriptors.binpb").read_bytes()
    for file in googles("descriptor_pb2").FileDescriptorSet.FromString(schema).file:
        result.Add(file)
    return result


def message_descriptor(full_name: str) -> Any:
    find = descriptors.message_descriptor if pool() is None else pool().FindMessageTypeByName
    return find(full_name)


def enum_descriptor(full_name: str) -> Any:
    find = descriptors.enum_descriptor if pool() is None else pool().FindEnumTypeByName
    return find(full_name)


def file_descriptor(path: str, package: str, messages: list[str], enums: list[str]) -> Any:
    if pool() is not None:
        return pool().FindFileByName(path)
    return SimpleNamespace(
        name=path,
        package=package,
        message_types_by_name={found.name: found for found in map(message_descriptor, messages)},
        enum_types_by_name={found.name: found for found in map(enum_descriptor, enums)},
    )


@cache
def _both(ours: type[DecodeError], theirs: type[Exception]) -> type[DecodeError]:
    def reduce(error: DecodeError) -> tuple[object, ...]:
        return ours, error.args, vars(error)

    return type(ours.__name__, (ours, theirs), {"__module__": "tfmsg", "__reduce__": reduce})


def catchable(error: BaseException) -> BaseException:
    """A failed parse's error, which a script that has kept Google's `DecodeError` catches too."""
    theirs = sys.modules.get("google.protobuf.message")
    if theirs is None or not isinstance(error, DecodeError):
        return error
    ours: type = type(error)
    both = _both(ours, theirs.DecodeError)(*error.args)
    vars(both).update(vars(error))
    return both
