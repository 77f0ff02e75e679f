"""Signs that rows are not independent: copies, ids that fix the label, and order in time.

A model is rewarded for learning a held-out row's twin by heart, so such rows must be held out,
and put in folds, together. doc/reference/validation.md gives the rules.
"""

import math
from functools import cached_property, partial
from typing import NamedTuple

import numpy as np
import scipy.sparse as sp

from sklearn_ftrl._base.hold_out import first_occurrences
from sklearn_ftrl._base.pooling import hash_pairs
from sklearn_ftrl._base.rows import Dataset, Rows
from sklearn_ftrl._features.kinds import CATEGORIES, DATES
from sklearn_ftrl._features.read.schema import Table
from sklearn_ftrl._features.summary import hash_positions

# A key fixes the target if rows that share it differ this much less than any two rows do.
MAX_DISAGREEMENT = 0.1
# Copies and ids repeat in this share of the rows, and have this many values and rows for each.
MIN_REPEATED_SHARE, MIN_KEYS, MAX_ROWS_PER_KEY = 0.02, 50, 20
# Copies are this many times more frequent than equal rows would be by chance.
MIN_EXCESS_OVER_CHANCE = 10
# This share of the ids stands in for the new ones to come.
NEW_ID_SHARE = 0.75
# Neighbours resemble each other if their targets differ this much less than any two do.
MAX_NEIGHBOUR_DISAGREEMENT = 0.8
# Without dates, time shows in this many drifting columns, and most of those looked at.
MIN_DRIFTING_COLUMNS, N_PROBED_COLUMNS, N_PROBED_ROWS = 3, 20, 2000


class RowKeys(NamedTuple):
    """What is gathered of each row. ``levels`` and ``dates`` are (n_columns, n_rows)."""

    is_counted: np.ndarray
    targets: np.ndarray
    hashes: np.ndarray
    levels: np.ndarray
    dates: np.ndarray

    @classmethod
    def of(cls, rows: Rows, *, is_whole: bool = False) -> "RowKeys":
        X, n_rows = rows.X, len(rows.y)
        levels, dates, values = [], [], None
        if isinstance(X, Table):
            values = {
                p: column.row_keys(is_whole=is_whole) for p, column in X.columns.items()
            }
            levels = [values[position] for position in CATEGORIES.columns(X)]
            dates = [values[position] for position in DATES.columns(X)]
        return cls(
            np.ones(n_rows, bool) if rows.weights is None else rows.weights > 0,
            rows.y.reshape(n_rows, -1)[:, 0].copy(),
            _hash_rows(None, rows, values),
            np.array(levels, np.uint32).reshape(-1, n_rows),
            np.array(dates).reshape(-1, n_rows),
        )


