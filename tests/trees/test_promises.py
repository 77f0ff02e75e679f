"""One matrix, one model; one seed, one model; weights are repeats; failures change nothing."""

import pickle

import numpy as np
import pytest
import scipy.sparse as sp

from sklearn_ftrl import GBDTClassifier
from sklearn_ftrl._kernels.base import runtime
from tests.support import MATRIX_FORMS
from tests.trees.helpers import (
    GROWTH_MODES,
    assert_same_trees,
    classifier,
    mixed_data,
    regressor,
)

pytestmark = pytest.mark.usefixtures("either_storage")

OPTIONS = {
    **GROWTH_MODES,
    "post_pruning": {"pruning": "post", "tree_complexity": 3.0},
    "leaf_minimum": {"min_samples_leaf": 25},
    "refresh": {"refresh_bins": "tree", "max_bins": 16},
    "refresh_layer": {**GROWTH_MODES["depthwise_layer"], "refresh_bins": "layer"},
    "wide_bins": {"max_bins": 2000},
    "zero_as_missing": {"zero_as_missing": True},
    "feature_sampling": {"max_features": 0.7, "max_features_per_tree": 0.8},
}
MODELS = {
    "binary": (classifier, 2, {}),
    "balanced": (classifier, 3, {"class_weight": "balanced"}),
    "diagonal": (classifier, 3, {"multiclass_strategy": "diagonal_hessian"}),
    "full": (classifier, 3, {"multiclass_strategy": "full_hessian"}),
    "squared": (regressor, None, {}),
    "huber": (regressor, None, {"loss": "huber"}),
    "quantile": (regressor, None, {"loss": "quantile", "quantile": 0.8}),
}
COMBINATIONS = [
    (model, option)
    for model in MODELS
    for option in OPTIONS
    if not (model == "quantile" and "layer" in option)
]


def problem(model, option, n_rows):
    make, n_classes, settings = MODELS[model]
    X, labels, target = mixed_data(n_rows, n_classes or 2)
    estimator = make(**{"n_estimators": 4, **settings, **OPTIONS[option]})
    return estimator, X, labels if n_classes else target


def refit(estimator, *data, **changes):
    return type(estimator)(**{**estimator.get_params(), **changes}).fit(*data)


@pytest.mark.parametrize("form", MATRIX_FORMS)
@pytest.mark.parametrize("option", ["leafwise", "oblivious_layer", "zero_as_missing"])
def test_every_form_of_a_matrix_gives_one_model(form, option):
    model, X, y = problem("binary", option, 3000)
    assert model.set_params(n_estimators=20).fit(X, y).score(X, y) > 0.8
    other = refit(model, MATRIX_FORMS[form](X), y)
    assert_same_trees(model, other)
    np.testing.assert_array_equal(
        other.predict_proba(MATRIX_FORMS[form](X)), model.predict_proba(X)
    )


@pytest.mark.parametrize("option", OPTIONS)
def test_storing_sparse_features_as_dense_changes_nothing(option, monkeypatch):
    monkeypatch.setattr("sklearn_ftrl._trees.binning.bins.MIN_SPARSE_BINS", 2**16)
    model, X, y = problem("diagonal", option, 3000)
    model.fit(X, y)
    monkeypatch.setattr("sklearn_ftrl._trees.binning.bins.MIN_SPARSE_FEATURES", 100)
    assert_same_trees(model, refit(model, X, y))


def test_float32_and_its_float64_copy_give_one_model():
    model, X, y = problem("binary", "leafwise", 3000)
    X = X.astype(np.float32)
    assert_same_trees(model.fit(X, y), refit(model, X.astype(float), y))


@pytest.mark.parametrize(("model", "option"), COMBINATIONS)
def test_threads_and_instruction_sets_change_nothing(model, option):
    model, X, y = problem(model, option, 12_000)
    model.set_params(subsample=0.9, n_estimators=2, n_jobs=1).fit(X, y)
    before = runtime.simd_level()
    runtime.set_simd_level("baseline")
    try:
        other = refit(model, X, y, n_jobs=3)
        scores = other._scores(X, None)
    finally:
        runtime.set_simd_level(before)
    assert_same_trees(model, other)
    np.testing.assert_array_equal(scores, model._scores(X, None))


