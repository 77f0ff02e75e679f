"""The models that a blend tries: each scores the same held-out rows, and can then be refitted."""

import time
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import scipy.sparse as sp

from sklearn_ftrl._base.progress import Progress
from sklearn_ftrl._blend.settings import BlendSettings
from sklearn_ftrl._features.kinds.words import TextBlock
from sklearn_ftrl._features.reader import Reader
from sklearn_ftrl._fit import encode
from sklearn_ftrl._linear import train as linear
from sklearn_ftrl._network import train as network
from sklearn_ftrl._training import Fitted, Job, Settings
from sklearn_ftrl._trees import train as trees
from sklearn_ftrl._trees.calibration import HeldOutScores
from sklearn_ftrl._trees.defaults import MAX_NARROW_FEATURES
from sklearn_ftrl._trees.trial import find_rounds, refit_growth, scored_folds

_LEAFWISE = {"grow_policy": "leafwise"}
_ALL_FEATURES = {"max_features_per_tree": 1.0}
TREES: dict[str, dict[str, Any]] = {
    "trees with crosses": {"numeric_crosses": True, "max_features": 0.3} | _ALL_FEATURES,
    "leaf-wise trees": _LEAFWISE,
    "random-threshold trees": {"random_thresholds": True} | _LEAFWISE | _ALL_FEATURES,
    "oblivious trees": {"grow_policy": "oblivious", "subsample": 0.8, "max_features": 0.5}
    | _ALL_FEATURES,
}
NETWORK, FTRL = "network", "FTRL"
# By gain for their cost. The others would take long on many features, and gain nothing.
NARROW_ORDER = (
    "leaf-wise trees", FTRL, NETWORK, "trees with crosses", "random-threshold trees",
    "oblivious trees",
)  # fmt: skip
WIDE_ORDER = ("leaf-wise trees", FTRL, "random-threshold trees")


class Tried(NamedTuple):
    """The raw scores of the held-out rows, and the way to the model of all the rows.

    ``refit`` takes a deadline. ``refit_cost`` is its expected time, in times of the trial.
    """

    scores: np.ndarray
    refit: Callable[[float], Fitted]
    refit_cost: float


class Candidates:
    """Tries members on the trees' folds. Given validation rows make one fold."""

    def __init__(self, settings: BlendSettings, folds: list[Job], whole: Job) -> None:
        silent = Progress.silent()
        self._settings, self._folds = settings, [replace(f, progress=silent) for f in folds]
        self._whole = replace(
            whole,
            progress=silent,
            held_out=None,
            plan=whole.plan._replace(stops_early=False),
        )
        # Known once trees have been tried.
        self.constant_loss = np.nan
        self._plan, self._n_scored = folds[0].plan, len(scored_folds(folds))
        # Folds share the threads better than one fit does.
        self._refit_cost = refit_growth(folds) ** 2 / len(folds) ** 0.7

    def names(self) -> list[str]:
        """Return the members that suit the data and the loss, in order."""
        job: Any = self._folds[0]
        loss = self._settings.loss
        table, encoder = job.plan.rows.X, job.features.encoder
        has_words = any(isinstance(block, TextBlock) for block in encoder.blocks)
        is_finite = not any(_is_huge(part.X) for part in (job.rows, job.held_out))
        is_linear = loss == "log_loss" or (
            loss in ("squared_error", "poisson") and job.target.n_scores == 1
        )
        suits = {
            NETWORK: is_finite and loss in ("log_loss", "squared_error", "absolute_error"),
            FTRL: is_finite and is_linear and (has_words or table.sparse is not None),
        }
        order = WIDE_ORDER if job.features.width > MAX_NARROW_FEATURES else NARROW_ORDER
        return [name for name in order if suits.get(name, True)]

    def try_member(self, name: str, seconds: float) -> Tried:
        """Cross-validate a member, so that its refit too would end within so many seconds."""
        if name == NETWORK:
            return self._try_network(seconds)
        return self._try_ftrl() if name == FTRL else self._try_trees(name, seconds)

    def held_out(self) -> HeldOutScores:
        """Return the held-out rows, as yet without scores."""
        return HeldOutScores.of_rows(self._folds[: self._n_scored])

    def _try_trees(self, name: str, seconds: float) -> Tried:
        settings = self._settings.for_trees(TREES[name])
        settings.deadline = _after(seconds)
        found = find_rounds(settings, self._folds, None, scores_folds=True)
        assert isinstance(found, trees.Found) and found.held_out is not None
        scores, history = found.held_out.scores, found.histories[0]
        self.constant_loss = -float(history.validation["loss"][0])
        # The blend has bands of its own, and its own word on time.
        found = found._replace(held_out=None, histories=[replace(history, cap="")])

        def refit(deadline: float) -> Fitted:
            settings.deadline = deadline
            return trees.train(settings, self._whole, found)

        n_tried = len(history.validation["loss"])
        return Tried(scores, refit, self._refit_cost * min(1, found.n_rounds[0] / n_tried))

    def _try_network(self, seconds: float) -> Tried:
        settings = self._settings.for_network()
        settings.deadline = _after(seconds / (1 + self._refit_cost))
        whole, folds = self._encode(settings)
        found, models = network.try_adam(settings, folds)

        def refit(deadline: float) -> Fitted:
            settings.deadline = deadline
            return network.train(settings, whole, found)

        share = found.n_iter / len(found.history.validation["loss"])
        return Tried(self._score(models, folds), refit, self._refit_cost * share)

    def _try_ftrl(self) -> Tried:
        settings = self._settings.for_ftrl()
        whole, folds = self._encode(settings)
        fit = partial(linear.train, settings)
        models = [
            fit(replace(whole, rows=fold.rows)).model for fold in folds[: self._n_scored]
        ]
        return Tried(self._score(models, folds), lambda _: fit(whole), self._refit_cost)

    def _encode(self, settings: Settings) -> tuple[Job, list[Job]]:
        """Return the jobs of all the rows and of the folds, with another family's features."""
        first, plan = self._folds[0], self._plan
        features, rows = encode(
            settings, Reader(first.features, first.target), plan.rows, plan
        )
        whole = replace(
            first,
            features=features,
            rows=rows,
            held_out=None,
            plan=plan._replace(stops_early=False),
        )
        if plan.validation is not None:
            held_out = plan.validation.map(features.encode_rows)
            return whole, [replace(whole, held_out=held_out, plan=plan)]
        parts: Any = [(fold.rows, fold.held_out) for fold in self._folds]
        return whole, [
            replace(
                whole,
                rows=rows.take(a.positions),
                held_out=rows.take(b.positions),
                plan=plan,
            )
            for a, b in parts
        ]

    def _score(self, models: list[Any], folds: list[Any]) -> np.ndarray:
        pairs = zip(models, folds[: self._n_scored], strict=False)
        n_jobs = self._settings.n_jobs
        return np.vstack([model.scores(fold.held_out.X, n_jobs) for model, fold in pairs])


def _is_huge(X: Any) -> bool:
    """Only trees take values whose squares overflow."""
    values = X.data if sp.issparse(X) else X
    return float(np.fmax.reduce(abs(values), axis=None, initial=0)) > 1e150


def _after(seconds: float) -> float:
    return time.monotonic() + seconds
