"""What the trees' parameters mean when they are left on "auto".

doc/reference/defaults.md gives the reasons. Nothing here depends on how the rows are stored.
"""

import math
from typing import Any, NamedTuple

from sklearn_ftrl._trees.boosting.training_set import TrainingSet
from sklearn_ftrl._trees.losses.base import Loss

# With more rows, learning from the held-out ones too is not worth a second fit.
MAX_ROWS_TO_REFIT = 1_000_000
# The limit on the number of rounds times the base learning rate.
MAX_TOTAL_RATE, MAX_SLOW_TOTAL_RATE = 100, 25
MAX_NARROW_FEATURES = 2000
# With fewer rows, the best threshold mostly fits their noise.
MIN_ROWS_FOR_BEST_THRESHOLDS = 20_000
# Sampling leaves a tree and a split at least this many features.
MIN_TREE_FEATURES = 8
MIN_SPLIT_FEATURES = 4
# A leaf never needs more than this share of the rows.
MAX_LEAF_SHARE = 1 / 32
# Every bin holds every class. With more classes, a fit saves on bins, rows and rounds.
MAX_FEW_CLASSES, UNSCALED_CLASSES = 7, 2
MIN_AUTO_BINS, MAX_AUTO_BINS = 16, 255
# Its trial then also ends when `n_iter_no_change` rounds add under this share to its gain.
MANY_CLASSES_LEAST_GAIN = 0.002
# From this many rows times classes, its trees learn as much from the telling half.
MIN_SCORES_TO_HALVE = 250_000


class Shape(NamedTuple):
    """The general properties of a training set from which defaults are chosen."""

    n_rows: int
    n_features: int
    n_classes: int  # 0 for regression
    has_labels: bool = False


class Profile(NamedTuple):
    """The settings that suit one kind of data."""

    multiclass_strategy: str
    rate_factor: float
    # The number of leaves is this times the square root of the number of rows.
    leaf_factor: float
    l2: float
    tree_share: float
    split_share: float
    row_share: float = 1.0
    grow_policy: str = "mixed"


USUAL = Profile("tree_per_class", 1.5, 1 / 4, l2=3.0, tree_share=0.6, split_share=0.7)
# Classes that share a tree each get a part of its splits, so it needs more of them.
MULTICLASS = Profile("diagonal_hessian", 2, 1 / 2, l2=1.0, tree_share=1.0, split_share=0.3)
MULTILABEL = MULTICLASS._replace(rate_factor=1)
# A list of quantiles is short of rounds, so each must gain all that it can.
SLOW = USUAL._replace(rate_factor=1, grow_policy="leafwise")
# As in text: many weak features, each of which points to one class.
WIDE = Profile(
    "tree_per_class",
    2,
    1 / 8,
    l2=1.0,
    tree_share=0.3,
    split_share=1.0,
    grow_policy="leafwise",
)


