"""Every fit, from top to bottom: read, plan, split, encode and train.

Nothing here changes an estimator. `Estimator.fit` commits the result, all at once.
"""

from collections.abc import Callable
from dataclasses import replace
from functools import cache, partial
from itertools import starmap
from typing import Any

import numpy as np

from sklearn_ftrl._base.groups import warn_of_shared_groups
from sklearn_ftrl._base.history import HeldOutRows
from sklearn_ftrl._base.hold_out import HoldOut
from sklearn_ftrl._base.names import naming_errors
from sklearn_ftrl._base.parameters import draw_seed, is_auto, is_list
from sklearn_ftrl._base.progress import Progress
from sklearn_ftrl._base.rows import Dataset, Rows, class_totals, has_several_groups
from sklearn_ftrl._base.threads import count_threads
from sklearn_ftrl._base.warning import warn
from sklearn_ftrl._batches.reading import admit_fields, read_batches, start_reader
from sklearn_ftrl._batches.sources import Source
from sklearn_ftrl._features.dependence import Dependence
from sklearn_ftrl._features.features import Features
from sklearn_ftrl._features.fitting import fit_encoder
from sklearn_ftrl._features.profile import Profile
from sklearn_ftrl._features.reader import Given, Reader, warn_about
from sklearn_ftrl._features.time_order import Time, choose_time, date_columns
from sklearn_ftrl._folds import make_folds
from sklearn_ftrl._targets.classes import Classes, Labels
from sklearn_ftrl._targets.target import Target
from sklearn_ftrl._training import Family, Fitted, Job, Plan, Settings

# Signs of dependence in batches are sought in one place, from a few bytes for each cell.
MAX_INSPECTED_ROWS = 1 << 20
# With more rows than this, a different class in every row is taken for a mistake.
MAX_ROWS_OF_OWN_CLASS = 20

Input = Given | Source


def fit(
    family: Family,
    settings: Settings,
    given: Input,
    given_validation: Input | None,
    earlier: Fitted | None,
    progress: Progress,
    to_estimator: Callable[[Fitted], Any],
) -> Fitted:
    """Fit rows in memory or in batches, from scratch or on top of ``earlier``."""
    reader, rows = read_training_rows(settings, given, earlier)
    validation = read_validation_rows(settings, reader, given, given_validation)
    plan = make_plan(settings, reader, rows, earlier, has_validation=validation is not None)
    plan = plan._replace(validation=validation)

    def make_job(train: Dataset, held_out: Dataset | None, plan: Plan) -> Job:
        features, train = encode(settings, reader, train, plan)
        held_out = held_out and held_out.map(features.encode_rows)
        return Job(features, reader.target, train, held_out, plan, progress, to_estimator)

    if plan.has_trial:
        fitted = try_and_refit(family, settings, reader.target, plan, make_job)
    else:
        train, held_out = split(settings, reader.target, plan, validation)
        fitted = family.train(settings, make_job(train, held_out, plan))
    chosen = {"early_stopping": plan.stops_early, "validation_split": plan.split}
    choices = settings.automatic(chosen | fitted.features.choices())
    history = fitted.history.with_choices(choices | fitted.history.choices)
    if history.held_out is not None:
        noted = _describe_held_out(settings, plan, history.held_out, validation is not None)
        history = replace(history, held_out=noted)
    return fitted._replace(history=history)


def _describe_held_out(
    settings: Settings, plan: Plan, rows: HeldOutRows, were_given: bool
) -> HeldOutRows:
    """Note for a report how the rows were chosen."""
    rows = replace(rows, is_warm=plan.earlier is not None)
    if were_given:
        return rows
    is_found = plan.split == "last" and is_auto(settings.validation_split)
    has_groups = getattr(plan.rows, "groups", None) is not None
    groups = "" if plan.forecasts else plan.found_groups or ("given" if has_groups else "")
    split = "time" if is_found else plan.split
    return replace(rows, split=split, groups=groups, is_trial=plan.has_trial)


