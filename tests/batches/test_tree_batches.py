"""Trees from batches are the trees from memory."""

import numpy as np
import pytest
import scipy.sparse as sp
from sklearn.base import clone
from sklearn.metrics import log_loss

from sklearn_ftrl import GBDTClassifier
from sklearn_ftrl._batches import batches as shared
from sklearn_ftrl._batches.cache import Cache
from tests.batches.support import coarse_data, cut, shop_frame
from tests.support import real_task
from tests.trees.helpers import (
    GROWTH_MODES,
    assert_same_trees,
    classifier,
    mixed_data,
    regressor,
)


def assert_batches_change_nothing(model, *columns, batches=None, **validation):
    in_memory = clone(model).fit(*columns, **validation)
    model.fit_batches(batches or cut(*columns), **validation)
    assert_same_trees(model, in_memory)
    np.testing.assert_array_equal(
        model._model.forest.weight, in_memory._model.forest.weight
    )
    np.testing.assert_allclose(model.validation_score_, in_memory.validation_score_)
    assert vars(model).keys() == vars(in_memory).keys()


@pytest.mark.parametrize("form", [np.asarray, sp.csr_matrix])
@pytest.mark.parametrize("mode", GROWTH_MODES)
def test_every_growth_mode_is_bit_identical(mode, form):
    X, y, _ = coarse_data(n_classes=3)
    assert_batches_change_nothing(classifier(**GROWTH_MODES[mode]), form(X), y)


@pytest.mark.parametrize(
    "parameters",
    [
        {"class_weight": "balanced", "min_samples_leaf": 20},
        {"multiclass_strategy": "full_hessian"},
        {"subsample": 0.5, "max_features": 0.5, "max_features_per_tree": 0.7},
        {"pruning": "post", "tree_complexity": 2.0, "zero_as_missing": True},
        {"refresh_bins": "tree"},
        {"early_stopping": True, "n_estimators": 40, "n_iter_no_change": 2},
        {"early_stopping": True, "validation_split": "last", "scoring": "accuracy"},
        {"n_estimators": "auto", "n_iter_no_change": 2},
    ],
    ids=str,
)
def test_weighted_classifiers_are_bit_identical(parameters):
    X, y, _ = coarse_data(n_classes=3)
    weights = np.random.default_rng(0).integers(4, size=len(y)) * 0.7
    assert_batches_change_nothing(classifier(**parameters), X, y, weights)


@pytest.mark.parametrize("loss", ["squared_error", "quantile", "huber", "poisson"])
def test_regressors_of_two_outputs_are_bit_identical(loss):
    X, y, target = coarse_data()
    assert_batches_change_nothing(regressor(loss=loss), X, np.c_[abs(target), y])


def test_validation_rows_stop_the_fit_where_they_do_in_memory():
    X, y, _ = coarse_data()
    model = classifier(n_estimators=200, learning_rate=1.0, n_iter_no_change=2)
    assert_batches_change_nothing(model, X[:2500], y[:2500], X_val=X[2500:], y_val=y[2500:])
    assert model.n_iter_ < 200


def test_batches_may_hold_one_class_and_differ_in_form():
    X, y, _ = coarse_data(n_classes=3)
    X, y = X[np.argsort(y)].astype(np.float32), np.array(["a", "b", "long"])[np.sort(y)]
    forms = [np.asarray, list, np.float64, sp.csc_matrix, np.asfortranarray]
    batches = [(form(a), b) for form, (a, b) in zip(forms, cut(X, y), strict=True)]
    batches[-1] += (np.ones(len(batches[-1][1])),)
    batches.append((X[:5], y[:5], np.zeros(5)))
    assert_batches_change_nothing(classifier(), X, y, batches=batches)


@pytest.mark.parametrize("options", [{}, {"rows_per_layer": 3000}])
def test_a_source_may_reuse_its_buffer(options):
    X, y, _ = coarse_data()

    def read():
        buffer = np.empty((100, X.shape[1]))
        for start in range(0, len(X), 100):
            buffer[:] = X[start : start + 100]
            yield buffer, y[start : start + 100]

    model = classifier(**GROWTH_MODES["depthwise_layer"])
    assert_same_trees(clone(model).fit_batches(read, **options), model.fit(X, y))


def test_a_warm_start_equals_one_fit():
    X, y, _ = coarse_data()
    model = classifier(n_estimators=4, warm_start=True).fit_batches(cut(X, y))
    model.set_params(n_estimators=10).fit_batches(cut(X, y))
    assert_same_trees(model, classifier().fit(X, y))


@pytest.mark.parametrize("library", ["pandas", "polars", "pyarrow"])
def test_categories_may_first_appear_late(library):
    X, y = shop_frame()
    convert = getattr(
        pytest.importorskip(library), "table" if "arrow" in library else "DataFrame"
    )
    model = classifier(early_stopping=True).fit_batches(cut(convert(X), y))
    expected = clone(model).fit(X, y).predict_proba(X)
    assert list(model.feature_names_in_) == list(X)
    np.testing.assert_allclose(model.predict_proba(X), expected, atol=1e-6)


@pytest.mark.parametrize("how", ["random", "last"])
def test_very_many_rows_are_split_batch_by_batch(how, monkeypatch):
    monkeypatch.setattr(shared, "MAX_ROWS_SPLIT_AS_IN_MEMORY", 0)
    X, y, _ = coarse_data()
    model = classifier(early_stopping=True, validation_fraction=0.2, validation_split=how)
    assert model.fit_batches(cut(X, y))._model.forest.weight[0] == 2400
    if how == "last":
        assert_same_trees(model, clone(model).fit(X, y))


def test_flight_delays_lose_under_half_a_percent(monkeypatch):
    monkeypatch.undo()
    task = real_task("flight_delays")
    model = GBDTClassifier(n_estimators=60)
    batches = cut(task.X, task.y, at=range(0, len(task.y), 20_000))
    from_batches = task.loss(clone(model).fit_batches(batches))
    assert from_batches < 1.005 * task.loss(model.fit(task.X, task.y))


@pytest.mark.parametrize("refresh_bins", [None, "tree", "layer"])
@pytest.mark.parametrize("mode", ["depthwise_layer", "oblivious_layer"])
def test_a_window_of_all_rows_is_the_fit_in_memory(mode, refresh_bins):
    X, y, _ = coarse_data(n_classes=3)
    model = classifier(**GROWTH_MODES[mode], refresh_bins=refresh_bins, n_estimators=4)
    streamed = clone(model).fit_batches(cut(X, y), rows_per_layer=10**9)
    assert_same_trees(streamed, model.fit(X, y))


@pytest.mark.parametrize("refresh_bins", [None, "layer"])
@pytest.mark.parametrize("mode", ["depthwise_layer", "oblivious_layer"])
def test_a_stream_is_learned_without_a_cache(mode, refresh_bins, monkeypatch):
    monkeypatch.delattr(Cache, "open_file")
    (X, y, _), (X_test, y_test, _) = mixed_data(12_000), mixed_data(seed=1)
    model = classifier(
        **GROWTH_MODES[mode], refresh_bins=refresh_bins, subsample=0.8, early_stopping=True
    ).set_params(validation_fraction=0.15)
    batches = cut(X, y, at=range(0, len(y), 500))
    streamed = clone(model).fit_batches(batches, rows_per_layer=2000)
    losses = [
        log_loss(y_test, m.predict_proba(X_test)) for m in (streamed, model.fit(X, y))
    ]
    assert losses[0] < 1.25 * losses[1]
    assert streamed._model.forest.weight[0] < 2500
