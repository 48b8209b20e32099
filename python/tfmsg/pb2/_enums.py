"""Enums, whose values are plain ints."""

from tfmsg import _native


class EnumTypeWrapper:
    """The names and numbers of an enum. Each name is an attribute too.

    >>> types_pb2.DataType.Name(types_pb2.DT_FLOAT)
    'DT_FLOAT'
    """

    ValueType = int

    def __init__(self, full_name: str) -> None:
        self._full_name = full_name
        values = _native.describe_enum(full_name)[0]
        self._numbers = dict(values)
        # Of the names of one number, the first counts.
        self._names = {number: name for name, number in reversed(values)}
        vars(self).update(self._numbers)

    @property
    def DESCRIPTOR(self) -> object:
        from tfmsg.pb2._google import enum_descriptor

        return enum_descriptor(self._full_name)

    def Name(self, number: int) -> str:
        if number in self._names:
            return self._names[number]
        if not isinstance(number, int):
            raise TypeError(f"{self._full_name}: expected an int, not {type(number).__name__}")
        raise ValueError(f"{self._full_name} has no name for the number {number}")

    def Value(self, name: str) -> int:
        if name in self._numbers:
            return self._numbers[name]
        raise ValueError(f"{self._full_name} has no value called {name!r}")

    def keys(self) -> list[str]:
        return list(self._numbers)

    def values(self) -> list[int]:
        return list(self._numbers.values())

    def items(self) -> list[tuple[str, int]]:
        return list(self._numbers.items())

    def __or__(self, other: type | None) -> object:
        """For annotations, such as `DataType | None`."""
        return type(self) | other

    def __repr__(self) -> str:
        return f"<EnumTypeWrapper {self._full_name}>"


def members_of_enums(full_names: list[str]) -> dict[str, object]:
    """What these enums add to the module or the class around them: themselves, and their values."""
    members: dict[str, object] = {}
    for full_name in full_names:
        members[full_name.rpartition(".")[2]] = wrapper = EnumTypeWrapper(full_name)
        members.update(wrapper.items())
    return members
