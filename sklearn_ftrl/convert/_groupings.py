"""Splits on sets of levels, as thresholds on features that rank the levels.

A *grouping* gives each level of a column a rank, so that a threshold sets the lower ranks apart.
Splits share one wherever their sets allow, since every feature costs time in prediction. A split
cares only about the levels that can reach it.
"""

from typing import Any

import numpy as np

from sklearn_ftrl._base.persistence import require
from sklearn_ftrl._tables.categories import Lookup
from sklearn_ftrl._tables.columns import Kind, Level
from sklearn_ftrl._tables.encoder import TableEncoder
from sklearn_ftrl._tables.schema import Schema
from sklearn_ftrl._tables.vocabulary import Vocabulary
from sklearn_ftrl._trees.forest.tree import Tree

# A split looks for a grouping to share among the latest ones of this many levels in all.
MAX_SEARCHED_LEVELS = 2**14
Sides = list[tuple[int, dict[int, np.ndarray]]]


class Groupings:
    """The groupings of all category columns. The last two levels are missing and unseen."""

    def __init__(self, levels: dict[int, dict[int, Level]], n_columns: int) -> None:
        require(
            all(0 <= column < n_columns for column in levels), "a column is out of range"
        )
        self._levels, self._n_columns = dict(sorted(levels.items())), n_columns
        self._codes = {
            column: np.array(list(levels[column]), np.int64) for column in levels
        }
        self._ranks: dict[int, list[np.ndarray]] = {column: [] for column in self._levels}
        # For each split on a set: its column, its grouping, and the levels that go left.
        self._splits: list[tuple[int, int, np.ndarray]] = []

    def place(
        self, node: Any, reachable: dict[int, np.ndarray]
    ) -> tuple[int, float, Sides]:
        """Return a split's provisional feature and threshold, and its sides, the lower first."""
        column, (left, right) = node.column, node.children
        require(0 <= column < self._n_columns, "a split reads a column that does not exist")
        if column not in self._levels:
            require(node.codes is None, "a split lists levels of a numeric column")
            return column, node.threshold, [(left, reachable), (right, reachable)]
        codes = self._codes[column]
        if node.codes is None:
            goes_left = np.r_[codes <= node.threshold, node.missing_left, node.missing_left]
        else:
            is_listed = np.isin(codes, list(node.codes))
            goes_left = np.r_[
                is_listed != node.lists_right, node.missing_left, node.lists_right
            ]
        here = reachable.get(column, np.ones(len(goes_left), bool))
        sides = [(left, here & goes_left), (right, here & ~goes_left)]
        grouping, is_reversed = self._share(self._ranks[column], sides[0][1], sides[1][1])
        sides = sides[::-1] if is_reversed else sides
        self._splits.append((column, grouping, sides[0][1]))
        children = [(child, reachable | {column: mask}) for child, mask in sides]
        return -1 - len(self._splits), 0.0, children

    @staticmethod
    def _share(
        ranks: list[np.ndarray], left: np.ndarray, right: np.ndarray
    ) -> tuple[int, bool]:
        """Make some grouping rank one side wholly below the other; say if that is the right one."""
        first = max(0, len(ranks) - max(32, MAX_SEARCHED_LEVELS // len(left)))
        table = np.array(ranks[first:], np.int32).reshape(-1, len(left))
        for is_reversed, (low, high) in enumerate([(left, right), (right, left)]):
            gaps = table[:, high].min(1, initial=2**30) - table[:, low].max(1, initial=0)
            if gaps.max(initial=-1) >= 0:
                index = first + int(gaps.argmax())
                if not gaps.max():  # One rank has levels of both sides, and is divided.
                    old, shared = ranks[index], ranks[index][low].max()
                    ranks[index] = old + ((old > shared) | ((old == shared) & ~low))
                return index, bool(is_reversed)
        ranks.append(np.where(left, 1, 2))  # Not 0, which may stand for missing.
        return len(ranks) - 1, False

    def to_encoder(self, names: list[str] | None) -> TableEncoder | None:
        if not self._levels:
            return None
        if len(self._levels) == self._n_columns and not any(self._ranks.values()):
            # No tree splits, but a forest needs a feature.
            self._ranks[0].append(np.ones(len(self._codes[0]) + 2, np.int64))
        kinds = np.full(self._n_columns, Kind.NUMBERS, np.uint8)
        is_categorical = np.isin(np.arange(self._n_columns), list(self._levels))
        vocabularies, lookups = [], []
        for column, by_code in self._levels.items():
            levels = tuple(by_code.values())
            found = {
                Kind.TEXT if isinstance(level, str) else Kind.NUMBERS for level in levels
            }
            kinds[column] = sum(found)
            vocabularies.append(Vocabulary(column, levels))
            if ranks := self._ranks[column]:
                keys, values = (
                    np.arange(len(levels) + 1, dtype=np.int64),
                    np.column_stack(ranks),
                )
                lookups.append(
                    Lookup(
                        (column,),
                        keys,
                        values.astype(np.float32),
                        has_count=False,
                        is_grouping=True,
                    )
                )
        schema = Schema(None if names is None else tuple(names), kinds, is_categorical)
        return TableEncoder(schema, tuple(vocabularies), tuple(lookups))

    def finish(self, tree: Tree) -> Tree:
        """Give a tree its features and thresholds, once no grouping will change."""
        categorical = np.array(list(self._levels), np.int64)
        sizes = np.cumsum(
            [self._n_columns - len(categorical), *map(len, self._ranks.values())]
        )
        first_feature = dict(zip(self._levels, sizes.tolist(), strict=False))
        feature = tree.feature - np.searchsorted(categorical, tree.feature).astype(np.int32)
        threshold = tree.threshold.copy()
        for node in np.flatnonzero(tree.feature < -1):
            column, grouping, low = self._splits[-2 - tree.feature[node]]
            feature[node] = first_feature[column] + grouping
            threshold[node] = self._ranks[column][grouping][low].max(initial=0) + 0.5
        return tree._replace(feature=feature, threshold=threshold)
