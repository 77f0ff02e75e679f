"""What the boosting loop needs to know about a loss."""

from typing import Protocol

import numpy as np

from sklearn_ftrl._kernels.loss import LossKind, total_loss


class Statistics(Protocol):
    """Weighted statistics of all the training targets, wherever the rows are."""

    def class_totals(self) -> np.ndarray:
        """Return the weight of each class."""

    def quantiles(self, share: float) -> np.ndarray:
        """Return a quantile of each output."""

    def minimise(self, loss: "Loss", start: np.ndarray) -> np.ndarray:
        """Return the constant scores at which Newton's method on ``loss`` comes to rest."""


class Loss:
    """A loss of (n_outputs, n_rows) scores, which the kernels compute."""

    kind: LossKind
    parameter = 0.0
    # Whether gradients lie in [-1, 1], so that rounding the small ones costs nothing.
    is_bounded = False
    # The default `max_delta_step`, for losses whose curvature can vanish.
    safe_step = np.inf
    # Without curvature, a leaf takes this quantile of its residuals, not a Newton step.
    leaf_quantile: float | None = None

    def __init__(self, n_outputs: int) -> None:
        self.n_outputs = n_outputs

    def best_constant(self, statistics: Statistics) -> np.ndarray:
        """Return the scores that the first tree starts from."""
        return statistics.minimise(self, np.zeros(self.n_outputs))

    def kernel_targets(
        self, scores: np.ndarray, targets: np.ndarray, *, with_pairs: bool
    ) -> np.ndarray:
        """Return what the gradient kernel reads beside the scores."""
        return targets

    def total(
        self,
        scores: np.ndarray,
        targets: np.ndarray,
        weights: np.ndarray | None,
        n_threads: int,
    ) -> float:
        """Return the weighted sum of the rows' losses."""
        return total_loss(self.kind, self.parameter, scores, targets, weights, n_threads)
