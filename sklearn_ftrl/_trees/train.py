"""Training trees: the number of rounds, each of ``n_models``, and what rests on their mean."""

import math
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from sklearn_ftrl._base.evidence import measure_evidence, shrink_rounds
from sklearn_ftrl._base.history import first_curve
from sklearn_ftrl._base.metrics import is_loss
from sklearn_ftrl._base.parameters import check_integer, check_real, is_auto
from sklearn_ftrl._base.progress import Progress
from sklearn_ftrl._base.rows import Rows
from sklearn_ftrl._targets.events import Events
from sklearn_ftrl._targets.reals import Reals
from sklearn_ftrl._training import Fitted, Folds, Job, Trial
from sklearn_ftrl._trees import crossing, defaults
from sklearn_ftrl._trees.boosters import make_booster
from sklearn_ftrl._trees.forest.forest import average_forests
from sklearn_ftrl._trees.intervals import Intervals, find_quantile_shifts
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


def train(settings: TreeSettings, job: Job) -> Fitted:
    """Boost as many rounds as the parameters or the held-out rows allow."""
    if job.plan.earlier and settings.n_models > 1:
        raise ValueError(
            "warm_start cannot continue several models. Set n_models=1 to add rounds to their mean."
        )
    job.progress.n_runs = settings.n_models
    return _fit_models(settings, job, _count_rounds(settings, job), "model")


def run_trial(settings: TreeSettings, folds: Folds, whole: None) -> Trial:
    """Stop early on one fold, to learn how many rounds all the rows should get."""
    if not (jobs := folds()):
        return Trial(partial(train, settings))
    (job,) = jobs
    job.progress.n_runs, limits = 2 * settings.n_models, _count_rounds(settings, job)
    trial = _fit_models(settings, job, limits, "trial")
    # The refit takes as many more rounds as it has more rows, and fewer if the gain may be luck.
    growth, loss = job.plan.rows.n_rows / job.rows.n_rows, settings.make_loss(job.target)
    evidence, losses = math.inf, -first_curve(trial.history.validation)
    if loss.measures_evidence and is_loss(settings.metrics.first):
        n_held_out = job.plan.rows.n_rows * (1 - 1 / growth)
        evidence = measure_evidence(
            losses[0], losses.min(), n_held_out, is_log_loss=loss.is_log_likelihood
        )
    least = defaults.MIN_ROUGH_ROUNDS if loss.is_rough else 1
    kept = trial.history.choices["n_estimators"]
    found = np.broadcast_to(kept, settings.n_models).tolist()
    n_rounds = [
        min(max(shrink_rounds(n * growth, evidence), least), limit)
        for n, limit in zip(found, limits, strict=False)
    ]
    refit = partial(_fit_models, settings, n_rounds=n_rounds, name="refit", trial=trial)
    return Trial(refit, kept=trial if job.progress.was_stopped else None)


def _count_rounds(settings: TreeSettings, job: Job) -> list[int]:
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


def _fit_models(
    settings: TreeSettings,
    job: Job,
    n_rounds: list[int],
    name: str,
    trial: Fitted | None = None,
) -> Fitted:
    """Fit each model, and return their mean. The curves are the first model's, or the trial's."""
    earlier = job.plan.earlier
    models, choices, history = [], [], trial and trial.history
    known_gaps = earlier.model.gappy_features if earlier else ()
    gaps = set(known_gaps or ())
    for index, limit in enumerate(n_rounds):
        if index == (0 if earlier else settings.first_crossed_model):
            job = _add_crosses(settings, job)
        booster = make_booster(settings, job, index)
        if not (trial or index):
            warn_of_light_rows(booster.options, booster.training.weighting.totals)
        is_scored = not trial or settings.verbose
        trainer = TreeTrainer(settings, job, booster, applies_scorers=is_scored)
        trainer.run(limit, job.progress, job.fitted, name)
        models.append(trainer.kept_model())
        history = history or trainer.history()
        choices.append(describe_options(booster.options))
        choices[-1]["n_estimators"] = models[-1].n_iter
        # Several outputs may have been scaled, which a given threshold would not allow.
        if isinstance(booster.loss, HuberLoss) and booster.loss.n_outputs == 1:
            choices[-1]["huber_delta"] = booster.loss.parameter
        gaps |= set(np.flatnonzero(booster.training.has_missing).tolist())
        del booster, trainer  # The next model needs their memory.
        if job.progress.was_stopped:
            break
    forest = average_forests([model.forest for model in models])
    gaps &= set(forest.feature.tolist())
    gappy = None if known_gaps is None else tuple(sorted(gaps))
    model = replace(models[0], forest=forest, gappy_features=gappy)
    chosen = {key: _one_or_each([choice[key] for choice in choices]) for key in choices[0]}
    if isinstance(job.target, Reals):
        model, shift = _shift_quantiles(settings, job, model, trial)
        intervals = trial.model.intervals if trial else _fit_intervals(settings, job, model)
        model = replace(model, intervals=intervals)
        chosen |= shift
    elif isinstance(job.target, Events):
        model = replace(model, baseline=_fit_baseline(settings, job, model))
    features = job.features
    # Trees that are still to come may want any table.
    if features.encoder is not None and not settings.warm_start:
        encoder = features.encoder.without_unread_tables(forest.is_read(features.width))
        features = replace(features, encoder=encoder)
    assert history is not None
    history = history.with_choices(settings.automatic(chosen))
    return Fitted(features, job.target, model, history)


