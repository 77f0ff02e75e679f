"""Names for a model's columns, the features derived from them, and their splits."""

from typing import Any, NamedTuple

import numpy as np

from sklearn_ftrl.data.categories import Lookup
from sklearn_ftrl.data.columns import Kind
from sklearn_ftrl.data.recipe import MAX_ONE_HOT_LEVELS
from sklearn_ftrl.explain._formats import format_value
from sklearn_ftrl.forest.tree import Tree

# Enough for any split on an indicator.
MAX_LEVELS_LISTED = MAX_ONE_HOT_LEVELS


class Side(NamedTuple):
    """The condition for one side of a split, and whether missing values take that side."""

    condition: str
    takes_missing: bool = False


class Namer:
    """Names columns one at a time, since a sparse model may have millions of columns."""

    def __init__(self, estimator: Any, feature_names: Any = None) -> None:
        if feature_names is None:
            feature_names = getattr(estimator, "feature_names_in_", None)
        elif len(feature_names := list(feature_names)) != estimator.n_features_in_:
            raise ValueError(
                f"feature_names has {len(feature_names)} names, but the model has "
                f"{estimator.n_features_in_} columns."
            )
        self._names = feature_names

    def column(self, position: int) -> str:
        """Return the name of one of the user's columns."""
        return f"x{position}" if self._names is None else str(self._names[position])


class TreeNamer(Namer):
    """Also names the features that trees read, and their splits."""

    def __init__(self, estimator: Any, feature_names: Any = None) -> None:
        super().__init__(estimator, feature_names)
        self._encoder = estimator._encoder
        self._zero_as_missing = estimator._forest.zero_as_missing
        self.missing = "0 or missing" if self._zero_as_missing else "missing"
        lookups = () if self._encoder is None else self._encoder.lookups
        derived = [(lookup, k) for lookup in lookups for k in range(lookup.values.shape[1])]
        self._derived = dict(
            enumerate(derived, estimator._forest.n_features - len(derived))
        )

    def feature(self, index: int) -> str:
        """Return the name of a numeric column, or say how a feature was derived."""
        if index not in self._derived:
            return self.column(self._source(index))
        lookup, k = self._derived[index]
        name, width = " × ".join(map(self.column, lookup.columns)), lookup.values.shape[1]
        # Only indicators are missing for an unseen level.
        if np.isnan(lookup.values[-1, k]):
            return f"{name} = {self._list_levels(lookup, lookup.values[:-1, k] == 1)}"
        if k == 0:
            return f"count({name})"
        return f"effect({name})" if width == 2 else f"effect_{k - 1}({name})"

    def sides(self, tree: Tree, node: int, digits: int) -> tuple[Side, Side]:
        """Describe the left and the right of a split."""
        feature, threshold = int(tree.feature[node]), tree.threshold[node]
        missing_left, is_derived = bool(tree.missing_left[node]), feature in self._derived
        if is_derived and (
            listed := self._sides_by_level(feature, threshold, missing_left)
        ):
            return listed
        name = self.feature(feature)
        if threshold == np.inf and not missing_left:
            return Side(f"{name} is not {self.missing}"), Side(f"{name} is {self.missing}")
        kind = Kind.NUMBERS if is_derived else self._kind(self._source(feature))
        limit = format_value(threshold, kind, digits)
        # A missing category has statistics of its own.
        may_miss = self._zero_as_missing or not is_derived
        return (
            Side(f"{name} ≤ {limit}", may_miss and missing_left),
            Side(f"{name} > {limit}", may_miss and not missing_left),
        )

    def _sides_by_level(
        self, feature: int, threshold: float, missing_left: bool
    ) -> tuple[Side, Side] | None:
        """Describe a split by the levels that go the other way from unseen ones, if few."""
        lookup, k = self._derived[feature]
        values = lookup.values[:, k].astype(np.float64)
        is_missing = np.isnan(values) | (self._zero_as_missing & (values == 0))
        goes_left = np.where(is_missing, missing_left, values <= threshold)
        is_listed = goes_left[:-1] != goes_left[-1]
        if len(lookup.columns) > 1 or not 0 < is_listed.sum() <= MAX_LEVELS_LISTED:
            return None
        name, levels = self.column(lookup.columns[0]), self._list_levels(lookup, is_listed)
        sides = Side(f"{name} = {levels}"), Side(f"{name} ≠ {levels}")
        if is_listed.sum() > 1:
            sides = Side(f"{name} in {{{levels}}}"), Side(f"{name} not in {{{levels}}}")
        return sides[::-1] if goes_left[-1] else sides

    def _list_levels(self, lookup: Lookup, is_chosen: np.ndarray) -> str:
        (position,) = lookup.columns
        (levels,) = (v.levels for v in self._encoder.vocabularies if v.column == position)
        kind = self._kind(position)
        return ", ".join(
            format_value(levels[code], kind, 17) if code < len(levels) else "missing"
            for code in lookup.keys[is_chosen]
        )

    def _source(self, feature: int) -> int:
        return feature if self._encoder is None else int(self._encoder.sources[feature, 0])

    def _kind(self, position: int) -> Kind:
        if self._encoder is None:
            return Kind.NUMBERS
        return Kind(int(self._encoder.schema.kinds[position]))