def try_and_refit(
    family: Family,
    settings: Settings,
    target: Target,
    plan: Plan,
    make_job: Callable[[Dataset, Dataset | None, Plan], Job],
) -> Fitted:
    """Let held-out rows choose the family's free settings, and then learn from all the rows."""
    whole = cache(partial(make_job, plan.rows, None, plan))

    def make_fold(train: Dataset, held_out: Dataset) -> Job:
        trial_plan = plan._replace(stops_early=True)
        if settings.encodes_folds:
            return make_job(train, held_out, trial_plan)
        return replace(whole(), rows=train, held_out=held_out, plan=trial_plan)

    def make_jobs() -> list[Job]:
        rows = plan.rows if settings.encodes_folds else whole().rows
        if isinstance(rows, Rows):
            rows = replace(rows, positions=np.arange(len(rows.y)))
        rule = hold_out_rule(settings, target, plan)
        folds = make_folds(
            rows, target, rule, partial(_hold_out, settings, target, plan=plan)
        )
        return list(starmap(make_fold, folds))

    trial = family.run_trial(settings, make_jobs, whole)
    return trial if isinstance(trial, Fitted) else trial(whole())


# Read


def read_training_rows(
    settings: Settings, given: Input, earlier: Fitted | None
) -> tuple[Reader, Dataset]:
    """Check the rows. A new model learns its columns and classes from them."""
    rows: Dataset
    has_offset = isinstance(given, Given) and given.offset is not None
    reader = earlier and Reader(earlier.features, earlier.target).resume(
        settings.columns, settings.target, has_offset=has_offset
    )
    if isinstance(given, Source):
        reader = reader or start_reader(settings.columns, settings.target, given)
        reader = admit_fields(reader, given)
        reader, rows = read_batches(reader, given, learns_target=earlier is None)
    else:
        if reader is None:
            reader, rows = Reader.start(settings.columns, settings.target, given)
            profile = Profile.of(rows.X, rows.weights)
            reader = reader._replace(features=replace(reader.features, profile=profile))
        else:
            rows = (reader := reader.admit(given.X)).read(given)
        rows = _finish_reading(settings, reader.target, rows, is_training=True)
    refuse_class_weight(settings, reader.target)
    return reader, rows


def read_validation_rows(
    settings: Settings, reader: Reader, training: Input, given: Input | None
) -> Dataset | None:
    if given is None:
        return None
    with naming_errors("the validation rows"):
        if isinstance(given, Source):
            return read_batches(reader, given, name="sample_weight_val")[1]
        rows = reader.read(given, name="sample_weight_val")
        rows = _finish_reading(settings, reader.target, rows, is_training=False)
    if given.groups is not None and isinstance(training, Given):
        warn_of_shared_groups(training.groups, given.groups, np.shape(given.groups)[0])
    return rows


def _finish_reading(
    settings: Settings, target: Target, rows: Rows, *, is_training: bool
) -> Rows:
    warn_about(rows)
    if settings.drops_zero_weights:
        rows = rows.without_zero_weights()
    target.check_rows(rows, is_training=is_training)
    return rows


def refuse_class_weight(settings: Settings, target: Target) -> None:
    if settings.class_weight is not None and isinstance(target, Labels):
        raise ValueError(
            "class_weight needs one class for each row, but y has several labels. Use "
            "sample_weight."
        )


# Plan


def make_plan(
    settings: Settings,
    reader: Reader,
    rows: Dataset,
    earlier: Fitted | None,
    *,
    has_validation: bool,
    seed: int | None = None,
) -> Plan:
    """Decide whether rows are held out, and how. A ``seed`` replays an earlier fit's draws."""
    if seed is None:
        seed = earlier.model.seed if earlier else draw_seed(settings.given["random_state"])
    stops_early = settings.early_stopping
    if stops_early is None:
        can_spare = settings.can_spare_rows(rows.n_rows) and has_several_groups(rows)
        stops_early = has_validation or can_spare
    split = "random" if is_auto(settings.validation_split) else settings.validation_split
    plan = Plan(rows, seed, earlier, bool(stops_early), has_trial=False, split=split)
    if not has_validation and settings.needs_trial(plan):
        plan = plan._replace(stops_early=False, has_trial=True)
    holds_out = not has_validation and (plan.stops_early or plan.has_trial)
    if earlier is None:
        _check_rows_per_class(settings, reader.target, rows.n_rows, holds_out=holds_out)
    return _follow_dependence(settings, reader, plan, holds_out=holds_out)


