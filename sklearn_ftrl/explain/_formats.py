"""Numbers, dates and a row's values as short text."""

import numbers
from typing import Any

import numpy as np

from sklearn_ftrl._base.names import open_frame
from sklearn_ftrl._features.naming import escape_controls, format_value

MAX_VALUES_SHOWN = 6


def escape_dollars(text: str) -> str:
    """Keep matplotlib from reading dollar signs as mathematics."""
    return text.replace("$", r"\$")


def as_label(text: str) -> str:
    return escape_dollars(escape_controls(text))


def format_values(values: np.ndarray, digits: int) -> str:
    """Return a leaf's value, or the first few of them."""
    words = [format_value(value, digits=digits) for value in values[:MAX_VALUES_SHOWN]]
    if len(values) == 1:
        return words[0]
    return f"[{', '.join(words)}{', …' * (len(values) > MAX_VALUES_SHOWN)}]"


def format_cell(X: Any, column: int) -> str:
    """Return one value of a one-row table as text."""
    frame = open_frame(X)
    if frame is not None and frame[:, column].is_null().item():
        return "missing"
    value = X[0, column] if frame is None else frame[:, column].item()
    if value is None or value is np.ma.masked or value != value:
        return "missing"
    if isinstance(value, str | numbers.Real) and not isinstance(value, numbers.Integral):
        return format_value(value)
    return str(value).removesuffix(" 00:00:00")
