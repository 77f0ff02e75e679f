"""Training FTRL in passes over all the rows, for one setting or for a grid of them."""

import math
from dataclasses import replace
from functools import partial, reduce
from typing import Any

import numpy as np

from sklearn_ftrl._base.evidence import CHANCE_EVIDENCE, measure_evidence
from sklearn_ftrl._base.rows import Rows
from sklearn_ftrl._linear import start
from sklearn_ftrl._linear.first_rows import deciding_rows
from sklearn_ftrl._linear.model import Candidates, LinearModel, loss_of
from sklearn_ftrl._linear.passes import Passes
from sklearn_ftrl._linear.settings import LinearSettings
from sklearn_ftrl._linear.shards import LinearShard
from sklearn_ftrl._linear.start import FirstRowsSummary
from sklearn_ftrl._linear.state import State
from sklearn_ftrl._linear.trainer import KeptPass, LinearTrainer
from sklearn_ftrl._linear.updates import Options, progressive_loss
from sklearn_ftrl._targets.links import LOG
from sklearn_ftrl._targets.target import Target
from sklearn_ftrl._training import Fitted, Folds, Job, Trial


def train(settings: LinearSettings, job: Job, passes: Passes | None = None) -> Fitted:
    """Make the passes, from a new start or on top of the setting that predicts."""
    passes, earlier = passes or _schedule(settings, job), job.plan.earlier
    options = settings.options(job.target, job.plan.rows)
    if earlier and (resumed := earlier.model.resume(settings)).n_visits:
        state = resumed.select(earlier.model.setting)
        state = state if state.can_learn_in_place else state.copy()
    else:
        job = replace(job, plan=job.plan._replace(earlier=None))
        state = _choose_start(settings, job, passes, options, job.plan.stops_early)
    trainer = LinearTrainer(settings, job, state, passes, options)
    n_passes = _count_passes(settings, job, passes)
    trainer.run(n_passes, job.progress, job.fitted)
    if settings.is_grid and job.held_out is not None and not job.plan.stops_early:
        trainer.kept = trainer.kept.detach()
    return _finish(settings, job, trainer, n_passes)


def run_trial(settings: LinearSettings, folds: Folds, whole: Job) -> Trial:
    """Pick a grid's winner on held-out rows, unless the progressive loss can do that."""
    passes = _schedule(settings, whole)
    n_passes = _count_passes(settings, whole, passes)
    # The progressive loss cannot replace a scorer, and is unbiased only on unseen rows.
    repeats_rows = n_passes > 1 or passes.n_visits > passes.n_distinct_rows
    needs_rows = repeats_rows or settings.metrics.scorers or settings.early_stopping
    jobs = folds() if needs_rows else []
    if not jobs:
        return Trial(partial(train, settings, passes=passes))
    stops_early = settings.early_stopping is not False
    job = replace(jobs[0], plan=whole.plan._replace(stops_early=stops_early, earlier=None))
    options = settings.options(job.target, job.plan.rows)
    state = _choose_start(settings, whole, passes, options, keeps_copies=True)
    trainer = LinearTrainer(settings, job, state, _schedule(settings, job), options)
    trainer.run(n_passes, job.progress, job.fitted)

    def refit(whole: Job) -> Fitted:
        trainer.kept = _retrain(trainer.kept, passes, options)
        return _finish(settings, replace(whole, plan=job.plan), trainer, n_passes)

    return Trial(refit)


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
    settings: LinearSettings, job: Job, passes: Passes, options: Options, keeps_copies: bool
) -> State:
    """Return an untrained state, with a lower rate if a trial pass finds the rows to be noise."""
    summary, n_rows = _summarise(settings, job, passes, options), passes.n_distinct_rows
    begin = partial(
        new_state, settings, job.target, n_features=job.features.width, seed=job.plan.seed
    )
    is_free = settings.has_auto_rate and settings.max_iter is None and settings.shuffle
    if is_free and _is_tall(settings, job, passes) and job.target.n_classes > 2:
        summary = summary._replace(rate_factor=start.TALL_SOFTMAX_FACTOR)
    is_testable = n_rows >= start.MIN_TESTED_ROWS
    is_tested = is_free and is_testable and passes.n_visits < start.MAX_TESTED_VISITS
    for factor in (summary.rate_factor, *start.LOWER_RATE_FACTORS) if is_tested else ():
        summary = summary._replace(rate_factor=factor)
        passes.make_pass(trial := begin(summary), options)
        loss = progressive_loss(trial)
        losses = loss.at_start, loss.by_setting.min()
        evidence = measure_evidence(*losses, n_rows, is_log_loss=job.target.is_discrete)
        if evidence > CHANCE_EVIDENCE:
            break
    return begin(summary, keeps_copies=keeps_copies)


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


def _retrain(winner: KeptPass, passes: Passes, options: Options) -> KeptPass:
    """Train the winning setting from scratch, for as many passes as it won with."""
    found = winner.state
    rule = found.rule.select(winner.held_setting)
    state = State.start(found.loss, rule, found.n_features, found.start_scores)
    state.auto_rate, state.seed = found.auto_rate, found.seed
    for _ in range(winner.n_passes):
        passes.make_pass(state, options)
    return winner._replace(state=state)


def _finish(
    settings: LinearSettings, job: Job, trainer: LinearTrainer, n_passes: int
) -> Fitted:
    model, kept, earlier = trainer.kept_model(), trainer.kept, job.plan.earlier
    n_earlier = earlier.model.n_samples_seen if earlier else 0
    model.n_samples_seen = n_earlier + job.plan.rows.n_rows
    model.warn_of_divergence(kept.loss, kept.setting, job.features.columns.owner)
    chosen: dict[str, Any] = {"max_iter": n_passes, "scale": settings.scales}
    chosen["learning_rate"] = model.learning_rate
    if settings.is_grid:
        candidates = earlier and earlier.model.candidates
        model.candidates = candidates or Candidates(trainer.state.rule, kept.setting_scores)
        # The search is repeated with its rates written out.
        rates = list(dict.fromkeys(model.candidates.rule.learning_rate))
        chosen |= {"learning_rate": rates, "early_stopping": job.plan.stops_early}
    is_balanced = settings.fit_intercept and settings.shuffle
    if is_balanced and job.target.link is LOG and job.features.columns.has_offset:
        _balance_totals(model, job)
    return job.fitted(model, trainer.history().with_choices(settings.automatic(chosen)))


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
