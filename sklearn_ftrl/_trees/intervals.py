"""Prediction intervals by split conformal prediction (Papadopoulos 2002; Lei et al. 2018).

A few small trees learn the *scale* of the held-out rows' errors. A row's error over the scale that
other rows gave it is its *ratio*. A new row's ratio is as likely to take any rank among those, so a
low and a high quantile of them, times the row's scale, bound its error as often as they say.
"""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
import scipy.sparse as sp

from sklearn_ftrl._base.hold_out import first_occurrences
from sklearn_ftrl._base.matrices import Matrix, to_canonical_csr
from sklearn_ftrl._base.parameters import check_real
from sklearn_ftrl._base.persistence import require
from sklearn_ftrl._base.rows import Rows
from sklearn_ftrl._batches.shards import LocalShards, Site
from sklearn_ftrl._features.encoder import TableEncoder
from sklearn_ftrl._features.read.schema import Table
from sklearn_ftrl._targets.links import Link
from sklearn_ftrl._trees.boosting.booster import Booster
from sklearn_ftrl._trees.boosting.options import TreeOptions
from sklearn_ftrl._trees.boosting.training_set import TrainingSet, choose_weighting
from sklearn_ftrl._trees.boosting.tree_shard import TreeShard
from sklearn_ftrl._trees.forest.forest import Forest, average_forests
from sklearn_ftrl._trees.losses.regression import SquaredError
from sklearn_ftrl._trees.widening import Widening, floor_of

# Each half of the held-out rows learns the scales from at most so many.
MAX_SCALE_ROWS, N_ROUNDS = 3000, 20
SCALE_OPTIONS = TreeOptions(
    learning_rate=0.25, multiclass_strategy="diagonal_hessian", max_leaves=6, l2=5.0,
    min_node_weight=15.0, tree_complexity=3.0, max_bins=32,
)  # fmt: skip
# The ratios are kept at so many ranks, at most.
MAX_RATIOS = 2000
# An extreme target that so many rows share is a limit, as 5 is for ratings.
MIN_ROWS_AT_A_LIMIT = 3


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
    is_signed
        Whether the ratios have their signs, so that each side of a band has its own width.
    support : (n_outputs, 2) or None
        The least and the greatest value that each target can take.
    widening
        What multiplies the scale of a forecast.
    """

    forest: Forest
    encoder: TableEncoder | None
    ratios: np.ndarray
    shares: np.ndarray
    n_held_out: int
    is_signed: bool = False
    support: np.ndarray | None = None
    widening: Widening | None = None

    @classmethod
    def fit(
        cls,
        rows: Rows,
        centres: np.ndarray,
        encoder: TableEncoder | None,
        *,
        support: np.ndarray,
        is_signed: bool,
        seed: int,
        forecasts: tuple[Widening, np.ndarray, np.ndarray] | None = None,
    ) -> "Intervals | None":
        """Take held-out rows and their predictions. Return None if the errors are not finite.

        ``forecasts`` are a widening, and each row's horizon and window.
        """
        errors = rows.y.reshape(centres.shape) - centres
        if not np.isfinite(errors).all():
            return None
        weights: Any = rows.with_weights().weights
        features, widening = _with_centres(rows.X, centres), None
        if forecasts is not None:
            widening, horizons, windows = forecasts
            errors = errors / widening.factors(horizons, centres)
            features[:, widening.feature] = 0  # No later row has one of these dates.
        sizes = Rows(features, _log_sizes(errors), weights / weights.mean())
        forest, log_scales = _cross_fit_scales(sizes, rows.groups, seed)
        if encoder is not None:
            encoder = encoder.without_unread_tables(forest.is_read(rows.X.shape[1]))
        ratios = (errors if is_signed else abs(errors)) / np.exp(log_scales)
        widening = widening and widening.with_doubt(ratios, windows)
        return cls(
            forest,
            encoder,
            *_rank(ratios, weights),
            len(errors),
            is_signed,
            support,
            widening,
        )

    def factors_for(self, coverage: float) -> np.ndarray:
        """Return the (n_outputs, 2) factors of a row's scale, at the lower and the upper end."""
        coverage = check_real("coverage", coverage, above=0, below=1)
        share = (1 + coverage) / 2 if self.is_signed else coverage
        # The new row counts too, and might have the highest ratio.
        level = share * (self.n_held_out + 1) / self.n_held_out - 1e-12
        if level > 1:
            n_needed = math.ceil(share / (1 - share) - 1e-9)
            raise ValueError(
                f"coverage={coverage:g} needs at least {n_needed} held-out rows, but the fit had "
                f"{self.n_held_out}. Ask for less, or fit on more rows."
            )
        high = _look_up(self.ratios, self.shares, level)
        if not self.is_signed:
            high = high * (self.widening.allowance(coverage) if self.widening else 1)
            return np.column_stack([-high, high])
        return np.column_stack([_look_up(self.ratios, self.shares, 1 - level), high])

    def limits(self, link: Link) -> tuple[np.ndarray, np.ndarray]:
        """Return each output's least and greatest value."""
        limits = np.tile([link.lowest, link.highest], (self.ratios.shape[1], 1)).astype(
            float
        )
        if self.support is not None:
            limits = self.support.clip(link.lowest, link.highest)
        return limits[:, 0].copy(), limits[:, 1].copy()

    def scales(self, X: Matrix | Table, centres: np.ndarray, n_threads: int) -> np.ndarray:
        """Return the (n_rows, n_outputs) scales of checked rows, given their predictions."""
        features: Any = X if self.encoder is None else self.encoder.transform(X)
        scales = np.exp(self.forest.scores(_with_centres(features, centres), n_threads))
        if (widening := self.widening) is None:
            return scales
        return scales * widening.factors(widening.horizons(features), centres)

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
            and 0 < len(self.ratios) <= self.n_held_out
            and (self.widening is None or self.widening.feature < n_features)
            and (self.support is None or self.support.shape == (n_outputs, 2)),
            "the intervals belong to another model",
        )


