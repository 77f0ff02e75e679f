"""The targets as the reader of columns sees them, to tell quantities from ids."""

import zlib
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from scipy.stats import rankdata

from sklearn_ftrl._targets.target import Target

MAX_CLASSES = 8
# Numbers must beat a constant by this many standard errors.
MIN_DEVIATIONS = 3
# A level's mean is shrunk by the better of these numbers of average rows.
SMOOTHINGS = (1, 10)


class Outcomes(NamedTuple):
    """A number for each row, and NaN for one of no weight. That of a class only names it."""

    values: np.ndarray
    is_discrete: bool

    @classmethod
    def of(cls, target: Target, y: np.ndarray, weights: np.ndarray | None) -> "Outcomes":
        values: Any = y.reshape(len(y), -1)[:, 0]
        if values.dtype.kind not in "biuf":  # Any batch gives a label the same number.
            labels, codes = np.unique(values, return_inverse=True)
            values = np.array([zlib.crc32(ascii(label).encode()) for label in labels])[
                codes
            ]
        is_counted = True if weights is None else weights > 0
        return cls(np.where(is_counted, values, np.nan), target.is_discrete)

    def follow(self, numbers: np.ndarray) -> bool:
        """Return whether rows of nearby numbers predict a target better than equal ones do.

        Each row is predicted from the others, so ids that merely have effects fail.
        """
        is_known = np.isfinite(numbers) & ~np.isnan(self.values)
        if not is_known.any():
            return False
        numbers, targets = numbers[is_known], self._centre(self.values[is_known])
        bins = (
            (rankdata(numbers, "min") - 1) * round(len(numbers) ** (1 / 3)) // len(numbers)
        )
        by_bin = _left_out_errors(targets, bins, 1)
        levels = np.unique(numbers, return_inverse=True)[1]
        by_level = min(_left_out_errors(targets, levels, s).sum() for s in SMOOTHINGS)
        gains = np.square(targets).sum(axis=0) - by_bin
        is_clear = gains.sum() > MIN_DEVIATIONS * np.sqrt(np.square(gains).sum())
        return bool(is_clear and by_bin.sum() < by_level)

    def _centre(self, values: np.ndarray) -> np.ndarray:
        """Return (n_targets, n_rows) ranks, or indicators of the commonest classes."""
        targets = rankdata(values)[None]
        if self.is_discrete:
            classes, counts = np.unique(values, return_counts=True)
            targets = (
                classes[np.argsort(-counts, kind="stable")[:MAX_CLASSES], None] == values
            )
        return targets - targets.mean(axis=1, keepdims=True)


GetOutcomes = Callable[[], Outcomes]


def _left_out_errors(
    targets: np.ndarray, groups: np.ndarray, smoothing: float
) -> np.ndarray:
    groups = groups.astype(np.intp)
    n_others = np.bincount(groups)[groups] - 1 + smoothing
    errors = [y - (np.bincount(groups, y)[groups] - y) / n_others for y in targets]
    return np.square(errors).sum(axis=0)
