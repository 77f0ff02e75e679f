"""Inputs that broke other libraries, and the limits of integer histograms."""

import tracemalloc

import numpy as np
import pytest
import scipy.sparse as sp

from sklearn_ftrl import GBDTClassifier, GBDTRegressor
from tests.trees.helpers import GROWTH_MODES, classifier, mixed_data, regressor

pytestmark = pytest.mark.usefixtures("either_storage")

EXACT_STEP = {
    "n_estimators": 1,
    "learning_rate": 1.0,
    "l2_regularization": 0,
    "min_node_weight": 0,
}


@pytest.mark.parametrize(
    "values",
    [
        np.array([20240228, 20240229, 20240230, 20240231]),
        1.7e9 + np.arange(4),
        np.array([-np.inf, -1e308, 1e308, np.inf]),
        np.array([0, 5e-324, 1e-323, 1.5e-323]),
        np.array([1, 2, 3, 4]) * np.float32(1e-45),
        np.array([-np.inf, 0, np.inf, np.nan]),
    ],
)
def test_close_and_extreme_values_are_parted(values):
    X, y = np.tile(values, 30)[:, None], np.tile([0, 1, 0, 1], 30)
    assert classifier().fit(X, y).score(X, y) == 1


@pytest.mark.parametrize("mode", GROWTH_MODES)
@pytest.mark.parametrize("form", [np.asarray, sp.csr_array])
@pytest.mark.parametrize("row", [[np.nan, 3.0, 0.0], [0.0, 0.0, 0.0]])
def test_without_a_usable_column_the_prior_is_predicted(mode, form, row):
    X, y = form(np.tile(row, (40, 1))), np.arange(40) < 10
    model = classifier(**GROWTH_MODES[mode], max_features=0.5).fit(X, y)
    np.testing.assert_allclose(model.predict_proba(X)[:, 1], 0.25, atol=1e-6)
    assert not model.feature_importances_.any()


@pytest.mark.parametrize(
    "labels", [[0, 1, 3], [-1.0, 2.0, 7.0], ["b", "a", "c,d"], [True, False]]
)
def test_labels_of_any_type_come_back(labels):
    X = np.arange(90)[:, None] % len(labels)
    y = np.array(labels)[X[:, 0]]
    model = GBDTClassifier().fit(X, y)
    assert model.classes_.tolist() == sorted(labels)
    np.testing.assert_array_equal(model.predict(X), y)


def test_one_row_is_enough_to_regress_on():
    assert GBDTRegressor().fit([[1.0]], [7.0]).predict([[0.0]]).tolist() == [7.0]


@pytest.mark.parametrize(("scale", "shift"), [(1e4, 1e6), (1e-30, 0), (1e60, 0), (1, 1e9)])
def test_the_scale_of_the_target_does_not_matter(scale, shift):
    X, _, y = mixed_data()
    score = regressor().fit(X, y * scale + shift).score(X, y * scale + shift)
    assert score == pytest.approx(regressor().fit(X, y).score(X, y), abs=1e-3)


def test_targets_too_large_to_square_are_refused():
    X, _, y = mixed_data(100)
    with pytest.raises(ValueError, match="Scale y"):
        regressor().fit(X, y * 1e200)


@pytest.mark.parametrize("scale", [1e-12, 1e6, 1e18, 1e60])
def test_the_scale_of_the_weights_matters_only_to_the_penalties(scale):
    X, _, y = mixed_data()
    weights = np.random.default_rng(0).uniform(1, 2, len(y))
    scaled = regressor(l2_regularization=scale, min_node_weight=scale)
    np.testing.assert_allclose(
        scaled.fit(X, y, weights * scale).predict(X),
        regressor().fit(X, y, weights).predict(X),
        atol=1e-4,
    )


