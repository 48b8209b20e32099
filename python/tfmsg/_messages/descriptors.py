"""Descriptors of types and fields, with the attribute names of Google's Python runtime."""

from __future__ import annotations

import inspect
from collections.abc import Mapping
from functools import cache, cached_property
from types import MappingProxyType, SimpleNamespace
from typing import Any, Self

from tfmsg import _native

_CPP_TYPES = {
    **dict.fromkeys(["int32", "sint32", "sfixed32"], 1),
    **dict.fromkeys(["int64", "sint64", "sfixed64"], 2),
    **{"uint32": 3, "fixed32": 3, "uint64": 4, "fixed64": 4, "double": 5, "float": 6},
    **{"bool": 7, "enum": 8, "string": 9, "bytes": 9, "message": 10},
}
_ZEROS = {"double": 0.0, "float": 0.0, "bool": False, "string": "", "bytes": b""}


class _Named:
    def __init__(self, full_name: str) -> None:
        self.full_name = full_name
        self.name = full_name.rpartition(".")[2]

    def __repr__(self) -> str:
        return f"<{type(self).__name__} {self.full_name}>"

    def __deepcopy__(self, memo: object) -> Self:
        return self  # There is one descriptor for each name.


class _Type(_Named):
    @property
    def containing_type(self) -> Descriptor | None:
        scope = self.full_name.rpartition(".")[0]
        return message_descriptor(scope) if scope in _native.message_types() else None


def _index(items: tuple[Any, ...], attribute: str) -> Mapping[Any, Any]:
    return MappingProxyType({getattr(item, attribute): item for item in items})


class EnumValueDescriptor:
    """One member of an enum."""

    def __init__(self, enum: EnumDescriptor, index: int, name: str, number: int) -> None:
        self.type = enum
        self.index = index
        self.name = name
        self.number = number

    def __repr__(self) -> str:
        return f"<EnumValueDescriptor {self.name} = {self.number}>"


class EnumDescriptor(_Type):
    """An enum. A closed one holds only the numbers that it declares."""

    def __init__(self, full_name: str) -> None:
        super().__init__(full_name)
        values, self.is_closed = _native.describe_enum(full_name)
        self.values = tuple(EnumValueDescriptor(self, i, *value) for i, value in enumerate(values))
        self.values_by_name: Mapping[str, EnumValueDescriptor] = _index(self.values, "name")
        self.values_by_number: Mapping[int, EnumValueDescriptor] = _index(self.values, "number")


class OneofDescriptor(_Named):
    """Fields of which at most one is set."""

    def __init__(self, message: Descriptor, index: int, name: str) -> None:
        super().__init__(f"{message.full_name}.{name}")
        self.containing_type = message
        self.index = index

    @property
    def fields(self) -> tuple[FieldDescriptor, ...]:
        return tuple(f for f in self.containing_type.fields if f.containing_oneof is self)


