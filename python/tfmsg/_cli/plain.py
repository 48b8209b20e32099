"""Reads a plain command line without argparse, whose start-up is a fifth of a large query's time.

It takes the same declarations. At anything else, such as help, an abbreviation or a mistake, it
gives up, and argparse has the last word.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from types import SimpleNamespace

TYPE_CHECKING = False  # Spares the import of typing.
if TYPE_CHECKING:
    from typing import Any, Self


class _Declarations:
    """Stands in for argparse's commands, for one command's parser, and for its groups."""

    def __init__(self) -> None:
        self.values: dict[str, Any] = {}
        self.options: dict[str, dict[str, Any]] = {}
        self.positionals: list[dict[str, Any]] = []

    def add_parser(self, *_: object, **__: object) -> Self:
        return self

    add_argument_group = add_parser

    def set_defaults(self, **values: object) -> None:
        self.values.update(values)

    def add_argument(self, *flags: str, **settings: Any) -> None:
        name = settings.setdefault("dest", flags[-1].lstrip("-").replace("-", "_"))
        if flags[0].startswith("-"):
            self.options.update(dict.fromkeys(flags, settings))
            unset = False if settings.get("action") == "store_true" else None
            self.values.setdefault(name, settings.get("default", unset))
        else:
            self.positionals.append(settings)


def _is_value(word: str) -> bool:
    return word == "-" or not word.startswith("-")


def _read(declared: _Declarations, words: Sequence[str]) -> dict[str, Any]:
    paths: list[str] = []
    values, paths_end, rest = declared.values, 0, enumerate(words)
    for position, word in rest:
        if _is_value(word):
            if paths and position != paths_end:
                raise ValueError("the paths are apart")
            paths.append(word)
            paths_end = position + 1
            continue
        settings = declared.options[word]
        name, action = settings["dest"], settings.get("action", "store")
        if action == "store_true":
            values[name] = True
            continue
        _, text = next(rest)
        value = settings.get("type", str)(text)
        is_allowed = _is_value(text) and value in settings.get("choices", [value])
        if not is_allowed or action not in ("store", "append"):
            raise ValueError(text)
        values[name] = [*(values[name] or []), value] if action == "append" else value
    (positional,) = declared.positionals
    required = (option["dest"] for option in declared.options.values() if option.get("required"))
    if not paths or positional.get("nargs") != "+" or any(values[key] is None for key in required):
        raise ValueError("an argument is missing")
    return {**values, positional["dest"]: paths}


def parse(declare: Callable[[Any], None], words: Sequence[str]) -> Any:
    """The arguments as argparse would give them, or None."""
    declared = _Declarations()
    declare(declared)
    try:
        return SimpleNamespace(**_read(declared, words))
    except Exception:
        return None