def test_light_rows_keep_their_digits_beside_rows_a_trillion_times_heavier():
    rng = np.random.default_rng(0)
    group = np.arange(2000) % 2
    y, weights = rng.normal(size=2000) + 1e3 * group, np.where(group, 1e-6, 1e6)
    model = regressor(**EXACT_STEP).fit(group[:, None], y, weights)
    expected = [y[group == 0].mean(), y[group == 1].mean()]
    np.testing.assert_allclose(model.predict([[0], [1]]), expected, rtol=1e-3)


def test_small_targets_are_learned_beside_ones_a_trillion_times_larger():
    group = np.arange(3000) % 100
    y = np.where(group == 0, 1e6, 1e-6 * group)
    settings = {**EXACT_STEP, "n_estimators": 3, "max_leaf_nodes": 100}
    model = regressor(**settings).fit(group[:, None], y)
    np.testing.assert_allclose(model.predict(group[:, None]), y, rtol=1e-4)


@pytest.mark.parametrize("strategy", ["tree_per_class", "diagonal_hessian"])
def test_one_row_in_ten_thousand_gets_its_exact_newton_step(strategy):
    n_rows = 200_000
    X, y = (np.arange(n_rows) < 1000)[:, None], np.arange(n_rows) % 2
    y[:20] = 2
    model = classifier(multiclass_strategy=strategy, max_delta_step=None, **EXACT_STEP).fit(
        X, y
    )
    prior = 20 / n_rows
    step = (20 - 1000 * prior) / (1000 * prior * (1 - prior))
    found = model.decision_function([[1]])[0, 2] - model._model.forest.bias[2]
    assert found == pytest.approx(step, rel=1e-3)


@pytest.mark.parametrize("strategy", ["tree_per_class", "diagonal_hessian"])
def test_hundreds_of_classes(strategy):
    y = np.arange(3000) % 300
    X = np.column_stack([y // 20, y % 20])
    model = classifier(multiclass_strategy=strategy, n_estimators=8, min_node_weight=0)
    assert model.fit(X, y).score(X, y) > 0.95


def test_a_full_hessian_over_thousands_of_classes_is_refused():
    y = np.arange(6000) % 2000
    with pytest.raises(ValueError, match="at most 100 classes"):
        classifier(multiclass_strategy="full_hessian").fit(y[:, None], y)


@pytest.mark.memory
def test_a_million_columns_cost_memory_by_entries():
    rng, n_rows = np.random.default_rng(0), 4000
    columns = rng.integers(0, 10**6, (n_rows, 10))
    y = rng.random(n_rows) < 0.5
    columns[y, 0] = 999_990 + rng.integers(0, 5, y.sum())
    X = sp.csr_array(
        (np.ones(columns.size), columns.ravel(), np.arange(n_rows + 1) * 10),
        (n_rows, 10**6),
    )
    tracemalloc.start()
    model = classifier().fit(X, y)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert model.score(X, y) == 1
    assert peak < 100 * 10**6


@pytest.mark.memory
def test_float32_input_is_not_copied():
    X = np.random.default_rng(0).random((300_000, 40), dtype=np.float32)
    y = X[:, 0] > 0.5
    tracemalloc.start()
    classifier(n_estimators=1, n_jobs=2).fit(X, y)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 0.9 * X.nbytes


def test_what_the_machine_cannot_hold_is_refused_before_it_is_tried(monkeypatch):
    monkeypatch.setattr("sklearn_ftrl._base.memory.machine_bytes", lambda: 2**26)
    X, y, _ = mixed_data(9000)
    model = classifier(grow_policy="oblivious", max_depth=6).fit(X, y)
    with pytest.raises(MemoryError, match=r"depth 16 would take.*Lower max_depth"):
        model.set_params(max_depth=16).fit(X, y)
    assert model.score(X, y) > 0.8
    with pytest.raises(MemoryError, match=r"2,000,000 columns would take.*empty columns"):
        classifier().fit(sp.eye(9000, 2_000_000, format="csr"), y)
