"""Fitted trees, and what was learned from them."""

from dataclasses import dataclass

import numpy as np

from sklearn_ftrl._base.matrices import Matrix
from sklearn_ftrl._base.persistence import MAX_SEED, require
from sklearn_ftrl._base.rows import Rows
from sklearn_ftrl._base.threads import count_threads
from sklearn_ftrl._features.features import Features
from sklearn_ftrl._features.kinds.lookup import KeyedTables
from sklearn_ftrl._targets.reals import Reals
from sklearn_ftrl._targets.target import Target
from sklearn_ftrl._trees.forest.forest import Forest
from sklearn_ftrl._trees.intervals import Intervals
from sklearn_ftrl._trees.survival_curves import BaselineCurve

# Below this, prediction is serial, and asking for the number of cores would only cost.
MIN_ROWS_FOR_THREADS = 512


def threads_for(X: Matrix, n_jobs: int | None) -> int:
    return 1 if X.shape[0] < MIN_ROWS_FOR_THREADS else count_threads(n_jobs)


@dataclass(frozen=True, eq=False)
class TreeModel:
    """A forest, with a regressor's ``intervals`` or a survival model's ``baseline``.

    ``gappy_features`` are those in use that had missing values in training, if that is known.
    ``why_no_intervals`` completes "This model has no intervals, since ...".
    """

    forest: Forest
    learning_rate: float
    seed: int = 0
    gappy_features: tuple[int, ...] | None = None
    intervals: Intervals | None = None
    baseline: BaselineCurve | None = None
    why_no_intervals: str = ""

    @property
    def n_iter(self) -> int:
        return self.forest.n_trees // self.forest.trees_per_round

    @property
    def n_features(self) -> int:
        return self.forest.n_features

    @property
    def n_scores(self) -> int:
        return self.forest.n_scores

    def scores(self, X: Matrix, n_jobs: int | None) -> np.ndarray:
        return self.forest.scores(X, threads_for(X, n_jobs))

    def keyed_scores(
        self, X: np.ndarray, keyed: KeyedTables, n_jobs: int | None
    ) -> np.ndarray:
        return self.forest.keyed_scores(X, keyed, threads_for(X, n_jobs))

    def importances(self) -> tuple[np.ndarray, np.ndarray] | None:
        """Return the features that are split on, and the total gain of each, if it is known."""
        if not self.forest.has_statistics:
            return None
        features = np.flatnonzero(self.forest.is_read(self.n_features))
        return features, self.forest.feature_gains()[features]

    def score_rows(self, rows: Rows, n_jobs: int | None) -> np.ndarray:
        """Return the raw scores of encoded rows, with their offset."""
        scores = self.scores(rows.X, n_jobs)
        return scores if rows.offset is None else scores + rows.offset

    def check(self, features: Features, target: Target) -> None:
        """Refuse a stored model that does not fit its features and target."""
        require(0 <= self.seed <= MAX_SEED, "the seed is out of range")
        if self.intervals is not None:
            n_outputs = len(target.central_outputs) if isinstance(target, Reals) else 0
            self.intervals.check(features.encoder, features.columns.count, n_outputs)
