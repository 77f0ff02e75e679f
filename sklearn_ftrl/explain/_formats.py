"""Numbers, dates and a row's values as short text."""

import numbers
import re
from typing import Any

import numpy as np

from sklearn_ftrl._base.names import open_frame
from sklearn_ftrl._tables.columns import Kind

# Whole seconds beyond this do not fit NumPy's dates.
MAX_SECONDS = 2**62
MAX_VALUES_SHOWN = 6
# Control characters, line separators, overrides of the writing direction, undecodable bytes.
UNPRINTABLE = re.compile(r"[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")


def escape_controls(text: str) -> str:
    """Write control characters as Python does, so that a user's text stays on one line."""
    return UNPRINTABLE.sub(lambda match: repr(match[0])[1:-1], text)


def format_value(value: Any, kind: Kind = Kind.NUMBERS, digits: int = 4) -> str:
    """Round to significant digits, but never the integer part: it may be a year or an id."""
    if isinstance(value, str):
        return value
    if kind == Kind.DATETIMES and abs(value) < MAX_SECONDS:
        moment = np.datetime64(int(np.floor(value)), "s")
        return str(np.datetime_as_string(moment, unit="auto")).replace("T", " ")
    unit = " s" if kind == Kind.DURATIONS else ""
    if isinstance(value, int):
        return f"{value}{unit}"
    if 1 <= abs(value) < 1e15:
        digits = max(digits, len(str(int(abs(value)))) + 1)
    return repr(float(f"{value:.{digits}g}")).removesuffix(".0") + unit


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
