"""Bringing raw columns to the one scale that suits a single learning rate."""

from dataclasses import dataclass, replace
from functools import cached_property, reduce

import numpy as np
import scipy.sparse as sp

from sklearn_ftrl._base.matrices import Matrix, to_canonical_csr
from sklearn_ftrl._base.moments import Moments, measure
from sklearn_ftrl._base.rows import Dataset, Rows

# A sparse column is left as it is unless its entries are larger than this.
MAX_PLAIN_SIZE = 4.0
# With more columns, a look at the largest entry may spare the measuring.
MAX_NARROW_COLUMNS = 10_000


@dataclass(frozen=True, eq=False)
class ColumnScaling:
    """``(X[:, columns] - centres) / scales``; the scales are powers of two, and round nothing."""

    n_columns: int
    columns: np.ndarray
    centres: np.ndarray
    scales: np.ndarray

    def __post_init__(self) -> None:
        if not (
            (self.columns.dtype, self.centres.dtype, self.scales.dtype)
            == (np.int64, float, float)
            and self.columns.shape
            == self.centres.shape
            == self.scales.shape
            == (self.columns.size,)
            and (np.diff(self.columns, prepend=-1, append=self.n_columns) > 0).all()
            and np.isfinite(self.centres).all()
            and (self.scales > 0).all()
        ):
            raise ValueError("The columns, centres and scales do not agree.")

    @classmethod
    def fit(
        cls, data: Dataset, n_columns: int, *, may_centre: bool
    ) -> "ColumnScaling | None":
        """Return the scaling that the rows need, if any."""
        if (
            n_columns > MAX_NARROW_COLUMNS
            and max(data.collect(_largest_entry)) <= MAX_PLAIN_SIZE
        ):
            return None
        moments = reduce(Moments.merge, data.collect(_measure))
        means, spreads = (
            moments.shares * moments.means,
            moments.spreads(moments.shares, "X"),
        )
        if not may_centre:  # That takes an intercept.
            means, spreads = 0 * means, np.hypot(means, spreads)
        sizes = np.hypot(moments.means, np.sqrt(moments.variances))
        # Centring fills a column, and scaling up would magnify the common words of a text.
        is_dense = moments.shares > 0.5
        is_dense &= (
            (moments.variances > 0)
            & (spreads > 0)
            & (2 * moments.shares[is_dense].sum() > moments.shares.sum())
        )
        is_standard = (abs(means) < spreads) & (spreads > 0.5) & (spreads < 2)
        columns = np.flatnonzero(np.where(is_dense, ~is_standard, sizes > MAX_PLAIN_SIZE))
        scales = np.exp2(np.rint(np.log2(np.where(is_dense, spreads, sizes)[columns])))
        # Rounded, so that neither the order of the rows nor their batching reaches the model.
        centres = np.rint((means * is_dense)[columns] / scales * 64) / 64 * scales
        return (
            cls(n_columns, columns.astype(np.int64), centres, scales)
            if len(columns)
            else None
        )

    @cached_property
    def _factors(self) -> np.ndarray:
        factors = np.ones(self.n_columns)
        factors[self.columns] = 1 / self.scales
        return factors

    def transform(self, X: Matrix) -> Matrix:
        """Dense and sparse rows get the same bits."""
        is_centred = self.centres != 0
        columns, shifts = self.columns[is_centred], (self.centres / self.scales)[is_centred]
        if not sp.issparse(X):
            scaled = X * self._factors
            scaled[:, columns] -= shifts
            return scaled
        scaled, n_rows = (
            sp.csr_matrix(
                (X.data * self._factors[X.indices], X.indices, X.indptr), X.shape
            ),
            X.shape[0],
        )
        arrays = (
            np.tile(shifts, n_rows),
            np.tile(columns, n_rows),
            len(columns) * np.arange(n_rows + 1),
        )
        return to_canonical_csr(scaled - sp.csr_matrix(arrays, X.shape))

    def transform_rows(self, rows: Rows) -> Rows:
        return replace(rows, X=self.transform(rows.X))

    def in_column_units(
        self, weights: np.ndarray, intercepts: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """Fold the scaling into (n_columns, n_outputs) weights."""
        weights = weights * self._factors[:, None]
        return weights, intercepts - self.centres @ weights[self.columns]


def _largest_entry(rows: Rows) -> float:
    values = rows.X.data if sp.issparse(rows.X) else rows.X
    return float(max(values.max(initial=0), -values.min(initial=0)))


def _measure(rows: Rows) -> Moments:
    weights = np.ones(len(rows.y)) if rows.weights is None else rows.weights
    return measure(rows.X, np.flatnonzero(weights), weights[weights > 0])
