"""Words for a model's columns, their levels and their values."""

from typing import Any

import numpy as np

from sklearn_ftrl._tables.columns import Kind

# Whole seconds beyond this do not fit NumPy's dates.
MAX_SECONDS = 2**62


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


class Namer:
    """Names columns one at a time, since a sparse model may have millions of columns."""

    def __init__(self, estimator: Any, feature_names: Any = None) -> None:
        if feature_names is None:
            feature_names = getattr(estimator, "feature_names_in_", None)
        elif len(feature_names := list(feature_names)) != estimator.n_features_in_:
            raise ValueError(
                f"feature_names has {len(feature_names)} names, but the model has "
                f"{estimator.n_features_in_} columns."
            )
        self._names, self._encoder = feature_names, getattr(estimator, "_encoder", None)

    def column(self, position: int) -> str:
        """Return the name of one of the user's columns."""
        return f"x{position}" if self._names is None else str(self._names[position])

    def levels(self, position: int, codes: np.ndarray) -> str:
        """List some levels of a column, given their codes."""
        assert self._encoder is not None
        (levels,) = (v.levels for v in self._encoder.vocabularies if v.column == position)
        kind = self.kind(position)
        return ", ".join(
            format_value(levels[code], kind, 17) if code < len(levels) else "missing"
            for code in codes
        )

    def kind(self, position: int) -> Kind:
        if self._encoder is None:
            return Kind.NUMBERS
        return Kind(int(self._encoder.schema.kinds[position]))
