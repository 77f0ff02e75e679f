"""Weighted means and variances of the columns of a dense or sparse matrix."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from sklearn_ftrl._base.matrices import Matrix
from sklearn_ftrl._base.memory import require_memory
from sklearn_ftrl._kernels.network import network_inputs

# Python regains control, and can answer Ctrl-C, after about this many entries.
PIECE_ENTRIES = 2**22

# Turning moments into scales takes at least this much, for an empty column too.
BYTES_PER_COLUMN = 40


class Moments(NamedTuple):
    """Weighted statistics of some rows. The arrays describe each column's non-zeros."""

    n_rows: int
    total_weight: float
    counts: np.ndarray
    totals: np.ndarray
    means: np.ndarray
    variances: np.ndarray

    def merge(self, other: "Moments") -> "Moments":
        """Return the moments of both sets of rows together."""
        totals = self.totals + other.totals
        divisor = np.where(totals > 0, totals, 1.0)
        ours, theirs = self.totals / divisor, other.totals / divisor
        with np.errstate(over="ignore", invalid="ignore"):
            gap = other.means - self.means
            means = self.means + theirs * gap
            within = ours * self.variances + theirs * other.variances
            variances = within + (ours * gap) * (theirs * gap)
        n_rows, weight = self.n_rows + other.n_rows, self.total_weight + other.total_weight
        return Moments(n_rows, weight, self.counts + other.counts, totals, means, variances)

    @property
    def shares(self) -> np.ndarray:
        """The share of the weight that each column's non-zeros hold."""
        shares = np.minimum(self.totals / self.total_weight, 1.0)
        return np.where(self.counts == self.n_rows, 1.0, shares)

    def spreads(self, shares: np.ndarray, name: str) -> np.ndarray:
        """Return the standard deviations of columns with these shares of non-zeros.

        A column that is constant, up to rounding, gets 0.
        """
        between = np.sqrt(shares * (1 - shares)) * self.means
        spreads = np.hypot(np.sqrt(shares * self.variances), between)
        if not np.isfinite(spreads).all():
            raise ValueError(f"{name} holds values too large to square. Scale it down.")
        return np.where(spreads > 4 * np.finfo(float).eps * abs(self.means), spreads, 0.0)


def measure(X: Matrix, rows: np.ndarray, weights: np.ndarray) -> Moments:
    """Return the moments of the chosen rows, given one positive weight for each."""
    n_columns = X.shape[1]
    require_memory(
        BYTES_PER_COLUMN * n_columns,
        f"Scaling {n_columns:,} columns",
        "Hash them into fewer.",
    )
    counts = np.zeros(n_columns, np.int64)
    totals, means, variances = np.zeros((3, n_columns))
    for piece in pieces(len(rows), rows_per_read(X)):
        reader = network_inputs.RowReader(X, rows[piece])
        network_inputs.measure_nonzeros(
            reader, weights[piece], counts, totals, means, variances
        )
    return Moments(len(rows), float(weights.sum()), counts, totals, means, variances)


def rows_per_read(X: Matrix) -> float:
    return PIECE_ENTRIES / max(1, X.size / X.shape[0])


def pieces(n_rows: int, rows_per_piece: float) -> Iterator[slice]:
    """Cut a range of rows into slices."""
    size = max(1, int(rows_per_piece))
    return (slice(start, start + size) for start in range(0, n_rows, size))
