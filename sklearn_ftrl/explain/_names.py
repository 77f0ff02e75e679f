"""Names for a model's columns, the features derived from them, and their splits."""

from typing import Any

import numpy as np

from sklearn_ftrl._features.blocks import Block, NumberBlock, Side, Split
from sklearn_ftrl._features.naming import Namer, format_value
from sklearn_ftrl._features.read.columns import Kind
from sklearn_ftrl._trees.forest.tree import Tree


class TreeNamer(Namer):
    """Also names the features that trees read, and their splits."""

    def __init__(self, estimator: Any, feature_names: Any = None) -> None:
        super().__init__(estimator._features, feature_names)
        self._zero_as_missing = estimator._model.forest.zero_as_missing
        self.missing = "0 or missing" if self._zero_as_missing else "missing"
        self._gappy_features = estimator._model.gappy_features

    def feature(self, index: int) -> str:
        """Return the name of a numeric column, or say how a feature was derived."""
        block, place = self._locate(index)
        return block.feature_name(place, self)

    def _locate(self, feature: int) -> tuple[Block, int]:
        if self._encoder is None:
            return NumberBlock((feature,)), 0
        return self._encoder.locate(feature)

    def sides(self, tree: Tree, node: int, digits: int) -> tuple[Side, Side]:
        """Describe the left and the right of a split."""
        feature, threshold = int(tree.feature[node]), tree.threshold[node]
        had_gaps = self._gappy_features is None or feature in self._gappy_features
        split = Split(
            threshold, bool(tree.missing_left[node]), had_gaps, self._zero_as_missing
        )
        block, place = self._locate(feature)
        if sides := block.describe_split(place, split, self):
            return sides
        name = block.feature_name(place, self)
        if threshold == np.inf and not split.missing_left:
            return Side(f"{name} is not {self.missing}"), Side(f"{name} is {self.missing}")
        if not (block.passes_gaps or self._zero_as_missing):
            split = split._replace(had_gaps=False)
        kind = Kind.NUMBERS if block.is_derived else self.kind(block.columns[place])
        return split.sides(name, format_value(threshold, kind, digits))
