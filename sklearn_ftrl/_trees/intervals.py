"""Prediction intervals by split conformal prediction (Papadopoulos 2002; Lei et al. 2018).

A few small trees learn the *scale* of the errors from training rows. A held-out row's error over
its scale is its *ratio*. A new row's ratio is as likely to take any rank among those, so a quantile
of them, times the row's scale, bounds its error as often as that quantile says.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import scipy.sparse as sp

from sklearn_ftrl._base.matrices import Matrix, to_canonical_csr
from sklearn_ftrl._base.parameters import check_real
from sklearn_ftrl._base.persistence import require
from sklearn_ftrl._base.rows import Rows
from sklearn_ftrl._batches.shards import LocalShards, Site
from sklearn_ftrl._features.encoder import TableEncoder
from sklearn_ftrl._features.read.schema import Table
from sklearn_ftrl._trees.boosting.booster import Booster
from sklearn_ftrl._trees.boosting.options import TreeOptions
from sklearn_ftrl._trees.boosting.training_set import TrainingSet, choose_weighting
from sklearn_ftrl._trees.boosting.tree_shard import TreeShard
from sklearn_ftrl._trees.forest.forest import Forest
from sklearn_ftrl._trees.losses.regression import SquaredError

# The scales are learned from at most these rows, and cost a few percent of a default fit.
MAX_SCALE_ROWS, N_ROUNDS = 6000, 10
SCALE_OPTIONS = TreeOptions(
    learning_rate=0.25, multiclass_strategy="diagonal_hessian", max_leaves=6, l2=50.0,
    min_node_weight=30.0, max_bins=32,
)  # fmt: skip
# The trees learn log(error + this share of the mean error), so tiny errors are no outliers.
ERROR_FLOOR = 0.1
# The ratios are kept at so many ranks, at most.
MAX_RATIOS = 2000
# A shift that rests on this many rows beyond its quantile is halved.
DOUBTFUL_ROWS = 3


@dataclass(frozen=True, eq=False)
class Intervals:
    """The model of the errors' scale, and the held-out rows' ratios.

    Attributes
    ----------
    forest
        The logarithm of the scale, from the features and then the prediction.
    encoder
        What made those features; a refit has another.
    ratios, shares : (n_ranks, n_outputs)
        Rising ratios, and the share of the held-out weight up to each.
    """

    forest: Forest
    encoder: TableEncoder | None
    ratios: np.ndarray
    shares: np.ndarray
    n_held_out: int

    @classmethod
    def fit(
        cls,
        train: Rows,
        held_out: Rows,
        predict: Callable[[Rows], np.ndarray],
        encoder: TableEncoder | None,
        seed: int,
    ) -> "Intervals | None":
        """Return None if the errors are not finite, as after a divergence."""
        draws = np.random.RandomState(seed).random_sample(len(train.y))
        train = train.take(draws * len(draws) < MAX_SCALE_ROWS)
        centres = predict(train), predict(held_out)
        errors = [
            abs(rows.y.reshape(found.shape) - found)
            for rows, found in zip((train, held_out), centres, strict=True)
        ]
        if not all(np.isfinite(each).all() for each in errors):
            return None
        forest = _learn_scales(_with_centres(train.X, centres[0]), errors[0], train.weights)
        scales = np.exp(forest.scores(_with_centres(held_out.X, centres[1]), 1))
        if encoder is not None:
            encoder = encoder.without_unread_tables(forest.is_read(train.X.shape[1]))
        ranked = _rank(errors[1] / scales, held_out.with_weights().weights)
        return cls(forest, encoder, *ranked, held_out.n_rows)

    def factors_for(self, coverage: float) -> np.ndarray:
        """Return, for each output, what a row's scale is multiplied by."""
        coverage = check_real("coverage", coverage, above=0, below=1)
        # The new row counts too, and might have the highest ratio.
        level = coverage * (self.n_held_out + 1) / self.n_held_out - 1e-12
        if level > 1:
            n_needed = math.ceil(coverage / (1 - coverage) - 1e-9)
            raise ValueError(
                f"coverage={coverage:g} needs at least {n_needed} held-out rows, but the fit had "
                f"{self.n_held_out}. Ask for less, or raise validation_fraction."
            )
        return _look_up(self.ratios, self.shares, level)

    def scales(self, X: Matrix | Table, centres: np.ndarray, n_threads: int) -> np.ndarray:
        """Return the (n_rows, n_outputs) scales of checked rows, given their predictions."""
        features = X if self.encoder is None else self.encoder.transform(X)
        return np.exp(self.forest.scores(_with_centres(features, centres), n_threads))

    def check(self, encoder: TableEncoder | None, n_columns: int, n_outputs: int) -> None:
        """Compare loaded intervals with the model's own encoder and shape."""
        own = self.encoder
        if own is None or encoder is None:
            has_same_columns = own is encoder
        else:
            has_same_columns = np.array_equal(own.is_categorical, encoder.is_categorical)
        n_features = len(own.sources) if own else n_columns
        require(
            has_same_columns
            and self.forest.n_features == n_features + n_outputs
            and len(self.forest.bias) == n_outputs
            and self.ratios.shape == self.shares.shape == (len(self.ratios), n_outputs)
            and self.ratios.dtype == self.shares.dtype == np.float64
            and 0 < len(self.ratios) <= self.n_held_out,
            "the intervals belong to another model",
        )


