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
    """Adds a round of trees in each step, unless the booster is ahead and has it already."""

    def __init__(
        self, settings: TreeSettings, job: Job, booster: Booster, *, is_scored: bool
    ) -> None:
        super().__init__(job.rounds(settings))
        self.booster, self._seed = booster, job.plan.seed
        self.n_free_rounds = max(1, booster.n_rounds - self.rounds.n_earlier)
        self._is_shown = is_scored and settings.verbose
        has_scorers = is_scored and self.metrics.scorers
        self._running: list[Any] = [
            data and RunningScores(job, booster, data, is_training=side == 0)
            for side, data in enumerate((job.rows, job.held_out) if has_scorers else ())
        ]

    def step(self) -> None:
        if self.booster.n_rounds == self.rounds.n_earlier + self.n_rounds:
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
        keeps_best = self.stops_early and not self.is_running
        return self.model_at(self.stopper.best_round if keeps_best else self.n_rounds)

    def model_at(self, n_rounds: int) -> TreeModel:
        # At least one round, so that there are trees to look at.
        forest = self.booster.forest(max(1, self.rounds.n_earlier + n_rounds))
        return TreeModel(forest, self.booster.options.learning_rate, self._seed)
