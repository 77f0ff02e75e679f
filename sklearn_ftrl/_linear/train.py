"""Training FTRL in passes over all the rows, for one setting or for a grid of them."""

import math
from collections.abc import Callable
from dataclasses import replace
from functools import partial, reduce
from typing import Any

import numpy as np

from sklearn_ftrl._base.history import History
from sklearn_ftrl._base.progress import Progress
from sklearn_ftrl._base.rows import Rows
from sklearn_ftrl._linear import start
from sklearn_ftrl._linear.first_rows import deciding_rows
from sklearn_ftrl._linear.model import Candidates, LinearModel, loss_of
from sklearn_ftrl._linear.passes import Passes
from sklearn_ftrl._linear.settings import LinearSettings
from sklearn_ftrl._linear.shards import LinearShard
from sklearn_ftrl._linear.start import FirstRowsSummary
from sklearn_ftrl._linear.state import Rule, State
from sklearn_ftrl._linear.trainer import KeptPass, LinearFolds, LinearTrainer
from sklearn_ftrl._linear.updates import Options
from sklearn_ftrl._targets.links import LOG
from sklearn_ftrl._targets.target import Target
from sklearn_ftrl._training import Fitted, Folds, Job, Trial


def train(
    settings: LinearSettings,
    job: Job,
    passes: Passes | None = None,
    found: LinearFolds | None = None,
) -> Fitted:
    """Make the passes, from a new start or on top of the setting that predicts.

    A trial may have ``found`` the rate and the number of passes.
    """
    passes, earlier = passes or _schedule(settings, job), job.plan.earlier
    options = settings.options(job.target, job.plan.rows)
    n_passes = found.best_pass if found else _count_passes(settings, job, passes)
    if earlier and (resumed := earlier.model.resume(settings)).n_visits:
        state = resumed.select(earlier.model.setting)
        state = state if state.can_learn_in_place else state.copy()
    else:
        job = replace(job, plan=job.plan._replace(earlier=None))
        factor = start.TRIED_RATE_FACTORS[found.best_setting] if found else 1.0
        state = _choose_start(settings, job, passes, options, job.plan.stops_early, factor)
    trainer = LinearTrainer(settings, job, state, passes, options)
    trainer.run(n_passes, job.progress, job.fitted)
    if settings.is_grid and job.held_out is not None and not job.plan.stops_early:
        trainer.kept = trainer.kept.detach()
    model, history = trainer.kept_model(), trainer.history()
    if settings.is_grid:
        candidates = job.plan.earlier and job.plan.earlier.model.candidates
        model.candidates = candidates or Candidates(state.rule, trainer.kept.setting_scores)
    if found:
        tried = found.history()
        history = replace(history, validation=tried.validation, held_out=tried.held_out)
    return _finish(settings, job, model, trainer.kept, history, n_passes)


def run_trial(
    settings: LinearSettings, folds: Folds, get_whole: Callable[[], Job]
) -> Trial:
    """Cross-validate the rates, or a grid's settings unless the progressive loss can pick one."""
    whole = get_whole()
    passes = _schedule(settings, whole)
    n_passes = _count_passes(settings, whole, passes)
    # The progressive loss cannot replace a scorer, and is unbiased only on unseen rows.
    repeats_rows = n_passes > 1 or passes.n_visits > passes.n_distinct_rows
    needs_rows = repeats_rows or settings.metrics.scorers or settings.early_stopping
    if not (jobs := folds() if needs_rows else []):
        return partial(train, settings, passes=passes)
    options = settings.options(whole.target, whole.plan.rows)
    first = _choose_start(settings, whole, passes, options, keeps_copies=True)
    if not settings.is_grid:
        rule = first.rule.with_rates(
            [first.auto_rate * f for f in start.TRIED_RATE_FACTORS]
        )
        first = _restart(first, rule)
    plan = whole.plan._replace(
        stops_early=settings.early_stopping is not False, earlier=None
    )
    states = [first, *(_restart(first, first.rule) for _ in jobs[1:])]
    trainers = [
        LinearTrainer(
            settings, replace(job, plan=plan), state, _schedule(settings, job), options
        )
        for job, state in zip(jobs, states, strict=True)
    ]
    trial = LinearFolds(trainers, is_by_time=plan.split == "last")
    trial.run(
        n_passes, whole.progress if settings.is_grid else Progress.silent(), whole.fitted
    )
    if not settings.is_grid:
        return partial(train, settings, passes=passes, found=trial)

    def refit(whole: Job) -> Fitted:
        state = _restart(first, first.rule.select(trial.best_setting))
        for _ in range(trial.best_pass):
            loss = passes.make_pass(state, options)
        model = LinearModel(state, 0, trial.best_pass)
        model.candidates = Candidates(first.rule, trial.setting_scores)
        kept = KeptPass(state, trial.best_pass, 0, trial.setting_scores, loss)
        return _finish(
            settings, replace(whole, plan=plan), model, kept, trial.history(), n_passes
        )

    return refit


