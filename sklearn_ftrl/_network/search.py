"""Choosing a network's penalty and length on held-out rows."""

import math
from collections.abc import Callable
from contextlib import suppress
from typing import Any

import numpy as np

from sklearn_ftrl._base.hold_out import HoldOut, TooFewRowsError
from sklearn_ftrl._base.rows import Dataset

Fold = tuple[Dataset, Dataset]
Curves = dict[str, Any]

MIN_ROWS = 200
# A lower ``max_iter`` already limits the length, and ends trials before they can be compared.
MIN_ITERATIONS = 100
# Folds of a fifth are added until they hold so many rows: fewer choose badly.
MAX_FOLDS, ENOUGH_HELD_OUT_ROWS = 5, 1200
# The penalties to try. The search starts in the middle, and goes on while it gains.
STRENGTHS, FIRST = (0.3, 1.25, 5.0, 20.0, 80.0, 320.0), 2
MIN_RELATIVE_GAIN = 0.003
# A validation score is noisier than the objective, for which ``n_iter_no_change`` is meant.
PATIENCE_FACTOR = 3
# In standard deviations. One mistyped value in a held-out row would otherwise decide the search.
HELD_OUT_INPUT_LIMIT = 8.0


def split_folds(rows: Dataset, rule: HoldOut) -> list[Fold]:
    """Return training and validation rows for each fold."""
    n_wanted = math.ceil(MAX_FOLDS * ENOUGH_HELD_OUT_ROWS / rows.n_rows)
    folds = []
    for fold in range(1 if rule.split == "last" else min(MAX_FOLDS, n_wanted)):
        with suppress(TooFewRowsError):
            folds.append(rows.split(rule._replace(fraction=1 / MAX_FOLDS, fold=fold)))
    return folds


def choose(
    train: Callable[[float, Fold], Curves], folds: list[Fold]
) -> tuple[float, int, Curves]:
    """Return the best strength, its best number of iterations, and its validation curves."""

    def run(place: int) -> tuple[float, Curves]:
        curves = _average([train(STRENGTHS[place], fold) for fold in folds])
        return np.nan_to_num(curves["validation_score_"], nan=-np.inf).max(), curves

    best, (score, curves) = FIRST, run(FIRST)
    for step in (-1, 1):
        while 0 <= best + step < len(STRENGTHS):
            next_score, next_curves = run(best + step)
            if not _is_clearly_better(next_score, score):
                break
            best, score, curves = best + step, next_score, next_curves
        if best != FIRST:
            break
    scores = np.nan_to_num(curves["validation_score_"], nan=-np.inf)
    # A trial that stalls without overfitting has only slowed down.
    n_iter = int(scores.argmax()) * (1 if _is_clearly_better(score, scores[-1]) else 2)
    return (
        STRENGTHS[best],
        max(1, n_iter),
        {k: v for k, v in curves.items() if "validation" in k},
    )


def _is_clearly_better(score: float, other: float) -> bool:
    # Targets are scaled, so a loss above 1 is that of outliers, which no penalty changes.
    return score > other + MIN_RELATIVE_GAIN * min(abs(other), 1)


def _average(parts: list[Any]) -> Any:
    """Average curves, or dicts of them. One that ended early stays at its last value."""
    if isinstance(parts[0], dict):
        return {name: _average([part[name] for part in parts]) for name in parts[0]}
    length = max(map(len, parts))
    return np.mean(
        [np.pad(curve, (0, length - len(curve)), "edge") for curve in parts], axis=0
    )
