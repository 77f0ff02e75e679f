"""The passes of one FTRL fit: scoring them, and keeping the best."""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from sklearn_ftrl._base.learner import Plan
from sklearn_ftrl._base.metrics import is_loss
from sklearn_ftrl._base.rows import Dataset, Rows
from sklearn_ftrl._base.trainer import Scores, Trainer, beats
from sklearn_ftrl._linear.passes import Passes
from sklearn_ftrl._linear.state import State
from sklearn_ftrl._linear.updates import Options, PassLoss, progressive_loss, recent_loss


class Checkpoint(NamedTuple):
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

    def detach(self) -> "Checkpoint":
        """Copy the best setting out of a state that will go on changing."""
        return self._replace(state=self.state.select(self.held_setting))


def pick_best(scores: np.ndarray) -> int:
    """Return the first highest score's position, counting NaN as lowest."""
    return int(np.argmax(np.where(np.isnan(scores), -np.inf, scores)))


class LinearTrainer(Trainer):
    """Makes a pass in each step, for every setting of a state.

    ``kept`` is the best model if stopping early, and otherwise the latest.
    """

    def __init__(
        self,
        estimator: Any,
        state: State,
        passes: Passes,
        options: Options,
        scored: tuple[Dataset, Dataset | None],
        plan: Plan,
    ) -> None:
        resumes = state.n_visits > 0
        super().__init__(estimator, resumes=resumes, stops_early=plan.stops_early)
        self.state, self._passes, self._options = state, passes, options
        self.train = scored[0]
        # The training and any validation rows: for the loss, and for scorers.
        self._passes_of: list[Passes | None] = [passes, None]
        self._rows_of: list[Rows | None] = [None, None]
        self._has_validation = scored[1] is not None
        if scored[1] is not None and any(map(is_loss, self.metrics.values())):
            self._passes_of[1] = Passes.of(scored[1], None, estimator.n_jobs)
        for side, data in enumerate(() if estimator._scores_by_loss() else scored):
            self._rows_of[side] = (
                None if data is None else _rows_for_scorer(data, is_training=side == 0)
            )
        self._loss: PassLoss | None = None

    def step(self) -> None:
        self._loss = self._passes.make_pass(self.state, self._options)

    def score(self, metric: Any, *, decides: bool) -> Scores:
        validation = self._score(metric, 1) if self._has_validation else None
        if decides:
            self._keep(validation)
        # A pass has measured its own loss, so the rows need not be read again.
        train = (
            -self._loss.by_setting
            if self._loss and is_loss(metric)
            else self._score(metric, 0)
        )
        return Scores(
            train[self._best], None if validation is None else float(validation[self._best])
        )

    def _keep(self, validation_scores: np.ndarray | None) -> None:
        progressive = progressive_loss(self.state)
        # Only rows in their given order have a recent part.
        losses = (
            progressive.by_setting if self.estimator.shuffle else recent_loss(self.state)
        )
        scores = -losses if validation_scores is None else validation_scores
        self._best = pick_best(scores)
        latest = Checkpoint(
            self.state, self.n_rounds, self._best, scores, self._loss or progressive
        )
        if not self.stops_early or self.n_rounds == 0:
            self.kept = latest
        # The untrained model is never kept, though it may tie on a score.
        elif self.n_rounds == 1 or beats(latest.score, self.kept.score):
            self.kept = latest.detach()

    def _score(self, metric: Any, side: int) -> np.ndarray:
        """Return each setting's score on the training (0) or validation (1) rows."""
        if is_loss(metric) and (passes := self._passes_of[side]):
            return -passes.mean_losses(self.state, self._options.class_factors)
        models = [
            {"_state": self.state, "_setting": setting, "n_iter_": self.state.n_passes}
            for setting in range(self.state.n_settings)
        ]
        return np.array(
            [
                self.estimator._apply_scorer(metric, model, self._rows_of[side])
                for model in models
            ]
        )

    def kept_model(self) -> dict[str, Any]:
        # A callback's model must not change with the passes to come.
        kept = self.kept.detach() if self.is_running else self.kept
        return {
            "_state": kept.state,
            "_setting": kept.held_setting,
            "n_iter_": self.n_earlier_rounds + kept.n_passes,
        }


def _rows_for_scorer(data: Dataset, *, is_training: bool) -> Rows:
    rows = data.for_scorer(is_training=is_training)
    # Held-out rows are marked by weights, which not every scorer takes.
    return replace(rows, weights=None) if np.all(rows.weights == 1) else rows
