"""Several models in one forest, and crosses of numeric columns."""

import pickle

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone

import sklearn_ftrl
from sklearn_ftrl import GBDTClassifier, GBDTRegressor, LeafEncoder, save


def ratios(n_rows=600, seed=0):
    """The target follows a ratio and a difference, which splits can only approximate."""
    rng = np.random.default_rng(seed)
    X = np.exp(rng.normal(size=(n_rows, 4))).astype(np.float32)
    y = 2.0 * (X[:, 0] > X[:, 1]) + np.log(X[:, 2] / X[:, 3])
    return X, y + 0.2 * rng.normal(size=n_rows)


@pytest.fixture(scope="module", params=[0, 2, 3])
def averaged(request):
    X, y = ratios()
    frame = pd.DataFrame(X, columns=list("abcd")).assign(shop=np.where(y > 3, "x", "y"))
    model = GBDTRegressor(n_models=3, n_estimators=15)
    if request.param:
        model = GBDTClassifier(n_models=3, n_estimators=15)
        y = y.argsort().argsort() * request.param // len(y)
    return model.fit(frame, y), frame, y


def scores(model, X):
    return getattr(model, "decision_function", model.predict)(X)


def test_the_forest_is_the_mean_of_its_models():
    X, y = ratios()
    each = {"n_estimators": [5, 9], "learning_rate": [0.1, 0.3], "max_leaf_nodes": [4, 9]}
    common = {"subsample": 1.0, "max_features": 1.0, "numeric_crosses": False}
    model = GBDTRegressor(n_models=2, **each, **common).fit(X, y)
    parts = [
        GBDTRegressor(**{name: values[k] for name, values in each.items()}, **common).fit(
            X, y
        )
        for k in range(2)
    ]
    assert model.n_iter_ == 14
    assert_allclose(model.predict(X), (parts[0].predict(X) + parts[1].predict(X)) / 2)
    assert_allclose(list(model.staged_predict(X))[-1], model.predict(X))


def test_three_models_and_crosses_each_beat_the_default():
    errors = [
        1
        - GBDTRegressor(early_stopping=False, **settings)
        .fit(*ratios())
        .score(*ratios(3000, 1))
        for settings in ({}, {"n_models": 3}, {"numeric_crosses": True})
    ]
    assert max(errors[1:]) < 0.8 * errors[0]


def test_the_chosen_parameters_refit_all_the_models():
    X, y = ratios(100)
    model = GBDTRegressor(n_models=3).fit(X, y)
    assert model.params_["grow_policy"] == ["mixed", "mixed", "oblivious"]
    again = clone(model).set_params(**model.params_).fit(X, y)
    assert_array_equal(again.predict(X), model.predict(X))


def test_explanations_are_by_the_users_columns_and_add_up(averaged):
    model, X, _ = averaged
    values = model.shap_values(X[:50])
    assert values.shape[:2] == (50, 5)
    assert_allclose(
        values.sum(axis=1) + model.expected_value_, scores(model, X[:50]), atol=1e-9
    )
    assert model.feature_importances_.shape == (5,)
    assert "c / d" in model.get_feature_names_out()


def test_it_is_stored_as_one_model(averaged, tmp_path):
    model, X, _ = averaged
    save(model, tmp_path / "model")
    for copy in (sklearn_ftrl.load(tmp_path / "model"), pickle.loads(pickle.dumps(model))):
        assert_array_equal(scores(copy, X), scores(model, X))
        assert copy.params_ == model.params_


def test_it_is_exported_as_one_model():
    runtime = pytest.importorskip("onnxruntime")
    X, y = ratios()
    model = GBDTRegressor(n_models=3, n_estimators=15).fit(X, y)
    X[:20, 3] = X[10:30, 2] = 0  # Ratios become infinite or missing.
    session = runtime.InferenceSession(
        sklearn_ftrl.export.to_onnx(model, X).SerializeToString()
    )
    (found,) = session.run(None, {session.get_inputs()[0].name: X})
    assert_allclose(found.ravel(), model.predict(X), atol=1e-4)


def test_its_leaves_are_features(averaged):
    model, X, y = averaged
    leaves = LeafEncoder(clone(model)).fit(X, y).transform(X)
    assert (leaves.sum(axis=1) == model.apply(X).shape[1]).all()


def test_any_container_and_batches_give_the_same_crosses():
    X, y = ratios(250)
    X[::3, 1] = 0
    model = GBDTRegressor(n_models=3, n_estimators=10)
    expected = clone(model).fit(X, y).predict(X)
    assert_array_equal(
        clone(model).fit(sp.csr_array(X), y).predict(sp.csr_array(X)), expected
    )
    batched = clone(model).fit_batches([(X[:100], y[:100]), (X[100:], y[100:])])
    assert np.corrcoef(batched.predict(X), expected)[0, 1] > 0.99


def test_crosses_respect_constraints():
    X, y = ratios()
    model = GBDTRegressor(numeric_crosses=True, n_estimators=5, monotonic_cst=[1, 0, 0, 0])
    model.set_params(interaction_cst=[[0, 1], [2, 3]]).fit(X, y)
    assert model.get_feature_names_out()[4:].tolist() == ["x2 + x3", "x2 − x3", "x2 / x3"]


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"n_models": 0}, "n_models"),
        ({"numeric_crosses": "yes"}, "numeric_crosses"),
        ({"n_models": 3, "learning_rate": [0.1, 0.2]}, "list of n_models=3"),
    ],
)
def test_bad_settings_are_named(settings, message):
    with pytest.raises((ValueError, TypeError), match=message):
        GBDTRegressor(**settings).fit(*ratios(50))


def test_a_warm_start_adds_rounds_to_the_mean():
    X, y = ratios()
    model = GBDTRegressor(n_models=2, n_estimators=5).fit(X, y)
    before = model.score(X, y)
    with pytest.raises(ValueError, match="n_models=1"):
        model.set_params(warm_start=True, n_estimators=20).fit(X, y)
    assert model.set_params(n_models=1).fit(X, y).score(X, y) > before
    assert model.n_iter_ == 20