def find_quantile_shifts(rows: Rows, scores: np.ndarray, quantiles: Any) -> list[float]:
    """Return what would bring each output to its quantile of held-out rows, as far as they tell."""
    residuals = rows.y.reshape(len(scores), -1) - scores
    ranked, shares = _rank(residuals, rows.with_weights().weights)
    quantiles = np.broadcast_to(quantiles, scores.shape[1])
    n_beyond = len(scores) * np.minimum(quantiles, 1 - quantiles)
    shifts = _look_up(ranked, shares, quantiles) * n_beyond / (n_beyond + DOUBTFUL_ROWS)
    return list(shifts.tolist())


def _look_up(ranked: np.ndarray, shares: np.ndarray, level: Any) -> np.ndarray:
    ranks = np.minimum((shares < level).sum(axis=0), len(shares) - 1)
    return ranked[ranks, np.arange(len(ranks))]


def _with_centres(X: Matrix, centres: np.ndarray) -> Matrix:
    if sp.issparse(X):
        return to_canonical_csr(sp.hstack([X, sp.csr_matrix(centres)], "csr"))
    return np.hstack([X, centres])


def _learn_scales(X: Matrix, errors: np.ndarray, weights: np.ndarray | None) -> Forest:
    means = np.average(errors, axis=0, weights=weights)
    logs = np.log(errors + ERROR_FLOOR * np.where(means > 0, means, 1))
    weights = None if weights is None else weights / weights.mean()
    shards = LocalShards([TreeShard(Rows(X, logs, weights), Site(1))])
    training = TrainingSet(
        shards, choose_weighting(shards), logs.shape[1], is_in_memory=True
    )
    booster = Booster(
        training, SquaredError(logs.shape[1]), SCALE_OPTIONS, seed=0, n_threads=1
    )
    for _ in range(N_ROUNDS):
        booster.add_round()
    return booster.forest()


def _rank(ratios: np.ndarray, weights: np.ndarray | None) -> tuple[np.ndarray, np.ndarray]:
    """Sort each output's ratios. Leaving some ranks out can only widen a band."""
    assert weights is not None
    order = np.argsort(ratios, axis=0, kind="stable")
    shares = np.cumsum(weights[order], axis=0) / weights.sum()
    kept = np.arange(len(order) - 1, -1, -math.ceil(len(order) / MAX_RATIOS))[::-1]
    return np.take_along_axis(ratios, order, 0)[kept], shares[kept]
