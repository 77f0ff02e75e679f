"""The standardised inputs and targets of a network."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import scipy.sparse as sp

from sklearn_ftrl._base.matrices import Matrix
from sklearn_ftrl._base.moments import Moments, pieces, rows_per_read
from sklearn_ftrl._features.scaler import Scaler
from sklearn_ftrl._kernels.network import network_inputs

# From this share of non-zero entries on, a column is cheaper to multiply as a dense one,
# and takes about as little memory.
DENSE_SHARE = 0.25
DECILES = (0.1, 0.5, 0.9)
# Between the first and the ninth decile of a normal distribution, in standard deviations.
NORMAL_DECILE_RANGE = 2.563
# A clipped input nears this many of its scales.
CLIPPING_LIMIT = 3.0
MAX_UNCLIPPED = 1e15  # Its square is a finite float32.


class Inputs(NamedTuple):
    """Standardised rows: the frequent inputs as an array, and the rare ones as CSR."""

    dense: np.ndarray
    indptr: np.ndarray
    indices: np.ndarray
    values: np.ndarray


@dataclass(frozen=True, eq=False)
class InputScaling(Scaler):
    """The scaled ``columns`` are the inputs. A column that was constant in training is none.

    The first ``n_dense`` inputs are stored densely. The others stay sparse, so their centres are 0.
    The first ``n_clipped`` are smoothly held within `CLIPPING_LIMIT`.
    """

    n_dense: int
    # How many inputs the average training row stored.
    entries_per_row: float
    n_clipped: int = 0

    def __post_init__(self) -> None:
        super().__post_init__()
        if not (
            self.columns.dtype == np.int32
            and 0 <= self.n_clipped <= self.n_dense <= self.columns.size
            and 0 <= self.entries_per_row <= self.columns.size
            and not self.centres[self.n_dense :].any()
        ):
            raise ValueError("The network's columns, centres and scales do not agree.")

    @classmethod
    def from_moments(cls, moments: Moments) -> "InputScaling":
        # A rare column is scaled as if half its entries were non-zero. Its own standard
        # deviation would blow up the few rows that it has, and invite overfitting them.
        scales = moments.spreads(np.maximum(moments.shares, 0.5), "X")
        is_frequent = moments.counts >= DENSE_SHARE * moments.n_rows
        is_dense = is_frequent | (moments.shares > 0.5)
        dense = np.flatnonzero((scales > 0) & is_dense)
        sparse = np.flatnonzero((scales > 0) & ~is_dense)
        columns = np.r_[dense, sparse].astype(np.int32)
        centres = np.where(is_dense, moments.shares * moments.means, 0.0)[columns]
        n_entries = len(dense) + int(moments.counts[sparse].sum()) / moments.n_rows
        return cls(len(scales), columns, centres, scales[columns], len(dense), n_entries)

    def numeric_columns(self, moments: Moments) -> np.ndarray:
        """Return the dense columns that have more values than an indicator."""
        dense = self.columns[: self.n_dense]
        return dense[moments.variances[dense] > 0]

    def made_robust(self, columns: np.ndarray, deciles: list[np.ndarray]) -> "InputScaling":
        """Put some dense columns first, scale them by their `DECILES`, and clip them."""
        if not len(columns):
            return self
        order = np.argsort(~np.isin(self.columns, columns), kind="stable")
        centres, scales, n = self.centres[order], self.scales[order], len(columns)
        robust = TargetScaling(centres[:n], scales[:n]).made_robust(deciles, least_share=0)
        centres[:n], scales[:n] = robust.centres, robust.scales
        return replace(
            self, columns=self.columns[order], centres=centres, scales=scales, n_clipped=n
        )

    @cached_property
    def input_of_column(self) -> np.ndarray:
        inputs = np.full(self.n_columns, -1, np.int32)
        inputs[self.columns] = np.arange(len(self.columns))
        return inputs

    def standardise(self, X: Matrix, rows: np.ndarray, dtype: Any) -> Inputs:
        """Return the chosen rows as inputs of the given type."""
        if X.shape[1] != self.n_columns:
            raise ValueError(
                f"X has {X.shape[1]} columns, but {self.n_columns} are expected."
            )
        dense = np.empty((len(rows), self.n_dense), dtype)
        row_pieces = pieces(len(rows), rows_per_read(X))
        parts = [self._read(X, rows[piece], dense[piece]) for piece in row_pieces]
        lengths, indices, values = map(np.concatenate, zip(*parts, strict=True))
        if self.n_clipped:
            far = dense[:, : self.n_clipped].clip(-MAX_UNCLIPPED, MAX_UNCLIPPED)
            dense[:, : self.n_clipped] = far / np.sqrt(1 + np.square(far / CLIPPING_LIMIT))
        indptr = np.zeros(len(rows) + 1, np.int64)
        np.cumsum(lengths, out=indptr[1:])
        return Inputs(dense, indptr, indices, values)

    def _read(
        self, X: Matrix, rows: np.ndarray, dense_out: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Fill in the dense inputs; return the sparse ones and their number in each row."""
        if sp.issparse(X):
            capacity = int((X.indptr[rows + 1] - X.indptr[rows]).sum())
        else:
            capacity = len(rows) * (len(self.columns) - self.n_dense)
        lengths = np.zeros(len(rows), np.int64)
        indices, values = np.empty(capacity, np.int32), np.empty(capacity, dense_out.dtype)
        n_stored = network_inputs.standardise_rows(
            network_inputs.RowReader(X, rows), self.input_of_column, self.centres,
            self.scales, dense_out, lengths, indices, values,
        )  # fmt: skip
        return lengths, indices[:n_stored].copy(), values[:n_stored].copy()


@dataclass(frozen=True)
class TargetScaling:
    """How outputs become predictions: ``centres + scales * outputs``."""

    centres: np.ndarray
    scales: np.ndarray

    def __post_init__(self) -> None:
        check_vector("target centres", self.centres, self.centres.size)
        check_vector("target scales", self.scales, self.centres.size)

    @classmethod
    def identity(cls, n_outputs: int) -> "TargetScaling":
        return cls(np.zeros(n_outputs), np.ones(n_outputs))

    @classmethod
    def from_moments(cls, moments: Moments) -> "TargetScaling":
        """Use each target's mean and standard deviation."""
        spreads = moments.spreads(moments.shares, "y")
        return cls(moments.shares * moments.means, np.where(spreads > 0, spreads, 1.0))

    def made_robust(
        self, deciles: list[np.ndarray], least_share: float = 1e-6
    ) -> "TargetScaling":
        """Use each target's `DECILES`, which outliers do not move."""
        low, median, high = np.transpose(deciles)
        spreads = (high - low) / NORMAL_DECILE_RANGE
        # A target that is nearly always the same keeps its standard deviation.
        is_usable = spreads > least_share * self.scales
        return TargetScaling(median.copy(), np.where(is_usable, spreads, self.scales))

    def standardise(self, y: np.ndarray) -> np.ndarray:
        with np.errstate(over="ignore"):
            return (y - self.centres) / self.scales


def find_deciles(values: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Return the first, fifth and ninth weighted decile."""
    order = np.argsort(values, kind="stable")
    ranks = np.cumsum(weights[order])
    return values[order[np.searchsorted(ranks, ranks[-1] * np.array(DECILES))]]


def check_vector(name: str, vector: np.ndarray, size: int) -> None:
    """Refuse a stored array that a kernel could not trust."""
    is_vector = vector.dtype == np.float64 and vector.shape == (size,)
    if not (is_vector and np.isfinite(vector).all()):
        raise ValueError(f"The network's {name} must be {size} finite float64 values.")
