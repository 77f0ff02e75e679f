"""Losses for real targets. Several outputs add their losses."""

import math
from dataclasses import replace

import numpy as np

from sklearn_ftrl._base.rows import Rows
from sklearn_ftrl._kernels.trees.loss import LossKind, logarithms, to_probabilities
from sklearn_ftrl._trees.losses.base import Loss, Statistics
from sklearn_ftrl._trees.losses.classification import LabelLoss, mean_shares
from sklearn_ftrl._trees.losses.custom import CustomLoss

ROWS_BEYOND_QUANTILE = 5


class SquaredError(Loss):
    """Half the squared residual."""

    kind = LossKind.SQUARED
    can_scale_outputs = True


class QuantileLoss(Loss):
    """The pinball loss; at the median, half the absolute error."""

    kind = LossKind.QUANTILE
    is_bounded, has_curvature, can_scale_outputs = True, False, True

    def __init__(self, n_outputs: int, quantile: float) -> None:
        super().__init__(n_outputs)
        self.parameter = quantile
        # A small leaf has no row beyond an outer quantile, and would fall short of it.
        self.min_leaf_rows = ROWS_BEYOND_QUANTILE / min(quantile, 1 - quantile)
        self.leaf_share = min(1.0, 3 * quantile, 3 * (1 - quantile))

    def best_constant(self, statistics: Statistics) -> np.ndarray:
        return statistics.quantiles(self.parameter)

    def leaf_steps(self, statistics: Statistics, n_nodes: int) -> np.ndarray:
        return statistics.leaf_quantiles(self.parameter, n_nodes)


class MultiQuantileLoss(QuantileLoss):
    """The sum of the pinball losses of several quantiles of one target."""

    can_scale_outputs, is_slow = False, True

    def __init__(self, quantiles: tuple[float, ...]) -> None:
        tails = [min(quantile, 1 - quantile) for quantile in quantiles]
        super().__init__(len(quantiles), min(tails))
        self.parameter = np.array(quantiles)
        # A leaf's weight adds up its outputs' Hessians.
        self.min_leaf_rows *= len(quantiles)
        if len(quantiles) > 1:
            # `min_leaf_rows` keeps trees small on noisy data; precise data needs more leaves.
            self.leaf_share = 2.0

    def prepare(self, rows: Rows) -> Rows:
        return replace(rows, y=np.tile(rows.y[:, None], self.n_outputs))


class HuberLoss(Loss):
    """Squared within ``delta`` of the target, and absolute beyond."""

    kind = LossKind.HUBER

    def __init__(self, n_outputs: int, delta: float | None) -> None:
        super().__init__(n_outputs)
        self.parameter, self.can_scale_outputs = delta or 0.0, delta is None

    def calibrate(self, statistics: Statistics) -> None:
        """Without a delta, take half the interquartile range, or a wider range if that is 0."""
        for tail in (0.25, 0.05, 0.0):
            if not self.parameter:
                spread = statistics.quantiles(1 - tail) - statistics.quantiles(tail)
                self.parameter = float(spread.mean() / 2)
        self.parameter = self.parameter or 1.0

    def best_constant(self, statistics: Statistics) -> np.ndarray:
        return statistics.minimise(self, statistics.quantiles(0.5))


class CrossEntropyLoss(CustomLoss):
    """The logistic loss of shares. The kernels' form of it takes only 0 and 1."""

    def __init__(self, n_outputs: int) -> None:
        super().__init__(_cross_entropy, LabelLoss(n_outputs), is_labels=False)

    def log2_hessian(self, statistics: Statistics) -> float:
        """Shares near 0 or 1 have little curvature, which a penalty must not swamp."""
        means = mean_shares(statistics)
        return float(logarithms(4 * means * (1 - means)).mean() / math.log(2))

    def best_constant(self, statistics: Statistics) -> np.ndarray:
        means = mean_shares(statistics)
        return self._allow_for_offset(logarithms(means / (1 - means)), statistics)


def _cross_entropy(y: np.ndarray, scores: np.ndarray) -> tuple[np.ndarray, ...]:
    """Return the gradients, Hessians and losses, with the same bits on every platform."""
    against, shares = to_probabilities(scores.reshape(-1, 1)).T.reshape(2, *scores.shape)
    likelier = logarithms(np.maximum(against, shares).ravel()).reshape(scores.shape)
    return shares - y, against * shares, np.maximum(scores, 0) - y * scores - likelier


class TweedieLoss(Loss):
    """Tweedie deviance of the score's exponential; power 1 is Poisson and 2 is gamma."""

    kind = LossKind.TWEEDIE
    # The curvature falls exponentially with the score, so long steps overshoot.
    safe_step = 5.0
    # Lone events would get leaves whose steps are cut short, and the total would be too low.
    min_leaf_rows = 20.0

    def __init__(self, n_outputs: int, power: float) -> None:
        super().__init__(n_outputs)
        self.parameter = power

    def calibrate(self, statistics: Statistics) -> None:
        """Targets that are mostly zero are rare events, and noisy."""
        is_mostly_zero = not statistics.quantiles(0.75, of_targets=True).any()
        self.leaf_share = 1 / 8 if is_mostly_zero else 1.0

    def log2_hessian(self, statistics: Statistics) -> float:
        return (2 - self.parameter) * self._log_means(statistics).mean() / math.log(2)

    def best_constant(self, statistics: Statistics) -> np.ndarray:
        return self._allow_for_offset(self._log_means(statistics), statistics)

    def _log_means(self, statistics: Statistics) -> np.ndarray:
        means = statistics.means(of_targets=True)
        if not (means > 0).all():
            raise ValueError(
                "This loss needs some positive y in every output; all are zero."
            )
        return logarithms(means)
