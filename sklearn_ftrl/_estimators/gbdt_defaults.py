"""What the trees' parameters mean when they are left on "auto".

doc/defaults.md gives the reasons. Nothing here depends on how the rows are stored.
"""

import math
from typing import Any, NamedTuple

from sklearn_ftrl.boosting.training_set import TrainingSet
from sklearn_ftrl.losses import Loss, TweedieLoss

# With fewer rows, a validation split says too little, and costs too much.
MIN_ROWS_TO_HOLD_OUT = 500
# With more, the held-out rows are not worth a second fit.
MAX_ROWS_TO_REFIT = 1_000_000
# The number of rounds when nothing stops the fit early.
UNWATCHED_ROUNDS = 200
# The most that the learning rates of all the rounds add up to, for a single score.
MAX_TOTAL_RATE = 100
# Sampling leaves a tree and a split at least this many features.
MIN_TREE_FEATURES = 8
MIN_SPLIT_FEATURES = 4


class Shape(NamedTuple):
    """The general properties of a training set from which defaults are chosen."""

    n_rows: int
    n_features: int
    n_classes: int  # 0 for regression


def choose_defaults(
    shape: Shape, *, chooses_rounds: bool, hessian_scale: float = 1.0
) -> dict[str, Any]:
    """Return a value for each parameter that may be "auto"."""
    # Classes that share a tree each get a part of its splits, so it takes longer steps
    # and more leaves, and needs all the features within reach.
    is_multiclass = shape.n_classes > 2
    rate = _base_rate(shape.n_rows) * (2 if is_multiclass else 1)
    n_leaves = math.isqrt(shape.n_rows) // (2 if is_multiclass else 4)
    tree_share, split_share = (1.0, 0.3) if is_multiclass else (0.6, 0.7)
    tree_share = max(tree_share, MIN_TREE_FEATURES / shape.n_features)
    n_tree_features = min(tree_share, 1.0) * shape.n_features
    split_share = max(split_share, MIN_SPLIT_FEATURES / n_tree_features)
    return {
        "n_estimators": UNWATCHED_ROUNDS,
        # A given number of rounds comes with the rate that people expect of it.
        "learning_rate": rate if chooses_rounds else 0.1,
        "grow_policy": "leafwise",
        "max_leaf_nodes": min(max(n_leaves, 8), 255),
        "multiclass_strategy": "diagonal_hessian" if is_multiclass else "tree_per_class",
        "l2_regularization": (1.0 if is_multiclass else 3.0) * hessian_scale,
        "min_node_weight": 0.1 * hessian_scale,
        "max_features": min(split_share, 1.0),
        "max_features_per_tree": min(tree_share, 1.0),
    }


def _base_rate(n_rows: int) -> float:
    """Return 0.05 up to 250,000 rows, rising to 0.2 at four million."""
    return min(max(math.sqrt(n_rows) / 10_000, 0.05), 0.2)


def max_auto_rounds(n_rows: int) -> int:
    """Return the most rounds that ``n_estimators="auto"`` adds in one fit."""
    return round(MAX_TOTAL_RATE / _base_rate(n_rows))


def hessian_scale(training: TrainingSet, loss: Loss) -> float:
    """Return the power of two that brings penalties in line with a row's Hessian.

    Otherwise small weights, or small targets under a log link, would forbid all learning.
    Weights above 1 are repeats, and change nothing.
    """
    census = training.weighting.census
    exponent = min(math.log2(census.total_weight / census.n_rows), 0.0)
    if isinstance(loss, TweedieLoss):
        log_mean = loss.best_constant(training).mean()
        exponent += (2 - loss.parameter) * log_mean / math.log(2)
    return 2.0 ** round(min(max(exponent, -300), 300))
