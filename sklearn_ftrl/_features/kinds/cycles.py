"""Which parts of a date its column supports, and which of their cycles a target shows."""

from typing import Any

import numpy as np
from scipy.special import fdtrc

from sklearn_ftrl._features.kinds.calendar import CYCLE_DAYS, calendar_parts
from sklearn_ftrl._features.read.clocks import DAY, HOUR

# A cycle is clear if its F ratio is at least this and its p-value below that, and if it
# explains this share of the variance.
MIN_F_RATIO, MAX_P_VALUE, MIN_EXPLAINED_SHARE = 4.0, 1e-3, 1e-3
# Trends are fitted over this many periods, not a whole number, so that no bend looks periodic.
TREND_PERIODS, MIN_TREND_CELLS = 2.37, 50


def supported_parts(seconds: np.ndarray) -> list[str]:
    """Return the parts that vary at the times' resolution, and recur within their span."""
    days = np.unique(seconds // DAY)
    if len(days) < 2:
        return []
    span, gap = days[-1] - days[0] + 1, np.diff(days).min()
    conditions = {
        "hour": np.ptp(seconds % DAY // HOUR) > 0 and span >= 2,
        "weekday": np.ptp(days % 7) > 0 and gap < 28 and span >= 14,
        "day": gap < 28 and span >= 60,
        "month": gap < 365 and span >= 450,
        "day_of_year": gap < 28 and span >= 450,
    }
    return [part for part, holds in conditions.items() if holds]


def shown_parts(seconds: np.ndarray, targets: np.ndarray, weights: np.ndarray) -> list[str]:
    """Return the supported parts whose cycle one of the (n_targets, n_rows) targets shows."""
    parts, none = calendar_parts(seconds), np.zeros(len(seconds), np.int64)
    hours, days = seconds // HOUR, seconds // DAY
    months = (days - parts["day"] + 16) * 12 * 400 // CYCLE_DAYS
    # A test's cell of time, its period in cells, the phase, and a phase that is known already.
    yearly = [(months, 12, parts["month"], none)]
    tests: dict[str, list[Any]] = {
        "hour": [(hours, 24, parts["hour"], none)],
        # Weekends may differ only in their hours, and not in their totals.
        "weekday": [
            (days, 7, parts["weekday"], none),
            (hours, 168, parts["hour_of_week"], parts["hour"]),
        ],
        "day": [(days, 30.4, parts["day"], parts["weekday"])],
        "month": yearly,
        "day_of_year": yearly,
    }
    return [
        part
        for part in supported_parts(seconds)
        if any(_shows_cycle(y, weights, *test) for test in tests[part] for y in targets)
    ]


def _shows_cycle(
    y: np.ndarray,
    weights: np.ndarray,
    cells: np.ndarray,
    period: float,
    phases: np.ndarray,
    known_phases: np.ndarray,
) -> bool:
    """Compare the variance between phases with that between their repeats, after the trend.

    Rows of one cell count once, so that one odd day or a drift is not taken for a cycle.
    """
    times, firsts, places = np.unique(cells, return_index=True, return_inverse=True)
    y = (y - y[0]) / (np.ptp(y) or 1)
    means = np.bincount(places, weights * y) / np.bincount(places, weights)
    n_pieces = max(
        1, int(min(np.ptp(times) / period / TREND_PERIODS, len(times) / MIN_TREND_CELLS))
    )
    pieces = (times - times[0]) * n_pieces // (np.ptp(times) + 1)
    residuals, times = (
        values - _group_means(values, pieces) for values in (means, 1.0 * times)
    )
    slopes = _group_means(residuals * times, pieces) / np.maximum(
        _group_means(times**2, pieces), 1e-9
    )
    residuals -= slopes * times
    residuals -= _group_means(residuals, known_phases[firsts])
    effects = _group_means(residuals, phases[firsts])
    n_phases = len(np.unique(phases[firsts]))
    n_between, n_within = n_phases - 1, len(times) - n_phases - 2 * n_pieces + 1
    between, within = np.square(effects).sum(), np.square(residuals - effects).sum()
    if (
        min(n_between, n_within) < 1
        or between <= MIN_EXPLAINED_SHARE * len(times) * means.var()
    ):
        return False
    ratio = between / n_between / max(within / n_within, 1e-300)
    return bool(ratio > MIN_F_RATIO and fdtrc(n_between, n_within, ratio) < MAX_P_VALUE)


def _group_means(values: np.ndarray, groups: np.ndarray) -> np.ndarray:
    return (np.bincount(groups, values) / np.maximum(np.bincount(groups), 1))[groups]