def _one_or_each(values: list[Any]) -> Any:
    return values if len(set(values)) > 1 else values[0]


def _add_crosses(settings: TreeSettings, job: Job) -> Job:
    """Add crosses of the columns that a pilot fit finds useful, or those of a warm start."""
    encoder, earlier = job.features.encoder, job.plan.earlier
    if encoder is None:
        return job
    if earlier is not None:
        crosses = earlier.features.encoder.crosses if earlier.features.encoder else None
    else:
        alone = replace(job, held_out=None, plan=job.plan._replace(stops_early=False))
        pilot = make_booster(settings, alone, None)
        trainer = TreeTrainer(settings, alone, pilot, applies_scorers=False)
        trainer.run(crossing.PILOT_ROUNDS, Progress.silent(), alone.fitted)
        constraints = settings.constraints(job.features.columns)
        gains = pilot.forest().feature_gains()
        crosses = crossing.choose_crosses(encoder, gains, constraints)
    if crosses is None:
        return job
    add = partial(crossing.add_crosses, crosses, encoder.is_categorical)
    features = replace(job.features, encoder=encoder.with_crosses(crosses))
    rows, held_out = job.rows.map(add), job.held_out and job.held_out.map(add)
    return replace(job, features=features, rows=rows, held_out=held_out)


def _shift_quantiles(
    settings: TreeSettings, job: Job, model: TreeModel, trial: Fitted | None
) -> tuple[TreeModel, dict[str, Any]]:
    """Return the model with ``quantile_shift`` in its bias, and that choice."""
    given = settings.given["quantile_shift"]
    shifts = trial.history.choices.get("quantile_shift", 0.0) if trial else 0.0
    if settings.given["loss"] != "quantile":
        return model, {"quantile_shift": 0.0}
    if job.plan.earlier:
        return model, {}
    if not is_auto(given):
        name = "quantile_shift, unless 'auto',"
        shifts = [check_real(name, one) for one in np.ravel(given).tolist()]
        if len(shifts) not in (1, model.n_scores):
            raise ValueError(
                f"quantile_shift needs one value or {model.n_scores}, got {shifts}."
            )
    # The last rows of a series would show its trend, which the refit learns by itself.
    elif job.plan.has_trial and job.held_out is not None and job.plan.split == "random":
        rows = job.held_out.for_scorer(is_training=False)
        scores = model.score_rows(rows, settings.n_jobs)
        quantiles = settings.make_loss(job.target).parameter
        shifts = find_quantile_shifts(rows, scores, quantiles)
    forest = replace(model.forest, bias=model.forest.bias + shifts)
    return replace(model, forest=forest), {"quantile_shift": shifts}


def _fit_intervals(settings: TreeSettings, job: Job, model: TreeModel) -> Intervals | None:
    rows, held_out = job.rows, job.held_out
    if not (isinstance(rows, Rows) and isinstance(held_out, Rows)):
        return None

    def predict(rows: Rows) -> np.ndarray:
        assert isinstance(job.target, Reals)
        return job.target.centres(model.score_rows(rows, settings.n_jobs))

    return Intervals.fit(rows, held_out, predict, job.features.encoder, job.plan.seed)


def _fit_baseline(settings: TreeSettings, job: Job, model: TreeModel) -> BaselineCurve:
    assert isinstance(job.rows, Rows)
    is_cox = settings.given["loss"] == "cox"
    fit = BaselineCurve.of_cox if is_cox else BaselineCurve.of_failure_times
    return fit(job.rows, model.score_rows(job.rows, settings.n_jobs)[:, 0])
