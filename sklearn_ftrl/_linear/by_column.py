"""The weights as a user reads them: in the columns' units, and never in a misleading order.

Tools such as ``SelectFromModel`` take weight i for that of column i, if the two are equal in
number. That can happen by chance, when some columns have several features and others have none.
"""

from typing import NamedTuple

import numpy as np

from sklearn_ftrl._features.encoder import TableEncoder
from sklearn_ftrl._features.features import Features
from sklearn_ftrl._features.naming import Namer
from sklearn_ftrl._linear.model import LinearModel


class Arrangement(NamedTuple):
    """Shown weight i belongs to ``columns[i]``, and is that of ``features[i]`` less ``bases[i]``.

    A feature of -1 has weight 0.
    """

    columns: np.ndarray
    features: np.ndarray
    bases: np.ndarray

    @classmethod
    def of(cls, encoder: TableEncoder | None) -> "Arrangement | None":
        """Return None if the weights can be shown as they are."""
        if encoder is None or len(encoder.sources) != encoder.schema.width:
            return None
        columns, sources = np.arange(len(encoder.sources)), encoder.sources[:, 0]
        if (sources == columns).all():
            return None
        # The second of two levels is measured against the first.
        pairs = [block.columns[0] for block in encoder.blocks if block.is_two_indicators]
        counts = np.bincount(sources, minlength=len(columns))
        features = np.full(len(columns), -1)
        features[sources] = columns
        if (counts <= 1 + np.isin(columns, pairs)).all():
            return cls(columns, features, np.where(counts == 2, features - 1, -1))
        # Otherwise each ignored column adds a weight of 0, so that the numbers differ.
        features = np.append(columns, features[counts == 0])
        return cls(
            np.append(sources, columns[counts == 0]), features, np.full(len(features), -1)
        )

    def apply(
        self, weights: np.ndarray, intercepts: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return (n_shown, n_outputs) weights and the intercepts of the same model."""
        weights = np.vstack([weights, np.zeros_like(intercepts)])
        bases = weights[self.bases]
        return weights[self.features] - bases, intercepts + bases.sum(axis=0)

    def rename(self, names: np.ndarray, namer: Namer) -> np.ndarray:
        ignored = np.array([f"{namer.column(c)} (ignored)" for c in self.columns], object)
        return np.where(self.features < 0, ignored, names[self.features])


def in_column_units(
    features: Features, model: LinearModel
) -> tuple[np.ndarray, np.ndarray]:
    """Return the (n_features, n_outputs) weights and the intercepts, with any scaling folded in."""
    weights, intercepts = model.weights(), model.intercepts()
    if features.number_scaler is not None:
        weights, intercepts = features.number_scaler.in_column_units(weights, intercepts)
    arrangement = Arrangement.of(features.encoder)
    return arrangement.apply(weights, intercepts) if arrangement else (weights, intercepts)
