"""The block predictor against a plain walk, and what is derived from predictions."""

import dataclasses

import numpy as np
import pytest
import scipy.sparse as sp

from tests.trees.helpers import classifier, mixed_data, regressor

SHAPES = {
    "small": {"max_leaf_nodes": 20},
    "more_nodes_than_a_byte": {"max_leaf_nodes": 400, "max_bins": 3000},
    "oblivious": {"grow_policy": "oblivious", "max_depth": 5},
    "deep_oblivious": {"grow_policy": "oblivious", "max_depth": 9, "pruning": "post"},
    "zero_as_missing": {"zero_as_missing": True},
}


def walk(tree, X):
    nodes = np.zeros(len(X), int)
    while tree.left[nodes].any():
        values = X[np.arange(len(X)), tree.feature[nodes]]
        goes_left = np.where(
            np.isnan(values), tree.missing_left[nodes], values <= tree.threshold[nodes]
        )
        nodes = np.where(tree.left[nodes], tree.left[nodes] + ~goes_left, nodes)
    return nodes


@pytest.mark.parametrize("shape", SHAPES)
def test_leaves_and_scores_match_a_plain_walk(shape, simd_level):
    X, _, y = mixed_data()
    model = regressor(**SHAPES[shape]).fit(X, np.column_stack([y, y**2]))
    forest, new = model._model.forest, mixed_data(2001, seed=1)[0]
    splits = np.flatnonzero(forest.left)[:1000]
    new[np.arange(len(splits)), forest.feature[splits]] = forest.threshold[splits]
    new[-3:] = [[np.inf], [-np.inf], [np.nan]]
    plain = np.where(new == 0, np.nan, new) if forest.zero_as_missing else new
    leaves = np.column_stack([walk(tree, plain) for tree in forest.trees()])
    scores = forest.bias + forest.value[leaves + forest.first_node[:-1]].sum(axis=1)

    for form in (np.asarray, np.asfortranarray, sp.csr_array):
        for rows, n_jobs in [(slice(None), 1), (slice(None), 3), (slice(-9, None), 1)]:
            model.set_params(n_jobs=n_jobs)
            np.testing.assert_array_equal(model.apply(form(new[rows])), leaves[rows])
            np.testing.assert_allclose(
                model.predict(form(new[rows])), scores[rows], atol=1e-10
            )


@pytest.mark.parametrize("strategy", ["tree_per_class", "diagonal_hessian"])
def test_stages_are_the_shorter_models(strategy):
    X, y, _ = mixed_data(500, n_classes=3)
    y = np.array(["a", "b", "c"])[y]
    model = classifier(n_estimators=4, multiclass_strategy=strategy).fit(X, y)
    shorter = classifier(n_estimators=2, multiclass_strategy=strategy).fit(X, y)
    for method in ("predict", "predict_proba", "decision_function"):
        stages = list(getattr(model, f"staged_{method}")(X))
        assert len(stages) == 4
        np.testing.assert_array_equal(stages[1], getattr(shorter, method)(X))
        np.testing.assert_array_equal(stages[3], getattr(model, method)(X))


def test_node_weights_count_the_training_rows():
    X, _, y = mixed_data(500)
    weights = np.arange(500) % 3 + 0.5
    model = regressor(subsample=0.5, pruning="post", tree_complexity=20).fit(X, y, weights)
    for tree, leaves in zip(model._model.forest.trees(), model.apply(X).T, strict=True):
        expected = tree.sum_leaves(np.bincount(leaves, weights, len(tree.left)))
        np.testing.assert_allclose(tree.weight, expected)


def test_importances_find_the_columns_that_matter():
    X, _, y = mixed_data()
    importances = regressor().fit(X, y).feature_importances_
    assert importances.sum() == pytest.approx(1)
    assert set(np.argsort(importances)[-5:]) == {0, 1, 2, 6, 7}


@pytest.mark.parametrize(
    ("name", "value"),
    [("left", 10_001), ("left", -1), ("left", 3), ("feature", 10), ("feature", -1)],
)
def test_a_forest_refuses_indices_that_a_kernel_could_not_trust(name, value):
    X, _, y = mixed_data(500)
    forest = regressor().fit(X, y)._model.forest
    damaged = getattr(forest, name).copy()
    damaged[0] = value
    with pytest.raises(ValueError, match="damaged"):
        dataclasses.replace(forest, **{name: damaged})
