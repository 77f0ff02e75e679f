"""From a row's risk to its chance of lasting beyond a time."""

from dataclasses import dataclass

import numpy as np
from scipy.special import expit

from sklearn_ftrl._base.rows import Rows
from sklearn_ftrl._kernels.trees import survival
from sklearn_ftrl._targets.events import Timeline
from sklearn_ftrl._trees.losses.survival import EventGrid, fit_noise


@dataclass(frozen=True, eq=False)
class BaselineCurve:
    """The curve of a risk of 0.

    Under Cox's loss it is a cumulative hazard, which steps up at ``times``, and goes on at its mean
    rate after ``follow_up``, unless that is 0. Otherwise there are no times, and it is
    log-logistic, of the given shift and scale, from ``least_time`` on.
    """

    times: np.ndarray
    log_hazards: np.ndarray
    shift: float = 0.0
    scale: float = 1.0
    least_time: float = 0.0
    follow_up: float = 0.0

    def __post_init__(self) -> None:
        if not (
            self.times.shape == self.log_hazards.shape == (self.times.size,)
            and self.times.dtype == self.log_hazards.dtype == np.float64
            and (np.diff(self.times) > 0).all()
            and self.scale > 0
            and self.least_time >= 0
            and self.follow_up >= 0
        ):
            raise ValueError("A survival curve needs rising times, and a hazard for each.")

    @classmethod
    def of_cox(cls, rows: Rows, risks: np.ndarray) -> "BaselineCurve":
        """Kalbfleisch and Prentice's estimate, which is Kaplan and Meier's if risks are equal."""
        y, weights = rows.y, rows.with_weights().weights
        assert weights is not None
        is_last = y[:, 1] == y[:, 1].max()
        if y[is_last, 0].all():
            # The last event would end every curve at 0, whatever the risk. To prevent that,
            # add a row of half the weight that is censored at the same time.
            y = np.vstack([y, [0, y[:, 1].max()]])
            risks = np.append(risks, np.average(risks[is_last], weights=weights[is_last]))
            weights = np.append(weights, min(weights.min(), 1) / 2)
        timeline = Timeline.of(y, weights)
        is_step = np.add.reduceat(timeline.events, timeline.starts[:-1]) > 0
        log_hazards = survival.cox(timeline, risks)[2][is_step]
        return cls(
            timeline.times[is_step], log_hazards, follow_up=float(timeline.times[-1])
        )

    @classmethod
    def of_failure_times(cls, rows: Rows, risks: np.ndarray) -> "BaselineCurve":
        grid = EventGrid.of(rows.y)
        shift, scale = fit_noise(grid.with_bounds(rows), risks)
        has_events_at_0 = rows.y[rows.y[:, 1] == 0, 0].any()
        least_time = grid.least_time if has_events_at_0 else 0.0
        return cls(np.empty(0), np.empty(0), shift, scale, least_time)

    def survival(self, risks: np.ndarray, times: np.ndarray) -> np.ndarray:
        """Return (n_rows, n_times) chances."""
        with np.errstate(divide="ignore", over="ignore"):
            if not len(self.times):
                log_times = np.log(np.maximum(times, self.least_time))
                return expit(-(log_times + risks[:, None] + self.shift) / self.scale)
            steps = np.searchsorted(self.times, times, side="right")
            log_hazards = np.append(-np.inf, self.log_hazards)[steps]
            if self.follow_up:
                log_hazards += np.log(np.maximum(times / self.follow_up, 1))
            return np.exp(-np.exp(log_hazards + risks[:, None]))
