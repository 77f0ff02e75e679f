"""New leaves for fitted trees."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.exceptions import NotFittedError

from sklearn_ftrl import GBDTClassifier, GBDTRanker, GBDTRegressor, GBDTSurvival
from tests.trees.helpers import mixed_data

X, CLASSES, Y = mixed_data(600, 3)
MIXED = {"n_estimators": 9, "grow_policy": "mixed"}


@pytest.mark.parametrize(
    ("model", "y", "more"),
    [
        (GBDTRegressor(**MIXED, l1_regularization=0.5), Y, {"sample_weight": 1 + CLASSES}),
        (GBDTRegressor(**MIXED), np.c_[Y, 1000 * Y**2], {}),
        (GBDTRegressor(**MIXED, loss="poisson"), CLASSES, {"offset": X[:, 0] / 9}),
        (GBDTRegressor(n_estimators=9, loss="quantile", quantile_shift=1), Y, {}),
        (GBDTClassifier(**MIXED, class_weight={0: 3}), CLASSES, {}),
        (GBDTClassifier(**MIXED, multiclass_strategy="tree_per_class"), CLASSES, {}),
        (GBDTRanker(**MIXED), CLASSES, {"groups": np.arange(600) // 20}),
        (GBDTSurvival(**MIXED), np.c_[CLASSES > 0, np.exp(Y / 9)], {}),
    ],
)
def test_the_training_rows_give_the_same_leaves_again(model, y, more):
    model.fit(X, y, **more)
    before = model._model.forest.scores(X, 1)
    after = model.refit_leaves(X, y, **more)._model.forest.scores(X, 1)
    assert_allclose(after, before, atol=1e-4 * abs(before).max())


def test_a_model_follows_new_rows_with_its_old_splits():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(
        {"x": rng.normal(size=3000), "shop": rng.choice(list("abc"), 3000)}
    )
    old, new = frame["x"] + (frame["shop"] == "a"), 5 - frame["x"] + (frame["shop"] == "a")
    model = GBDTRegressor(early_stopping=True).fit(frame[:1000], old[:1000])
    leaves, parameters = model.apply(frame), model.get_params()
    model.refit_leaves(frame[1000:2000], new[1000:2000])
    assert model.score(frame[2000:], new[2000:]) > 0.95
    assert_array_equal(model.apply(frame), leaves)
    assert model.get_params() == parameters
    total = model.shap_values(frame[:20]).sum(axis=1) + model.expected_value_
    assert_allclose(total, model.predict(frame[:20]))
    with pytest.raises(ValueError, match="refit_leaves changed"):
        model.predict_interval(frame)


def test_constraints_hold_and_leaves_without_rows_stay():
    x = np.linspace(-1, 1, 400)[:, None]
    rising = GBDTRegressor(n_estimators=30, monotonic_cst=[1]).fit(x, x[:, 0])
    assert np.diff(rising.refit_leaves(x, np.sin(6 * x[:, 0])).predict(x)).min() >= 0
    stump = GBDTRegressor(n_estimators=1, max_leaf_nodes=2).fit(x, x[:, 0])
    right = stump._model.forest.value[2, 0]
    assert stump.refit_leaves(x[:100], x[:100, 0])._model.forest.value[2, 0] == right


def test_what_cannot_be_refitted_is_refused_and_changes_nothing():
    with pytest.raises(NotFittedError):
        GBDTRegressor().refit_leaves(X, Y)
    with pytest.raises(ValueError, match="boost_by='layer'"):
        GBDTRegressor(n_estimators=2, boost_by="layer").fit(X, Y).refit_leaves(X, Y)
    model = GBDTClassifier(n_estimators=2).fit(X, CLASSES)
    before = model.predict_proba(X)
    for rows, labels in [(X[:, 1:], CLASSES), (X, CLASSES + 1)]:
        with pytest.raises(ValueError, match=r"features|class"):
            model.refit_leaves(rows, labels)
    assert_array_equal(model.predict_proba(X), before)
