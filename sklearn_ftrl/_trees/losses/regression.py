"""Losses for real targets. Several outputs add their losses."""

import math
from dataclasses import replace
from typing import Any

import numpy as np

from sklearn_ftrl._base.rows import Rows
from sklearn_ftrl._kernels.loss import LossKind, logarithms
from sklearn_ftrl._trees.losses.base import Loss, Statistics

ROWS_BEYOND_QUANTILE = 5


class SquaredError(Loss):
    """Half the squared residual."""

    kind = LossKind.SQUARED
    can_scale_outputs = measures_evidence = True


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
        shares: Any = enumerate(np.broadcast_to(self.parameter, self.n_outputs))
        return np.column_stack(
            [statistics.leaf_quantiles(k, n_nodes, share) for k, share in shares]
        )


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
            # The large leaves already keep a noisy fit small, and a sharp one needs many.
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


class TweedieLoss(Loss):
    """Tweedie deviance of the score's exponential; power 1 is Poisson and 2 is gamma."""

    kind = LossKind.TWEEDIE
    has_log_link = True
    # The curvature falls exponentially with the score, so long steps overshoot.
    safe_step = 5.0
    # Lone events would get leaves whose steps are cut short, and the total would be too low.
    min_leaf_rows = 20.0

    def __init__(self, n_outputs: int, power: float) -> None:
        super().__init__(n_outputs)
        self.parameter = power

    def check_targets(self, y: np.ndarray) -> None:
        is_gamma = self.parameter == 2
        if y.min() < 0 or (is_gamma and y.min() == 0):
            name = {1.0: "poisson", 2.0: "gamma"}.get(self.parameter, "tweedie")
            raise ValueError(
                f"loss={name!r} needs y {'>' if is_gamma else '>='} 0, but y holds "
                f"{y.min()}. Drop those rows, or use another loss."
            )

    def calibrate(self, statistics: Statistics) -> None:
        """Targets that are mostly zero are rare events, and noisy."""
        self.leaf_share = (
            1.0 if statistics.quantiles(0.75, of_targets=True).any() else 1 / 8
        )

    def log2_hessian(self, statistics: Statistics) -> float:
        return (2 - self.parameter) * self._log_means(statistics).mean() / math.log(2)

    def best_constant(self, statistics: Statistics) -> np.ndarray:
        start = self._log_means(statistics)
        if not statistics.has_offset:
            return start
        return statistics.minimise(self, start - statistics.mean_offsets())

    def _log_means(self, statistics: Statistics) -> np.ndarray:
        means = statistics.means(of_targets=True)
        if not (means > 0).all():
            raise ValueError(
                "This loss needs some positive y in every output; all are zero."
            )
        return logarithms(means)
