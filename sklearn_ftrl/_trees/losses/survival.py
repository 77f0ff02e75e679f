"""Losses for the time until an event, which some rows leave before. y is (event, time)."""

import math
from dataclasses import dataclass, replace
from weakref import WeakKeyDictionary

import numpy as np
from scipy.optimize import minimize

from sklearn_ftrl._base.rows import Rows
from sklearn_ftrl._kernels import survival
from sklearn_ftrl._kernels.loss import LossKind, logarithms, total_loss
from sklearn_ftrl._trees.losses.base import Loss, Statistics

# The noise's scale is kept within these, in case all the times are equal.
SCALE_BOUNDS = (2.0**-10, 2.0**6)


@dataclass(frozen=True, eq=False)
class Timeline:
    """The rows ``order[starts[k]:starts[k + 1]]`` end at ``times[k]``, in that order."""

    order: np.ndarray
    starts: np.ndarray
    times: np.ndarray
    events: np.ndarray
    weights: np.ndarray

    @classmethod
    def of(cls, y: np.ndarray, weights: np.ndarray | None) -> "Timeline":
        order = np.argsort(y[:, 1], kind="stable")
        times, firsts = np.unique(y[order, 1], return_index=True)
        weights = np.ones(len(y)) if weights is None else weights[order]
        return cls(order, np.append(firsts, len(y)), times, y[order, 0], weights)

    def concordance(self, risks: np.ndarray) -> float:
        """Return Harrell's share of the comparable pairs that the risks put in order, or NaN."""
        ranks = np.unique(risks, return_inverse=True)[1]
        concordant, comparable = survival.count_concordant(self, ranks)
        return concordant / comparable if comparable else math.nan


class SurvivalLoss(Loss):
    """What the defaults need to know of both losses: times are noisy, so trees are small."""

    safe_step, measures_evidence, is_log_likelihood = 5.0, True, True
    leaf_share, min_leaf_rows = 1 / 3, 5.0

    def __init__(self) -> None:
        super().__init__(1)


class CoxLoss(SurvivalLoss):
    """Cox's negative log partial likelihood, with Breslow's handling of ties."""

    kind = LossKind.GIVEN

    def __init__(self) -> None:
        super().__init__()
        self._timelines: WeakKeyDictionary[Rows, Timeline] = WeakKeyDictionary()

    def best_constant(self, statistics: Statistics) -> np.ndarray:
        return np.zeros(1)  # Only differences matter.

    def _run(self, scores: np.ndarray, rows: Rows) -> tuple[float, np.ndarray, np.ndarray]:
        if rows not in self._timelines:
            self._timelines[rows] = Timeline.of(rows.y, rows.weights)
        return survival.cox(self._timelines[rows], scores[0])

    def kernel_targets(
        self, scores: np.ndarray, rows: Rows, *, with_pairs: bool, n_threads: int = 1
    ) -> np.ndarray:
        return self._run(scores, rows)[1]

    def total(
        self, scores: np.ndarray, rows: Rows, weights: np.ndarray | None, n_threads: int
    ) -> float:
        return self._run(scores, rows)[0]


class FailureTimeLoss(SurvivalLoss):
    """The log-logistic model: log(time) = −score + parameter · logistic noise."""

    kind = LossKind.FAILURE_TIME

    def __init__(self) -> None:
        super().__init__()
        self._start: float | None = None

    def prepare(self, rows: Rows) -> Rows:
        """Take logarithms. The training rows come first, and decide the noise's scale."""
        rows = with_log_times(rows)
        if self._start is None:
            scores = np.zeros(len(rows.y)) if rows.offset is None else rows.offset[:, 0]
            self._start, scale = fit_noise(rows, scores)
            # Rounded, so that the optimiser's last bits do not reach the model.
            mantissa, exponent = math.frexp(scale)
            self.parameter = math.ldexp(round(16 * mantissa) / 16, exponent)
        return rows

    def log2_hessian(self, statistics: Statistics) -> float:
        return -2 * math.log2(self.parameter)

    def best_constant(self, statistics: Statistics) -> np.ndarray:
        return statistics.minimise(self, np.round([self._start or 0.0], 1))


def with_log_times(rows: Rows) -> Rows:
    """A time of 0 counts as half the shortest of the others."""
    events, times = rows.y.T
    shortest = times[times > 0].min() if times.any() else 1.0
    return replace(
        rows, y=np.column_stack([events, logarithms(np.maximum(times, shortest / 2))])
    )


def fit_noise(rows: Rows, scores: np.ndarray) -> tuple[float, float]:
    """Return the likeliest shift of some scores, and scale of the noise, given log times."""
    targets, weights = np.ascontiguousarray(rows.y.T), rows.with_weights().weights
    assert weights is not None
    weights = weights / weights.sum()
    event_share = (weights * targets[0]).sum()

    def loss(point: np.ndarray) -> float:
        shifted = (scores + point[0])[None]
        total = total_loss(
            LossKind.FAILURE_TIME, math.exp(point[1]), shifted, targets, weights, 1
        )
        return float(total + event_share * point[1])

    start = [-(weights * (targets[1] + scores)).sum(), 0.0]
    found = minimize(loss, start, bounds=[(None, None), np.log(SCALE_BOUNDS)]).x
    return float(found[0]), math.exp(found[1])
