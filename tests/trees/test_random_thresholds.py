"""Random thresholds, and rounds that take turns at three ways to grow."""

import numpy as np
import pytest
import scipy.sparse as sp
from numpy.testing import assert_array_equal

from sklearn_ftrl import GBDTRegressor
from sklearn_ftrl._kernels.trees.sampling import derive_key
from tests.trees.helpers import assert_same_trees, classifier, mixed_data, regressor


def reference_root(X, y, seed):
    """Return the feature and the threshold of the best of one drawn cut for each feature."""
    key = seed
    for use in (0, 2, 0, 0):  # The round, the splits' draws, the tree and the node.
        key = derive_key(key, use)
    found = []
    for feature, column in enumerate(X.T):
        draw = (derive_key(key ^ (2**64 - 1), feature) >> 11) * 2.0**-53
        values = np.unique(column)
        place = int(draw * (len(values) - 1))
        is_left = column <= values[place]
        sides = (y - y.mean())[is_left], (y - y.mean())[~is_left]
        gain = sum(side.sum() ** 2 / (len(side) + 1) for side in sides)
        found.append((gain, feature, values[place : place + 2].mean()))
    return max(found)[1:]


@pytest.mark.parametrize("n_jobs", [1, 3])
@pytest.mark.parametrize("grow_policy", ["depthwise", "oblivious"])
def test_a_split_is_the_best_of_one_random_cut_for_each_feature(
    grow_policy, n_jobs, simd_level
):
    for seed in range(5):
        rng = np.random.default_rng(seed)
        X = rng.integers(-20, 20, (300, 6)).astype(float)
        y = X.sum(axis=1) + rng.normal(size=300)
        model = regressor(
            n_estimators=1, grow_policy=grow_policy, max_depth=1, random_thresholds=True,
            random_state=seed, n_jobs=n_jobs,
        ).fit(X, y)  # fmt: skip
        forest = model._model.forest
        expected = reference_root(X, y, model._model.seed)
        assert (forest.feature[0], forest.threshold[0]) == expected


@pytest.mark.parametrize("random_thresholds", [False, True])
@pytest.mark.parametrize("n_classes", [2, 3])
def test_mixed_trees_do_not_depend_on_storage_threads_or_batches(
    random_thresholds, n_classes
):
    X, y, _ = mixed_data(800, n_classes)
    X = X.round(1)

    def make(**more):
        return classifier(
            grow_policy="mixed", random_thresholds=random_thresholds,
            multiclass_strategy="diagonal_hessian", **more,
        )  # fmt: skip

    model = make(n_jobs=1).fit(X, y)
    assert_same_trees(model, make(n_jobs=3).fit(sp.csr_array(X), y))
    assert_same_trees(model, make().fit_batches([(X[:300], y[:300]), (X[300:], y[300:])]))
    begun = make(n_estimators=4, warm_start=True).fit(X, y)
    assert_same_trees(model, begun.set_params(n_estimators=10).fit(X, y))


def test_every_third_tree_of_a_default_fit_is_oblivious_and_a_given_length_is_plain():
    X, _, y = mixed_data(300)
    model = GBDTRegressor(early_stopping=True).fit(X, y)
    sizes = np.diff(model._model.forest.first_node)[:6]
    assert_array_equal(sizes, [15, 15, 127] * 2)
    assert model.params_["random_thresholds"]
    plain = GBDTRegressor(n_estimators=6).fit(X, y).params_
    assert (plain["grow_policy"], plain["random_thresholds"]) == ("leafwise", False)