def _schedule(settings: LinearSettings, job: Job) -> Passes:
    return Passes.of(job.rows, job.plan.seed if settings.shuffle else None, settings.n_jobs)


def _count_passes(settings: LinearSettings, job: Job, passes: Passes) -> int:
    is_tall = _is_tall(settings, job, passes)
    return settings.max_iter or start.choose_passes(passes.n_visits, is_tall=is_tall)


def _is_tall(settings: LinearSettings, job: Job, passes: Passes) -> bool:
    needed = start.TALL_ROWS_PER_FEATURE * job.features.width
    return settings.shuffle and passes.n_distinct_rows >= needed


def new_state(
    settings: LinearSettings,
    target: Target,
    summary: FirstRowsSummary,
    n_features: int,
    seed: int,
    keeps_copies: bool = False,
) -> State:
    """Return an untrained state, with the start and the rate that a summary of rows gives."""
    loss = loss_of(target)
    scores, auto_rate = start.choose_start(
        summary, loss, target, fit_intercept=settings.fit_intercept
    )
    # Keeping a best pass takes a copy of its setting, and another while it is replaced.
    n_copies = 2 * keeps_copies
    state = State.start(loss, settings.rule(auto_rate), n_features, scores, n_copies)
    return replace(state, auto_rate=auto_rate, seed=seed)


def _choose_start(
    settings: LinearSettings,
    job: Job,
    passes: Passes,
    options: Options,
    keeps_copies: bool,
    rate_factor: float = 1.0,
) -> State:
    if settings.is_free and _is_tall(settings, job, passes) and job.target.n_classes > 2:
        rate_factor *= start.TALL_SOFTMAX_FACTOR
    summary = _summarise(settings, job, passes, options)._replace(rate_factor=rate_factor)
    width = job.features.width
    return new_state(settings, job.target, summary, width, job.plan.seed, keeps_copies)


def _summarise(
    settings: LinearSettings, job: Job, passes: Passes, options: Options
) -> FirstRowsSummary:
    if settings.scales and not settings.shuffle:
        return FirstRowsSummary.of_stream(deciding_rows(job.rows), options.class_factors)
    loss = None if isinstance(job.rows, Rows) else loss_of(job.target)
    summaries = passes.shards.ask(LinearShard.summarise, options.class_factors, loss)
    # Rows in a given order start from the first row alone, however they are batched.
    if not settings.shuffle:
        return next(summaries)
    return reduce(FirstRowsSummary.merge, summaries)


def _restart(like: State, rule: Rule) -> State:
    """Return an untrained state for a rule, with another's start."""
    state = State.start(like.loss, rule, like.n_features, like.start_scores)
    return replace(state, auto_rate=like.auto_rate, seed=like.seed)


def _finish(
    settings: LinearSettings,
    job: Job,
    model: LinearModel,
    kept: KeptPass,
    history: History,
    n_passes: int,
) -> Fitted:
    earlier = job.plan.earlier
    n_earlier = earlier.model.n_samples_seen if earlier else 0
    model.n_samples_seen = n_earlier + job.plan.rows.n_rows
    model.warn_of_divergence(kept.loss, kept.setting, job.features.columns.owner)
    chosen: dict[str, Any] = {"max_iter": n_passes, "scale": settings.scales}
    chosen["learning_rate"] = model.learning_rate
    if settings.is_grid:
        assert model.candidates is not None
        # The search is repeated with its rates written out.
        rates = list(dict.fromkeys(model.candidates.rule.learning_rate))
        chosen |= {"learning_rate": rates, "early_stopping": job.plan.stops_early}
    is_balanced = settings.fit_intercept and settings.shuffle
    if is_balanced and job.target.link is LOG and job.features.columns.has_offset:
        _balance_totals(model, job)
    return job.fitted(model, history.with_choices(settings.automatic(chosen)))


def _balance_totals(model: LinearModel, job: Job) -> None:
    """The last rows leave the intercept a few percent off, and prices must add up."""
    small = LinearModel(model.state.compact(), model.setting)
    totals = job.rows.collect(partial(_count_totals, small))
    observed, expected = map(math.fsum, zip(*totals, strict=True))
    if observed > 0 and 0 < expected < math.inf:
        scores = model.state.start_scores + math.log(observed / expected)
        model.state = replace(model.state, start_scores=scores)


def _count_totals(model: LinearModel, rows: Rows) -> tuple[float, float]:
    """Return the weighted sums of the counts and of their predictions."""
    weights = np.ones(len(rows.y)) if rows.weights is None else rows.weights
    means = LOG.invert(model.scores(rows.X, 1) + rows.offset)[:, 0]
    return math.fsum(weights * rows.y), math.fsum(weights * means)