def choose_defaults(
    shape: Shape,
    loss: Loss,
    *,
    chooses_rounds: bool,
    hessian_scale: float = 1.0,
    model: int = 0,
    rate_factor: float = 1.0,
) -> dict[str, Any]:
    """Return a value for each parameter that may be "auto", except ``n_estimators``."""
    if shape.n_features > MAX_NARROW_FEATURES:
        profile = WIDE
    elif loss.is_slow:
        profile = SLOW
    elif shape.has_labels:
        profile = MULTILABEL
    else:
        profile = MULTICLASS if shape.n_classes > 2 else USUAL
    # Models that differ make different errors, which cancel in their mean.
    if model % 3 == 1:
        profile = profile._replace(row_share=0.7, split_share=0.3)
    elif model % 3 == 2 and profile is not WIDE:
        profile = profile._replace(grow_policy="oblivious", tree_share=1.0, split_share=0.5)
    # Users who set n_estimators expect one plain model.
    if profile.grow_policy == "mixed" and not chooses_rounds:
        profile = profile._replace(grow_policy="leafwise")
    is_random = (
        profile.grow_policy == "mixed" and shape.n_rows < MIN_ROWS_FOR_BEST_THRESHOLDS
    )
    if is_random:  # Such trees differ enough, and are smooth enough, as they are.
        profile = profile._replace(tree_share=1.0, l2=1.0)
    if (
        is_random and shape.n_classes > 2
    ):  # With one threshold each, few features offer too little.
        profile = profile._replace(split_share=USUAL.split_share)
    max_bins = MAX_AUTO_BINS
    has_many = chooses_rounds and has_many_classes(shape.n_classes, shape.n_features)
    if has_many:
        # A leaf's Hessian is divided among the classes, so a penalty would soon stop all learning.
        hessian_scale *= (UNSCALED_CLASSES / shape.n_classes) ** 2
        profile = profile._replace(split_share=1.0) if is_random else profile
        max_bins = int(_clip(shape.n_rows / shape.n_classes / 2, MIN_AUTO_BINS, max_bins))
        if shape.n_rows * shape.n_classes >= MIN_SCORES_TO_HALVE:
            profile = profile._replace(row_share=0.5)
    rate = profile.rate_factor * rate_factor * _base_rate(shape.n_rows, loss.is_slow)
    n_leaves = _clip(profile.leaf_factor * math.sqrt(shape.n_rows), 8, 255)
    tree_share = _clip(MIN_TREE_FEATURES / shape.n_features, profile.tree_share, 1.0)
    n_tree_features = tree_share * shape.n_features
    most_leaf_rows = max(Loss.min_leaf_rows, int(MAX_LEAF_SHARE * shape.n_rows))
    return {
        # Users who set n_estimators expect the customary rate of 0.1.
        "learning_rate": round(rate, 12) if chooses_rounds else 0.1,
        "grow_policy": profile.grow_policy,
        "random_thresholds": is_random,
        "subsample": profile.row_share,
        "sampling_method": "gradient_based" if has_many else "uniform",
        "max_bins": max_bins,
        "max_leaf_nodes": max(4, int(loss.leaf_share * n_leaves)),
        "multiclass_strategy": profile.multiclass_strategy,
        "l2_regularization": profile.l2 * hessian_scale,
        "min_node_weight": min(loss.min_leaf_rows, most_leaf_rows) * hessian_scale,
        "max_features_per_tree": tree_share,
        "max_features": _clip(MIN_SPLIT_FEATURES / n_tree_features, profile.split_share, 1),
    }


def has_many_classes(n_classes: int, n_features: int) -> bool:
    return n_classes > MAX_FEW_CLASSES and n_features <= MAX_NARROW_FEATURES


def _clip(value: float, least: float, most: float) -> float:
    return min(max(value, least), most)


def _base_rate(n_rows: int, is_slow: bool) -> float:
    """Return 0.05 up to 250,000 rows, rising to 0.2 at four million; a slow loss's rises sooner."""
    return _clip(math.sqrt(n_rows) / (1000 if is_slow else 10_000), 0.05, 0.2)


def auto_rounds(n_rows: int, *, stops_early: bool, is_slow: bool = False) -> int:
    """Return the most rounds that ``n_estimators="auto"`` stands for."""
    if stops_early:
        total_rate = MAX_SLOW_TOTAL_RATE if is_slow else MAX_TOTAL_RATE
        return round(total_rate / _base_rate(n_rows, is_slow))
    return int(_clip(2 * math.sqrt(n_rows), 150, 500))


def most_trial_rounds(n_rows: int) -> int:
    """Few rows get several folds, which would take seconds to gain a last percent or two."""
    return round(20 * math.sqrt(n_rows))


def hessian_scale(training: TrainingSet, loss: Loss) -> float:
    """Return the power of two that brings penalties in line with a row's Hessian.

    Otherwise small weights, or small targets under a log link, would forbid all learning.
    Weights above 1 are repeats, and change nothing.
    """
    totals = training.weighting.totals
    exponent = min(math.log2(totals.total_weight / totals.n_rows), 0.0)
    exponent += loss.log2_hessian(training)
    return 2.0 ** round(_clip(exponent, -300, 300))
