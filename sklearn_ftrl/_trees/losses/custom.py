"""A loss given by the user as a function."""

from collections.abc import Callable
from typing import Any

import numpy as np

from sklearn_ftrl._base.rows import Rows
from sklearn_ftrl._kernels.loss import LossKind
from sklearn_ftrl._trees.losses.base import Loss


class CustomLoss(Loss):
    """Takes derivatives from ``function(y, scores)``, and loss values from ``stand_in``.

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
        self, scores: np.ndarray, rows: Rows, *, with_pairs: bool
    ) -> np.ndarray:
        n_outputs, n_rows = scores.shape
        gradients, hessians = self._call(_by_row(rows.y.T), _by_row(scores))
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

    def _call(self, y: np.ndarray, scores: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        result = self.function(y.astype(np.intp) if self.is_labels else y, scores)
        if not isinstance(result, tuple | list) or len(result) != 2:
            raise TypeError("The loss function must return a pair (gradients, hessians).")
        gradients, hessians = (np.asarray(part, dtype=np.float64) for part in result)
        hessian_shapes = scores.shape, scores.shape + scores.shape[1:]
        if gradients.shape != scores.shape or hessians.shape not in hessian_shapes:
            raise ValueError(
                f"The loss function must return arrays of the scores' shape, {scores.shape}; "
                f"got {gradients.shape} and {hessians.shape}."
            )
        if not (np.isfinite(gradients).all() and np.isfinite(hessians).all()):
            raise ValueError("The loss function returned NaN or infinity.")
        return gradients, hessians

    def total(
        self, scores: np.ndarray, rows: Rows, weights: np.ndarray | None, n_threads: int
    ) -> float:
        return self.stand_in.total(scores, rows, weights, n_threads)


def _by_row(array: np.ndarray) -> np.ndarray:
    """Return a copy, which the user's function may change, with rows first."""
    return np.array(array[0] if len(array) == 1 else array.T, order="C")
