"""Dates such as 9999-12-31 or 1900-01-01, which stand for "never" or "unknown"."""

import numpy as np

from sklearn_ftrl._features.read.clocks import YEAR_SECONDS

# A date is far if it lies beyond the quartiles by this many times their distance, and these years.
MAX_SPREADS, MIN_YEARS = 3, 30


def usual_range(moments: np.ndarray) -> tuple[float, float]:
    """Return the first and last moments that are not far.

    Each distinct moment counts once, since most rows may have the same far one.
    """
    distinct = np.unique(moments[np.isfinite(moments)])
    if not len(distinct):
        return -np.inf, np.inf
    low, high = np.quantile(distinct, [0.25, 0.75], method="lower")
    margin = max(MAX_SPREADS * (high - low), MIN_YEARS * YEAR_SECONDS)
    return float(low - margin), float(high + margin)


def without_far_dates(moments: np.ndarray) -> np.ndarray:
    """Return the moments with NaN in place of far ones."""
    first, last = usual_range(moments)
    return np.where((first <= moments) & (moments <= last), moments, np.nan)
