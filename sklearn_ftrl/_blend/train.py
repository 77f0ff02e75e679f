"""Training a blend: each round tries one more member, and weighs them all again."""

import time
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from sklearn_ftrl._base.history import History
from sklearn_ftrl._base.persistence import fields_of
from sklearn_ftrl._base.trainer import Scores, Trainer
from sklearn_ftrl._blend.members import Candidates, Tried
from sklearn_ftrl._blend.model import BlendFeatures, BlendModel, Member
from sklearn_ftrl._blend.settings import BlendSettings
from sklearn_ftrl._blend.weights import HeldOutLoss
from sklearn_ftrl._features.table import TableFeatures
from sklearn_ftrl._targets.reals import Reals
from sklearn_ftrl._training import Fitted, Folds, Job, Trial
from sklearn_ftrl._trees import train as trees
from sklearn_ftrl._trees.calibration import calibrate
from sklearn_ftrl._trees.trend import choose_trend

# A member that gets less than this share of the first one's time would be too weak to help.
MIN_TIME_SHARE = 0.5
# Refits are cut short only if they overrun the time limit by this share of it.
GRACE = 0.1


def run_trial(
    settings: BlendSettings, make_folds: Folds, whole: Callable[[], Job]
) -> Trial:
    if not (folds := make_folds()):
        return partial(train, settings)
    return _blend(settings, folds, whole())


def train(settings: BlendSettings, job: Job) -> Fitted:
    """Weigh the members on the given validation rows. With none to hold out, fit trees alone."""
    if job.held_out is not None:
        return _blend(settings, [job], job)
    start = time.monotonic()
    alone = trees.train(settings, job)
    assert isinstance(alone.features, TableFeatures)
    member = Member(
        "trees", 1.0, None, time.monotonic() - start, alone.features, alone.model
    )
    why = alone.model.why_no_intervals and "it had too few rows to hold any out. Add rows."
    model = BlendModel((member,), job.features.width, job.plan.seed, why_no_intervals=why)
    return _fitted(job, model, alone.history)


def _blend(settings: BlendSettings, folds: list[Job], whole: Job) -> Fitted:
    trend = choose_trend(settings, folds).given["linear_features"]
    settings.given = {**settings.given, "linear_features": trend}
    trainer = BlendTrainer(settings, folds, whole)
    trainer.run(len(trainer.names), whole.progress, partial(_fitted, whole))
    return _fitted(whole, trainer.kept_model(), trainer.history())


def _fitted(job: Job, model: BlendModel, history: History) -> Fitted:
    return Fitted(BlendFeatures(**fields_of(job.features)), job.target, model, history)


class BlendTrainer(Trainer):
    """Scores are those of the held-out rows, under the weights that they have chosen."""

    def __init__(self, settings: BlendSettings, folds: list[Job], whole: Job) -> None:
        self._settings, self._whole = settings, whole
        self._candidates = Candidates(settings, folds, whole)
        self.names, self._held_out = self._candidates.names(), self._candidates.held_out()
        self._loss = HeldOutLoss(settings, whole, self._held_out.rows)
        n_held_out = sum(fold.rounds(settings).n_held_out for fold in folds)
        rounds = whole.rounds(settings)._replace(n_held_out=n_held_out, n_folds=len(folds))
        super().__init__(rounds._replace(stops_early=False))
        self._tried: list[Tried] = []
        self._seconds: list[float] = []
        self._weights = np.empty(0)
        self._refitted: dict[int, tuple[Fitted, float]] = {}

    def step(self) -> None:
        start = time.monotonic()
        name = self.names[self.n_rounds]
        self._tried.append(self._candidates.try_member(name, self._spare_seconds()))
        self._seconds.append(time.monotonic() - start)
        self._weights = self._loss.find_weights([tried.scores for tried in self._tried])
        self.scores["loss"][0] = Scores(None, -self._candidates.constant_loss)

    def _spare_seconds(self) -> float:
        """Return the time that is left, beside what the refits will take."""
        costs = zip(self._weights, self._tried, self._seconds, strict=True)
        reserved = sum(
            seconds * tried.refit_cost for weight, tried, seconds in costs if weight
        )
        return self._settings.deadline - time.monotonic() - reserved

    def has_converged(self) -> bool:
        needed = MIN_TIME_SHARE * self._seconds[0] * (1 + self._tried[0].refit_cost)
        if self.n_rounds < len(self.names) and self._spare_seconds() < needed:
            self.cap = "time"
        return bool(self.cap)

    def _blended(self) -> Any:
        return sum(
            w * tried.scores for w, tried in zip(self._weights, self._tried, strict=True)
        )

    def score(self, metric: Any, *, decides: bool) -> Scores:
        return Scores(None, -self._loss(self._blended()) if self._tried else np.nan)

    def kept_model(self) -> BlendModel:
        whole, members = self._whole, tuple(map(self._member, range(self.n_rounds)))
        model = BlendModel(members, whole.features.width, whole.plan.seed)
        if isinstance(whole.target, Reals):
            held_out = self._held_out._replace(scores=self._blended())
            model, _ = calibrate(self._settings, whole, model, held_out)
        return model

    def _member(self, index: int) -> Member:
        tried, weight = self._tried[index], float(self._weights[index])
        member = Member(
            self.names[index], weight, self._loss(tried.scores), self._seconds[index]
        )
        if not weight:
            return member
        if index not in self._refitted:
            start, settings = time.monotonic(), self._settings
            fitted = tried.refit(
                settings.deadline + GRACE * (settings.given["time_limit"] or 0)
            )
            self._refitted[index] = fitted, time.monotonic() - start
        (features, _, model, _), seconds = self._refitted[index]
        assert isinstance(features, TableFeatures)
        return replace(
            member, seconds=member.seconds + seconds, features=features, model=model
        )
