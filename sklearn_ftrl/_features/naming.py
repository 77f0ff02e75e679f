"""Words for a model's columns, their levels and their values."""

import re
from typing import Any

import numpy as np

from sklearn_ftrl._features.kinds.tokens import TAG_MARK
from sklearn_ftrl._features.read.columns import Kind
from sklearn_ftrl._features.read.schema import name_part
from sklearn_ftrl._features.vocabulary import Vocabulary

# Whole seconds beyond this do not fit NumPy's dates.
MAX_SECONDS = 2**62
# Control characters, line separators, overrides of the writing direction, undecodable bytes.
UNPRINTABLE = re.compile(r"[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")


def escape_controls(text: str) -> str:
    """Write control characters as Python does, so that a user's text stays on one line."""
    return UNPRINTABLE.sub(lambda match: repr(match[0])[1:-1], text)


def format_value(value: Any, kind: Kind = Kind.NUMBERS, digits: int = 4) -> str:
    """Round to significant digits, but never the integer part: it may be a year or an id."""
    if isinstance(value, str):
        return (
            value.replace(TAG_MARK, ", ").removeprefix(", ")
            if kind == Kind.LISTS
            else value
        )
    if kind == Kind.DATETIMES and abs(value) < MAX_SECONDS:
        moment = np.datetime64(int(np.floor(value)), "s")
        return str(np.datetime_as_string(moment, unit="auto")).replace("T", " ")
    unit = " s" if kind == Kind.DURATIONS else ""
    if isinstance(value, int):
        return f"{value}{unit}"
    if 1 <= abs(value) < 1e15:
        digits = max(digits, len(str(int(abs(value)))) + 1)
    return repr(float(f"{value:.{digits}g}")).removesuffix(".0") + unit


class Namer:
    """Names columns one at a time, since a sparse model may have millions of columns."""

    def __init__(self, features: Any, feature_names: Any = None) -> None:
        columns = features.columns
        if feature_names is None:
            feature_names = columns.names
        elif len(feature_names := list(feature_names)) != columns.count:
            raise ValueError(
                f"feature_names has {len(feature_names)} names, but the model has "
                f"{columns.count} columns."
            )
        self._names, self._encoder = feature_names, features.encoder
        self._count = columns.count

    def column(self, position: int) -> str:
        """Return the name of one of the user's columns, or of a part of one."""
        if position >= self._count:
            holder, key = self._encoder.schema.parts[position - self._count]
            return name_part(self.column(holder), key)
        return f"x{position}" if self._names is None else str(self._names[position])

    def levels(self, columns: tuple[int, ...], keys: np.ndarray) -> str:
        """List some levels of a column, or pairs of levels of two, given their keys."""
        known = [v for c in columns for v in self._encoder.vocabularies if v.column == c]
        codes = np.unravel_index(keys, [vocabulary.n_codes for vocabulary in known])
        return ", ".join(
            " × ".join(map(self._level, known, pair)) for pair in zip(*codes, strict=True)
        )

    def _level(self, known: Vocabulary, code: int) -> str:
        if code >= len(known.levels):
            return "missing"
        return format_value(known.levels[code], self.kind(known.column), 17)

    def kind(self, position: int) -> Kind:
        if self._encoder is None:
            return Kind.NUMBERS
        return Kind(int(self._encoder.schema.kinds[position]))