class Dependence:
    """Judges rows wherever they are, from keys that it gathers."""

    def __init__(self, data: Dataset, *, is_labels: bool) -> None:
        self._data, self._is_labels = data, is_labels
        parts = zip(
            *data.collect(partial(RowKeys.of, is_whole=isinstance(data, Rows))), strict=True
        )
        keys = RowKeys(*(np.concatenate(arrays, axis=-1) for arrays in parts))
        self._is_counted = keys.is_counted
        if not keys.is_counted.all():
            keys = RowKeys(*(array[..., keys.is_counted] for array in keys))
        self._keys = keys
        targets = self._keys.targets
        self._targets = targets if is_labels else targets / (abs(targets).max() or 1)

    @cached_property
    def ids(self) -> list[np.ndarray]:
        """The columns whose levels nearly fix the target."""
        return [levels for levels in self._keys.levels if self._fixes_target(levels)]

    def find_groups(self, seed: int) -> np.ndarray | None:
        """Return a group for each row, or None if the rows look independent."""
        keys, n_rows = self._keys, len(self._targets)
        has_copies = self._fixes_target(keys.hashes) and self._exceeds_chance()
        if not (has_copies or self.ids):
            return None
        groups = first_occurrences(keys.hashes) if has_copies else np.arange(n_rows)
        if self.ids:
            # Later rows may bring new ids or known ones, so the model must meet both.
            firsts = min(
                map(first_occurrences, self.ids), key=lambda of: len(np.unique(of))
            )
            groups = np.where(
                hash_positions(seed + 2, firsts) < NEW_ID_SHARE * 2**32, firsts, groups
            )
        all_groups = np.zeros(len(self._is_counted), np.int64)
        all_groups[self._is_counted] = groups
        return all_groups

    def follows_time(self, fraction: float) -> bool:
        """Return whether the rows are a series whose last ``fraction`` can be held out."""
        y = self._targets
        limit = min(MAX_NEIGHBOUR_DISAGREEMENT, 1 - 4 / math.sqrt(len(y)))
        if len(y) < MIN_KEYS or not self._disagreement(y[1:], y[:-1]) < limit:
            return False
        if self._is_labels and not np.isin(y, y[: int((1 - fraction) * len(y)) - 1]).all():
            return False
        if len(self._keys.dates):
            return any(map(_is_sorted, self._keys.dates))
        return not _is_sorted(y) and next(self._data.collect(_columns_drift))

    def _fixes_target(self, keys: np.ndarray) -> bool:
        n_rows, n_keys = len(keys), 1 + np.count_nonzero(np.diff(np.sort(keys)))
        fewest = max(MIN_KEYS, n_rows / MAX_ROWS_PER_KEY)
        if not fewest <= n_keys <= (1 - MIN_REPEATED_SHARE) * n_rows:
            return False
        firsts = first_occurrences(keys)
        repeats = np.flatnonzero(firsts != np.arange(n_rows))
        y = self._targets
        return self._disagreement(y[repeats], y[firsts[repeats]]) < MAX_DISAGREEMENT

    def _disagreement(self, first: np.ndarray, second: np.ndarray) -> float:
        """Return how much pairs of targets differ: 1 for random pairs, and NaN if none differ."""
        y = self._targets
        if self._is_labels:
            found = np.mean(first != second)
            usual = 1 - np.square(np.bincount(y) / len(y)).sum()
        else:
            found, usual = np.square(first - second).mean(), 2 * y.var()
        return float(found / usual) if usual else math.nan

    def _exceeds_chance(self) -> bool:
        """In a narrow table rows are equal by nature: as often as each half of them predicts."""
        parts = (self._data.collect(partial(_hash_rows, half)) for half in (0, 1))
        halves = (np.concatenate(list(part))[self._is_counted] for part in parts)
        by_chance = math.prod(map(_share_of_equal_pairs, halves))
        return _share_of_equal_pairs(self._keys.hashes) > MIN_EXCESS_OVER_CHANCE * by_chance


def _hash_rows(
    half: int | None, rows: Rows, values: dict[int, np.ndarray] | None = None
) -> np.ndarray:
    """Hash each row, or its even or odd columns. ``values`` spares a table's `row_keys`."""
    X, matrices = rows.X, [rows.X]
    if isinstance(X, Table):
        values = values or {
            p: column.row_keys(is_whole=False) for p, column in X.columns.items()
        }
        matrices = [] if X.sparse is None else [X.sparse]
        matrices += [np.array(list(values.values()), np.float64).T] if values else []
    hashes, no_targets = np.zeros(len(rows.y), np.uint64), np.zeros(len(rows.y), np.int8)
    for seed, matrix in enumerate(matrices):
        part = matrix if half is None else matrix[:, half::2]
        hashes ^= hash_pairs(part, no_targets, seed) if part.shape[1] else 0
    return hashes


def _share_of_equal_pairs(keys: np.ndarray) -> float:
    counts = np.unique(keys, return_counts=True)[1].astype(float)
    return float((counts * (counts - 1)).sum() / (len(keys) * (len(keys) - 1.0)))


def _is_sorted(values: np.ndarray) -> bool:
    steps = np.diff(values[~np.isnan(values)].astype(float))
    return bool((steps > 0).any() != (steps < 0).any())


def _columns_drift(rows: Rows) -> bool:
    X = rows.X
    if isinstance(X, Table):
        X = X.new_matrix(0) if X.sparse is None else X.sparse
    is_counted = slice(None) if rows.weights is None else rows.weights[:N_PROBED_ROWS] > 0
    probe = X[:N_PROBED_ROWS, :N_PROBED_COLUMNS][is_counted]
    columns = np.nan_to_num(
        (probe.toarray() if sp.issparse(probe) else probe).T.astype(float)
    )
    with np.errstate(all="ignore"):
        roughness = np.square(np.diff(columns)).sum(axis=1) / (
            2 * columns.var(axis=1) * columns.shape[1]
        )
    n_drifting = sum(
        not _is_sorted(column) for column in columns[roughness < MAX_DISAGREEMENT]
    )
    return bool(n_drifting >= max(MIN_DRIFTING_COLUMNS, len(columns) / 2))
