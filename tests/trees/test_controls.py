"""Limits on growth, sampling, constraints, refreshed bins and warm starts."""

import numpy as np
import pandas as pd
import pytest

from sklearn_ftrl import GBDTClassifier, GBDTRegressor
from tests.trees.helpers import (
    GROWTH_MODES,
    assert_same_trees,
    classifier,
    mixed_data,
    regressor,
)

pytestmark = pytest.mark.usefixtures("either_storage")


def paths(tree, node=0, above=frozenset()):
    """Yield the set of features on each path from the root to a leaf."""
    if not tree.left[node]:
        yield above
        return
    for child in (tree.left[node], tree.left[node] + 1):
        yield from paths(tree, child, above | {int(tree.feature[node])})


@pytest.mark.parametrize("mode", GROWTH_MODES)
def test_no_leaf_has_fewer_rows_than_the_minimum(mode):
    X, y, _ = mixed_data(1000)
    model = classifier(min_samples_leaf=37, class_weight={0: 9, 1: 1}, **GROWTH_MODES[mode])
    counts = [
        np.unique(leaves, return_counts=True)[1] for leaves in model.fit(X, y).apply(X).T
    ]
    assert 37 <= np.concatenate(counts).min() < 50


@pytest.mark.parametrize(
    ("loss", "mode"),
    [("squared_error", mode) for mode in GROWTH_MODES]
    + [("quantile", "leafwise"), ("absolute_error", "oblivious")],
)
@pytest.mark.parametrize("extra", [{}, {"pruning": "post", "max_delta_step": 0.5}])
def test_a_monotonic_feature_never_reverses(loss, mode, extra):
    X, _, y = mixed_data(2000)
    y = y + np.sin(5 * np.nan_to_num(X[:, 1]))
    directions = {0: -1, 1: 1, 6: 1}
    settings = {"loss": loss, "min_node_weight": 5, **GROWTH_MODES[mode], **extra}
    model = regressor(monotonic_cst=directions, n_estimators=25, **settings).fit(X, y)
    for column, direction in directions.items():
        swept = np.repeat(X[:80], 60, axis=0)
        swept[:, column] = np.tile(np.linspace(-3, 3, 60), 80)
        steps = direction * np.diff(model.predict(swept).reshape(80, 60))
        assert steps.min() >= -1e-12
        assert steps.max() > 0 or column != 1


@pytest.mark.parametrize("mode", GROWTH_MODES)
def test_paths_stay_within_an_interaction_group(mode):
    X, _, y = mixed_data()
    frame = pd.DataFrame(X, columns=list("abcdefghij"))
    model = regressor(interaction_cst=[["a", "b"], [1, "c", 6]], **GROWTH_MODES[mode])
    groups = [{0, 1}, {1, 2, 6}, {3, 4, 5, 7, 8, 9}]
    seen = {
        path for tree in model.fit(frame, y)._model.forest.trees() for path in paths(tree)
    }
    assert all(any(path <= group for group in groups) for path in seen)
    assert max(map(len, seen)) > 1


@pytest.mark.parametrize(("name", "most"), [("no_interactions", 1), ("pairwise", 2)])
def test_named_interaction_constraints(name, most):
    X, _, y = mixed_data()
    trees = regressor(interaction_cst=name).fit(X, y)._model.forest.trees()
    assert max(len(path) for tree in trees for path in paths(tree)) == most


@pytest.mark.parametrize("mode", ["leafwise", "oblivious_layer"])
def test_each_tree_draws_its_own_share_of_the_features(mode):
    X, _, y = mixed_data()
    model = regressor(max_features_per_tree=0.3, n_estimators=40, **GROWTH_MODES[mode]).fit(
        X, y
    )
    used = [set(tree.feature[tree.left > 0]) for tree in model._model.forest.trees()]
    assert max(map(len, used)) == 3
    assert len(set().union(*used)) >= 9


def test_each_split_draws_features_evenly():
    X = np.random.default_rng(0).normal(size=(200, 5))
    model = regressor(max_features=0.2, n_estimators=200, learning_rate=1e-3)
    forest = model.fit(X, X[:, 0])._model.forest
    shares = np.bincount(forest.feature[forest.left > 0]) / (forest.left > 0).sum()
    np.testing.assert_allclose(shares, 0.2, atol=0.07)


def test_subsampling_learns_from_a_share_of_the_rows_that_the_seed_picks():
    X, y = np.arange(200.0)[:, None], np.arange(200.0)
    settings = {"n_estimators": 1, "max_leaf_nodes": None, "l2_regularization": 0}
    fits = [
        regressor(subsample=0.3, learning_rate=1.0, random_state=seed, **settings).fit(X, y)
        for seed in (0, 1)
    ]
    exact = [np.isclose(model.predict(X), y, atol=1e-3) for model in fits]
    assert all(40 < rows.sum() < 80 for rows in exact)
    assert (exact[0] != exact[1]).any()


