"""A few numbers about each training column, against which later rows are checked for drift."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
import scipy.sparse as sp

from sklearn_ftrl._base.persistence import require
from sklearn_ftrl._features.read.columns import Categories
from sklearn_ftrl._features.read.schema import Table

QUANTILES = np.array([0.05, 0.25, 0.5, 0.75, 0.95])
# The sample stays small, so that a fit does not notice its cost.
MAX_ROWS, MAX_CELLS, MAX_COLUMNS = 1000, 2**18, 2048
# A share has drifted if it has moved this far, and further than chance takes it once in a thousand.
MIN_DRIFT, CHANCE_DEVIATIONS = 0.1, 1.95


@dataclass(frozen=True, eq=False)
class Profile:
    """Summaries of ``n_rows`` sampled rows. Those of a column of levels count only its gaps.

    Attributes
    ----------
    cuts : float32 (n_quantiles, n_columns)
        The `QUANTILES` of each column's values.
    ranks : (2, n_quantiles, n_columns)
        The share of the values below each cut, and the share up to it.
    missing : (n_columns,)
        The share of gaps.
    """

    n_rows: int
    cuts: np.ndarray
    ranks: np.ndarray
    missing: np.ndarray

    def __post_init__(self) -> None:
        shape = len(QUANTILES), self.missing.size
        arrays = self.cuts, self.ranks, self.missing
        is_whole = [array.shape for array in arrays] == [shape, (2, *shape), shape[1:]]
        are_floats = all(array.dtype.kind == "f" for array in arrays)
        require(is_whole and are_floats and self.n_rows > 0, "the profile is not whole")

    @classmethod
    def of(cls, X: Any, weights: np.ndarray | None) -> "Profile | None":
        """Summarise checked rows, unless they are sparse or very wide."""
        if (
            sp.issparse(X)
            or getattr(X, "sparse", None) is not None
            or X.shape[1] > MAX_COLUMNS
        ):
            return None
        values = np.sort(
            _sample(X, weights, min(MAX_ROWS, MAX_CELLS // X.shape[1])), axis=0
        )
        n_present = np.count_nonzero(~np.isnan(values), axis=0)
        places = (QUANTILES[:, None] * np.maximum(n_present - 1, 0)).astype(np.intp)
        return cls.at(np.take_along_axis(values, places, axis=0), values)

    @classmethod
    def at(cls, cuts: np.ndarray, values: np.ndarray) -> "Profile":
        is_missing = np.isnan(values)
        counts = [
            compare(values, cuts[:, None]).sum(1) for compare in (np.less, np.less_equal)
        ]
        # A column of nothing but gaps has no range to compare.
        n_present = np.where(is_missing.all(axis=0), np.nan, (~is_missing).sum(axis=0))
        return cls(len(values), cuts, np.array(counts) / n_present, is_missing.mean(axis=0))

    def of_later_rows(self, X: Any) -> tuple["Profile", np.ndarray]:
        """Return the profile of checked rows at our cuts, and a sample of their values."""
        values = _sample(X, None, 10 * MAX_CELLS // X.shape[1])
        return self.at(self.cuts, values), values


def least_drift(n_rows: float, n_later_rows: float) -> float:
    """Return how far a share must move between samples of two sizes."""
    chance = CHANCE_DEVIATIONS * math.sqrt(1 / max(n_rows, 1) + 1 / max(n_later_rows, 1))
    return max(MIN_DRIFT, chance)


def _sample(X: Any, weights: np.ndarray | None, size: int) -> np.ndarray:
    """Return random rows in float32, which makes a value equal in either precision.

    A level becomes 0.
    """
    counted = X.shape[0] if weights is None else np.flatnonzero(weights)
    size = min(size, X.shape[0] if weights is None else int(np.count_nonzero(weights)))
    rows = np.sort(np.random.default_rng(0).choice(counted, size, replace=False))
    if isinstance(X, Table):
        columns = (X.columns.get(p) or X.numbers(p) for p in range(X.shape[1]))
        values = np.array([_numbers(column.take(rows)) for column in columns]).T
    else:
        values = X[rows].toarray() if sp.issparse(X) else X[rows]
    with np.errstate(over="ignore"):
        return values.astype(np.float32)


def _numbers(column: Any) -> np.ndarray:
    if isinstance(column, Categories):
        return np.where(column.codes < 0, np.nan, 0.0)
    return column.values