def require_intervals(model: Any) -> Intervals:
    """Return the intervals of trees or of a blend, or say why there are none."""
    if not isinstance(model.intervals, Intervals):
        why = (
            model.why_no_intervals
            or "it was not calibrated on held-out rows. Fit it again."
        )
        raise ValueError(f"This model has no intervals, since {why}")
    return model.intervals


def find_support(rows: Rows) -> np.ndarray:
    """Return the (n_outputs, 2) limits that the training targets respect."""
    support = []
    for y in rows.y.reshape(len(rows.y), -1).T:
        least, most = y.min(), y.max()
        low = 0 if least >= 0 else -np.inf
        high = 0 if most <= 0 else 1 if least >= 0 and most <= 1 else np.inf
        # With an offset, a new row may rightly lie beyond all the others.
        if rows.offset is None:
            low = least if (y == least).sum() >= MIN_ROWS_AT_A_LIMIT else low
            high = most if (y == most).sum() >= MIN_ROWS_AT_A_LIMIT else high
        support.append((low, high))
    return np.array(support, np.float64)


def _look_up(ranked: np.ndarray, shares: np.ndarray, level: Any) -> np.ndarray:
    ranks = np.minimum((shares < level).sum(axis=0), len(shares) - 1)
    return ranked[ranks, np.arange(len(ranks))]


def _with_centres(X: Matrix, centres: np.ndarray) -> Matrix:
    if sp.issparse(X):
        return to_canonical_csr(sp.hstack([X, sp.csr_matrix(centres)], "csr"))
    return np.hstack([X, centres])


def _log_sizes(errors: np.ndarray) -> np.ndarray:
    """A floor keeps tiny errors from being outliers."""
    return np.log(abs(errors) + [floor_of(one) for one in abs(errors).T])


def _cross_fit_scales(
    sizes: Rows, groups: np.ndarray | None, seed: int
) -> tuple[Forest, np.ndarray]:
    """Return the mean of two halves' trees, and what each row gets from the other half's."""
    places = np.random.RandomState(seed).permutation(sizes.n_rows)
    halves = (places if groups is None else places[first_occurrences(groups)]) % 2
    if not np.ptp(halves):
        halves = places % 2
    forests, log_scales = [], np.zeros(sizes.y.shape)
    for half in np.unique(halves):
        is_scored = halves != half
        forests.append(
            _learn_scales(sizes.take(~is_scored & (places < 2 * MAX_SCALE_ROWS)))
        )
        log_scales[is_scored] = forests[-1].scores(sizes.X[is_scored], 1)
    return average_forests(forests), log_scales


def _learn_scales(sizes: Rows) -> Forest:
    shards, logs = LocalShards([TreeShard(sizes, Site(1))]), sizes.y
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
    """Sort each output's ratios, and keep evenly spaced ranks."""
    assert weights is not None
    order = np.argsort(ratios, axis=0, kind="stable")
    shares = np.cumsum(weights[order], axis=0) / weights.sum()
    kept = np.linspace(0, len(order) - 1, min(len(order), MAX_RATIOS)).astype(np.intp)
    return np.take_along_axis(ratios, order, 0)[kept], shares[kept]