@pytest.mark.parametrize("refresh", ["tree", "layer"])
@pytest.mark.parametrize("sketch_eps", [None, 0.01])
def test_refreshed_bins_close_in_on_the_boundary(refresh, sketch_eps):
    X = np.random.default_rng(0).random((4000, 1))
    y = X[:, 0] > 0.3217
    settings = {"max_bins": 4, "n_estimators": 40, "sketch_eps": sketch_eps}
    settings.update(GROWTH_MODES["depthwise"])
    assert classifier(**settings).fit(X, y).score(X, y) < 0.95
    assert classifier(refresh_bins=refresh, **settings).fit(X, y).score(X, y) > 0.995


def test_many_bins_part_every_value():
    X = np.arange(5000.0)[:, None]
    y = np.random.default_rng(0).normal(size=5000)
    settings = {"n_estimators": 1, "learning_rate": 1.0, "l2_regularization": 0}
    model = regressor(max_bins=65_535, max_leaf_nodes=None, **settings).fit(X, y)
    np.testing.assert_allclose(model.predict(X), y, atol=1e-4)


def test_zero_as_missing_learns_where_zeros_go():
    X = np.array([-2.0, -1, 0, 1, 2] * 20)[:, None]
    y = (X[:, 0] == 0) | (X[:, 0] == 2)
    stump = {"n_estimators": 1, "max_leaf_nodes": 2, "learning_rate": 1.0}
    assert classifier(zero_as_missing=True, **stump).fit(X, y).score(X, y) == 1
    assert classifier(**stump).fit(X, y).score(X, y) < 1


@pytest.mark.parametrize("mode", GROWTH_MODES)
@pytest.mark.parametrize("as_frame", [False, True])
def test_one_round_per_warm_started_call_equals_one_fit(mode, as_frame):
    X, y, _ = mixed_data(600, n_classes=3)
    if as_frame:
        X = pd.DataFrame({"level": X[:, 2].astype(str), "a": X[:, 0], "b": X[:, 1]})
    settings = {"subsample": 0.8, "max_features": 0.6, **GROWTH_MODES[mode]}
    model = classifier(warm_start=True, **settings)
    for n_rounds in range(1, 5):
        model.set_params(n_estimators=n_rounds).fit(X, y)
    assert_same_trees(model, classifier(n_estimators=4, **settings).fit(X, y))


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"n_estimators": 3}, ">= 10"),
        ({"multiclass_strategy": "diagonal_hessian"}, "multiclass_strategy has changed"),
        ({"zero_as_missing": True}, "zero_as_missing has changed"),
    ],
)
def test_a_warm_start_refuses_what_it_cannot_continue(change, message):
    X, y, _ = mixed_data(300, n_classes=3)
    with pytest.raises(ValueError, match=message):
        classifier(warm_start=True).fit(X, y).set_params(**change).fit(X, y)


@pytest.mark.parametrize(
    ("estimator", "first", "second"),
    [
        (GBDTClassifier, {"multiclass_strategy": "full_hessian"}, {"l1_regularization": 1}),
        (GBDTClassifier, {"multiclass_strategy": "full_hessian"}, {"l2_regularization": 0}),
        (GBDTClassifier, {"grow_policy": "leafwise"}, {"boost_by": "layer"}),
        (GBDTClassifier, {"grow_policy": "leafwise"}, {"refresh_bins": "layer"}),
        (GBDTClassifier, {"grow_policy": "oblivious"}, {"max_leaf_nodes": 8}),
        (GBDTClassifier, {"grow_policy": "oblivious"}, {"max_depth": 60}),
        (GBDTRegressor, {"loss": "quantile"}, {"boost_by": "layer"}),
        (GBDTRegressor, {"loss": "absolute_error"}, {"boost_by": "layer"}),
    ],
)
def test_a_refused_combination_names_both_parameters(estimator, first, second):
    X, y, _ = mixed_data(100, n_classes=3)
    with pytest.raises(ValueError) as caught:
        estimator(**first, **second).fit(X, y)
    assert all(name in str(caught.value) for name in [*first, *second])


@pytest.mark.parametrize(
    "parameter",
    [
        {"learning_rate": 0},
        {"learning_rate": np.nan},
        {"n_estimators": 0},
        {"n_estimators": 2.5},
        {"max_leaf_nodes": 1},
        {"max_depth": 0},
        {"max_bins": 65_536},
        {"max_features": 2},
        {"subsample": 0},
        {"l2_regularization": -1},
        {"grow_policy": "best"},
        {"center_bias": "yes"},
        {"n_jobs": 0},
        {"monotonic_cst": [1]},
        {"monotonic_cst": {0: 1}},
        {"interaction_cst": [[99]]},
        {"interaction_cst": [0, 1]},
        {"class_weight": {0: -1}},
        {"scoring": "best"},
        {"random_state": "x"},
    ],
    ids=str,
)
def test_a_bad_parameter_is_named(parameter):
    X, y, _ = mixed_data(100, n_classes=3)
    with pytest.raises((ValueError, TypeError), match=next(iter(parameter))):
        GBDTClassifier(**parameter).fit(X, y)
