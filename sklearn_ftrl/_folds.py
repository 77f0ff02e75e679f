"""Which rows a trial holds out, and in how many folds. All three families follow these rules.

doc/reference/validation.md gives the reasons.
"""

import math
from collections.abc import Callable, Iterator

import numpy as np
from scipy.special import entr

from sklearn_ftrl._base.hold_out import HoldOut, TooFewRowsError
from sklearn_ftrl._base.rows import Dataset, Rows
from sklearn_ftrl._targets.reals import Reals
from sklearn_ftrl._targets.target import Target

# Folds are added until they hold out this many telling rows: fewer choose badly.
ENOUGH_HELD_OUT_ROWS = 1000
MAX_FOLDS, N_TIME_WINDOWS = 5, 3
# The folds are in memory together, so their number times the rows is kept below this.
MAX_ROWS_IN_FOLDS = 1_000_000
# More rows than this that stand far out are a part of the data, which a trial must see.
MAX_WILD_ROWS = 2

Split = Callable[[Dataset, HoldOut], tuple[Dataset, Dataset]]


def make_folds(
    rows: Dataset, target: Target, rule: HoldOut, split: Split
) -> Iterator[tuple[Dataset, Dataset]]:
    """Yield each fold's training and held-out rows, unless it has too few of either."""
    n_folds = 1
    if rows.n_rows <= MAX_ROWS_IN_FOLDS:
        parts = zip(*rows.collect(_targets_of), strict=True)
        y, is_counted = map(np.concatenate, parts)
        n_folds = count_folds(rule, _count_telling_rows(rows, target, y[is_counted]))
        n_folds = min(n_folds, MAX_ROWS_IN_FOLDS // rows.n_rows)
        if isinstance(target, Reals) and len(wild := find_wild_rows(y[is_counted])):
            is_kept = np.ones(len(y), bool)
            is_kept[np.flatnonzero(is_counted)[wild]] = False
            rows = rows.take(is_kept)
    for fold in range(n_folds):
        try:
            train, held_out = split(rows, rule._replace(fold=fold * (rule.split != "last")))
        except TooFewRowsError:
            continue
        yield train, held_out
        if rule.split == "last":  # The next window ends where this one began.
            rows = train


def count_folds(rule: HoldOut, n_telling_rows: float) -> int:
    if rule.split == "last":
        return N_TIME_WINDOWS
    n_wanted = math.ceil(ENOUGH_HELD_OUT_ROWS / (rule.fraction * max(n_telling_rows, 1)))
    return min(n_wanted, MAX_FOLDS, int(1 / rule.fraction))


def _targets_of(rows: Rows) -> tuple[np.ndarray, np.ndarray]:
    """Return the (n_rows, n_columns) targets, and which rows have weight."""
    is_counted = np.ones(len(rows.y), bool) if rows.weights is None else rows.weights > 0
    return rows.y.reshape(len(rows.y), -1).copy(), is_counted


def _count_telling_rows(rows: Dataset, target: Target, y: np.ndarray) -> float:
    """Count in rows of two even classes, by entropy: a rare class, or a mostly zero y, tells less.

    A group tells little more than one row.
    """
    groups = getattr(rows, "groups", None)
    n_rows = len(y) if groups is None else len(np.unique(groups))
    by_column = (np.unique(column, return_counts=True)[1] for column in y.T)
    bits = sum(entr(counts / len(y)).sum() for counts in by_column) / math.log(2)
    return float(n_rows * (bits if target.is_discrete else min(bits, 1)))


def find_wild_rows(y: np.ndarray) -> np.ndarray:
    """Return the few rows that each lie further out, in squares, than all the others together.

    Held out, such a row would be most of the loss. Learned, it would spoil the predictions of a
    few held-out rows near it, which then would be.
    """
    wild = []
    for column in y.T:
        distances = abs(column - np.median(column))
        order = np.argsort(-distances, kind="stable")
        squares = np.square(distances[order] / (distances.max() or 1))
        for count in range(min(MAX_WILD_ROWS, len(y) // 10), 0, -1):
            if squares[count - 1] > squares[count:].sum() and distances[order[count]] > 0:
                wild += order[:count].tolist()
                break
    return np.unique(np.array(wild, np.intp))
