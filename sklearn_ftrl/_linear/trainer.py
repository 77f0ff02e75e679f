"""The passes of one FTRL fit: scoring them, and keeping the best."""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from sklearn_ftrl._base.cross_validation import Pooling
from sklearn_ftrl._base.metrics import is_loss
from sklearn_ftrl._base.rows import Dataset, Rows
from sklearn_ftrl._base.trainer import Scores, Trainer, beats
from sklearn_ftrl._linear.model import LinearModel, pick_best
from sklearn_ftrl._linear.passes import Passes
from sklearn_ftrl._linear.settings import LinearSettings
from sklearn_ftrl._linear.state import State
from sklearn_ftrl._linear.updates import Options, PassLoss, progressive_loss, recent_loss
from sklearn_ftrl._training import Job


class KeptPass(NamedTuple):
    """The model after a pass."""

    state: State
    n_passes: int
    setting: int  # The best of the settings that were trained.
    # (n_settings,): what it was chosen by, validation scores or negated progressive losses.
    setting_scores: np.ndarray
    loss: PassLoss

    @property
    def held_setting(self) -> int:
        """Where the state holds the best setting, which may be its only one."""
        return self.setting if self.state.n_settings > 1 else 0

    @property
    def score(self) -> float:
        return float(self.setting_scores[self.setting])

    def detach(self) -> "KeptPass":
        """Copy the best setting out of a state that will go on changing."""
        return self._replace(state=self.state.select(self.held_setting))


class LinearTrainer(Trainer):
    """Makes a pass in each step, for every setting of a state.

    ``kept`` is the best model if stopping early, and otherwise the latest.
    """

    def __init__(
        self,
        settings: LinearSettings,
        job: Job,
        state: State,
        passes: Passes,
        options: Options,
    ) -> None:
        super().__init__(job.rounds(settings))
        self.state, self._job, self._options = state, job, options
        self._passes, self._shuffles = passes, settings.shuffle
        self._loss: PassLoss | None = None
        # The training and any validation rows: for the loss, and for scorers.
        self._passes_of: list[Passes | None] = [passes, None]
        if job.held_out is not None and self.metrics.has_loss:
            self._passes_of[1] = Passes.of(job.held_out, None, settings.n_jobs)
        self._rows_of: list[Any] = [
            data and _rows_for_scorer(data, is_training=data is job.rows)
            for data in ((job.rows, job.held_out) if self.metrics.scorers else ())
        ]

    def step(self) -> None:
        self._loss = self._passes.make_pass(self.state, self._options)

    def score(self, metric: Any, *, decides: bool) -> Scores:
        train, validation = self.score_settings(metric)
        if decides:
            self._keep(validation)
        best = self._best
        return Scores(train[best], None if validation is None else float(validation[best]))

    def score_settings(self, metric: Any) -> tuple[np.ndarray, np.ndarray | None]:
        """Return each setting's training and validation scores."""
        # A pass has measured its own loss, so the rows need not be read again.
        loss = self._loss if is_loss(metric) else None
        train = -loss.by_setting if loss else self._score(metric, 0)
        return train, self._score(metric, 1) if self._job.held_out else None

    def _keep(self, validation_scores: np.ndarray | None) -> None:
        progressive = progressive_loss(self.state)
        # Only rows in their given order have a recent part.
        losses = progressive.by_setting if self._shuffles else recent_loss(self.state)
        scores = -losses if validation_scores is None else validation_scores
        self._best = pick_best(scores)
        loss = self._loss or progressive
        latest = KeptPass(self.state, self.n_rounds, self._best, scores, loss)
        if not self.stops_early or self.n_rounds == 0:
            self.kept = latest
        # The untrained model is never kept, though it may tie on a score.
        elif self.n_rounds == 1 or beats(latest.score, self.kept.score):
            self.kept = latest.detach()

    def _score(self, metric: Any, side: int) -> np.ndarray:
        """Return each setting's score on the training (0) or validation (1) rows."""
        if is_loss(metric) and (passes := self._passes_of[side]):
            return -passes.mean_losses(self.state, self._options.class_factors)
        state, rows = self.state, self._rows_of[side]
        models = (LinearModel(state, k, state.n_passes) for k in range(state.n_settings))
        return np.array([self._job.score(metric, model, rows) for model in models])

    def kept_model(self) -> LinearModel:
        # A callback's model must not change with the passes to come.
        kept = self.kept.detach() if self.is_running else self.kept
        n_iter = self.rounds.n_earlier + kept.n_passes
        return LinearModel(kept.state, kept.held_setting, n_iter)


class LinearFolds(Trainer):
    """Makes a pass in every fold, and notes the setting and the pass of the best pooled score."""

    def __init__(self, folds: list[LinearTrainer], *, is_by_time: bool) -> None:
        self._folds = folds
        self._pooling = Pooling([fold.rounds.n_held_out for fold in folds], is_by_time)
        super().__init__(self._pooling.rounds(folds[0].rounds))
        self.best_pass, self.setting_scores = 0, np.empty(0)

    @property
    def best_setting(self) -> int:
        return pick_best(self.setting_scores)

    def step(self) -> None:
        for fold in self._folds:
            fold.step()

    def score(self, metric: Any, *, decides: bool) -> Scores:
        sides = zip(*(fold.score_settings(metric) for fold in self._folds), strict=True)
        train, validation = sides
        if decides:
            self._choose(validation)
        means = (
            self._pooling.mean(side)[self._latest_best] for side in (train, validation)
        )
        return Scores(*map(float, means))

    def _choose(self, by_fold: tuple[Any, ...]) -> None:
        if self.n_rounds == 0:
            self._first_scores = by_fold
        scores = self._pooling.deciding(by_fold, self._first_scores)
        self._latest_best = pick_best(scores)
        self._latest_score = float(scores[self._latest_best])
        # The untrained model is never kept, though it may tie on a score.
        is_free = self.stops_early and self.n_rounds > 1
        if not is_free or beats(self._latest_score, self.setting_scores[self.best_setting]):
            self.best_pass, self.setting_scores = self.n_rounds, scores

    def watch(self, scores: Scores) -> None:
        super().watch(scores._replace(validation=self._latest_score))

    def kept_model(self) -> LinearModel:
        state = self._folds[0].state.select(self._latest_best)
        return LinearModel(state, 0, self.n_rounds)


def _rows_for_scorer(data: Dataset, *, is_training: bool) -> Rows:
    rows = data.for_scorer(is_training=is_training)
    # Held-out rows are marked by weights, which not every scorer takes.
    return replace(rows, weights=None) if np.all(rows.weights == 1) else rows
