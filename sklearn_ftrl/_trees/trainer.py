"""A booster's rounds, and their scores."""

from typing import Any

from sklearn_ftrl._base.metrics import is_loss
from sklearn_ftrl._base.trainer import Scores, Trainer
from sklearn_ftrl._training import Job
from sklearn_ftrl._trees.boosting.booster import Booster
from sklearn_ftrl._trees.model import TreeModel
from sklearn_ftrl._trees.running_scores import RunningScores
from sklearn_ftrl._trees.settings import TreeSettings


class TreeTrainer(Trainer):
    """Adds a round of trees in each step."""

    def __init__(
        self, settings: TreeSettings, job: Job, booster: Booster, *, applies_scorers: bool
    ) -> None:
        super().__init__(job.rounds(settings))
        self.booster, self._seed, self._is_shown = booster, job.plan.seed, settings.verbose
        is_scored = applies_scorers and self.metrics.scorers
        self._running: list[Any] = [
            data and RunningScores(job, booster, data, is_training=side == 0)
            for side, data in enumerate((job.rows, job.held_out) if is_scored else ())
        ]

    def step(self) -> None:
        self.booster.add_round()

    def score(self, metric: Any, *, decides: bool) -> Scores:
        booster, held_out = self.booster, self.booster.validation
        if self._running and not is_loss(metric):
            return Scores(*(side and side.apply(metric) for side in self._running))
        if held_out is None and not (self._is_shown or self._running):
            return Scores(None, None)
        validation_score = None if held_out is None else -booster.mean_loss(held_out)
        return Scores(-booster.mean_loss(booster.training.shards), validation_score)

    def kept_model(self) -> TreeModel:
        # At least one round, so that there are trees to look at.
        best = max(1, self.rounds.n_earlier + self.stopper.best_round)
        keeps_best = self.stops_early and not self.is_running
        forest = self.booster.forest(best if keeps_best else None)
        return TreeModel(forest, self.booster.options.learning_rate, self._seed)