class FieldDescriptor(_Named):
    """One field. A map is a repeated field of entries that have a `key` and a `value`."""

    TYPE_DOUBLE, TYPE_FLOAT, TYPE_INT64, TYPE_UINT64, TYPE_INT32, TYPE_FIXED64 = range(1, 7)
    TYPE_FIXED32, TYPE_BOOL, TYPE_STRING, TYPE_GROUP, TYPE_MESSAGE, TYPE_BYTES = range(7, 13)
    TYPE_UINT32, TYPE_ENUM, TYPE_SFIXED32, TYPE_SFIXED64, TYPE_SINT32, TYPE_SINT64 = range(13, 19)
    CPPTYPE_INT32, CPPTYPE_INT64, CPPTYPE_UINT32, CPPTYPE_UINT64, CPPTYPE_DOUBLE = range(1, 6)
    CPPTYPE_FLOAT, CPPTYPE_BOOL, CPPTYPE_ENUM, CPPTYPE_STRING, CPPTYPE_MESSAGE = range(6, 11)
    LABEL_OPTIONAL, LABEL_REQUIRED, LABEL_REPEATED = range(1, 4)

    def __init__(self, message: Descriptor, index: int, facts: dict[str, Any]) -> None:
        super().__init__(f"{message.full_name}.{facts['name']}")
        self._facts = facts
        self.containing_type = message
        self.index = index
        self.number: int = facts["number"]
        self.json_name: str = facts["json_name"]
        self.has_presence: bool = facts["has_presence"]
        self.is_packed: bool = facts["is_packed"]
        self.is_repeated: bool = facts["is_repeated"]
        self.is_required = self.is_extension = False
        self.is_map = facts["key_kind"] is not None
        self.label = self.LABEL_REPEATED if self.is_repeated else self.LABEL_OPTIONAL
        kind = "message" if self.is_map else facts["kind"]
        self.type: int = getattr(self, f"TYPE_{kind.upper()}")
        self.cpp_type = _CPP_TYPES[kind]
        oneof = facts["oneof"]
        self.containing_oneof: OneofDescriptor | None = (
            None if oneof is None else message.oneofs[oneof]
        )

    @cached_property
    def message_type(self) -> Descriptor | None:
        if self.is_map:
            return self._entry()
        is_message = self.type == self.TYPE_MESSAGE
        return message_descriptor(self._facts["type_name"]) if is_message else None

    @property
    def enum_type(self) -> EnumDescriptor | None:
        return enum_descriptor(self._facts["type_name"]) if self.type == self.TYPE_ENUM else None

    @property
    def default_value(self) -> object:
        if self.is_repeated:
            return []
        if self.type == self.TYPE_MESSAGE:
            return None
        if (owner := self.containing_type.full_name) in _native.message_types():
            return _native.message_type(owner).get_default_instance().get_field(self.name)
        return _ZEROS.get(self._facts["kind"], 0)

    def _entry(self) -> Descriptor:
        proto3 = self.containing_type._proto3  # noqa: SLF001

        def member(name: str, number: int, kind: str) -> dict[str, Any]:
            own = {"name": name, "json_name": name, "number": number, "kind": kind}
            shape = {"key_kind": None, "is_repeated": False}
            return self._facts | own | shape | {"has_presence": kind == "message" or not proto3}

        name = "".join(word[:1].upper() + word[1:] for word in self.name.split("_"))
        fields = [
            member("key", 1, self._facts["key_kind"]),
            member("value", 2, self._facts["kind"]),
        ]
        return Descriptor(f"{self.containing_type.full_name}.{name}Entry", fields, [], proto3, True)


class Descriptor(_Type):
    """A message type.

    >>> [field.name for field in AssetFileDef.get_descriptor().fields]
    ['tensor_info', 'filename']
    """

    def __init__(
        self,
        full_name: str,
        fields: list[dict[str, Any]],
        oneofs: list[str],
        proto3: bool,
        is_map_entry: bool = False,
    ) -> None:
        super().__init__(full_name)
        self._is_map_entry = is_map_entry
        self._proto3 = proto3
        self.oneofs = tuple(OneofDescriptor(self, *oneof) for oneof in enumerate(oneofs))
        self.oneofs_by_name: Mapping[str, OneofDescriptor] = _index(self.oneofs, "name")
        self.fields = tuple(FieldDescriptor(self, *field) for field in enumerate(fields))
        self.fields_by_name: Mapping[str, FieldDescriptor] = _index(self.fields, "name")
        self.fields_by_number: Mapping[int, FieldDescriptor] = _index(self.fields, "number")

    @property
    def has_options(self) -> bool:
        return bool(self.GetOptions().map_entry)

    def GetOptions(self) -> SimpleNamespace:
        """Return the one option that is kept, `map_entry`."""
        return SimpleNamespace(map_entry=self._is_map_entry)

    def _inside(self, full_names: list[str]) -> list[str]:
        return [name for name in full_names if name.rpartition(".")[0] == self.full_name]

    @property
    def nested_types(self) -> tuple[Descriptor, ...]:
        entries = (f.message_type for f in self.fields if f.is_map and f.message_type)
        return (*map(message_descriptor, self._inside(_native.message_types())), *entries)

    @property
    def nested_types_by_name(self) -> Mapping[str, Descriptor]:
        return _index(self.nested_types, "name")

    @property
    def enum_types(self) -> tuple[EnumDescriptor, ...]:
        return tuple(map(enum_descriptor, self._inside(_native.enum_types())))

    @property
    def enum_types_by_name(self) -> Mapping[str, EnumDescriptor]:
        return _index(self.enum_types, "name")


@cache
def message_descriptor(full_name: str) -> Descriptor:
    return Descriptor(full_name, *_native.describe_message(full_name))


@cache
def enum_descriptor(full_name: str) -> EnumDescriptor:
    return EnumDescriptor(full_name)


def constructor_signature(full_name: str) -> inspect.Signature:
    """What `help` shows for a message class."""
    names = message_descriptor(full_name).fields_by_name
    keyword = inspect.Parameter.KEYWORD_ONLY
    return inspect.Signature([inspect.Parameter(name, keyword, default=...) for name in names])
