"""The passes of one FTRL fit: scoring them, and keeping the best."""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from sklearn_ftrl._base.learner import Plan
from sklearn_ftrl._base.rows import Dataset, Rows
from sklearn_ftrl._base.trainer import Scores, Trainer, beats
from sklearn_ftrl._linear.passes import Passes
from sklearn_ftrl._linear.state import State
from sklearn_ftrl._linear.updates import Options, PassLoss, progressive_loss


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
        train, validation = scored
        self._train: Passes | Rows = passes
        self._validation: Passes | Rows | None = None
        if not estimator._scores_by_loss():
            self._train = _rows_for_scorer(train, is_training=True)
            if validation is not None:
                self._validation = _rows_for_scorer(validation, is_training=False)
        elif validation is not None:
            self._validation = Passes.of(validation, None, estimator.n_jobs)
        self._loss: PassLoss | None = None

    def step(self) -> None:
        self._loss = self._passes.make_pass(self.state, self._options)

    def score(self) -> Scores:
        progressive, validation = progressive_loss(self.state), self._validation
        scores = -progressive.by_setting if validation is None else self._score(validation)
        best, loss = pick_best(scores), self._loss or progressive
        latest = Checkpoint(self.state, self.n_rounds, best, scores, loss)
        if not self.stops_early or self.n_rounds == 0:
            self.kept = latest
        # The untrained model is never kept, though it may tie on a score.
        elif self.n_rounds == 1 or beats(latest.score, self.kept.score):
            self.kept = latest.detach()
        # A pass has measured its own loss, so the rows need not be read again.
        if self._loss is not None and self._train is self._passes:
            train_scores = -self._loss.by_setting
        else:
            train_scores = self._score(self._train)
        return Scores(train_scores[best], None if validation is None else latest.score)

    def _score(self, rows: Passes | Rows) -> np.ndarray:
        """Return each setting's score."""
        if isinstance(rows, Passes):
            return -rows.mean_losses(self.state, self._options.class_factors)
        models = [
            {"_state": self.state, "_setting": setting, "n_iter_": self.state.n_passes}
            for setting in range(self.state.n_settings)
        ]
        return np.array([self.estimator._apply_scorer(model, rows) for model in models])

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
