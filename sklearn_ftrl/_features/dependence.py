"""Signs that rows are not independent: copies, ids that fix the label, and order in time.

A model is rewarded for learning a held-out row's twin by heart, so such rows must be held out,
and put in folds, together. doc/reference/validation.md gives the rules.
"""

import math
from collections.abc import Iterable
from functools import cached_property, partial
from itertools import chain
from typing import Any, NamedTuple

import numpy as np
import scipy.sparse as sp

from sklearn_ftrl._base.hold_out import first_occurrences
from sklearn_ftrl._base.pooling import hash_pairs
from sklearn_ftrl._base.rows import Dataset, Rows
from sklearn_ftrl._features.kinds import CATEGORIES
from sklearn_ftrl._features.read.schema import Table
from sklearn_ftrl._features.summary import MAX_STATISTICS, hash_positions
from sklearn_ftrl._features.time_order import (
    Time,
    choose_time,
    date_columns,
    forward_share,
    panel_orders,
)

# Equal rows are copies if their targets differ this much less than any two rows' do.
MAX_DISAGREEMENT = 0.1
# Copies and ids repeat in this share of the rows, and have this many values and rows for each.
MIN_REPEATED_SHARE, MIN_KEYS, MAX_ROWS_PER_KEY = 0.02, 50, 20
# Copies are this many times more frequent than equal rows would be by chance.
MIN_EXCESS_OVER_CHANCE = 10
# Up to this share of the ids stands in for new ones to come: the less, the more that the targets
# of one id differ, and none from this disagreement on.
MAX_NEW_ID_SHARE, MAX_ID_DISAGREEMENT = 0.75, 0.5
# Neighbours resemble each other if their targets differ this much less than any two do.
MAX_NEIGHBOUR_DISAGREEMENT = 0.8
# Without dates, time shows in this many drifting columns, and most of those looked at.
MIN_DRIFTING_COLUMNS, N_PROBED_COLUMNS, N_PROBED_ROWS = 3, 20, 2000


