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

# Enough for any split on an indicator. Of more levels, a few are named and the rest counted.
MAX_LEVELS_LISTED, N_EXAMPLE_LEVELS = MAX_ONE_HOT_LEVELS, 3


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
        self._gappy_features = estimator._gappy_features

    def feature(self, index: int) -> str:
        """Return the name of a numeric column, or say how a feature was derived."""
        block, place = self._locate(index)
        return block.feature_name(place, self)

    def _had_gaps(self, feature: int) -> bool:
        return self._gappy_features is None or feature in self._gappy_features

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
            return self._sides_by_rank(
                block, threshold, missing_left, self._had_gaps(feature)
            )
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
        may_miss &= self._had_gaps(feature)
        return (
            Side(f"{name} ≤ {limit}", may_miss and missing_left),
            Side(f"{name} > {limit}", may_miss and not missing_left),
        )

    def _sides_by_rank(
        self, lookup: Lookup, threshold: float, missing_left: bool, had_gaps: bool
    ) -> tuple[Side, Side]:
        ranks, (column,) = lookup.values[:-1, 0], lookup.columns
        last = np.where(ranks <= threshold, ranks, -1).argmax(axis=0, keepdims=True)
        name, level = self.column(column), self.levels(column, lookup.keys[last])
        return Side(f"{name} ≤ {level}", had_gaps and missing_left), Side(
            f"{name} > {level}", had_gaps and not missing_left
        )

    def _sides_by_level(
        self, lookup: Lookup, k: int, threshold: float, missing_left: bool
    ) -> tuple[Side, Side] | None:
        """Describe a split by the levels that go the other way from unseen ones."""
        values = lookup.values[:, k].astype(np.float64)
        is_missing = np.isnan(values) | (self._zero_as_missing & (values == 0))
        goes_left = np.where(is_missing, missing_left, values <= threshold)
        listed = np.flatnonzero(goes_left[:-1] != goes_left[-1])
        is_count = k < lookup.has_count and not lookup.is_indicators
        is_few = len(listed) <= (
            MAX_LEVELS_LISTED if len(lookup.columns) == 1 else N_EXAMPLE_LEVELS
        )
        if is_count and not (len(listed) and is_few):
            return None  # A count reads well as it is.
        name = " × ".join(map(self.column, lookup.columns))
        if not len(listed):
            sides = Side(f"{name} at no known level"), Side(f"{name} at any level")
        elif len(listed) == 1:
            level = self._name_keys(lookup, listed)
            sides = Side(f"{name} = {level}"), Side(f"{name} ≠ {level}")
        else:
            levels = self._name_keys(lookup, listed)
            if not is_few:  # The most frequent serve as examples.
                counts = lookup.values[listed, 0] * lookup.has_count
                examples = listed[np.argsort(-counts, kind="stable")[:N_EXAMPLE_LEVELS]]
                levels = self._name_keys(lookup, examples)
                levels += f" and {len(listed) - len(examples):,} more"
            sides = Side(f"{name} in {{{levels}}}"), Side(f"{name} not in {{{levels}}}")
        return sides[::-1] if goes_left[-1] else sides

    def _name_keys(self, lookup: Lookup, places: np.ndarray) -> str:
        keys, (first, *others) = lookup.keys[places[:MAX_LEVELS_LISTED]], lookup.columns
        if not others:
            return self.levels(first, keys)
        assert self._encoder is not None
        (n_codes,) = (
            v.n_codes for v in self._encoder.vocabularies if v.column == others[0]
        )
        pairs = zip(*np.divmod(keys[:, None], n_codes), strict=True)
        return ", ".join(
            f"{self.levels(first, a)} × {self.levels(others[0], b)}" for a, b in pairs
        )
