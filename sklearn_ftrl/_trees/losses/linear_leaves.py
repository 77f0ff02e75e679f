"""Any loss, as a function of the coefficients of linear leaves.

A score is the coefficients times b = (1, inputs). So their gradient is g·b and their Hessian h·bbᵀ,
and the splits of a full Hessian are those that best separate two lines.
"""

import math
from dataclasses import replace
from typing import Any

import numpy as np

from sklearn_ftrl._base.rows import Rows
from sklearn_ftrl._kernels.trees.loss import LossKind, row_derivatives
from sklearn_ftrl._trees.forest.lines import Lines, combine
from sklearn_ftrl._trees.losses.base import Loss, Statistics, Trace

# A leaf needs this many rows for each coefficient of a score.
MIN_ROWS_PER_TERM = 10
# Under a pinball loss, residuals below this share of the targets' spread count as that large.
LEAST_RESIDUAL_SHARE = 1 / 64


class LinearLeaves(Loss):
    """The ``inner`` loss of the scores that ``lines`` give."""

    kind = LossKind.GIVEN

    def __init__(self, inner: Loss, lines: Lines) -> None:
        super().__init__(inner.n_outputs * lines.n_terms)
        self.inner, self.lines, self._spread = inner, lines, 1.0
        self.safe_step, self.is_slow = inner.safe_step, inner.is_slow
        self.min_leaf_rows = max(inner.min_leaf_rows, MIN_ROWS_PER_TERM * lines.n_terms)

    @property
    def of_scores(self) -> Loss:
        return self.inner

    def prepare(self, rows: Rows) -> Rows:
        assert self.lines is not None
        offset = rows.offset
        if offset is not None:  # Several quantiles share one.
            offset = np.tile(offset, self.inner.n_outputs // offset.shape[1])
        inputs = self.lines.inputs(rows.X)
        return replace(self.inner.prepare(rows), offset=offset, slope_inputs=inputs)

    def calibrate(self, statistics: Statistics) -> None:
        self.inner.calibrate(statistics)
        self.leaf_share = self.inner.leaf_share
        if not self.inner.has_curvature:
            spreads = (
                statistics.quantiles(1 - t) - statistics.quantiles(t) for t in (0.25, 0.0)
            )
            self._spread = next(filter(None, (float(s.mean()) for s in spreads)), 1.0)

    def log2_hessian(self, statistics: Statistics) -> float:
        return self.inner.log2_hessian(statistics) - math.log2(self._spread)

    def best_constant(self, statistics: Statistics) -> np.ndarray:
        return self.inner.best_constant(statistics)

    def kernel_targets(
        self, scores: np.ndarray, rows: Rows, *, with_pairs: bool, n_threads: int = 1
    ) -> np.ndarray:
        inputs: Any = rows.slope_inputs
        gradients, hessians = self._derivatives(combine(scores, inputs), rows, n_threads)
        basis = np.vstack([np.ones(len(inputs)), inputs.T])
        terms, outputs = np.divmod(np.arange(self.n_outputs), self.inner.n_outputs)
        # The diagonal, and then the pairs below it.
        below = np.tril_indices(self.n_outputs, -1)
        first, second = (np.append(np.arange(self.n_outputs), side) for side in below)
        products = basis[terms[first]] * basis[terms[second]]
        products *= hessians[outputs[first], outputs[second]]
        return np.vstack([gradients[outputs] * basis[terms], products])

    def _derivatives(
        self, scores: np.ndarray, rows: Rows, n_threads: int
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return the scores' (m, n_rows) gradients and (m, m, n_rows) Hessians."""
        inner, count = self.inner, self.inner.n_outputs
        has_pairs = count > 1 and inner.kind in (LossKind.SOFTMAX, LossKind.GIVEN)
        targets = inner.kernel_targets(
            scores, rows, with_pairs=has_pairs, n_threads=n_threads
        )
        found = row_derivatives(inner.kind, inner.parameter, scores, targets, has_pairs)
        gradients, diagonal, pairs = np.split(found, [count, 2 * count])
        if not inner.has_curvature:  # As in iteratively reweighted least squares.
            sizes = np.maximum(abs(scores - targets), LEAST_RESIDUAL_SHARE * self._spread)
            diagonal = np.reshape(inner.parameter * (1 - inner.parameter), (-1, 1)) / sizes
        hessians = np.zeros((count, *scores.shape))
        hessians[np.diag_indices(count)] = diagonal
        if has_pairs:
            below = np.tril_indices(count, -1)
            hessians[below] = hessians[below[::-1]] = pairs
        return gradients, hessians

    def total(
        self, scores: np.ndarray, rows: Any, weights: np.ndarray | None, n_threads: int
    ) -> float:
        return self.inner.total(
            combine(scores, rows.slope_inputs), rows, weights, n_threads
        )

    def follow(
        self, last: Trace | None, scores: np.ndarray, rows: Any, weights: np.ndarray | None
    ) -> Trace | None:
        return self.inner.follow(last, combine(scores, rows.slope_inputs), rows, weights)
