"""Columns that were constant in a stream's first rows, which therefore said nothing of their scale.

One huge value would make every weight's steps tiny for good. So whenever such a column outgrows its
scale, it gets a larger one and is learned anew. That depends on the rows alone, not on batches.
"""

from dataclasses import replace

import numpy as np
import scipy.sparse as sp

from sklearn_ftrl._base.rows import Rows
from sklearn_ftrl._features.features import Features
from sklearn_ftrl._features.matrix import MatrixFeatures
from sklearn_ftrl._features.scaler import Scaler
from sklearn_ftrl._linear.auto_scaling import MAX_NARROW_COLUMNS, constant_columns
from sklearn_ftrl._linear.state import State

# A value outgrows a scale if it is this many times as large. The new scale is about the value.
MAX_SCALED_SIZE = 4.0
# Rounding leaves a centred constant this close to 0, and its squared gradients to the intercept's.
ROUNDING = 1e-9


def n_watched(features: Features, *, scales: bool = True) -> int:
    """Return how many of the first features are scaled numbers."""
    if features.encoder is not None:
        numbers = features.encoder.scaled_numbers
        count = len(numbers.columns) if numbers else 0
    else:
        count = features.width * (scales and isinstance(features, MatrixFeatures))
    return count if count <= MAX_NARROW_COLUMNS else 0


def find_constant(features: Features, first_rows: Rows) -> np.ndarray:
    count = n_watched(features)
    return constant_columns(first_rows.X[:, :count]) if count else np.empty(0, np.intp)


def find_unlearned(features: Features, state: State) -> np.ndarray:
    """Stand in for `find_constant` in a model that has kept no first rows."""
    squares = state.cells_of(np.arange(n_watched(features)), 0)[:, 1].sum(axis=1)
    return np.flatnonzero(squares <= ROUNDING * squares.max())


def find_events(
    features: Features, asleep: np.ndarray, rows: Rows
) -> dict[int, dict[int, float]]:
    """Return, by row, the features that outgrow their scales there, and factors on those scales."""
    events: dict[int, dict[int, float]] = {}
    if not len(asleep):
        return events
    values = rows.X.data if sp.issparse(rows.X) else rows.X[:, asleep]
    if not abs(values).max(initial=0) > MAX_SCALED_SIZE:
        return events
    entries = sp.csr_matrix(rows.X[:, asleep]).tocoo()
    columns, sizes = asleep[entries.col], abs(entries.data.astype(np.float64))
    if features.scaler is not None:
        sizes /= features.scaler.scales_of(columns)
    is_large = (sizes > MAX_SCALED_SIZE) & (
        rows.weights is None or rows.weights[entries.row] > 0
    )
    factors: dict[int, float] = {}
    large = (array[is_large].tolist() for array in (entries.row, columns, sizes))
    for row, column, size in zip(*large, strict=True):
        if size > MAX_SCALED_SIZE * factors.get(column, 1):
            factors[column] = 2.0 ** (int(np.frexp(size)[1]) - 1)
            events.setdefault(row, {})[column] = factors[column]
    return events


def divide(rows: Rows, factors: dict[int, float]) -> Rows:
    return (
        replace(rows, X=_as_scaler(rows.X.shape[1], factors).transform(rows.X))
        if factors
        else rows
    )


def rescale(features: Features, factors: dict[int, float]) -> Features:
    """Return the features with some scales multiplied."""
    if not factors:
        return features
    if (encoder := features.encoder) is None:
        return replace(
            features, scaler=_as_scaler(features.width, factors).after(features.scaler)
        )
    numbers = encoder.scaled_numbers
    assert numbers is not None
    scales = numbers.scales.copy()
    scales[list(factors)] *= list(factors.values())
    return features.with_numbers(replace(numbers, scales=scales))  # type: ignore[attr-defined]


def _as_scaler(n_columns: int, factors: dict[int, float]) -> Scaler:
    columns, scales = map(np.array, zip(*sorted(factors.items()), strict=True))
    return Scaler(n_columns, columns.astype(np.int64), np.zeros(len(columns)), scales)
