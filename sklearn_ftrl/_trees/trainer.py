"""Running a booster's rounds, with scores, early stopping and progress."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from sklearn_ftrl._base.early_stopping import ScoreHistory
from sklearn_ftrl._base.learner import Rows
from sklearn_ftrl._base.progress import Progress
from sklearn_ftrl._batches.batches import MAX_SCORED_TRAINING_ROWS
from sklearn_ftrl._trees.boosting.booster import Booster
from sklearn_ftrl._trees.forest.forest import Forest


class Measure(NamedTuple):
    """How rounds are scored, and how a progress bar names and signs the scores."""

    # Returns the training score and, if there are validation rows, theirs.
    scores: Callable[[], tuple[float, float | None]]
    name: str
    sign: int


def measure_by_loss(booster: Booster) -> Measure:
    """Score by the negative of the mean loss."""

    def measure() -> tuple[float, float | None]:
        held_out = booster.validation
        train = -booster.mean_loss(booster.training.shards)
        return train, None if held_out is None else -booster.mean_loss(held_out)

    return Measure(measure, "loss", -1)


def measure_by_scorer(
    estimator: Any, booster: Booster, train: Rows, validation: Rows | None
) -> Measure:
    """Score by the estimator's ``scoring``."""
    n_rows = len(train.y)
    if n_rows > MAX_SCORED_TRAINING_ROWS:
        share = MAX_SCORED_TRAINING_ROWS / n_rows
        is_scored = np.random.RandomState(0).random_sample(n_rows) < share
        if train.y.dtype.kind == "i":
            is_scored[np.unique(train.y, return_index=True)[1]] = True
        train = train.take(is_scored)
    score_train = _RunningScore(estimator, booster, train)
    if validation is None:
        return Measure(lambda: (score_train(), None), "score", 1)
    score_validation = _RunningScore(estimator, booster, validation)
    return Measure(lambda: (score_train(), score_validation()), "score", 1)


class _RunningScore:
    """Applies ``scoring`` to some rows, running only the trees that are new."""

    def __init__(self, estimator: Any, booster: Booster, rows: Rows) -> None:
        self.estimator, self.booster, self.rows = estimator, booster, rows
        self.scores = np.tile(booster.bias, (len(rows.y), 1))
        self.n_trees = 0

    def __call__(self) -> float:
        booster, rows = self.booster, self.rows
        news = Forest.from_trees(
            booster.trees[self.n_trees :],
            np.zeros_like(booster.bias),
            rows.X.shape[1],
            booster.rules.zero_as_missing,
        )
        self.scores = self.scores + news.scores(rows.X, 1)
        self.n_trees = len(booster.trees)

        def raw_scores(X: Any) -> np.ndarray:
            if X is rows.X:
                return self.scores.copy()
            return booster.forest().scores(self.estimator._to_features(X), 1)

        attributes = {"_raw_scores": raw_scores, "n_iter_": booster.n_rounds}
        return float(self.estimator._score_snapshot(attributes, rows))


def run_rounds(
    booster: Booster,
    max_rounds: int,
    progress: Progress,
    history: ScoreHistory,
    measure: Measure | None,
    *,
    stops_early: bool,
) -> bool:
    """Add rounds up to ``max_rounds`` in all; return whether a callback stopped them."""
    if measure is not None:
        history.record(*measure.scores())
    while booster.n_rounds < max_rounds and not (stops_early and history.has_stalled):
        progress.begin_round()
        booster.add_round()
        shown = {}
        if measure is not None:
            train, validation = measure.scores()
            history.record(train, validation)
            shown[measure.name] = measure.sign * train
            if validation is not None:
                shown[f"validation_{measure.name}"] = measure.sign * validation
        if progress.end_round(**shown):
            return True
    return False
