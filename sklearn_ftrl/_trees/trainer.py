"""A booster's rounds, and their scores."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from sklearn.base import is_classifier

from sklearn_ftrl._base.commit import shallow_copy
from sklearn_ftrl._base.learner import Plan
from sklearn_ftrl._base.metrics import is_loss
from sklearn_ftrl._base.rows import Dataset
from sklearn_ftrl._base.trainer import MAX_SCORED_TRAINING_ROWS, Scores, Trainer
from sklearn_ftrl._trees.boosting.booster import Booster


class TreeTrainer(Trainer):
    """Adds a round of trees in each step.

    ``scored`` holds the training and any validation rows, if a scorer is to be applied.
    """

    def __init__(
        self, estimator: Any, booster: Booster, scored: Sequence[Dataset | None], plan: Plan
    ) -> None:
        super().__init__(estimator, resumes=plan.resumes, stops_early=plan.stops_early)
        self.booster = booster
        self._running = [
            None
            if data is None
            else _RunningScores(estimator, booster, data, is_training=side == 0)
            for side, data in enumerate(scored)
        ]

    def step(self) -> None:
        self.booster.add_round()

    def score(self, metric: Any, *, decides: bool) -> Scores:
        booster, held_out = self.booster, self.booster.validation
        if self._running and not is_loss(metric):
            return Scores(
                *(
                    None if scores is None else scores.apply(metric)
                    for scores in self._running
                )
            )
        if held_out is None and not (self.estimator.verbose or self._running):
            return Scores(None, None)
        validation_score = None if held_out is None else -booster.mean_loss(held_out)
        return Scores(-booster.mean_loss(booster.training.shards), validation_score)

    def kept_model(self) -> dict[str, Any]:
        # At least one round, so that there are trees to look at.
        best = max(1, self.n_earlier_rounds + self.stopper.best_round)
        keeps_best = self.stops_early and not self.is_running
        forest = self.booster.forest(best if keeps_best else None)
        return {
            "_forest": forest,
            "n_iter_": forest.n_trees // forest.trees_per_round,
            "n_trees_per_iteration_": forest.trees_per_round,
            "learning_rate_": self.booster.rules.learning_rate,
        }


class _RunningScores:
    """Applies scorers to some rows, running only the trees that are new."""

    def __init__(
        self, estimator: Any, booster: Booster, data: Dataset, *, is_training: bool
    ) -> None:
        rows = data.for_scorer(is_training=is_training)
        if is_training and rows.n_rows > MAX_SCORED_TRAINING_ROWS:
            share = MAX_SCORED_TRAINING_ROWS / rows.n_rows
            is_scored = np.random.RandomState(0).random_sample(rows.n_rows) < share
            if is_classifier(estimator):  # Most scorers need every class.
                is_scored[np.unique(rows.y, return_index=True)[1]] = True
            rows = rows.take(is_scored)
        self.estimator, self.booster, self.rows = shallow_copy(estimator), booster, rows
        self.scores, self.n_rounds = np.zeros(()), 0

    def apply(self, metric: Any) -> float:
        booster, rows = self.booster, self.rows
        if not self.n_rounds:
            self.scores = booster.forest().scores(rows.X, 1)
        elif booster.n_rounds > self.n_rounds:
            self.scores = self.scores + booster.forest(first_round=self.n_rounds).scores(
                rows.X, 1
            )
        self.n_rounds = self.estimator.n_iter_ = booster.n_rounds

        def raw_scores(X: Any) -> np.ndarray:
            if X is rows.X:
                return self.scores.copy()
            return booster.forest().scores(self.estimator._to_features(X), 1)

        return float(
            self.estimator._apply_scorer(metric, {"_raw_scores": raw_scores}, rows)
        )
