"""Scorers that are applied after every round, without predicting from the first tree again."""

from typing import Any

import numpy as np

from sklearn_ftrl._base.commit import shallow_copy
from sklearn_ftrl._base.hold_out import first_occurrences
from sklearn_ftrl._base.rank_metrics import RANK_METRICS
from sklearn_ftrl._base.rows import Dataset, Rows
from sklearn_ftrl._base.trainer import MAX_SCORED_TRAINING_ROWS
from sklearn_ftrl._trees.boosting.booster import Booster


class RunningScores:
    """The raw scores of the training or the validation rows, or of a sample of them."""

    def __init__(
        self, estimator: Any, booster: Booster, data: Dataset, *, is_training: bool
    ) -> None:
        rows = data.for_scorer(is_training=is_training)
        self._places: Any = slice(None)
        if is_training and rows.n_rows > MAX_SCORED_TRAINING_ROWS:
            share = MAX_SCORED_TRAINING_ROWS / rows.n_rows
            is_scored = np.random.RandomState(0).random_sample(rows.n_rows) < share
            if rows.groups is not None:  # A query is scored whole.
                is_scored = is_scored[first_occurrences(rows.groups)]
                is_scored[rows.groups == rows.groups[0]] = True
            if estimator._n_classes:  # Most scorers need every class.
                is_scored[np.unique(rows.y, return_index=True)[1]] = True
            rows, self._places = rows.take(is_scored), np.flatnonzero(is_scored)
        self.estimator, self.booster, self.rows = shallow_copy(estimator), booster, rows
        self._scores, self._n_rounds = np.zeros(()), 0
        # A shard in memory has the scores already, in the user's units if there is one output.
        shards = booster.training.shards if is_training else booster.validation
        has_scores = isinstance(data, Rows) and booster.loss.n_outputs == 1
        self._shard = shards.only_shard() if shards is not None and has_scores else None
        self._has_two_classes = estimator._n_classes == 2 and 0 < rows.y.sum() < rows.n_rows

    def apply(self, metric: Any) -> float:
        rows, scores = self.rows, self._catch_up()
        if self._has_two_classes and isinstance(metric, str) and metric in RANK_METRICS:
            return RANK_METRICS[metric](scores[:, 0], rows.y, rows.weights)

        def score_rows(X: Any, offset: Any) -> np.ndarray:
            if X is rows.X:
                return scores.copy()
            raw = self.booster.forest().scores(self.estimator._to_features(X), 1)
            return (
                raw
                if offset is None
                else raw + self.estimator._read_offset(offset, len(raw))
            )

        self.estimator.n_iter_ = self.booster.n_rounds
        return float(self.estimator._apply_scorer(metric, {"_scores": score_rows}, rows))

    def _catch_up(self) -> np.ndarray:
        """Return the (n_rows, n_outputs) scores, running only the trees that are new."""
        if self._shard is not None:
            return self._shard.scores[0][self._places, None]
        booster, X = self.booster, self.rows.X
        if not self._n_rounds:
            self._scores = booster.forest().scores(X, 1)
            self._scores += 0 if self.rows.offset is None else self.rows.offset
        elif booster.n_rounds > self._n_rounds:
            self._scores = self._scores + booster.forest(first_round=self._n_rounds).scores(
                X, 1
            )
        self._n_rounds = booster.n_rounds
        return self._scores
