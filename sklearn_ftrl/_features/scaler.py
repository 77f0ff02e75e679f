"""Centring and scaling columns. Each family has its own rule for choosing the amounts."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import scipy.sparse as sp

from sklearn_ftrl._base.matrices import MAX_COLUMNS, Matrix, to_canonical_csr


@dataclass(frozen=True, eq=False)
class Scaler:
    """``(X[:, columns] - centres) / scales``, for some of a matrix's ``n_columns``."""

    n_columns: int
    columns: np.ndarray
    centres: np.ndarray
    scales: np.ndarray

    def __post_init__(self) -> None:
        columns, amounts = self.columns, (self.centres, self.scales)
        if not (
            0 < self.n_columns <= MAX_COLUMNS
            and columns.dtype in (np.int32, np.int64)
            and all((a.dtype, a.shape) == (float, (columns.size,)) for a in amounts)
            and np.isfinite(amounts).all()
            and (self.scales > 0).all()
            and np.unique(columns).shape == columns.shape
            and ((columns >= 0) & (columns < self.n_columns)).all()
        ):
            raise ValueError("The columns, centres and scales do not agree.")

    @cached_property
    def _by_column(self) -> tuple[np.ndarray, np.ndarray]:
        centres, scales = np.zeros(self.n_columns), np.ones(self.n_columns)
        centres[self.columns], scales[self.columns] = self.centres, self.scales
        return centres, scales

    def scales_of(self, columns: np.ndarray) -> np.ndarray:
        if len(columns) > self.n_columns // 16:
            return self._by_column[1][columns]
        # A few entries of a wide matrix must not pay for all its columns. Ours then rise.
        places = np.minimum(np.searchsorted(self.columns, columns), len(self.columns) - 1)
        return np.where(self.columns[places] == columns, self.scales[places], 1.0)

    def transform(self, X: Matrix) -> Matrix:
        """Dense and sparse rows get the same bits if the scales are powers of two."""
        if not sp.issparse(X):
            centres, scales = self._by_column
            scaled = X - centres
            scaled /= scales
            return scaled
        is_centred, n_rows = self.centres != 0, X.shape[0]
        columns, shifts = self.columns[is_centred], (self.centres / self.scales)[is_centred]
        scaled = X.data / self.scales_of(X.indices), X.indices, X.indptr
        starts = len(columns) * np.arange(n_rows + 1)
        shifted = np.tile(shifts, n_rows), np.tile(columns, n_rows), starts
        difference = sp.csr_matrix(scaled, X.shape) - sp.csr_matrix(shifted, X.shape)
        return to_canonical_csr(difference)

    def after(self, first: "Scaler | None") -> "Scaler":
        """Return the scaler that does what another does, and then what this one does."""
        if first is None:
            return self
        columns = np.union1d(first.columns, self.columns)
        (centres, scales), (shifts, factors) = first._by_column, self._by_column
        amounts = (centres + shifts * scales)[columns], (scales * factors)[columns]
        return Scaler(self.n_columns, columns, *amounts)

    def in_column_units(
        self, weights: np.ndarray, biases: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """Fold the scaling into (n_features, n_units) weights that begin with the columns'."""
        weights = weights.copy()
        weights[self.columns] /= self.scales[:, None]
        return weights, biases - self.centres @ weights[self.columns]
