"""Importing the packages of an optional extra."""

import importlib
from typing import Any


def import_from_extra(name: str, *, extra: str, needed_by: str) -> Any:
    """Import a package, or say how to install it."""
    try:
        return importlib.import_module(name)
    except ImportError as error:
        raise ImportError(
            f'{needed_by} needs {name}. Run pip install ".[{extra}]" in a clone of sklearn_ftrl.'
        ) from error
