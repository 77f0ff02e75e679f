"""A booster's rounds, and their scores."""

from collections.abc import Sequence
from typing import Any

from sklearn_ftrl._base.learner import Plan
from sklearn_ftrl._base.metrics import is_loss
from sklearn_ftrl._base.rows import Dataset
from sklearn_ftrl._base.trainer import Scores, Trainer
from sklearn_ftrl._trees.boosting.booster import Booster
from sklearn_ftrl._trees.running_scores import RunningScores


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
            else RunningScores(estimator, booster, data, is_training=side == 0)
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
