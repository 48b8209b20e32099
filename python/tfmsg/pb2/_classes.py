"""Completes the native classes: a message's nested types, constants and descriptor, and mixins."""

from abc import ABCMeta
from collections.abc import Callable, MutableMapping, MutableSequence

from tfmsg import _native
from tfmsg.pb2._enums import members_of_enums
from tfmsg.pb2._modules import module_of


def _complete(native: type, kind: ABCMeta, plain: type, mixins: str) -> None:
    """Make a list or a map one of `kind`, which prints and pickles as a `plain` one does."""
    kind.register(native)
    methods = {name: getattr(kind, name) for name in mixins.split()}
    methods["__repr__"] = lambda self: repr(plain(self))
    methods["__reduce__"] = lambda self: (plain, (plain(self),))
    for name, method in methods.items():
        setattr(native, name, method)


_complete(_native.RepeatedContainer, MutableSequence, list, "index count")
_complete(
    _native.MapContainer, MutableMapping, dict, "keys values items pop popitem __eq__ __hash__"
)


# Generic code tells the kinds of list and of map apart by name, or by a method that only one has.
# The native base has each such method under another name.
_ALIASES = {
    "RepeatedScalarContainer": {"MergeFrom": "extend", "__array__": "_array"},
    "RepeatedCompositeContainer": {"MergeFrom": "extend", "add": "_add"},
    "MessageMapContainer": {"get_or_create": "__getitem__"},
}


def furnish_container(cls: type) -> None:
    for alias, name in _ALIASES.get(cls.__name__, {}).items():
        setattr(cls, alias, getattr(cls, name))


class _Lazy:
    """A class attribute that is made when it is first read."""

    def __init__(self, make: Callable[..., object], *arguments: str) -> None:
        self._make, self._arguments = make, arguments
        self._value: object = None

    def __get__(self, instance: object, owner: object = None) -> object:
        if self._value is None:
            self._value = self._make(*self._arguments)
        return self._value


def _descriptor(full_name: str) -> object:
    from tfmsg.pb2._google import message_descriptor

    return message_descriptor(full_name)


def _entry_class(full_name: str, field: str) -> object:
    from tfmsg.pb2._entries import entry_class

    return entry_class(full_name, field)


def furnish(cls: type, full_name: str) -> None:
    """Complete a class that the native module has just made."""

    def inside(full_names: list[str]) -> list[str]:
        return [name for name in full_names if name.rpartition(".")[0] == full_name]

    cls.__module__, cls.__qualname__ = module_of(full_name)
    cls.__doc__ = f"The message {full_name}."
    members = members_of_enums(inside(_native.enum_types()))
    members["DESCRIPTOR"] = _Lazy(_descriptor, full_name)
    for nested in inside(_native.message_types()):
        members[nested.rpartition(".")[2]] = _Lazy(_native.mutable_type, nested)
    for field in _native.describe_message(full_name)[0]:
        name = field["name"]
        members[f"{name.upper()}_FIELD_NUMBER"] = field["number"]
        if field["key_kind"]:
            words = (word[:1].upper() + word[1:] for word in name.split("_"))
            members["".join(words) + "Entry"] = _Lazy(_entry_class, full_name, name)
    if full_name == "google.protobuf.Any":
        from tfmsg.pb2._any import METHODS

        members.update((method.__name__, method) for method in METHODS)
    for name, member in members.items():
        setattr(cls, name, member)
