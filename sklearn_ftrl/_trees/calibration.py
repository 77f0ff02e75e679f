"""What a regressor learns from rows that it has not seen: its bands, and its quantiles' lines."""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from sklearn_ftrl._base.parameters import check_real, is_auto
from sklearn_ftrl._base.rows import Rows
from sklearn_ftrl._targets.reals import Reals
from sklearn_ftrl._training import MIN_TRIAL_ROWS, Job
from sklearn_ftrl._trees.forest.forest import Forest
from sklearn_ftrl._trees.intervals import Intervals, find_support
from sklearn_ftrl._trees.model import TreeModel, threads_for
from sklearn_ftrl._trees.quantile_lines import fit_line
from sklearn_ftrl._trees.settings import TreeSettings
from sklearn_ftrl._trees.widening import Widening

NEUTRAL_LINE = {"quantile_scale": 1.0, "quantile_shift": 0.0}


class HeldOutScores(NamedTuple):
    """Rows without their X, and their scores, less any offset, from models that never saw them.

    Forecasts also have ``horizons``: each row's time after its model's last date, and its window.
    """

    rows: Rows
    scores: np.ndarray
    horizons: tuple[np.ndarray, np.ndarray] | None

    @classmethod
    def of(
        cls, jobs: list[Any], forests: list[Forest], n_jobs: int | None
    ) -> "HeldOutScores":
        parts = [job.held_out.for_scorer(is_training=False) for job in jobs]
        scores = np.vstack([
            forest.scores(part.X, threads_for(part.X, n_jobs))
            for forest, part in zip(forests, parts, strict=True)
        ])  # fmt: skip
        return cls.of_rows(jobs)._replace(scores=scores)

    @classmethod
    def of_rows(cls, jobs: list[Any]) -> "HeldOutScores":
        """Leave the scores empty."""
        parts, scores = (
            [job.held_out.for_scorer(is_training=False) for job in jobs],
            np.empty(0),
        )
        arrays = [part.with_weights().row_arrays() for part in parts]
        rows = Rows(
            None, **{n: np.concatenate([one[n] for one in arrays]) for n in arrays[0]}
        )
        if not (jobs[0].plan.forecasts and _is_in_memory(jobs[0])):
            return cls(rows, scores, None)
        horizons = [job.held_out.times - job.rows.times.max() for job in jobs]
        windows = np.repeat(np.arange(len(jobs)), list(map(len, horizons)))
        return cls(rows, scores, (np.concatenate(horizons), windows))


def calibrate(
    settings: TreeSettings, job: Job, model: Any, held_out: HeldOutScores | None
) -> tuple[Any, dict[str, Any]]:
    """Return trees or a blend with its bands and its quantiles' lines, and the choice of those."""
    chosen: dict[str, Any] = {} if job.plan.earlier else dict(NEUTRAL_LINE)
    if settings.given["loss"] == "quantile" and not job.plan.earlier:
        chosen |= _choose_lines(settings, job, model.n_scores, held_out)
        model = move_quantiles(model, chosen)
        scale, shift = (np.asarray(chosen[name]) for name in NEUTRAL_LINE)
        held_out = held_out and held_out._replace(scores=scale * held_out.scores + shift)
    if not (held_out and _is_in_memory(job)):
        return replace(model, why_no_intervals=_why_no_intervals(settings, job)), chosen
    rows, scores, horizons = held_out
    assert isinstance(job.target, Reals) and isinstance(job.rows, Rows)
    encoded: Any = job.held_out or job.rows
    centres = job.target.centres(scores if rows.offset is None else scores + rows.offset)
    widening = None
    if horizons is not None and np.isfinite(horizons[0]).all():
        widening = Widening.fit(
            job, horizons[0], centres, rows.y.reshape(centres.shape) - centres
        )
    intervals = Intervals.fit(
        replace(rows, X=encoded.X if job.held_out else encoded.X[rows.positions]),
        centres,
        job.features.encoder,
        support=find_support(job.rows),
        # Forecasts err to one side together, and the next ones may err to the other.
        is_signed=job.plan.split != "last",
        seed=job.plan.seed,
        forecasts=(widening, *horizons) if widening and horizons else None,
    )
    why = "" if intervals else "its held-out errors are not finite. Lower learning_rate."
    return replace(model, intervals=intervals, why_no_intervals=why), chosen


def move_quantiles(model: TreeModel, line: dict[str, Any]) -> TreeModel:
    """Apply ``quantile_scale`` and ``quantile_shift``, either of which may be absent."""
    scale, shift = map(np.asarray, (NEUTRAL_LINE | line).values())
    forest = model.forest.times(scale)
    bias = forest.bias.copy()
    bias[: forest.n_scores] += shift
    return replace(model, forest=replace(forest, bias=bias))


def _is_in_memory(job: Job) -> bool:
    return isinstance(job.rows, Rows) and isinstance(job.held_out or job.rows, Rows)


def _choose_lines(
    settings: TreeSettings, job: Job, n_scores: int, held_out: HeldOutScores | None
) -> dict[str, Any]:
    """Return the scales and the shifts that were given or, if neither was, that a trial finds."""
    given = {name: settings.given[name] for name in NEUTRAL_LINE}
    if given := {name: value for name, value in given.items() if not is_auto(value)}:
        return {name: _check_line(name, value, n_scores) for name, value in given.items()}
    # The last rows of a series would show its trend, which the refit learns by itself.
    if held_out is None or not job.plan.has_trial or job.plan.split == "last":
        return {}
    rows, scores, _ = held_out
    y = rows.y.reshape(len(scores), -1) - (0 if rows.offset is None else rows.offset)
    quantiles = np.broadcast_to(settings.make_loss(job.target).parameter, n_scores)
    weights: Any = rows.weights
    by_output = zip(
        np.broadcast_to(y, scores.shape).T, scores.T, quantiles.tolist(), strict=True
    )
    lines = [fit_line(y, found, weights, quantile) for y, found, quantile in by_output]
    return dict(zip(NEUTRAL_LINE, np.transpose(lines).tolist(), strict=True))


def _check_line(name: str, given: Any, n_scores: int) -> list[float]:
    bounds = {"above": 0} if name == "quantile_scale" else {}
    label = f"{name}, unless 'auto',"
    values = [check_real(label, one, **bounds) for one in np.ravel(given).tolist()]
    if len(values) not in (1, n_scores):
        raise ValueError(f"{name} needs one value or {n_scores}, got {values}.")
    return values


def _why_no_intervals(settings: TreeSettings, job: Job) -> str:
    remedy = "set early_stopping=True, or pass X_val and y_val."
    if not _is_in_memory(job):
        return "it was fitted in batches or on Dask. Use fit, if need be on a sample."
    if settings.early_stopping is False and settings.chooses_rounds:
        return f"with early_stopping=False, no rows were held out. Leave it on 'auto', {remedy}"
    if not settings.chooses_rounds:
        return (
            "n_estimators was set, by you or by params_, so no rows were held out. Leave it and "
            f"early_stopping on 'auto', {remedy}"
        )
    if job.rows.n_rows < MIN_TRIAL_ROWS:
        return f"under {MIN_TRIAL_ROWS} rows, none are held out. Add rows, {remedy}"
    return "its rows are too few groups to hold any out. Pass X_val and y_val."
