"""The modules of `.proto` files, whose names are made when they are first asked for."""

import sys
from collections.abc import Callable

from tfmsg import _native
from tfmsg.pb2._enums import members_of_enums
from tfmsg.pb2._files import FILES


def module_of(full_name: str) -> tuple[str, str]:
    """The module of a message type, and the type's name within it."""
    for module, (_, package, messages, _, _) in FILES.items():
        name = full_name.removeprefix(f"{package}.")
        if name != full_name and name.partition(".")[0] in messages.split():
            return f"tfmsg.pb2.{module}", name
    raise KeyError(full_name)


def _imported(module: str) -> object:
    __import__(f"tfmsg.pb2.{module}")
    return sys.modules[f"tfmsg.pb2.{module}"]


def lazy_module(
    namespace: dict[str, object],
) -> tuple[Callable[[str], object], Callable[[], list[str]]]:
    """The `__getattr__` and `__dir__` of a file's module."""
    module = str(namespace["__name__"])
    path, package, messages, enums, imports = FILES[module.rpartition(".")[2]]
    message_names = [f"{package}.{name}" for name in messages.split()]
    enum_names = [f"{package}.{name}" for name in enums.split()]

    def names() -> list[str]:
        inherited = (name for other in imports.split() for name in dir(_imported(other)))
        return sorted({"DESCRIPTOR", *messages.split(), *members_of_enums(enum_names), *inherited})

    def get(name: str) -> object:
        if name == "__all__":
            return names()
        if name in messages.split():
            namespace[name] = _native.mutable_type(f"{package}.{name}")
        elif name == "DESCRIPTOR":
            from tfmsg.pb2._google import file_descriptor

            namespace[name] = file_descriptor(path, package, message_names, enum_names)
        elif not name.startswith("__"):
            for known, value in members_of_enums(enum_names).items():
                namespace.setdefault(known, value)
            for other in map(_imported, imports.split()):
                if hasattr(other, name):
                    namespace.setdefault(name, getattr(other, name))
        if name not in namespace:
            raise AttributeError(f"module {module!r} has no attribute {name!r}", name=name)
        return namespace[name]

    return get, names
