"""Choosing a network's penalty and length on held-out rows."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from sklearn_ftrl._base.history import first_curve
from sklearn_ftrl._training import Job

# Validation scores by metric and iteration.
Curves = dict[str, np.ndarray]

# The penalties to try. The search starts in the middle, and goes on while it gains.
STRENGTHS, FIRST = (0.3, 1.25, 5.0, 20.0, 80.0, 320.0), 2
MIN_RELATIVE_GAIN = 0.003
# A validation score is noisier than the objective, for which ``n_iter_no_change`` is meant.
PATIENCE_FACTOR = 3
# In standard deviations. One mistyped value in a held-out row would otherwise decide the search.
HELD_OUT_INPUT_LIMIT = 8.0


class Choice(NamedTuple):
    """The best strength, its best number of iterations, and its mean curves on some rows."""

    strength: float
    n_iter: int
    curves: Curves
    n_held_out: int


def choose(score_fold: Callable[[float, Job], Curves], folds: list[Job]) -> Choice:
    def run(place: int) -> tuple[np.ndarray, Curves]:
        parts = [score_fold(STRENGTHS[place], fold) for fold in folds]
        curves = {name: _average([part[name] for part in parts]) for name in parts[0]}
        return np.nan_to_num(first_curve(curves), nan=-np.inf), curves

    best, (scores, curves) = FIRST, run(FIRST)
    for step in (-1, 1):
        while 0 <= best + step < len(STRENGTHS):
            next_scores, next_curves = run(best + step)
            if not _is_clearly_better(next_scores.max(), scores.max()):
                break
            best, scores, curves = best + step, next_scores, next_curves
        if best != FIRST:
            break
    n_held_out = sum(fold.held_out.n_rows for fold in folds if fold.held_out)
    # A trial that stalls without overfitting has only slowed down.
    n_iter = int(scores.argmax()) * (
        1 if _is_clearly_better(scores.max(), scores[-1]) else 2
    )
    return Choice(STRENGTHS[best], max(1, n_iter), curves, n_held_out)


def _is_clearly_better(score: float, other: float) -> bool:
    # Targets are scaled, so a loss above 1 is that of outliers, which no penalty changes.
    return score > other + MIN_RELATIVE_GAIN * min(abs(other), 1)


def _average(curves: list[np.ndarray]) -> np.ndarray:
    """A curve that ended early stays at its last value."""
    length = max(map(len, curves))
    return np.mean(
        [np.pad(curve, (0, length - len(curve)), "edge") for curve in curves], axis=0
    )
