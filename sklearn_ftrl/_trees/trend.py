"""Whether a default fit follows the trend of its dates: only if that has improved forecasts."""

from dataclasses import replace
from typing import Any

import numpy as np

from sklearn_ftrl._base.parameters import is_auto
from sklearn_ftrl._base.rows import Rows
from sklearn_ftrl._features.read.clocks import DAY
from sklearn_ftrl._targets.reals import Reals
from sklearn_ftrl._training import Job
from sklearn_ftrl._trees.boosters import make_booster
from sklearn_ftrl._trees.calibration import HeldOutScores
from sklearn_ftrl._trees.linear_features import NAME, find_conflict
from sklearn_ftrl._trees.settings import TreeSettings

# Small trees with no random draws, so that two fits differ only by the trend.
PILOT_ROUNDS = 40
PILOT = {
    "grow_policy": "leafwise", "max_leaf_nodes": 3, "boost_by": "tree", "refresh_bins": None,
    "random_thresholds": False, "subsample": 1, "max_features": 1, "max_features_per_tree": 1,
}  # fmt: skip
# With a trend, errors must fall to this share in every window, and to that share on average. A
# random walk often goes on as it went for one window, but seldom for all.
MAX_ERROR_SHARE, MAX_MEAN_ERROR_SHARE = 0.95, 0.8
MIN_WINDOWS, MAX_SCORES = 2, 10


def choose_trend(settings: TreeSettings, windows: list[Job]) -> TreeSettings:
    """Return the settings with a damped trend, if short fits forecast better with one."""
    plan, target = windows[0].plan, windows[0].target
    may_follow = (
        is_auto(settings.given[NAME])
        and plan.forecasts
        and len(windows) >= MIN_WINDOWS
        and isinstance(target, Reals)
        and target.n_scores <= MAX_SCORES
        and not find_conflict(settings.given)
    )
    if not may_follow:
        return settings
    ends = np.concatenate(list(plan.rows.collect(_date_range)))
    # In all, the trend goes on for as long as the dates have run.
    reach = float(np.ptp(ends[np.isfinite(ends)]) / DAY)
    names, position = windows[0].features.columns.names, plan.time_column
    assert position is not None
    with_trend = settings.with_parameters(
        {NAME: {names[position] if names else position: reach}}
    )
    with_trend.found_trend = True
    shares = []
    for job in windows:
        level = _forecast_error(settings, job)
        shares.append(_forecast_error(with_trend, job) / level if level else np.inf)
        if not shares[-1] < MAX_ERROR_SHARE:
            return settings
    return with_trend if np.mean(shares) < MAX_MEAN_ERROR_SHARE else settings


def _date_range(rows: Rows) -> np.ndarray:
    assert rows.times is not None
    return np.array(
        [rows.times.min(initial=np.inf, where=rows.times > -np.inf), rows.times.max()]
    )


def _forecast_error(settings: TreeSettings, job: Job) -> float:
    pilot = make_booster(settings.with_parameters(PILOT), replace(job, held_out=None), None)
    for _ in range(PILOT_ROUNDS):
        pilot.add_round()
    rows, scores, _ = HeldOutScores.of([job], [pilot.forest()], settings.n_jobs)
    target: Any = job.target
    centres = target.centres(scores if rows.offset is None else scores + rows.offset)
    errors = abs(rows.y.reshape(centres.shape) - centres).sum(axis=1)
    return float(np.average(errors, weights=rows.weights))
