"""Which rows a pass of FTRL visits, in what order and with what weights."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import scipy.sparse as sp

from sklearn_ftrl._base.matrices import Matrix
from sklearn_ftrl._base.pooling import pool_rows
from sklearn_ftrl._base.rows import Rows
from sklearn_ftrl._kernels.linear import ftrl_rows

# Python regains control, and can answer Ctrl-C, after about this many entries × lanes.
BLOCK_WORK = 2**23
MAX_BLOCK_ROWS = 2**15
# A shuffled pass makes at most this many visits, or four per distinct row if that is more.
VISIT_BUDGET = 2**20


class Visits(NamedTuple):
    """Consecutive visits to rows. All the arrays have one length."""

    rows: np.ndarray  # intp: positions in X.
    targets: np.ndarray  # float64: a number, the position of a class, or a row of labels.
    weights: np.ndarray  # float64: the weight of each update.
    # float64: the weight in the progressive loss, 0 if the model has met the row before.
    fresh_weights: np.ndarray
    offsets: np.ndarray  # (n_visits, n_outputs), or of width 0 if there are none.

    def weigh_classes(self, factors: np.ndarray | None) -> "Visits":
        """Apply one factor per class, if there are any."""
        return self if factors is None else self.scale(factors[self.targets.astype(int)])

    def scale(self, factors: np.ndarray) -> "Visits":
        """Multiply the weights, and drop the visits whose factor is 0."""
        scaled = self._replace(
            weights=self.weights * factors, fresh_weights=self.fresh_weights * factors
        )
        kept = np.flatnonzero(factors)
        return scaled if len(kept) == len(factors) else Visits(*(a[kept] for a in scaled))


def open_reader(X: Matrix) -> ftrl_rows.RowReader:
    """Return the kernels' view of a checked matrix."""
    if sp.issparse(X):
        return ftrl_rows.RowReader(X.data, X.indices, X.indptr)
    return ftrl_rows.RowReader(X)


def count_work(X: Matrix, n_lanes: int) -> int:
    """Estimate the cost of a pass, in entries; a row's loss costs about eight."""
    return int(X.size + 8 * X.shape[0]) * n_lanes


def count_block_rows(X: Matrix, n_lanes: int) -> int:
    """Return how many rows one call of a kernel should take."""
    return max(1, min(MAX_BLOCK_ROWS, BLOCK_WORK * X.shape[0] // count_work(X, n_lanes)))


class InOrder:
    """One visit to each row of positive weight, in the order given."""

    def __init__(self, rows: Rows) -> None:
        self.X, self.y = rows.X, rows.y
        self.weights, self.offset = rows.weights, rows.offset
        self.reader = open_reader(rows.X)

    def count_visits(self) -> int:
        return len(self.y) if self.weights is None else int(np.count_nonzero(self.weights))

    count_rows = count_visits

    def preview(self) -> Visits:
        """Return only the first visit, so that the start does not depend on the batch size."""
        first = 0 if self.weights is None else int(np.argmax(self.weights > 0))
        return self._visit(first, first + 1, is_fresh=True)

    def blocks(self, pass_number: int, block_rows: int, is_fresh: bool) -> Iterator[Visits]:
        """Yield the visits of one pass."""
        for start in range(0, len(self.y), block_rows):
            yield self._visit(start, min(start + block_rows, len(self.y)), is_fresh)

    def _visit(self, start: int, stop: int, is_fresh: bool) -> Visits:
        if self.weights is None:
            rows, weights = np.arange(start, stop), np.ones(stop - start)
            targets = self.y[start:stop].astype(np.float64)
        else:
            rows = start + np.flatnonzero(self.weights[start:stop])
            weights, targets = self.weights[rows], self.y[rows].astype(np.float64)
        fresh_weights = weights if is_fresh else np.zeros(len(rows))
        return Visits(
            rows, targets, weights, fresh_weights, _take_offsets(self.offset, rows)
        )


class Shuffled:
    """About W visits to each pooled row of weight W, in a new order at every pass.

    One update of weight W would learn far less than W rows do.
    """

    def __init__(self, rows: Rows, seed: int) -> None:
        self.X, self.y, self.offset, self.seed = rows.X, rows.y, rows.offset, seed
        self.pooled = pool_rows(rows.X, rows.targets_and_offsets(), rows.weights, seed)
        self.reader = open_reader(rows.X)
        self.counts = _split_into_visits(self.pooled.weights)
        self.repeats_rows = bool(self.counts.max() > 1)
        if not self.repeats_rows:  # All the counts are 1, and need no memory.
            self.counts = np.broadcast_to(self.counts[0], len(self.counts))

    def count_visits(self) -> int:
        return int(self.counts.sum())

    def count_rows(self) -> int:
        return len(self.counts)

    def preview(self) -> Visits:
        """Return the distinct rows in random order, each with its whole weight."""
        rows, weights = self.pooled
        targets = self.y[rows].astype(np.float64)
        return Visits(rows, targets, weights, weights, _take_offsets(self.offset, rows))

    def blocks(self, pass_number: int, block_rows: int, is_fresh: bool) -> Iterator[Visits]:
        """Yield the visits of one pass."""
        n_pairs = len(self.counts)
        order = np.arange(n_pairs, dtype=self.counts.dtype)
        if self.repeats_rows:
            # `order.repeat(counts)` would copy all the counts to 64 bits.
            repeated = order[self.counts > 1]
            order = np.append(order, repeated.repeat(self.counts[repeated] - 1))
        # The pooled rows are in a seeded order already.
        if self.repeats_rows or pass_number > 0:
            ftrl_rows.shuffle(order, self.seed + (pass_number << 32))
        is_seen = np.full(n_pairs, not is_fresh, dtype=np.uint8)
        for start in range(0, len(order), block_rows):
            pairs = order[start : start + block_rows]
            rows, totals = self.pooled.rows.take(pairs), self.pooled.weights.take(pairs)
            yield Visits(
                rows,
                self.y.take(rows, axis=0).astype(np.float64),
                totals / self.counts.take(pairs) if self.repeats_rows else totals,
                # Only a row's first visit is scored, since later ones would reward memorising.
                totals * ftrl_rows.mark_first_sightings(pairs, is_seen),
                _take_offsets(self.offset, rows),
            )


Schedule = InOrder | Shuffled


def _take_offsets(offset: np.ndarray | None, rows: np.ndarray) -> np.ndarray:
    return np.empty((len(rows), 0)) if offset is None else offset[rows]


def _split_into_visits(weights: np.ndarray) -> np.ndarray:
    """Return each row's number of visits: its rounded weight, within the budget, or 1."""
    n_pairs = len(weights)
    spare = max(4 * n_pairs, VISIT_BUDGET) - n_pairs
    extra = np.rint(weights)
    extra -= extra > 0
    if extra.sum() > spare:
        extra *= spare / extra.sum()
    return np.add(extra, 1, out=extra).astype(np.int32 if n_pairs < 2**29 else np.int64)
