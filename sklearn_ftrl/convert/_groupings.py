"""Splits on sets of levels, as thresholds on features that rank the levels.

A *grouping* gives each level of a column a rank, so that a threshold sets the lower ranks apart.
Splits share one wherever their sets allow, since every feature costs time in prediction. A split
cares only about the levels that can reach it.
"""

from typing import NamedTuple

import numpy as np

from sklearn_ftrl._base.names import Names
from sklearn_ftrl._base.persistence import require
from sklearn_ftrl._features.encoder import TableEncoder
from sklearn_ftrl._features.kinds.lookup import Lookup
from sklearn_ftrl._features.read.columns import Kind, Level
from sklearn_ftrl._features.read.schema import Schema
from sklearn_ftrl._features.vocabulary import Vocabulary
from sklearn_ftrl._trees.forest.tree import Tree

# A split looks for a grouping to share among the latest ones of this many levels in all.
MAX_SEARCHED_LEVELS = 2**14
# For each column that has been split on, the levels that can reach a node.
Reachable = dict[int, np.ndarray]
Sides = list[tuple[int, Reachable]]
# The level that each code of a category column stands for.
Levels = dict[int, Level]


class Node(NamedTuple):
    """Another library's split, or its leaf if there are no children.

    A row goes left if its value is at most ``threshold`` or, in a split on a set, if its level's
    code is among the ``codes``; with ``lists_right``, if it is not. If ``missing_type`` is "Zero",
    as LightGBM calls it, the value or code 0 goes with the missing ones.

    A linear leaf's value is what a row with a gap in ``linear_columns`` gets, the intercept, and
    their slopes.
    """

    value: tuple[float, ...] = ()
    weight: float = 0.0
    children: tuple[int, ...] = ()
    column: int = -1
    gain: float = 0.0
    threshold: float = 0.0
    missing_left: bool = False
    missing_type: str = "None"
    codes: frozenset[int] | None = None
    lists_right: bool = False
    linear_columns: tuple[int, ...] = ()


class Groupings:
    """The groupings of all category columns. The last two levels are missing and unseen."""

    def __init__(self, levels: dict[int, Levels], n_columns: int) -> None:
        require(all(0 <= c < n_columns for c in levels), "a column is out of range")
        self._levels, self._n_columns = dict(sorted(levels.items())), n_columns
        self._codes = {c: np.array(list(known), np.int64) for c, known in levels.items()}
        self._ranks: dict[int, list[np.ndarray]] = {column: [] for column in self._levels}
        # For each split on a set: its column, its grouping, and the levels that go left.
        self._splits: list[tuple[int, int, np.ndarray]] = []

    def place(self, node: Node, reachable: Reachable) -> tuple[int, float, Sides]:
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
            is_left = np.isin(codes, list(node.codes)) != node.lists_right
            goes_left = np.r_[is_left, node.missing_left, node.lists_right]
        if node.missing_type == "Zero":
            goes_left[:-2][codes == 0] = node.missing_left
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

    def to_encoder(self, names: Names) -> TableEncoder | None:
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
            found = {Kind.TEXT if isinstance(x, str) else Kind.NUMBERS for x in levels}
            kinds[column] = sum(found)
            vocabularies.append(Vocabulary(column, levels))
            if self._ranks[column]:
                keys = np.arange(len(levels) + 1, dtype=np.int64)
                ranks = np.column_stack(self._ranks[column]).astype(np.float32)
                lookup = Lookup((column,), keys, ranks, has_count=False, is_grouping=True)
                lookups.append(lookup)
        schema = Schema(names, kinds, is_categorical)
        return TableEncoder(schema, tuple(vocabularies), tuple(lookups))

    def finish(self, tree: Tree) -> Tree:
        """Give a tree its features and thresholds, once no grouping will change."""
        categorical = np.array(list(self._levels), np.int64)
        n_numbers = self._n_columns - len(categorical)
        sizes = np.cumsum([n_numbers, *map(len, self._ranks.values())])
        first_feature = dict(zip(self._levels, sizes.tolist(), strict=False))
        feature = tree.feature - np.searchsorted(categorical, tree.feature).astype(np.int32)
        threshold = tree.threshold.copy()
        for node in np.flatnonzero(tree.feature < -1):
            column, grouping, low = self._splits[-2 - tree.feature[node]]
            feature[node] = first_feature[column] + grouping
            threshold[node] = self._ranks[column][grouping][low].max(initial=0) + 0.5
        return tree._replace(feature=feature, threshold=threshold)
