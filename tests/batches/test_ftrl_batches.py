"""FTRL on a stream, and on shards that learn side by side."""

import numpy as np
import pytest
import scipy.sparse as sp
from sklearn.base import clone, is_classifier
from sklearn.metrics import log_loss, mean_squared_error

from benchmarks.workloads import clicks
from sklearn_ftrl import FTRLClassifier, FTRLClassifierCV, FTRLRegressor
from sklearn_ftrl._linear import passes
from tests.batches.support import SLOPES, cut, fit_side_by_side, linear_data

(X, Y, TARGET), (X_TEST, Y_TEST, TARGET_TEST) = linear_data(), linear_data(seed=1)


def loss_of(model, X_test=X_TEST, y_test=Y_TEST):
    if is_classifier(model):
        return log_loss(y_test, model.predict_proba(X_test))
    return mean_squared_error(TARGET_TEST, model.predict(X_test))


@pytest.fixture
def small_windows(monkeypatch):
    monkeypatch.setattr(passes, "WINDOW_VALUES", 5000)


@pytest.mark.parametrize("form", [np.asarray, sp.csr_matrix])
@pytest.mark.parametrize(
    "parameters",
    [
        {"class_weight": "balanced", "l1_regularization": 2.0},
        {"negative_sampling_rate": 0.5, "early_stopping": True},
        {"early_stopping": True, "scoring": "roc_auc"},
    ],
    ids=str,
)
def test_an_ordered_stream_is_the_fit_in_memory(parameters, form, small_windows):
    data = form(X[:5000]), Y[:5000], np.arange(5000) % 3
    model = FTRLClassifier(shuffle=False, **parameters)
    streamed, expected = clone(model).fit_batches(cut(*data)), model.fit(*data)
    np.testing.assert_allclose(streamed.coef_, expected.coef_, rtol=1e-12)
    np.testing.assert_allclose(streamed.validation_score_, expected.validation_score_)
    assert streamed.progressive_loss_ == pytest.approx(expected.progressive_loss_)
    assert vars(streamed).keys() == vars(expected).keys()


def test_batches_of_one_class_are_mixed_within_a_window():
    labels = np.digitize(TARGET, [-1, 2])
    batches = [(X[labels == label], labels[labels == label]) for label in range(3)]
    streamed, expected = (
        FTRLClassifier().fit_batches(batches),
        FTRLClassifier().fit(X, labels),
    )
    np.testing.assert_allclose(streamed.coef_, expected.coef_, rtol=1e-9)


@pytest.mark.parametrize(
    "model", [FTRLClassifier(), FTRLRegressor(), FTRLClassifierCV()], ids=str
)
def test_many_shuffled_windows_lose_under_half_a_percent(model, small_windows):
    y = Y if is_classifier(model) else TARGET
    streamed = clone(model).fit_batches(cut(X, y, at=range(0, len(y), 1000)))
    assert loss_of(streamed) < 1.005 * loss_of(clone(model).fit(X, y))


def test_a_warm_start_equals_one_fit(small_windows):
    model = FTRLClassifier(max_iter=1, warm_start=True).fit_batches(cut(X, Y)).sparsify()
    expected = FTRLClassifier(max_iter=2).fit_batches(cut(X, Y))
    np.testing.assert_array_equal(model.fit_batches(cut(X, Y)).coef_, expected.coef_)


@pytest.mark.parametrize("l1", [0.0, 20.0])
def test_one_shard_merges_into_the_fit_in_memory(l1):
    model = FTRLClassifier(l1_regularization=l1, l2_regularization=1.0, max_iter=2)
    merged, expected = fit_side_by_side(clone(model), X, Y, 1), model.fit(X, Y)
    np.testing.assert_allclose(merged.coef_, expected.coef_, rtol=1e-8)
    assert merged.progressive_loss_ == pytest.approx(expected.progressive_loss_)


@pytest.mark.parametrize("model", [FTRLClassifier, FTRLRegressor])
def test_sixteen_shards_do_not_overshoot(model):
    y = Y if model is FTRLClassifier else TARGET
    merged, expected = (
        fit_side_by_side(model(max_iter=1), X, y, 16),
        model(max_iter=1).fit(X, y),
    )
    assert loss_of(merged) < 1.005 * loss_of(expected)
    # An overshoot by the root of the number of shards would be fourfold.
    assert np.linalg.norm(merged.coef_) == pytest.approx(np.linalg.norm(SLOPES), rel=0.15)


@pytest.mark.parametrize("l1", [0.0, 1.0])
def test_sixteen_shards_of_a_click_log_lose_under_half_a_percent(l1):
    X, y = clicks(30_000, bits=14)
    train, test = (X[:20_000], y[:20_000]), (X[20_000:], y[20_000:])
    model = FTRLClassifier(max_iter=2, l1_regularization=l1)
    merged = fit_side_by_side(clone(model), *train, 16)
    assert loss_of(merged, *test) < 1.005 * loss_of(model.fit(*train), *test)
