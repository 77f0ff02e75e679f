"""How the errors of forecasts grow: with the horizon, and with the level that is predicted.

Trees could learn neither beyond what the held-out dates show, so both are power laws.
"""

import math
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy.special import ndtri, stdtrit

from sklearn_ftrl._base.persistence import require
from sklearn_ftrl._training import Job

# Errors hardly grow within this share of the held-out rows' mean horizon.
NEAR_SHARE = 0.25
# This quantile of the errors, or of the levels, is added before taking logarithms.
FLOOR_QUANTILE = 0.1
MAX_HORIZON = 1e12


@dataclass(frozen=True)
class Widening:
    """A band is multiplied by ``(1 + horizon / near) ** p * (abs(prediction) + floor) ** q``.

    The horizon is the time from ``end``, the last date of training, to a row's date ``feature``.
    The errors of one window go together, so they count as only ``n_independent``.
    """

    feature: int
    end: float
    near: float
    floor: float
    horizon_power: float
    level_power: float
    n_independent: float = math.inf

    def __post_init__(self) -> None:
        require(
            self.feature >= 0 and self.near > 0 and self.floor > 0,
            "the widening is not whole",
        )

    @classmethod
    def fit(
        cls, job: Job, horizons: np.ndarray, centres: np.ndarray, errors: np.ndarray
    ) -> "Widening | None":
        if not (np.isfinite(errors).all() and errors.any() and centres.any()):
            return None
        near, floor = NEAR_SHARE * float(horizons.mean()), floor_of(abs(centres))
        logs = np.log(abs(errors) + floor_of(abs(errors)))
        causes = np.log(
            np.broadcast_arrays(1 + horizons[:, None] / near, abs(centres) + floor)
        )
        causes = (causes - causes.mean(axis=1, keepdims=True)).reshape(2, -1)
        # A little ridge keeps a level that hardly varies from getting a power.
        squares = causes @ causes.T + np.eye(2)
        powers = np.linalg.solve(squares, causes @ logs.ravel()).clip(0, 1).round(3)
        encoder: Any = job.features.encoder
        feature = int(np.count_nonzero(~encoder.is_categorical[: job.plan.time_column]))
        end = float(job.rows.times.max())  # type: ignore[attr-defined]
        return cls(feature, end, near, floor, *powers.tolist())

    def with_doubt(self, ratios: np.ndarray, windows: np.ndarray) -> "Widening":
        """Count the errors by how much their mean size differs between the windows."""
        sizes = np.bincount(windows, abs(ratios).mean(axis=1)) / np.bincount(windows)
        if len(sizes) < 2 or not np.ptp(sizes):
            return self
        count = len(sizes) / 2 * sizes.mean() ** 2 / sizes.var(ddof=1)
        return replace(self, n_independent=max(float(count), len(sizes)))

    def allowance(self, coverage: float) -> float:
        """Return how much wider Student's band is than one whose scale is known."""
        share = (1 + coverage) / 2
        return float(stdtrit(min(self.n_independent, 1e9), share) / ndtri(share))

    def horizons(self, features: np.ndarray) -> np.ndarray:
        return np.nan_to_num(features[:, self.feature] - self.end).clip(0, MAX_HORIZON)

    def factors(self, horizons: np.ndarray, centres: np.ndarray) -> np.ndarray:
        by_horizon = (1 + horizons[:, None] / self.near) ** self.horizon_power
        return by_horizon * (abs(centres) + self.floor) ** self.level_power


def floor_of(sizes: np.ndarray) -> float:
    return float(np.quantile(sizes[sizes > 0], FLOOR_QUANTILE)) if sizes.any() else 1.0
