"""Modules whose message and enum classes are made when they are first asked for."""

from collections.abc import Callable, Iterable

from tfmsg import _native


def _full_names() -> list[str]:
    return _native.message_types() + _native.enum_types()


def type_names(packages: Iterable[str]) -> list[str]:
    """The names of the messages and enums at the top of these protobuf packages."""
    parts = (full_name.rpartition(".") for full_name in _full_names())
    return [name for scope, _, name in parts if scope in packages]


def find_type(packages: Iterable[str], name: str) -> type | None:
    full_names = [f"{package}.{name}" for package in packages]
    for known, find in [
        (_native.message_types, _native.message_type),
        (_native.enum_types, _native.enum_type),
    ]:
        for full_name in set(full_names).intersection(known()):
            return find(full_name)
    return None


def lazy_package(
    package: str, namespace: dict[str, object]
) -> tuple[Callable[[str], object], Callable[[], list[str]]]:
    """The `__getattr__` and `__dir__` of the module for a protobuf package."""
    prefix = f"{package}." if package else ""

    def names() -> list[str]:
        inside = (name.removeprefix(prefix) for name in _full_names() if name.startswith(prefix))
        return sorted({name.partition(".")[0] for name in inside})

    def get(name: str) -> object:
        value: object = type_names([package]) if name == "__all__" else find_type([package], name)
        if value is None:
            if name not in names():
                raise AttributeError(f"package {package!r} has no type {name!r}", name=name)
            value = __import__(f"tfmsg.protos.{prefix}{name}", fromlist=[name])
        namespace[name] = value
        return value

    return get, names
