"""The entries of maps, which Google's `text_format` makes to print and to parse one."""

from functools import cache
from typing import Any, ClassVar

from tfmsg import _native
from tfmsg.pb2._google import message_descriptor


class MapEntry:
    """A `key` and a `value`, which belong to no map."""

    DESCRIPTOR: ClassVar[Any]

    def __init__(self, *, key: Any = None, value: Any = None) -> None:
        key_field, value_field = self.DESCRIPTOR.fields
        self.key = key_field.default_value if key is None else key
        if value_field.message_type is None:
            self.value = value_field.default_value if value is None else value
        else:
            cls = _native.mutable_type(value_field.message_type.full_name)
            self.value = cls() if value is None else cls.from_protobuf(value)

    def ListFields(self) -> list[tuple[Any, Any]]:
        fields = zip(self.DESCRIPTOR.fields, (self.key, self.value), strict=True)
        return [(f, value) for f, value in fields if f.has_presence or value != f.default_value]

    def HasField(self, name: str) -> bool:
        """Tell whether the key or the value has content."""
        value = getattr(self, name)
        return bool(value.ByteSize() if isinstance(value, _native.MutableMessage) else value)


@cache
def entry_class(full_name: str, field: str) -> type[MapEntry]:
    descriptor = message_descriptor(full_name).fields_by_name[field].message_type
    return type(descriptor.name, (MapEntry,), {"DESCRIPTOR": descriptor})
