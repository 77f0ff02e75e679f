"""Training rows as the kinds of column see them: a batch at a time, and then summarised."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import scipy.sparse as sp

from sklearn_ftrl._base.rows import Dataset, Rows
from sklearn_ftrl._features.options import EncodingOptions
from sklearn_ftrl._features.read.schema import Schema, Table
from sklearn_ftrl._kernels.features import folds as kernel
from sklearn_ftrl._targets.target import Residuals

N_FOLDS = int(kernel.N_FOLDS)
# Target statistics for each column or pair, and in all, though each gets at least one.
MAX_STATISTICS, MAX_TOTAL_STATISTICS = 16, 256
# Dates and text are judged on about this many rows at most.
MAX_DRAWN_ROWS = 200_000


def hash_positions(seed: int, positions: np.ndarray) -> np.ndarray:
    """Return 32 random bits for each row, from the seed and its position alone (SplitMix64)."""
    state = positions.astype(np.uint64) + np.uint64(1)
    state = state * np.uint64(0x9E3779B97F4A7C15) + np.uint64(seed)
    for shift, factor in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB)):
        state = (state ^ (state >> np.uint64(shift))) * np.uint64(factor)
    return (state >> np.uint64(32)).astype(np.intp)


def assign_folds(seed: int, rows: Rows, first_row: int) -> np.ndarray:
    """Return each row's fold, which is that of its group's first row if there are groups."""
    positions = first_row + np.arange(len(rows.y)) if rows.groups is None else rows.groups
    return hash_positions(seed, positions) % N_FOLDS


def pool_targets(targets: Any) -> np.ndarray:
    """Return (n_groups, n_rows) targets, added up in groups if they are many."""
    n_targets = targets.shape[1]
    groups = np.eye(min(n_targets, MAX_STATISTICS))[np.arange(n_targets) % MAX_STATISTICS]
    return np.ascontiguousarray((sp.csr_matrix(targets) @ groups).T)


class Batch:
    """The rows of positive weight in one batch, which begins at ``first_row`` of ``n_rows``.

    ``targets`` is (n_rows, n_targets), as an array or CSR: 0/1 columns or regression outputs.
    """

    def __init__(
        self, residuals: Residuals, seed: int, n_rows: int, rows: Rows, first_row: int
    ) -> None:
        self._rows, self._first_row, self._seed = rows, first_row, seed
        self._drawn_share = MAX_DRAWN_ROWS / n_rows
        self._kept: Any = slice(None)
        self.table: Table = rows.X
        self.targets, self.weights = residuals(rows)
        if self.weights is not None and not self.weights.all():
            self._kept = self.weights > 0
            self.table = self.table.take(self._kept)
            self.targets, self.weights = self.targets[self._kept], self.weights[self._kept]

    @cached_property
    def _drawn(self) -> tuple[np.ndarray, tuple[Any, ...]]:
        # Rows are drawn by their positions, so that any batching gives the same ones.
        positions = self._first_row + np.arange(len(self._rows.y))[self._kept]
        is_drawn = hash_positions(self._seed + 1, positions) < self._drawn_share * 2**32
        weights = np.ones(len(positions)) if self.weights is None else self.weights
        folds = assign_folds(self._seed, self._rows, self._first_row)[self._kept]
        targets = sp.csr_matrix(self.targets[is_drawn])
        return is_drawn, (targets, weights[is_drawn], folds[is_drawn])

    def draw(self, position: int, to_values: Any) -> "DrawnRows":
        """Return this batch's share of a column's rows, as ``to_values(column)`` gives them."""
        is_drawn, arrays = self._drawn
        values = to_values(self.table.columns[position].take(is_drawn))
        return DrawnRows(((values, *arrays),))


class DrawnRows(NamedTuple):
    """The summary of a column that has no shorter one: some rows of each batch."""

    pieces: tuple[tuple[Any, ...], ...]

    def merge(self, other: "DrawnRows") -> "DrawnRows":
        return DrawnRows(self.pieces + other.pieces)

    def join(self) -> tuple[tuple[Any, ...], sp.csr_matrix, np.ndarray, np.ndarray]:
        """Return each batch's values, and all the rows' targets, weights and folds."""
        values, targets, weights, folds = zip(*self.pieces, strict=True)
        return values, sp.vstack(targets, "csr"), np.hstack(weights), np.hstack(folds)


class Summary(NamedTuple):
    """What one pass learns about the rows of positive weight.

    Attributes
    ----------
    may_be_sparse
        Whether X is a matrix with marked columns, which gives one model whether dense or sparse.
    by_kind
        What `ColumnKind.summarise` returned, under each kind's name.
    """

    schema: Schema
    may_be_sparse: bool
    n_rows: int
    n_targets: int
    largest_target: float
    by_kind: dict[str, dict[Any, Any]]
    pending_warnings: tuple[str, ...]

    def merge(self, other: "Summary") -> "Summary":
        """Return the summary of both sets of rows."""
        return self._replace(
            schema=self.schema.merge(other.schema),
            n_rows=self.n_rows + other.n_rows,
            largest_target=max(self.largest_target, other.largest_target),
            by_kind={
                name: {
                    key: part.merge(other.by_kind[name][key]) for key, part in parts.items()
                }
                for name, parts in self.by_kind.items()
            },
            pending_warnings=self.pending_warnings or other.pending_warnings,
        )


@dataclass(frozen=True)
class Training:
    """All that a kind needs to fit its blocks. It may make more passes over ``data``."""

    data: Dataset
    residuals: Residuals
    summary: Summary
    options: EncodingOptions
    seed: int
    n_threads: int

    def projection(self, n_groups: int) -> np.ndarray:
        """Return the (n_targets, n_statistics) matrix that gives the values to be averaged.

        Targets are mixed at random if ``n_groups`` columns and pairs leave too little room.
        """
        n_targets = self.summary.n_targets
        room = max(1, min(MAX_STATISTICS, MAX_TOTAL_STATISTICS // n_groups))
        if n_targets <= room:
            projection = np.eye(n_targets)
        else:
            projection = np.random.RandomState(self.seed).uniform(-1, 1, (n_targets, room))
        # A power of two brings targets of any size into float32's range and rounds nothing.
        exponent = 1 - math.frexp(self.summary.largest_target)[1]
        return np.ldexp(projection, min(exponent, 1000))
