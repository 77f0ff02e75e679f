"""What the boosting loop needs to know about a loss."""

from typing import Any, NamedTuple, Protocol

import numpy as np

from sklearn_ftrl._base.rows import Rows
from sklearn_ftrl._kernels.loss import LossKind, total_loss


class Statistics(Protocol):
    """Weighted statistics of all the training targets, wherever the rows are."""

    has_offset: bool

    def class_totals(self) -> np.ndarray:
        """Return the weight of each class."""

    def quantiles(self, share: Any, *, of_targets: bool = False) -> np.ndarray:
        """Return a quantile, or its own, of each output; less any offset, unless ``of_targets``."""

    def means(self, *, of_targets: bool = False) -> np.ndarray:
        """Return the mean of each output, likewise."""

    def mean_offsets(self) -> np.ndarray:
        """Return the mean offset of each output."""

    def leaf_quantiles(self, output: int, n_nodes: int, share: float) -> np.ndarray:
        """Return a quantile of the residuals in each node of the last tree."""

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
    # Whether a prediction is the exponential of its score.
    has_log_link = False
    # Whether Newton steps mean anything. If not, `leaf_steps` must replace them.
    has_curvature = True
    # Whether gradients lie in [-1, 1], so that rounding the small ones costs nothing.
    is_bounded = False
    # Whether its total comes from `follow`, which needs the last one.
    is_followed = False
    # Whether the Hessian has terms between outputs.
    couples_outputs = True
    # Whether outputs may be multiplied by factors without changing what the loss means for each.
    can_scale_outputs = False
    # Whether its fall measures a likelihood ratio: it has a known zero, and is not robust.
    measures_evidence = False
    # Whether it is the negative logarithm of that likelihood, with no variance to estimate.
    is_log_likelihood = False
    # The default `max_delta_step`, for losses whose curvature can vanish.
    safe_step = np.inf
    # The average rows that the default `min_node_weight` stands for.
    min_leaf_rows = 0.1
    # Below 1 if only some rows tell anything, so that default trees must be smaller.
    leaf_share = 1.0
    # Whether it gains a little for very many rounds, so that the defaults must hurry it.
    is_slow = False
    # Whether its curve is so rough that a trial often stops too soon.
    is_rough = False

    def __init__(self, n_outputs: int) -> None:
        self.n_outputs = n_outputs

    def check_targets(self, y: np.ndarray) -> None:
        """Refuse targets for which the loss is not defined."""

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
    ) -> Trace:
        raise NotImplementedError
