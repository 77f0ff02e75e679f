"""The trial of a default fit: cross-validation finds the number of rounds for all the rows."""

from collections.abc import Callable
from functools import partial

import numpy as np

from sklearn_ftrl._base.cross_validation import CrossValidation
from sklearn_ftrl._base.history import History
from sklearn_ftrl._base.metrics import is_loss
from sklearn_ftrl._base.rows import Rows
from sklearn_ftrl._base.threads import count_threads
from sklearn_ftrl._targets.reals import Reals
from sklearn_ftrl._training import Fitted, Folds, Job, Trial
from sklearn_ftrl._trees import defaults
from sklearn_ftrl._trees.boosters import make_booster
from sklearn_ftrl._trees.calibration import HeldOutScores
from sklearn_ftrl._trees.crossing import with_crosses
from sklearn_ftrl._trees.forest.forest import average_forests
from sklearn_ftrl._trees.settings import TreeSettings
from sklearn_ftrl._trees.train import (
    Found,
    Member,
    combine,
    count_rounds,
    share_time,
    train,
)
from sklearn_ftrl._trees.trainer import TreeTrainer
from sklearn_ftrl._trees.trend import choose_trend

# Rounds tie if their log-likelihoods of all the held-out rows differ by less than this.
TIED_LOG_LIKELIHOOD = 0.5
# Between these numbers of values, whole fits run side by side. Below, they would mostly wait
# for Python's lock; above, threads share each tree well, and one fit's memory is enough.
MIN_SIDE_BY_SIDE_VALUES, MAX_SIDE_BY_SIDE_VALUES = 20_000, 5_000_000


def run_trial(settings: TreeSettings, make_folds: Folds, whole: Callable[[], Job]) -> Trial:
    """Cross-validate each of ``n_models``, and return the refit that they ask for."""
    if not (jobs := make_folds()):
        return partial(train, settings)
    settings = choose_trend(settings, jobs)
    found = find_rounds(
        settings, jobs, whole, scores_folds=isinstance(jobs[0].target, Reals)
    )
    return found if isinstance(found, Fitted) else partial(train, settings, found=found)


def find_rounds(
    settings: TreeSettings,
    jobs: list[Job],
    whole: Callable[[], Job] | None,
    *,
    scores_folds: bool,
) -> Found | Fitted:
    """Return the first fold's model if a callback stops the trial.

    Given the job of the ``whole``, the refit may begin beside the folds.
    """
    progress, limits = jobs[0].progress, count_rounds(settings, jobs[0])
    most = defaults.most_trial_rounds(jobs[0].plan.rows.n_rows)
    progress.n_runs = 2 * settings.n_models
    # The refit takes as many more rounds as it has more rows.
    growth = refit_growth(jobs)
    n_threads = (
        count_threads(settings.n_jobs) if _runs_side_by_side(settings, jobs[0]) else 1
    )
    is_plain = settings.n_models == 1 and settings.first_crossed_model is None
    can_begin = whole is not None and n_threads > 1 and is_plain
    n_jobs = max(1, n_threads // (len(jobs) + can_begin)) if n_threads > 1 else None
    begun = [make_booster(settings, whole(), 0, n_jobs)] if whole and can_begin else []
    # In rounds of one fold, which have fewer rows.
    refit_cost = 0 if begun else settings.n_models * growth**2

    def scale(n_rounds: int, index: int) -> int:
        return min(max(1, round(growth * n_rounds)), limits[index])

    def keep_up(best_round: int) -> None:
        while begun[0].n_rounds < scale(best_round, 0):
            begun[0].add_round()

    members: list[list[Member]] = []
    histories: list[History] = []
    n_rounds: list[int] = []
    for index, limit in enumerate(limits):
        if index == settings.first_crossed_model:
            jobs = [with_crosses(settings, job) for job in jobs]
        folds = [
            TreeTrainer(
                settings, job, make_booster(settings, job, index, n_jobs), is_scored=True
            )
            for job in jobs
        ]
        trial = CrossValidation(
            folds, is_by_time=jobs[0].plan.split == "last", model_at=folds[0].model_at,
            n_threads=n_threads, alongside=keep_up if begun else None, follows_bests=True,
        )  # fmt: skip
        if defaults.has_many_classes(jobs[0].target.n_classes, jobs[0].features.width):
            trial.stopper.least_share = defaults.MANY_CLASSES_LEAST_GAIN
        share = len(jobs) / (len(jobs) * (settings.n_models - index) + refit_cost)
        trial.run(
            min(limit, most), progress, jobs[0].fitted, "trial", share_time(settings, share)
        )
        histories.append(trial.history())
        best = _choose_round(trial, jobs[0])
        # Folds that were still improving at their limit are far from overfitting.
        n_rounds.append(scale(best * (2 if trial.cap == "rounds" else 1), index))
        # The folds stand in for the refit, so they get as nearly its rounds as they have.
        kept = best if progress.was_stopped else min(n_rounds[-1], trial.n_rounds)
        members.append([Member.of(fold.booster, fold.model_at(kept)) for fold in folds])
        del folds, trial  # The next model needs their memory.
        if progress.was_stopped:
            return combine(
                settings, jobs[0], [each[0] for each in members], histories, None
            )
    held_out = _score_held_out(settings, jobs, members) if scores_folds else None
    return Found(n_rounds, histories, held_out, begun)


def _choose_round(trial: CrossValidation, job: Job) -> int:
    """Return the best round or, by log loss, the earliest that ties with it.

    On a few rows that curve is long and flat, and its late rounds are too sure of themselves.
    """
    scores, best = np.array(trial.stopper.scores), trial.stopper.best_round
    if not (job.target.is_discrete and is_loss(trial.metrics.first)):
        return best
    slack = TIED_LOG_LIKELIHOOD / trial.rounds.n_held_out
    return int(np.argmax(scores >= scores[best] - slack))


def refit_growth(jobs: list[Job]) -> float:
    """Return how many times as many rows the refit has as an average fold."""
    return jobs[0].plan.rows.n_rows * len(jobs) / sum(job.rows.n_rows for job in jobs)


def scored_folds(jobs: list[Job]) -> list[Job]:
    """Of windows with no dates, the latest is most like later rows."""
    plan = jobs[0].plan
    return jobs[:1] if plan.split == "last" and not plan.forecasts else jobs


def _score_held_out(
    settings: TreeSettings, jobs: list[Job], members: list[list[Member]]
) -> HeldOutScores:
    folds = scored_folds(jobs)
    forests = [
        average_forests([by_fold[fold].model.forest for by_fold in members])
        for fold in range(len(folds))
    ]
    return HeldOutScores.of(folds, forests, settings.n_jobs)


def _runs_side_by_side(settings: TreeSettings, job: Job) -> bool:
    """The user's own loss or scorer may not be safe on threads."""
    if callable(settings.given["loss"]) or settings.metrics.scorers:
        return False
    rows = job.rows
    return (
        isinstance(rows, Rows)
        and MIN_SIDE_BY_SIDE_VALUES <= rows.X.size <= MAX_SIDE_BY_SIDE_VALUES
    )
