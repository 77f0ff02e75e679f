"""Data and settings that several tree tests use."""

import numpy as np

from sklearn_ftrl import GBDTClassifier, GBDTRegressor
from sklearn_ftrl._base.quantiles.tally import find_cuts, map_tallies
from sklearn_ftrl._trees.binning.bins import assemble_bins

# Every setting that "auto" would otherwise choose from the data.
PLAIN = {
    "n_estimators": 10,
    "learning_rate": 0.3,
    "grow_policy": "leafwise",
    "l2_regularization": 1.0,
    "min_node_weight": 1.0,
    "max_features": 1.0,
    "max_features_per_tree": 1.0,
}

GROWTH_MODES = {
    "leafwise": {"max_leaf_nodes": 12},
    "depthwise": {"grow_policy": "depthwise", "max_depth": 4},
    "oblivious": {"grow_policy": "oblivious", "max_depth": 4},
    "depthwise_layer": {"grow_policy": "depthwise", "max_depth": 4, "boost_by": "layer"},
    "oblivious_layer": {"grow_policy": "oblivious", "max_depth": 4, "boost_by": "layer"},
}


def classifier(**parameters):
    defaults = {"multiclass_strategy": "tree_per_class", "max_leaf_nodes": 15}
    if parameters.get("grow_policy", "leafwise") != "leafwise":
        del defaults["max_leaf_nodes"]
    return GBDTClassifier(**{**PLAIN, **defaults, **parameters})


def regressor(**parameters):
    defaults = {"max_leaf_nodes": 15} if "grow_policy" not in parameters else {}
    return GBDTRegressor(**{**PLAIN, **defaults, **parameters})


def mixed_data(n_rows=3000, n_classes=2, seed=0):
    """Return dense, few-valued, sparse and gappy columns, classes, and a real target."""
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n_rows, 10))
    X[:, 2] = rng.integers(-2, 4, n_rows)
    X[:, 5:] *= rng.random((n_rows, 5)) < [0.5, 0.1, 0.1, 0.05, 0.01]
    signal = X[:, 0] * X[:, 2] + X[:, 1] + 3 * X[:, 6] - 4 * abs(X[:, 7])
    target = signal + 0.3 * rng.normal(size=n_rows)
    X[rng.random(n_rows) < 0.1, 1] = np.nan
    X[rng.random(n_rows) < 0.01, 7] = np.nan
    return X, np.argsort(np.argsort(target)) * n_classes // n_rows, target


def assert_same_trees(first, second):
    for name in ("bias", "left", "feature", "threshold", "missing_left", "value", "gain"):
        np.testing.assert_array_equal(
            getattr(first._model.forest, name),
            getattr(second._model.forest, name),
            err_msg=name,
        )


def exact_bins(X, max_bins, masses=None, n_threads=1):
    cuts = map_tallies(
        lambda tally: find_cuts(tally, max_bins, False), X, masses, n_threads
    )
    return assemble_bins(cuts, False)
