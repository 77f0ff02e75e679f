"""The parameter ``linear_features``: its columns, and the scaling of their values."""

import math
from collections.abc import Mapping
from functools import partial
from typing import Any

import numpy as np

from sklearn_ftrl._base.parameters import check_real, is_auto
from sklearn_ftrl._base.rows import Rows
from sklearn_ftrl._features.kinds.far_dates import usual_range
from sklearn_ftrl._features.kinds.numbers import NumberRange
from sklearn_ftrl._features.marks import find_column, mark_columns, refuse_ambiguous_marks
from sklearn_ftrl._features.read.clocks import DAY
from sklearn_ftrl._features.read.columns import Kind
from sklearn_ftrl._features.read.frames import name_column
from sklearn_ftrl._features.summary import MAX_DRAWN_ROWS
from sklearn_ftrl._targets.links import IDENTITY
from sklearn_ftrl._targets.reals import Reals
from sklearn_ftrl._training import Job
from sklearn_ftrl._trees.forest.lines import LARGEST, Lines, compound, take_columns

NAME = "linear_features"
# Parameters that linear leaves cannot follow, and the values that they need.
NEEDED = {"monotonic_cst": None, "interaction_cst": None, "l1_regularization": 0}


def find_conflict(given: Mapping[str, Any]) -> str:
    """Return the setting that linear leaves need, if the parameters lack one."""
    for name, value in NEEDED.items():
        if not (given[name] is None if value is None else given[name] == value):
            return f"{name}={value}"
    if str(given.get("multiclass_strategy", "auto")) not in ("auto", "full_hessian"):
        return "multiclass_strategy='auto'"
    return "l2_regularization above 0" * (
        0 in np.ravel(given["l2_regularization"]).tolist()
    )


def fit_lines(given: Mapping[str, Any], job: Job) -> Lines | None:
    """Return the lines that the parameter asks for, or those of a warm start."""
    reaches = _read_reaches(given[NAME], job)
    encoder, names = job.features.encoder, job.features.columns.names
    positions = np.array(sorted(reaches), np.int64)
    features, is_date = positions, np.zeros(len(positions), bool)
    if encoder is not None:
        for position in positions[encoder.is_categorical[positions]].tolist():
            raise ValueError(
                f"{name_column(names, position)} is in {NAME}, but holds neither numbers nor "
                "dates. Convert it, or unlist it."
            )
        features = (np.cumsum(~encoder.is_categorical) - 1)[positions]
        is_date = encoder.schema.kinds[positions] == Kind.DATETIMES
    lines = job.plan.earlier.model.forest.lines if job.plan.earlier else None
    if job.plan.earlier and not is_auto(given[NAME]):
        if not np.array_equal(features, lines.features if lines else ()):
            raise ValueError(
                f"warm_start cannot continue the trees, since {NAME} has changed. Change it "
                "back, or set warm_start=False."
            )
    elif reaches:
        lengths = np.array([reaches[p] for p in positions]) * np.where(is_date, DAY, 1)
        lines = _measure(job, features, is_date, lengths)
    if lines and (needed := find_conflict(given)):
        raise ValueError(f"Linear leaves, which {NAME} asks for, need {needed}.")
    return lines


def _read_reaches(chosen: Any, job: Job) -> dict[int, float]:
    columns = job.features.columns
    refuse_ambiguous_marks(chosen, columns.labels, NAME)
    if not isinstance(chosen, Mapping):
        is_marked = mark_columns(chosen, columns.names, columns.count, NAME)
        return dict.fromkeys(np.flatnonzero(is_marked).tolist(), math.inf)
    return {
        find_column(mark, columns.names, columns.count, NAME): check_real(
            f"Each reach in {NAME}", reach, above=0
        )
        for mark, reach in chosen.items()
    }


def _measure(
    job: Job, features: np.ndarray, is_date: np.ndarray, reaches: np.ndarray
) -> Lines:
    draw = partial(_draw, features, 1 + job.rows.n_rows // MAX_DRAWN_ROWS)
    values, y, weights = map(
        np.concatenate, zip(*job.rows.collect(draw, job.rows.first_rows), strict=True)
    )
    limits = np.tile([[-LARGEST], [LARGEST]], len(features))
    for place in np.flatnonzero(is_date):
        limits[:, place] = np.clip(usual_range(values[:, place]), -LARGEST, LARGEST)
    values = np.where((limits[0] <= values) & (values <= limits[1]), values, np.nan)
    found = NumberRange(*np.array([NumberRange.of(one, weights) for one in values.T]).T)
    ranges = np.where(found.weight > 0, [found.low, found.high], 0)
    # Rounded, so that neither the order of the rows nor their batching reaches the model.
    scales = np.ldexp(1.0, np.frexp(np.sqrt(found.variance * (ranges[0] < ranges[1])))[1])
    means = np.clip(np.rint(found.mean / scales * 1024) / 1024 * scales, *ranges)
    # Measured from the last date, a leaf of recent rows can mend the level and leave the slope.
    centres = np.where(is_date, ranges[1], means)
    inputs, rates = np.nan_to_num((values - centres) / scales), np.zeros(len(features))
    if (
        isinstance(job.target, Reals)
        and job.target.link is IDENTITY
        and y.min() >= 0 < y.max()
    ):
        for place in np.flatnonzero(is_date & (reaches < math.inf)):
            rates[place] = _choose_rate(
                inputs[:, place], y / y.max(), weights / weights.sum()
            )
    means = np.average(compound(inputs, rates), axis=0, weights=weights).round(6)
    return Lines(features, centres, scales, means, rates, reaches, ranges, limits)


def _choose_rate(times: np.ndarray, y: np.ndarray, shares: np.ndarray) -> float:
    """Return 0 if a straight line fits y best, and at most the rate at which y itself has grown."""

    def covariance(first: np.ndarray, second: np.ndarray) -> float:
        return float((shares * (first - (shares * first).sum()) * second).sum())

    def explained(rate: float) -> float:
        curve = compound(times, rate)
        return covariance(curve, y) ** 2 / covariance(curve, curve)

    if not (variance := covariance(times, times)) > 0:
        return 0.0
    growth = round(covariance(times, y) / variance / float((shares * y).sum()), 2)
    return max((0.0, growth / 2, growth), key=explained)


def _draw(features: np.ndarray, step: int, rows: Rows, first_row: int) -> tuple[Any, ...]:
    drawn = slice(-first_row % step, None, step)
    weights: Any = rows.with_weights().weights
    y = rows.y.reshape(len(weights), -1)[drawn, 0].copy()
    return take_columns(rows.X, features)[drawn], y, weights[drawn].copy()
