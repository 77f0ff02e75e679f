"""Choosing a network's penalty and length on held-out rows."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from sklearn_ftrl._base.history import History
from sklearn_ftrl._base.trainer import Trainer

# The penalties to try. The search starts in the middle, and goes on while it gains.
STRENGTHS, FIRST = (0.3, 1.25, 5.0, 20.0, 80.0, 320.0), 2
MIN_RELATIVE_GAIN = 0.003
# In standard deviations. One mistyped value in a held-out row would otherwise decide the search.
HELD_OUT_INPUT_LIMIT = 8.0


class Choice(NamedTuple):
    """The best strength, its best number of iterations, and its trial's scores."""

    strength: float
    n_iter: int
    history: History


def choose(cross_validate: Callable[[float], Trainer]) -> Choice:
    def run(place: int) -> tuple[np.ndarray, History]:
        trial = cross_validate(STRENGTHS[place])
        return np.nan_to_num(trial.stopper.scores, nan=-np.inf), trial.history()

    best, (scores, history) = FIRST, run(FIRST)
    for step in (-1, 1):
        while 0 <= best + step < len(STRENGTHS):
            next_scores, next_history = run(best + step)
            if not _is_clearly_better(next_scores.max(), scores.max()):
                break
            best, scores, history = best + step, next_scores, next_history
        if best != FIRST:
            break
    # A trial that stalls without overfitting has only slowed down.
    has_overfitted = _is_clearly_better(scores.max(), scores[-1])
    n_iter = int(scores.argmax()) * (1 if has_overfitted else 2)
    return Choice(STRENGTHS[best], max(1, n_iter), history)


def _is_clearly_better(score: float, other: float) -> bool:
    # Targets are scaled, so a loss above 1 is that of outliers, which no penalty changes.
    return score > other + MIN_RELATIVE_GAIN * min(abs(other), 1)
