"""What the boosting loop needs to know about a loss."""

from typing import Any, NamedTuple, Protocol

import numpy as np

from sklearn_ftrl._base.rows import Rows
from sklearn_ftrl._kernels.trees.loss import LossKind, total_loss
from sklearn_ftrl._trees.forest.lines import Lines


class Statistics(Protocol):
    """Weighted statistics of all the training targets, wherever the rows are."""

    has_offset: bool

    def class_totals(self) -> np.ndarray:
        """Return the weight of each class."""

    def quantiles(self, share: Any, *, of_targets: bool = False) -> np.ndarray:
        """Return a quantile of each output; ``share`` is one number, or one for each.

        Any offset is subtracted from the targets first, unless ``of_targets`` is set.
        """

    def means(self, *, of_targets: bool = False) -> np.ndarray:
        """Return the mean of each output; ``of_targets`` is as in `quantiles`."""

    def mean_offsets(self) -> np.ndarray:
        """Return about the mean offset of each output."""

    def leaf_quantiles(self, share: Any, n_nodes: int) -> np.ndarray:
        """Return (n_nodes, n_outputs) quantiles of the residuals in the last tree's nodes."""

    def minimise(self, loss: "Loss", start: np.ndarray) -> np.ndarray:
        """Return the constant scores to which Newton's method on ``loss`` converges."""


class Trace(NamedTuple):
    """A loss's weighted total, and the scores and gradients at which it has that."""

    total: float
    scores: np.ndarray
    gradients: np.ndarray


class Loss:
    """A loss of (n_outputs, n_rows) scores, which the kernels compute.

    It has all that differs between objectives, so the boosting loop never asks which it is.
    """

    kind: LossKind
    # One number, or one for each output.
    parameter: Any = 0.0
    # Whether Newton steps mean anything. If not, `leaf_steps` must replace them.
    has_curvature = True
    # Whether gradients lie in [-1, 1], so that rounding the small ones costs nothing.
    is_bounded = False
    # Whether the Hessian has terms between outputs.
    couples_outputs = True
    # Whether outputs may be multiplied by factors without changing what the loss means for each.
    can_scale_outputs = False
    # The default `max_delta_step`, for losses whose curvature can vanish.
    safe_step = np.inf
    # The default `min_node_weight`, as a number of average rows.
    min_leaf_rows = 0.1
    # Multiplies the default number of leaves; below 1 if only some rows are informative.
    leaf_share = 1.0
    # Whether it keeps falling slightly for very many rounds, and needs a higher default rate.
    is_slow = False
    # Set if the outputs are the coefficients of linear leaves.
    lines: Lines | None = None

    def __init__(self, n_outputs: int) -> None:
        self.n_outputs = n_outputs

    @property
    def of_scores(self) -> "Loss":
        """The loss of the scores themselves, whatever the leaves hold."""
        return self

    def prepare(self, rows: Rows) -> Rows:
        """Return the rows with the targets in the form that the other methods read."""
        return rows

    def calibrate(self, statistics: Statistics) -> None:
        """Choose any parameter that depends on the training targets."""

    def log2_hessian(self, statistics: Statistics) -> float:
        """Return log₂ of the factor by which the targets' scale multiplies a row's Hessian."""
        return 0.0

    def best_constant(self, statistics: Statistics) -> np.ndarray:
        """Return the scores that the first tree starts from."""
        return statistics.minimise(self, np.zeros(self.n_outputs))

    def leaf_steps(self, statistics: Statistics, n_nodes: int) -> np.ndarray | None:
        """Return (n_nodes, n_outputs) steps for a grown tree, or None to keep Newton's."""
        return None

    def kernel_targets(
        self, scores: np.ndarray, rows: Rows, *, with_pairs: bool, n_threads: int = 1
    ) -> np.ndarray:
        """Return what the gradient kernel reads beside the scores, by output."""
        return rows.y.T

    def total(
        self, scores: np.ndarray, rows: Rows, weights: np.ndarray | None, n_threads: int
    ) -> float:
        """Return the weighted sum of the losses; ``weights`` include any class weights."""
        return total_loss(self.kind, self.parameter, scores, rows.y.T, weights, n_threads)

    def follow(
        self, last: Trace | None, scores: np.ndarray, rows: Rows, weights: np.ndarray | None
    ) -> Trace | None:
        """Return the total of a loss that can only find it from the last one, or else None."""
        return None

    def _allow_for_offset(self, start: np.ndarray, statistics: Statistics) -> np.ndarray:
        """Return the best constant beside any offsets, given the best one without them."""
        if not statistics.has_offset:
            return start
        return statistics.minimise(self, start - statistics.mean_offsets())