@pytest.mark.parametrize("n_jobs", [2, 5, 16])
@pytest.mark.parametrize("policy", ["leafwise", "oblivious"])
def test_threads_change_nothing_on_wide_sparse_rows(n_jobs, policy):
    rng = np.random.default_rng(0)
    X = sp.random(3000, 2000, density=0.04, format="csr", random_state=rng)
    X = sp.hstack([X, rng.normal(size=(3000, 40))], format="csr")
    y = X @ rng.normal(size=2040) > 0
    model = classifier(n_estimators=2, n_jobs=1, **GROWTH_MODES[policy]).fit(X, y)
    assert_same_trees(model, refit(model, X, y, n_jobs=n_jobs))


@pytest.mark.parametrize("subsample", [1.0, 0.5])
def test_many_trees_on_few_rows_are_the_same_on_any_threads(subsample):
    X, y, _ = mixed_data(200)
    model = classifier(n_estimators=500, subsample=subsample, n_jobs=1).fit(X, y)
    for n_jobs in (2, 10):
        assert_same_trees(model, refit(model, X, y, n_jobs=n_jobs))


@pytest.mark.parametrize(("model", "option"), COMBINATIONS)
def test_weights_are_repeated_rows_in_any_order(model, option):
    model, X, y = problem(model, option, 1500)
    rng = np.random.default_rng(1)
    weights = rng.integers(0, 4, len(y))
    X[weights == 0] = 1e300
    rows = rng.permutation(np.repeat(np.arange(len(y)), weights))
    assert_same_trees(model.fit(X, y, weights), refit(model, X[rows], y[rows]))


def test_weights_are_repeats_in_wide_cells():
    X, _, y = mixed_data(1500)
    y[:3] *= 1e9
    weights = np.random.default_rng(1).integers(1, 8, len(y))
    rows = np.repeat(np.arange(len(y)), weights)
    assert_same_trees(regressor().fit(X, y, weights), regressor().fit(X[rows], y[rows]))


def test_class_weights_are_sample_weights():
    X, y, _ = mixed_data(n_classes=3)
    by_class = classifier(class_weight={0: 1, 1: 4, 2: 0.5}).fit(X, y)
    by_row = classifier().fit(X, y, np.array([1, 4, 0.5])[y])
    np.testing.assert_allclose(
        by_class.predict_proba(X), by_row.predict_proba(X), atol=1e-5
    )


@pytest.mark.parametrize("error", [KeyboardInterrupt, RuntimeError])
@pytest.mark.parametrize("warm_start", [False, True])
def test_an_interrupted_fit_leaves_the_model_as_it_was(error, warm_start):
    X, y, _ = mixed_data(500)
    calls = []

    def loss(y, scores):
        calls.append(scores)
        if len(calls) > 20:
            raise error
        return scores - y, np.ones(len(y))

    model = GBDTClassifier(n_estimators=3, warm_start=warm_start).fit(X, y)
    before = pickle.dumps(model)
    with pytest.raises(error):
        model.set_params(loss=loss, n_estimators=50).fit(X if warm_start else X[:, :4], y)
    assert pickle.dumps(model.set_params(loss="log_loss", n_estimators=3)) == before


def test_inputs_are_not_changed_and_may_be_read_only():
    X, _, y = mixed_data(500)
    matrix, weights = MATRIX_FORMS["unsorted_duplicates"](X), np.arange(500.0)
    arrays = [X, y, weights, matrix.data, matrix.indices, matrix.indptr]
    for array in arrays:
        array.flags.writeable = False
    assert_same_trees(regressor().fit(X, y, weights), regressor().fit(matrix, y, weights))
    assert matrix.nnz == 2 * np.count_nonzero(X)
