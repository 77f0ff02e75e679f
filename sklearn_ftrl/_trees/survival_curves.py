"""From a row's risk to its chance of lasting beyond a time."""

from dataclasses import dataclass

import numpy as np
from scipy.special import expit

from sklearn_ftrl._base.rows import Rows
from sklearn_ftrl._kernels import survival
from sklearn_ftrl._trees.losses.survival import Timeline, fit_noise, with_log_times


@dataclass(frozen=True, eq=False)
class BaselineCurve:
    """The curve of a risk of 0.

    Under Cox's loss it is Breslow's cumulative hazard, which steps up at ``times``. Otherwise
    there are no times, and it is log-logistic, of the given shift and scale.
    """

    times: np.ndarray
    log_hazards: np.ndarray
    shift: float = 0.0
    scale: float = 1.0

    def __post_init__(self) -> None:
        if not (
            self.times.shape == self.log_hazards.shape == (self.times.size,)
            and self.times.dtype == self.log_hazards.dtype == np.float64
            and (np.diff(self.times) > 0).all()
            and self.scale > 0
        ):
            raise ValueError("A survival curve needs rising times, and a hazard for each.")

    @classmethod
    def of_cox(cls, rows: Rows, risks: np.ndarray) -> "BaselineCurve":
        timeline = Timeline.of(rows.y, rows.weights)
        is_step = np.add.reduceat(timeline.events, timeline.starts[:-1]) > 0
        return cls(timeline.times[is_step], survival.cox(timeline, risks)[2][is_step])

    @classmethod
    def of_failure_times(cls, rows: Rows, risks: np.ndarray) -> "BaselineCurve":
        return cls(np.empty(0), np.empty(0), *fit_noise(with_log_times(rows), risks))

    def survival(self, risks: np.ndarray, times: np.ndarray) -> np.ndarray:
        """Return (n_rows, n_times) chances."""
        with np.errstate(divide="ignore", over="ignore"):
            if not len(self.times):
                return expit(-(np.log(times) + risks[:, None] + self.shift) / self.scale)
            steps = np.searchsorted(self.times, times, side="right")
            return np.exp(
                -np.exp(np.append(-np.inf, self.log_hazards)[steps] + risks[:, None])
            )
