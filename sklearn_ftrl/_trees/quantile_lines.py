"""The line, scale × prediction + shift, that brings a predicted quantile to its share of new rows.

Trees fit their own rows too well, so their outer quantiles fall short. A shift alone would mend
that only where the errors have one size: it would swamp small targets, and miss large ones.
"""

import numpy as np
from scipy.optimize import minimize_scalar

# Rows are compared within this many groups by prediction, each in units of its own errors.
N_GROUPS, MIN_GROUP_ROWS = 10, 50
SCALE_RANGE = (0.5, 1.5)
# A correction that rests on this many rows beyond its quantile is halved.
DOUBTFUL_ROWS = 3


def fit_line(
    y: np.ndarray, predictions: np.ndarray, weights: np.ndarray, quantile: float
) -> tuple[float, float]:
    """Return the scale and the shift of the least pinball loss on held-out rows."""
    n_groups = min(N_GROUPS, max(1, len(y) // MIN_GROUP_ROWS))
    sizes = np.empty(len(y))
    for group in np.array_split(np.argsort(predictions, kind="stable"), n_groups):
        sizes[group] = np.average(abs(y - predictions)[group], weights=weights[group])
    if sizes.any():
        least = sizes[sizes > 0].min()
        weights = weights * least / np.maximum(sizes, least)

    def best_shift(scale: float) -> float:
        residuals = y - scale * predictions
        order = np.argsort(residuals, kind="stable")
        running = np.cumsum(weights[order])
        return float(residuals[order[running.searchsorted(quantile * running[-1])]])

    def loss(scale: float) -> float:
        residuals = y - scale * predictions - best_shift(scale)
        return float((weights * residuals * (quantile - (residuals < 0))).sum())

    scale = float(minimize_scalar(loss, bounds=SCALE_RANGE, method="bounded").x)
    scale = scale if loss(scale) < loss(1.0) and np.ptp(predictions) else 1.0
    n_beyond = len(y) * min(quantile, 1 - quantile)
    trust = n_beyond / (n_beyond + DOUBTFUL_ROWS)
    return 1 + trust * (scale - 1), trust * best_shift(scale)
