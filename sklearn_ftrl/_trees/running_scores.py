"""Scorers that are applied after every round, without predicting from the first tree again."""

from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np

from sklearn_ftrl._base.hold_out import first_occurrences
from sklearn_ftrl._base.matrices import Matrix
from sklearn_ftrl._base.rank_metrics import RANK_METRICS
from sklearn_ftrl._base.rows import Dataset, Rows
from sklearn_ftrl._base.trainer import MAX_SCORED_TRAINING_ROWS
from sklearn_ftrl._training import Job
from sklearn_ftrl._trees.boosting.booster import Booster
from sklearn_ftrl._trees.losses.ranking import Queries, RankingLoss
from sklearn_ftrl._trees.model import TreeModel


class RunningScores:
    """The raw scores of the training or the validation rows, or of a sample of them."""

    def __init__(
        self, job: Job, booster: Booster, data: Dataset, *, is_training: bool
    ) -> None:
        rows, n_classes = data.for_scorer(is_training=is_training), job.target.n_classes
        self._places: Any = slice(None)
        if is_training and rows.n_rows > MAX_SCORED_TRAINING_ROWS:
            share = MAX_SCORED_TRAINING_ROWS / rows.n_rows
            is_scored = np.random.RandomState(0).random_sample(rows.n_rows) < share
            if rows.groups is not None:  # A query is scored whole.
                is_scored = is_scored[first_occurrences(rows.groups)]
                is_scored[rows.groups == rows.groups[0]] = True
            if n_classes:  # Most scorers need every class.
                is_scored[np.unique(rows.y, return_index=True)[1]] = True
            rows, self._places = rows.take(is_scored), np.flatnonzero(is_scored)
        self._job, self.booster, self.rows = job, booster, rows
        self._scores, self._n_rounds = np.zeros(()), 0
        # A shard in memory has the scores already, in the user's units if there is one output.
        shards = booster.training.shards if is_training else booster.validation
        has_scores = isinstance(data, Rows) and booster.loss.n_outputs == 1
        self._shard = shards.only_shard() if shards is not None and has_scores else None
        self._has_two_classes = n_classes == 2 and 0 < rows.y.sum() < rows.n_rows

    def apply(self, metric: Any) -> float:
        rows, scores, loss = self.rows, self._catch_up(), self.booster.loss.of_scores
        if self._has_two_classes and isinstance(metric, str) and metric in RANK_METRICS:
            return RANK_METRICS[metric](scores[:, 0], rows.y, rows.weights)
        if metric is None and isinstance(
            loss, RankingLoss
        ):  # A scorer would pass no queries.
            return Queries.of(rows, loss.cutoff).ndcg(scores[:, 0].copy(), 1)
        # The scores include any offset already.
        model = ModelSoFar(self.booster, rows.X, scores)
        return self._job.score(metric, model, replace(rows, offset=None))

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


class ModelSoFar:
    """A `TreeModel` whose scores of X are known. Its forest is joined only if a scorer needs it."""

    def __init__(self, booster: Booster, X: Matrix, scores: np.ndarray) -> None:
        self._booster = booster
        self._X = X
        self._scores = scores
        self.n_iter = booster.n_rounds

    @cached_property
    def _model(self) -> TreeModel:
        return TreeModel(
            self._booster.forest(self.n_iter), self._booster.options.learning_rate
        )

    def scores(self, X: Matrix, n_jobs: int | None) -> np.ndarray:
        return self._scores.copy() if X is self._X else self._model.scores(X, n_jobs)

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        return getattr(self._model, name)
