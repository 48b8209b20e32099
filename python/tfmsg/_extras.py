"""Imports an optional library, or says which extra brings it."""

import importlib
from typing import Any


def need(module: str, extra: str) -> Any:
    try:
        return importlib.import_module(module)
    except ModuleNotFoundError as error:
        missing = (error.name or module).partition(".")[0]
        raise ImportError(
            f"this needs {missing}: pip install 'tfmsg[{extra}]'", name=missing
        ) from error
