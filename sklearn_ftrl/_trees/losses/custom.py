"""A loss given by the user as a function."""

from collections.abc import Callable
from typing import Any

import numpy as np

from sklearn_ftrl._base.rows import Rows
from sklearn_ftrl._kernels.trees.loss import LossKind
from sklearn_ftrl._trees.losses.base import Loss, Trace


class CustomLoss(Loss):
    """Takes derivatives, and perhaps each row's loss, from ``function(y, scores)``.

    The function sees one column as a 1-D array, and class labels as their positions.
    """

    kind = LossKind.GIVEN

    def __init__(
        self, function: Callable[..., Any], stand_in: Loss, is_labels: bool
    ) -> None:
        super().__init__(stand_in.n_outputs)
        self.function, self.stand_in, self.is_labels = function, stand_in, is_labels
        self.safe_step = stand_in.safe_step

    def kernel_targets(
        self, scores: np.ndarray, rows: Rows, *, with_pairs: bool, n_threads: int = 1
    ) -> np.ndarray:
        n_outputs, n_rows = scores.shape
        gradients, hessians, *_ = self._call(_by_row(rows.y.T), _by_row(scores))
        below = np.tril_indices(n_outputs, -1)
        pairs = np.zeros((n_rows, len(below[0]) if with_pairs else 0))
        if hessians.ndim == 3:
            pairs = hessians[:, below[0], below[1]] if with_pairs else pairs
            hessians = np.diagonal(hessians, axis1=1, axis2=2)
        if (hessians < 0).any():
            raise ValueError(
                "The loss function returned negative Hessians. Return their magnitude, or "
                "any positive bound on the curvature."
            )
        return np.ascontiguousarray(np.column_stack([gradients, hessians, pairs]).T)

    def _call(self, y: np.ndarray, scores: np.ndarray) -> list[np.ndarray]:
        result = self.function(y.astype(np.intp) if self.is_labels else y, scores)
        if not isinstance(result, tuple | list) or len(result) not in (2, 3):
            raise TypeError(
                "The loss function must return a pair (gradients, hessians), or "
                "(gradients, hessians, losses)."
            )
        gradients, hessians, *losses = (
            np.asarray(part, dtype=np.float64) for part in result
        )
        hessian_shapes = scores.shape, scores.shape + scores.shape[1:]
        if gradients.shape != scores.shape or hessians.shape not in hessian_shapes:
            raise ValueError(
                f"The loss function must return arrays of the scores' shape, {scores.shape}; "
                f"got {gradients.shape} and {hessians.shape}."
            )
        if not (np.isfinite(gradients).all() and np.isfinite(hessians).all()):
            raise ValueError("The loss function returned NaN or infinity.")
        if losses and losses[0].shape not in (scores.shape, scores.shape[:1]):
            raise ValueError(
                f"The loss function must return a loss for each row, got shape {losses[0].shape}."
            )
        return [gradients, hessians, *losses]

    def follow(
        self, last: Trace | None, scores: np.ndarray, rows: Rows, weights: np.ndarray | None
    ) -> Trace:
        """Without the losses, integrate the gradients along the scores' path by trapezoids.

        That gives all but a constant, so the first total is that of ``stand_in``.
        """
        by_row = _by_row(scores)
        gradients, _, *losses = self._call(_by_row(rows.y.T), by_row.copy())
        if losses:
            start, terms = 0.0, losses[0]
        elif last is None:
            start, terms = self.stand_in.total(scores, rows, weights, 1), 0 * gradients
        else:
            start = last.total
            terms = (last.gradients + gradients) / 2 * (by_row - last.scores)
        terms = terms.reshape(len(by_row), -1).sum(axis=1)
        total = start + (terms if weights is None else weights * terms).sum()
        return Trace(float(total), by_row, gradients.copy())


def _by_row(array: np.ndarray) -> np.ndarray:
    """Return a copy, which the user's function may change, with rows first."""
    return np.array(array[0] if len(array) == 1 else array.T, order="C")
