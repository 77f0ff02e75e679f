"""Losses for real targets. Several outputs add their losses."""

import numpy as np

from sklearn_ftrl._kernels.loss import LossKind, logarithms
from sklearn_ftrl._trees.losses.base import Loss, Statistics


class SquaredError(Loss):
    """Half the squared residual."""

    kind = LossKind.SQUARED


class QuantileLoss(Loss):
    """The pinball loss; at the median, half the absolute error."""

    kind = LossKind.QUANTILE
    is_bounded = True

    def __init__(self, n_outputs: int, quantile: float) -> None:
        super().__init__(n_outputs)
        self.parameter = self.leaf_quantile = quantile

    def best_constant(self, statistics: Statistics) -> np.ndarray:
        return statistics.quantiles(self.parameter)


class HuberLoss(Loss):
    """Squared within ``delta`` of the target, and absolute beyond."""

    kind = LossKind.HUBER

    def __init__(self, n_outputs: int, delta: float) -> None:
        super().__init__(n_outputs)
        self.parameter = delta

    def best_constant(self, statistics: Statistics) -> np.ndarray:
        return statistics.minimise(self, statistics.quantiles(0.5))

    @staticmethod
    def natural_delta(statistics: Statistics) -> float:
        """Return half the targets' interquartile range, or a wider range if that is 0."""
        for tail in (0.25, 0.05, 0.0):
            spread = statistics.quantiles(1 - tail) - statistics.quantiles(tail)
            if spread.any():
                return float(spread.mean() / 2)
        return 1.0


class TweedieLoss(Loss):
    """Tweedie deviance of the score's exponential; power 1 is Poisson and 2 is gamma."""

    kind = LossKind.TWEEDIE
    # The curvature falls exponentially with the score, so long steps overshoot.
    safe_step = 1.5

    def __init__(self, n_outputs: int, power: float) -> None:
        super().__init__(n_outputs)
        self.parameter = power

    def best_constant(self, statistics: Statistics) -> np.ndarray:
        means = SquaredError(self.n_outputs).best_constant(statistics)
        if not (means > 0).all():
            raise ValueError(
                "This loss needs some positive y in every output; all are zero."
            )
        return logarithms(means)
