"""Training trees: each of ``n_models``, and what rests on their mean."""

import math
import time
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from sklearn.exceptions import ConvergenceWarning

from sklearn_ftrl._base.history import History
from sklearn_ftrl._base.parameters import check_integer
from sklearn_ftrl._base.rows import Rows
from sklearn_ftrl._base.warning import warn
from sklearn_ftrl._targets.events import Events
from sklearn_ftrl._targets.reals import Reals
from sklearn_ftrl._training import Fitted, Job
from sklearn_ftrl._trees import defaults
from sklearn_ftrl._trees.boosters import make_booster
from sklearn_ftrl._trees.boosting.booster import Booster
from sklearn_ftrl._trees.calibration import HeldOutScores, calibrate
from sklearn_ftrl._trees.crossing import with_crosses
from sklearn_ftrl._trees.forest.forest import average_forests
from sklearn_ftrl._trees.losses.regression import HuberLoss
from sklearn_ftrl._trees.model import TreeModel
from sklearn_ftrl._trees.parameters import (
    describe_options,
    parameters_of_model,
    warn_of_light_rows,
)
from sklearn_ftrl._trees.settings import TreeSettings
from sklearn_ftrl._trees.survival_curves import BaselineCurve
from sklearn_ftrl._trees.trainer import TreeTrainer


class Member(NamedTuple):
    """One of ``n_models``, what it chose, and its features that had gaps in training."""

    model: TreeModel
    choices: dict[str, Any]
    gaps: set[int]

    @classmethod
    def of(cls, booster: Booster, model: TreeModel) -> "Member":
        choices = describe_options(booster.options) | {"n_estimators": model.n_iter}
        # Several outputs may have been scaled, which a given threshold would not allow.
        if isinstance(loss := booster.loss.of_scores, HuberLoss) and loss.n_outputs == 1:
            choices["huber_delta"] = loss.parameter
        return cls(
            model, choices, set(np.flatnonzero(booster.training.has_missing).tolist())
        )


class Found(NamedTuple):
    """What a trial leaves for the refit. ``begun`` holds its first model, if that has begun."""

    n_rounds: list[int]
    histories: list[History]
    held_out: HeldOutScores | None
    begun: list[Booster]


def train(settings: TreeSettings, job: Job, found: Found | None = None) -> Fitted:
    """Boost as many rounds as the parameters, the held-out rows or a trial allow."""
    earlier = job.plan.earlier
    if earlier and settings.n_models > 1:
        raise ValueError(
            "warm_start cannot continue several models. Set n_models=1 to add rounds to their mean."
        )
    if found is None:
        job.progress.n_runs = settings.n_models
    members, histories = [], [*found.histories] if found else []
    for index, limit in enumerate(found.n_rounds if found else count_rounds(settings, job)):
        if index == (0 if earlier else settings.first_crossed_model):
            job = with_crosses(settings, job)
        booster = found.begun.pop() if found and found.begun else None
        booster = booster or make_booster(settings, job, index)
        if not index:
            warn_of_light_rows(booster.options, booster.training.weighting.totals)
        trainer = TreeTrainer(settings, job, booster, is_scored=not found)
        deadline = share_time(settings, 1 / (settings.n_models - index))
        trainer.run(
            limit, job.progress, job.fitted, "refit" if found else "model", deadline
        )
        members.append(Member.of(booster, trainer.kept_model()))
        histories.append(trainer.history())
        del booster, trainer  # The next model needs their memory.
        if job.progress.was_stopped:
            break
    return combine(settings, job, members, histories, found.held_out if found else None)


def count_rounds(settings: TreeSettings, job: Job) -> list[int]:
    """Return the most rounds that this fit may add to each model."""
    plan = job.plan
    n_earlier = plan.earlier.model.n_iter if plan.earlier else 0
    if settings.chooses_rounds:
        is_slow = settings.make_loss(job.target).is_slow
        limit = defaults.auto_rounds(
            plan.rows.n_rows, stops_early=plan.stops_early, is_slow=is_slow
        )
        return settings.n_models * [max(0, limit - (0 if plan.stops_early else n_earlier))]
    name = "n_estimators, with warm_start," if plan.earlier else "n_estimators"
    models = (parameters_of_model(settings.given, k) for k in range(settings.n_models))
    given = [parameters["n_estimators"] for parameters in models]
    return [check_integer(name, n, at_least=max(1, n_earlier)) - n_earlier for n in given]


def share_time(settings: TreeSettings, share: float) -> float:
    """Return the deadline of a step that may take a share of the time that is left."""
    now = time.monotonic()
    return (
        now + share * (settings.deadline - now)
        if settings.deadline < math.inf
        else math.inf
    )


def combine(
    settings: TreeSettings,
    job: Job,
    members: list[Member],
    histories: list[History],
    held_out: HeldOutScores | None,
) -> Fitted:
    """Return the members' mean, with the curves of the first history."""
    earlier, features = job.plan.earlier, job.features
    forest = average_forests([member.model.forest for member in members])
    gaps = earlier.model.gappy_features if earlier else ()
    if gaps is not None:
        met = set(gaps).union(*(member.gaps for member in members))
        gaps = tuple(sorted(met & set(forest.feature.tolist())))
    model = replace(members[0].model, forest=forest, gappy_features=gaps)
    chosen = {
        name: _one_or_each([member.choices[name] for member in members])
        for name in members[0].choices
    }
    if not earlier:
        chosen["linear_features"] = None
    if isinstance(job.target, Reals):
        if held_out is None and job.held_out is not None:
            held_out = HeldOutScores.of([job], [forest], settings.n_jobs)
        model, lines = calibrate(settings, job, model, held_out)
        chosen |= lines
    elif isinstance(job.target, Events):
        model = replace(model, baseline=fit_baseline(settings, job, model))
    # Trees that are still to come may want any table.
    if features.encoder is not None and not settings.warm_start:
        encoder = features.encoder.without_unread_tables(forest.is_read(features.width))
        features = replace(features, encoder=encoder)
    choices, cap = settings.automatic(chosen), max(history.cap for history in histories)
    if settings.found_trend:
        choices["linear_features"] = settings.given["linear_features"]
    if cap == "time":
        choices |= {"n_estimators": chosen["n_estimators"], "time_limit": None}
        warn(
            f"The fit reached time_limit={settings.given['time_limit']:g} while it was still "
            f"improving, and kept {model.n_iter:,} rounds. The model is usable; more time would "
            "train it further.",
            ConvergenceWarning,
        )
    history = replace(histories[0], cap=cap).with_choices(choices)
    return Fitted(features, job.target, model, history)


def _one_or_each(values: list[Any]) -> Any:
    return values if len(set(values)) > 1 else values[0]


def fit_baseline(settings: TreeSettings, job: Job, model: TreeModel) -> BaselineCurve:
    assert isinstance(job.rows, Rows)
    is_cox = settings.given["loss"] == "cox"
    fit = BaselineCurve.of_cox if is_cox else BaselineCurve.of_failure_times
    return fit(job.rows, model.score_rows(job.rows, settings.n_jobs)[:, 0])
