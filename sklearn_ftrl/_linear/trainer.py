"""The passes of one FTRL fit: scoring them, reporting them and keeping the best."""

from typing import Any, NamedTuple

import numpy as np

from sklearn_ftrl._base.learner import Learner, Rows
from sklearn_ftrl._base.progress import Progress
from sklearn_ftrl._linear.passes import (
    Options,
    PassLoss,
    evaluate,
    learn_pass,
    progressive_loss,
)
from sklearn_ftrl._linear.state import State
from sklearn_ftrl._linear.visits import InOrder, Schedule


class Checkpoint(NamedTuple):
    """The model after a pass.

    Attributes
    ----------
    setting
        The best of the settings that were trained.
    setting_scores : (n_settings,)
        What it was chosen by: validation scores, or else negated progressive losses.
    """

    state: State
    n_passes: int
    setting: int
    setting_scores: np.ndarray
    loss: PassLoss

    @property
    def held_setting(self) -> int:
        """Where the state holds the best setting, which may be its only one."""
        return self.setting if self.state.n_settings > 1 else 0

    def attributes(self) -> dict[str, Any]:
        """Return the attributes of an estimator that holds this model."""
        return {
            "_state": self.state,
            "_setting": self.held_setting,
            "n_iter_": self.n_passes,
        }

    def detach(self) -> "Checkpoint":
        """Copy the best setting out of a state that will go on changing."""
        return self._replace(state=self.state.select(self.held_setting))


def pick_best(scores: np.ndarray) -> int:
    """Return the first highest score's position, counting NaN as lowest."""
    return int(np.argmax(np.where(np.isnan(scores), -np.inf, scores)))


class Passes:
    """Train a state for an estimator's ``max_iter`` passes, or until it stops early."""

    def __init__(
        self,
        estimator: Learner,
        state: State,
        training: Rows,
        validation: Rows | None,
        options: Options,
    ) -> None:
        self.estimator, self.state, self.options = estimator, state, options
        self.training, self.validation = training, validation
        self.history = estimator._new_history()

    def run(self, schedule: Schedule, max_iter: int, *, stops_early: bool) -> Checkpoint:
        """Make the passes; return the best if ``stops_early``, and otherwise the last."""
        kept = self._record(0, None)
        if self._validation_lacks_weight(kept):
            raise ValueError("class_weight gives every validation row zero weight.")
        with Progress(
            self.estimator, max_iter, lambda: kept.detach().attributes(),
            **self._callback_data(),
        ) as progress:  # fmt: skip
            for n_passes in range(1, max_iter + 1):
                progress.begin_round()
                latest = self._record(n_passes, self._learn(schedule))
                if not stops_early:
                    kept = latest
                # The untrained model is never kept, though it may tie on a score.
                elif n_passes == 1 or _beats(latest, kept):
                    kept = latest.detach()
                is_cancelled = progress.end_round(
                    loss=latest.loss.by_setting[latest.setting]
                )
                if is_cancelled or (stops_early and self.history.has_stalled):
                    break
        return kept

    def _validation_lacks_weight(self, first: Checkpoint) -> bool:
        """A mean loss over no weight is NaN, by which no pass would beat another."""
        return (
            self.validation is not None
            and self.options.class_factors is not None
            and self.estimator._scores_by_loss()
            and bool(np.isnan(first.setting_scores).all())
        )

    def _callback_data(self) -> dict[str, Any]:
        X, y, weights = self.training
        return {"X": X, "y": y, "sample_weight": weights}

    def _learn(self, schedule: Schedule) -> PassLoss:
        return make_pass(self.state, schedule, self.options)

    def _record(self, n_passes: int, loss: PassLoss | None) -> Checkpoint:
        """Score the model as it stands, given the loss of the pass just made."""
        if self.validation is None:
            scores = -progressive_loss(self.state).by_setting
        else:
            scores = self._score(self.validation)
        best = pick_best(scores)
        if loss is not None and self.estimator._scores_by_loss():
            train_scores = -loss.by_setting
        else:
            train_scores = self._score(self.training)
        self.history.record(
            train_scores[best], None if self.validation is None else scores[best]
        )
        return Checkpoint(
            self.state, n_passes, best, scores, loss or progressive_loss(self.state)
        )

    def _score(self, rows: Rows) -> np.ndarray:
        """Return each setting's score."""
        if self.estimator._scores_by_loss():
            return -evaluate(self.state, InOrder(*rows), self.options.class_factors)
        if rows.weights is not None and not rows.weights.all():
            rows = rows.take(rows.weights > 0)
        # Held-out rows are marked by weights, which not every scorer takes.
        if rows.weights is not None and (rows.weights == 1).all():
            rows = rows._replace(weights=None)
        models = [
            {"_state": self.state, "_setting": setting, "n_iter_": self.state.n_passes}
            for setting in range(self.state.n_settings)
        ]
        return np.array([self.estimator._score_snapshot(model, rows) for model in models])


def make_pass(state: State, schedule: Schedule, options: Options) -> PassLoss:
    """Make a pass of `fit`, whose rows are new only to an untrained model."""
    loss = learn_pass(state, schedule, options, is_fresh=state.n_visits == 0)
    state.n_passes += 1
    return loss


def _beats(latest: Checkpoint, kept: Checkpoint) -> bool:
    scores = [
        checkpoint.setting_scores[checkpoint.setting] for checkpoint in (kept, latest)
    ]
    return pick_best(np.array(scores)) == 1
