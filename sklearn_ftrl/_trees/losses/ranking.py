"""Losses on the order of the rows within each query."""

from dataclasses import dataclass, replace
from weakref import WeakKeyDictionary

import numpy as np

from sklearn_ftrl._base.pooling import hash_pairs
from sklearn_ftrl._base.rows import Rows
from sklearn_ftrl._kernels.trees import ranking
from sklearn_ftrl._kernels.trees.loss import LossKind, logarithms
from sklearn_ftrl._trees.losses.base import Loss, Statistics

# A query is divided only into lists of at least this many rows.
MIN_LIST_ROWS = 100


@dataclass(frozen=True, eq=False)
class Queries:
    """Query q has the rows ``order[starts[q]:starts[q + 1]]``.

    Attributes
    ----------
    gains, shares : (n_rows,)
        In that order: 2**grade − 1 over the query's ideal DCG, and weight over its mean weight.
    weights, is_relevant : (n_queries,)
        The mean weight, and whether any grade is above 0.
    discounts : (cutoff,)
        1 / log₂(place + 1).
    """

    order: np.ndarray
    starts: np.ndarray
    gains: np.ndarray
    shares: np.ndarray
    weights: np.ndarray
    is_relevant: np.ndarray
    discounts: np.ndarray
    longest: int

    @classmethod
    def of(cls, rows: Rows, cutoff: int) -> "Queries":
        """Read grades from y, and any second column as the keys that order a query's rows."""
        assert rows.groups is not None
        grades, *keys = rows.y.reshape(len(rows.y), -1).T
        order = np.lexsort((*keys, rows.groups))
        firsts = np.flatnonzero(np.diff(rows.groups[order], prepend=-1))
        sizes, grades = np.diff(firsts, append=len(order)), grades[order].astype(np.int64)
        query = np.repeat(np.arange(len(sizes)), sizes)
        # Gains are divided by 2 to the query's highest grade, so that none overflows.
        highest = np.maximum.reduceat(grades, firsts)
        gains = np.ldexp(1.0, grades - highest[query]) - np.ldexp(1.0, -highest[query])

        logs = logarithms(np.arange(2.0, min(cutoff, sizes.max()) + 2))
        discounts = logs[0] / logs
        places = np.minimum(np.arange(len(order)) - firsts[query], len(discounts))
        best_first = gains[np.argsort(query * (highest.max() + 1) - grades, kind="stable")]
        ideal = np.bincount(query, best_first * np.append(discounts, 0)[places])
        weights = np.ones(len(order)) if rows.weights is None else rows.weights[order]
        means = np.bincount(query, weights) / sizes
        return cls(
            order,
            np.append(firsts, len(order)),
            gains / np.where(highest > 0, ideal, 1)[query],
            weights / means[query],
            means,
            highest > 0,
            discounts,
            int(sizes.max()),
        )

    def ndcg(self, scores: np.ndarray, n_threads: int) -> float:
        """Return the weighted mean NDCG of the queries that have a relevant row, or NaN."""
        weights = self.weights * self.is_relevant
        by_query = ranking.ndcg(self, np.ascontiguousarray(scores), n_threads)
        return (
            float((weights * by_query).sum() / weights.sum()) if weights.any() else np.nan
        )


def divide_long_queries(rows: Rows, cutoff: int) -> Rows:
    """Deal each long query's rows, best first, into lists that then stand for queries.

    Each of LambdaMART's pairs has a row above the cut-off. In a query of thousands, those few rows
    would carry half of all the gradient, and the trees would fit their noise. Lists spread about
    as many pairs over far more rows. Each list keeps enough relevant rows to reach the cut-off, so
    that rare ones still meet their strongest rivals.
    """
    assert rows.groups is not None
    grades, keys = rows.y.T
    order = np.lexsort((keys, -grades, rows.groups))
    firsts = np.flatnonzero(np.diff(rows.groups[order], prepend=-1))
    sizes = np.diff(firsts, append=len(order))
    n_relevant = np.add.reduceat(grades[order] > 0, firsts, dtype=np.intp)
    n_lists = np.maximum(np.minimum(sizes // MIN_LIST_ROWS, n_relevant // cutoff), 1)
    first, lists = firsts.repeat(sizes), np.empty_like(order)
    lists[order] = first + (np.arange(len(order)) - first) % n_lists.repeat(sizes)
    return replace(rows, groups=lists)


class RankingLoss(Loss):
    """LambdaMART, whose total is 1 − NDCG, or the logistic loss of pairs; see the kernel."""

    kind, safe_step = LossKind.GIVEN, 5.0
    is_bounded = True

    def __init__(self, cutoff: int, *, by_ndcg: bool) -> None:
        super().__init__(1)
        self.cutoff, self.by_ndcg = cutoff, by_ndcg
        self._queries: WeakKeyDictionary[Rows, Queries] = WeakKeyDictionary()

    def prepare(self, rows: Rows) -> Rows:
        # Ties are broken by a hash of each row, cut to the 53 bits that a float64 holds.
        keys = hash_pairs(rows.X, rows.y, 0) >> np.uint64(11)
        return replace(rows, y=np.column_stack([rows.y, keys]))

    def best_constant(self, statistics: Statistics) -> np.ndarray:
        return np.zeros(1)  # A constant changes no order.

    def _queries_of(self, rows: Rows) -> Queries:
        if rows not in self._queries:
            lists = divide_long_queries(rows, self.cutoff) if self.by_ndcg else rows
            self._queries[rows] = Queries.of(lists, self.cutoff)
        return self._queries[rows]

    def kernel_targets(
        self, scores: np.ndarray, rows: Rows, *, with_pairs: bool, n_threads: int = 1
    ) -> np.ndarray:
        return ranking.derivatives(
            self._queries_of(rows), scores[0], self.by_ndcg, n_threads
        )

    def total(
        self, scores: np.ndarray, rows: Rows, weights: np.ndarray | None, n_threads: int
    ) -> float:
        queries = self._queries_of(rows)
        if self.by_ndcg:
            weight = len(rows.y) if weights is None else weights.sum()
            return float((1 - queries.ndcg(scores[0], n_threads)) * weight)
        return float(
            (queries.weights * ranking.pair_losses(queries, scores[0], n_threads)).sum()
        )