def _follow_dependence(
    settings: Settings, reader: Reader, plan: Plan, *, holds_out: bool
) -> Plan:
    """Return the plan with any groups, and any order in time, that the rows show."""
    rows, encoder = plan.rows, reader.features.encoder
    has_statistics = (
        encoder is not None
        and encoder.is_categorical.any()
        and not settings.encoding(reader.features.columns).is_sparse
    )
    is_grouped = getattr(rows, "groups", None) is not None
    finds_groups = (holds_out or has_statistics) and not is_grouped
    chooses_split = holds_out and is_auto(settings.validation_split)
    needs_time = holds_out and plan.split == "last"
    if not isinstance(rows, Rows) and rows.n_rows > MAX_INSPECTED_ROWS:
        time = choose_time(next(rows.collect(date_columns))) if needs_time else None
        return _with_time(plan, time)
    if not (finds_groups or chooses_split or needs_time):
        return plan
    dependence = Dependence(rows, is_labels=reader.target.is_discrete)
    fraction = settings.validation_fraction
    if chooses_split and dependence.follows_time(fraction, as_panel=not is_grouped):
        plan, needs_time = plan._replace(split="last"), True
    # A panel's later rows have the same keys, so there is no need to meet new ones.
    by_ids = bool(finds_groups and dependence.ids) and not dependence.is_panel
    if (
        finds_groups
        and (groups := dependence.find_groups(plan.seed, by_ids=by_ids)) is not None
    ):
        found = "ids" if by_ids else "copies"
        plan = plan._replace(rows=rows.with_groups(groups), found_groups=found)
    return _with_time(plan, dependence.time if needs_time else None)


def _with_time(plan: Plan, time: Time | None) -> Plan:
    if time is None:
        return plan
    return plan._replace(rows=plan.rows.map(time.attach), time_column=time.position)


def _check_rows_per_class(
    settings: Settings, target: Target, n_rows: int, *, holds_out: bool
) -> None:
    if target.n_classes == n_rows > MAX_ROWS_OF_OWN_CLASS:
        message = (
            f"y has a class for each row, {n_rows:,} in all, so it may be an id or a "
            f"quantity. Check the column, or use {settings.family_name}Regressor."
        )
        if holds_out:
            raise ValueError(message)
        warn(message)


# Split


def hold_out_rule(settings: Settings, target: Target, plan: Plan) -> HoldOut:
    fraction = settings.validation_fraction
    return HoldOut(
        fraction, plan.split, plan.seed, target.is_stratified, by_date=plan.forecasts
    )


def split(
    settings: Settings, target: Target, plan: Plan, validation: Dataset | None
) -> tuple[Dataset, Dataset | None]:
    """Return the rows to train on, and any on which each round is scored."""
    if validation is None and plan.stops_early:
        rule = hold_out_rule(settings, target, plan)
        return _hold_out(settings, target, plan.rows, rule, plan)
    if validation and (message := _find_weightless(settings, target, validation)):
        if plan.stops_early:
            raise ValueError(message)
        warn(message)
        validation = None
    return plan.rows, validation


def _hold_out(
    settings: Settings, target: Target, rows: Dataset, rule: HoldOut, plan: Plan
) -> tuple[Dataset, Dataset]:
    train, held_out = settings.split(rows, rule, plan)
    target.check_split(train)
    if message := _find_weightless(settings, target, held_out):
        raise ValueError(message)
    return train, held_out


def _find_weightless(settings: Settings, target: Target, validation: Dataset) -> str:
    """Say if the validation rows have no loss."""
    weights: Any = settings.class_weight
    listed = weights.values() if isinstance(weights, dict) else weights
    has_zero = is_list(listed) and 0 in listed
    if settings.metrics.scorers or not (has_zero and isinstance(target, Classes)):
        return ""
    totals = class_totals(validation, target.n_classes)
    if (totals * target.weigh(weights, 0 * totals)).any():
        return ""
    return (
        "class_weight gives every validation row zero weight, so they have no loss. "
        "Validate on rows of the other classes too."
    )


# Encode


def encode(
    settings: Settings, reader: Reader, train: Dataset, plan: Plan
) -> tuple[Features, Dataset]:
    """Fit the features, and return the training rows as the matrix that the family trains on.

    A warm start keeps the features that it has. No row's target is in its own features.
    """
    features, is_new = reader.features, plan.earlier is None
    if features.encoder is None:
        if is_new:
            features = replace(features, scaler=settings.fit_scaler(train, features.width))
        return features, train.map(features.encode_rows) if features.scaler else train
    encoder, train = fit_encoder(
        train,
        reader.target.fit_residuals(train, has_offset=features.columns.has_offset),
        seed=plan.seed,
        options=settings.encoding(features.columns),
        n_threads=count_threads(settings.n_jobs),
        # The trees add any crosses of numbers themselves.
        earlier=None if is_new else features.encoder.with_crosses(None),
    )
    return replace(features, encoder=encoder), train
