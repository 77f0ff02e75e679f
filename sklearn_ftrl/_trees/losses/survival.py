"""Losses for the time until an event, which some rows leave before. y is (event, time)."""

import math
from dataclasses import dataclass, replace
from weakref import WeakKeyDictionary

import numpy as np
from scipy.optimize import minimize

from sklearn_ftrl._base.rows import Rows
from sklearn_ftrl._kernels.trees import survival
from sklearn_ftrl._kernels.trees.loss import LossKind, logarithms
from sklearn_ftrl._targets.events import Timeline
from sklearn_ftrl._trees.losses.base import Loss, Statistics

# The noise's scale is kept within these, in case all the times are equal.
SCALE_BOUNDS = (2.0**-10, 2.0**6)
MAX_LEAF_SHARE_OF_EVENTS = 1 / 8


class SurvivalLoss(Loss):
    """What the defaults need to know of both losses: times are noisy, so trees are small."""

    kind = LossKind.GIVEN
    safe_step = 5.0
    leaf_share, min_leaf_rows = 1 / 3, 5.0

    def __init__(self) -> None:
        super().__init__(1)
        self._is_set_up = False

    def prepare(self, rows: Rows) -> Rows:
        if not self._is_set_up:  # The training rows come first.
            self._set_up(rows)
            self._is_set_up = True
        return rows

    def _set_up(self, rows: Rows) -> None:
        # The Hessians add up to about the number of events, so a few must still allow a split.
        repeats = 1 if rows.weights is None else np.maximum(rows.weights, 1)
        n_events = float((rows.y[:, 0] * repeats).sum())
        self.min_leaf_rows = min(self.min_leaf_rows, MAX_LEAF_SHARE_OF_EVENTS * n_events)


class CoxLoss(SurvivalLoss):
    """The negative log-likelihood of proportional hazards, at the likeliest baseline."""

    def __init__(self) -> None:
        super().__init__()
        self._timelines: WeakKeyDictionary[Rows, Timeline] = WeakKeyDictionary()

    def best_constant(self, statistics: Statistics) -> np.ndarray:
        return np.zeros(1)  # The baseline hazard absorbs any constant.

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

    def __init__(self) -> None:
        super().__init__()
        # Both are chosen from the training rows: the events' times, and the likeliest constant.
        self._grid, self._start = EventGrid(np.empty(0), 0.0), 0.0

    def prepare(self, rows: Rows) -> Rows:
        rows = super().prepare(rows)
        return self._grid.with_bounds(rows)

    def _set_up(self, rows: Rows) -> None:
        super()._set_up(rows)
        self._grid = EventGrid.of(rows.y)
        scores = np.zeros(len(rows.y)) if rows.offset is None else rows.offset[:, 0]
        self._start, scale = fit_noise(self._grid.with_bounds(rows), scores)
        # Rounded, so that the optimiser's last bits do not reach the model.
        mantissa, exponent = math.frexp(scale)
        self.parameter = math.ldexp(round(16 * mantissa) / 16, exponent)

    def log2_hessian(self, statistics: Statistics) -> float:
        return -2 * math.log2(self.parameter)

    def best_constant(self, statistics: Statistics) -> np.ndarray:
        return statistics.minimise(self, np.round([self._start], 1))

    def kernel_targets(
        self, scores: np.ndarray, rows: Rows, *, with_pairs: bool, n_threads: int = 1
    ) -> np.ndarray:
        return survival.failure_time_derivatives(rows.y, scores[0], self.parameter)

    def total(
        self, scores: np.ndarray, rows: Rows, weights: np.ndarray | None, n_threads: int
    ) -> float:
        weights = np.ones(len(rows.y)) if weights is None else weights
        return survival.failure_time_loss(rows.y, scores[0], self.parameter, weights)


@dataclass(frozen=True, eq=False)
class EventGrid:
    """The distinct times of the training events, after one more that comes before them all.

    An event is only known to have happened since the last of these times before its own. That is
    a year if contracts end yearly, and next to nothing if times are exact. A time of 0 has no
    logarithm, so it counts as ``least_time``: half the shortest of the others.
    """

    times: np.ndarray
    least_time: float

    @classmethod
    def of(cls, y: np.ndarray) -> "EventGrid":
        events, times = y.T
        least_time = times[times > 0].min() / 2 if times.any() else 0.5
        seen = np.unique(np.maximum(times[events > 0], least_time))
        # The first interval is as long as the second.
        start = 2 * seen[0] - seen[1] if len(seen) > 1 else seen[0] / 2
        return cls(np.append(start, seen), float(least_time))

    def with_bounds(self, rows: Rows) -> Rows:
        """Replace y by the log times between which each row's event lies."""
        is_event, times = rows.y[:, 0] > 0, np.maximum(rows.y[:, 1], self.least_time)
        previous = np.append(0, self.times)[np.searchsorted(self.times, times)]
        lower = np.maximum(np.where(is_event, previous, times), np.finfo(float).tiny)
        upper = np.where(is_event, logarithms(times), np.inf)
        return replace(rows, y=np.column_stack([logarithms(lower), upper]))


def fit_noise(rows: Rows, scores: np.ndarray) -> tuple[float, float]:
    """Return the likeliest shift of some scores, and scale of the noise. y holds bounds."""
    weights = rows.with_weights().weights
    assert weights is not None
    weights = weights / weights.sum()

    def loss(point: np.ndarray) -> float:
        shift, log_scale = point
        return survival.failure_time_loss(
            rows.y, scores + shift, math.exp(log_scale), weights
        )

    lower, upper = rows.y.T
    start = [-(weights * (np.where(upper < np.inf, upper, lower) + scores)).sum(), 0.0]
    found = minimize(loss, start, bounds=[(None, None), np.log(SCALE_BOUNDS)]).x
    return float(found[0]), math.exp(found[1])
