"""Names for a model's columns, the features derived from them, and their splits."""

from typing import Any, NamedTuple

import numpy as np

from sklearn_ftrl._tables.blocks import Block, NumberBlock
from sklearn_ftrl._tables.calendar import Calendar
from sklearn_ftrl._tables.categories import Lookup
from sklearn_ftrl._tables.columns import Kind
from sklearn_ftrl._tables.crosses import Crosses
from sklearn_ftrl._tables.naming import Namer, format_value
from sklearn_ftrl._tables.plan import MAX_ONE_HOT_LEVELS
from sklearn_ftrl._trees.forest.tree import Tree

# Enough for any split on an indicator.
MAX_LEVELS_LISTED = MAX_ONE_HOT_LEVELS


class Side(NamedTuple):
    """The condition for one side of a split, and whether missing values take that side."""

    condition: str
    takes_missing: bool = False


class TreeNamer(Namer):
    """Also names the features that trees read, and their splits."""

    def __init__(self, estimator: Any, feature_names: Any = None) -> None:
        super().__init__(estimator, feature_names)
        self._zero_as_missing = estimator._forest.zero_as_missing
        self.missing = "0 or missing" if self._zero_as_missing else "missing"

    def feature(self, index: int) -> str:
        """Return the name of a numeric column, or say how a feature was derived."""
        block, place = self._locate(index)
        return block.feature_name(place, self)

    def _locate(self, feature: int) -> tuple[Block, int]:
        return (
            (NumberBlock((feature,)), 0)
            if self._encoder is None
            else self._encoder.locate(feature)
        )

    def sides(self, tree: Tree, node: int, digits: int) -> tuple[Side, Side]:
        """Describe the left and the right of a split."""
        feature, threshold = int(tree.feature[node]), tree.threshold[node]
        missing_left, (block, place) = bool(tree.missing_left[node]), self._locate(feature)
        is_derived = not isinstance(block, NumberBlock)
        if isinstance(block, Lookup) and block.is_rank and threshold < np.inf:
            return self._sides_by_rank(block, threshold, missing_left)
        if isinstance(block, Lookup) and (
            listed := self._sides_by_level(block, place, threshold, missing_left)
        ):
            return listed
        name = self.feature(feature)
        if threshold == np.inf and not missing_left:
            return Side(f"{name} is not {self.missing}"), Side(f"{name} is {self.missing}")
        kind = Kind.NUMBERS if is_derived else self.kind(block.columns[place])
        limit = format_value(threshold, kind, digits)
        # A missing category has statistics of its own.
        may_miss = self._zero_as_missing or isinstance(
            block, NumberBlock | Calendar | Crosses
        )
        return (
            Side(f"{name} ≤ {limit}", may_miss and missing_left),
            Side(f"{name} > {limit}", may_miss and not missing_left),
        )

    def _sides_by_rank(
        self, lookup: Lookup, threshold: float, missing_left: bool
    ) -> tuple[Side, Side]:
        ranks, (column,) = lookup.values[:-1, 0], lookup.columns
        last = np.where(ranks <= threshold, ranks, -1).argmax(axis=0, keepdims=True)
        name, level = self.column(column), self.levels(column, lookup.keys[last])
        return Side(f"{name} ≤ {level}", missing_left), Side(
            f"{name} > {level}", not missing_left
        )

    def _sides_by_level(
        self, lookup: Lookup, k: int, threshold: float, missing_left: bool
    ) -> tuple[Side, Side] | None:
        """Describe a split by the levels that go the other way from unseen ones, if few."""
        values = lookup.values[:, k].astype(np.float64)
        is_missing = np.isnan(values) | (self._zero_as_missing & (values == 0))
        goes_left = np.where(is_missing, missing_left, values <= threshold)
        is_listed = goes_left[:-1] != goes_left[-1]
        if len(lookup.columns) > 1 or not 0 < is_listed.sum() <= MAX_LEVELS_LISTED:
            return None
        name, levels = (
            self.column(lookup.columns[0]),
            self.levels(lookup.columns[0], lookup.keys[is_listed]),
        )
        sides = Side(f"{name} = {levels}"), Side(f"{name} ≠ {levels}")
        if is_listed.sum() > 1:
            sides = Side(f"{name} in {{{levels}}}"), Side(f"{name} not in {{{levels}}}")
        return sides[::-1] if goes_left[-1] else sides