class RowKeys(NamedTuple):
    """What is gathered of each row. Those of several columns are (n_columns, n_rows)."""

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
            dates = list(date_columns(rows).values())
        return cls(
            np.ones(n_rows, bool) if rows.weights is None else rows.weights > 0,
            rows.y.reshape(n_rows, -1).T[:MAX_STATISTICS].copy(),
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
        y = keys.targets
        self._targets = (
            y if is_labels else y / np.maximum(abs(y).max(axis=1)[:, None], 1e-300)
        )

    @cached_property
    def ids(self) -> list[tuple[np.ndarray, float]]:
        """The columns whose small levels tell most of the target, each with its disagreement."""
        found = (
            (levels, self._disagreement_within(levels)) for levels in self._keys.levels
        )
        return [pair for pair in found if pair[1] < MAX_ID_DISAGREEMENT]

    @cached_property
    def time(self) -> Time | None:
        return choose_time(self._dates)

    @cached_property
    def _dates(self) -> dict[int, np.ndarray]:
        positions = next(self._data.collect(date_columns)) if len(self._keys.dates) else ()
        return dict(zip(positions, self._keys.dates, strict=True))

    @cached_property
    def is_panel(self) -> bool:
        """Whether the rows are several series over the same dates."""
        if self.time is None:
            return False
        orders = panel_orders(self._dates[self.time.position], self._keys.levels)
        return any(map(self._neighbours_agree, orders))

    def find_groups(self, seed: int, *, by_ids: bool = True) -> np.ndarray | None:
        """Return a group for each row, or None if the rows look independent."""
        hashes = self._keys.hashes
        has_copies = (
            self._disagreement_within(hashes) < MAX_DISAGREEMENT and self._exceeds_chance()
        )
        if not (has_copies or (by_ids and self.ids)):
            return None
        groups = first_occurrences(hashes) if has_copies else np.arange(len(hashes))
        if by_ids and self.ids:
            # Later rows may bring new ids or known ones, so the model must meet both.
            levels, disagreement = min(self.ids, key=lambda pair: len(np.unique(pair[0])))
            share = min(MAX_NEW_ID_SHARE, 1 - disagreement / MAX_ID_DISAGREEMENT)
            firsts = first_occurrences(levels)
            groups = np.where(
                hash_positions(seed + 2, firsts) < share * 2**32, firsts, groups
            )
        all_groups = np.zeros(len(self._is_counted), np.int64)
        all_groups[self._is_counted] = groups
        return all_groups

    def follows_time(self, fraction: float, *, as_panel: bool = True) -> bool:
        """Return whether the rows are series whose last ``fraction`` can be held out."""
        y, n_rows = self._targets, len(self._keys.hashes)
        if not (self._neighbours_agree(slice(None)) or (as_panel and self.is_panel)):
            return False
        n_earlier = int((1 - fraction) * n_rows) - 1
        dates = None if self.time is None else self._dates[self.time.position]
        labels = y[0] if dates is None else y[0, np.argsort(dates, kind="stable")]
        if self._is_labels and not np.isin(labels, labels[:n_earlier]).all():
            return False
        if len(self._keys.dates):
            return dates is not None and (_is_sorted(dates) or (as_panel and self.is_panel))
        # A table that is stored series by series would have whole series held out.
        if any(_ends_in_new_runs(levels, n_earlier) for levels in self._keys.levels):
            return False
        return not _is_sorted(y[0]) and next(self._data.collect(_columns_drift))

    def _neighbours_agree(self, order: np.ndarray | slice) -> bool:
        y = self._targets[:, order]
        limit = min(MAX_NEIGHBOUR_DISAGREEMENT, 1 - 4 / math.sqrt(y.shape[1]))
        return self._disagreement(y[:, 1:], y[:, :-1]) < limit

    def _disagreement_within(self, keys: np.ndarray) -> float:
        """Compare the targets of rows that share a key; NaN unless keys are many and repeat."""
        if keys.max() < MIN_KEYS - 1:  # Spares a narrow column its sort.
            return math.nan
        n_rows, n_keys = len(keys), 1 + np.count_nonzero(np.diff(np.sort(keys)))
        fewest = max(MIN_KEYS, n_rows / MAX_ROWS_PER_KEY)
        if not fewest <= n_keys <= (1 - MIN_REPEATED_SHARE) * n_rows:
            return math.nan
        firsts = first_occurrences(keys)
        repeats = np.flatnonzero(firsts != np.arange(n_rows))
        return self._disagreement(
            self._targets[:, repeats], self._targets[:, firsts[repeats]]
        )

    def _disagreement(self, first: np.ndarray, second: np.ndarray) -> float:
        """Return how much pairs of targets differ: 1 for random pairs, and NaN if none differ."""
        y = self._targets
        if self._is_labels:
            found = np.mean(first != second, axis=1)
            usual = np.array(
                [1 - np.square(np.bincount(one) / len(one)).sum() for one in y]
            )
        else:
            found, usual = np.square(first - second).mean(axis=1), 2 * y.var(axis=1)
        varies = usual > 0
        return float(np.mean(found[varies] / usual[varies])) if varies.any() else math.nan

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
    X = rows.X
    matrices: Iterable[Any] = [X]
    if isinstance(X, Table):
        values = values or {
            p: column.row_keys(is_whole=False) for p, column in X.columns.items()
        }
        matrices = [] if X.sparse is None else [X.sparse]
        # A few columns at a time, which stay in cache. Their number is even, for the halves' sake.
        columns = list(values.values())
        runs = (columns[start : start + 8] for start in range(0, len(columns), 8))
        matrices = chain(matrices, (np.array(run, np.float64).T for run in runs))
    hashes, no_targets = np.zeros(len(rows.y), np.uint64), np.zeros(len(rows.y), np.int8)
    for seed, matrix in enumerate(matrices):
        part = matrix if half is None else matrix[:, half::2]
        hashes ^= hash_pairs(part, no_targets, seed) if part.shape[1] else 0
    return hashes


def _share_of_equal_pairs(keys: np.ndarray) -> float:
    counts = np.unique(keys, return_counts=True)[1].astype(float)
    return float((counts * (counts - 1)).sum() / (len(keys) * (len(keys) - 1.0)))


def _is_sorted(values: np.ndarray) -> bool:
    return bool(forward_share(values) == 1)


def _ends_in_new_runs(levels: np.ndarray, n_earlier: int) -> bool:
    """Return whether levels come in runs, and the last rows have one that the others lack."""
    is_in_runs = np.mean(levels[1:] == levels[:-1]) > 1 / 2
    return bool(is_in_runs and not np.isin(levels[n_earlier:], levels[:n_earlier]).all())


def _columns_drift(rows: Rows) -> bool:
    """Return whether columns move in small steps. A series' own traits do not move at all."""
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
    is_moving = np.mean(np.diff(columns) != 0, axis=1) > 1 / 2
    drifting = columns[is_moving & (roughness < MAX_DISAGREEMENT)]
    n_drifting = sum(not _is_sorted(column) for column in drifting)
    return bool(n_drifting >= max(MIN_DRIFTING_COLUMNS, len(columns) / 2))
