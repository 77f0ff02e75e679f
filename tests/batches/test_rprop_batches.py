"""Networks from batches follow the gradient of all the rows."""

import numpy as np
import pytest
import scipy.sparse as sp
from sklearn.base import clone
from sklearn.metrics import log_loss, mean_absolute_error

from sklearn_ftrl import RpropClassifier, RpropRegressor
from tests.batches.support import cut, linear_data

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
(X, Y, TARGET), (X_TEST, Y_TEST, TARGET_TEST) = linear_data(5000), linear_data(seed=1)
WEIGHTS = np.random.default_rng(0).integers(3, size=len(Y))


@pytest.mark.parametrize("form", [np.asarray, sp.csr_matrix])
@pytest.mark.parametrize(
    "parameters",
    [
        {"class_weight": "balanced"},
        {"class_weight": {0: 0, 1: 1, 2: 3}, "early_stopping": True},
        {"early_stopping": True, "scoring": "neg_log_loss"},
    ],
    ids=str,
)
def test_a_linear_classifier_finds_the_optimum_that_it_finds_in_memory(parameters, form):
    order = np.argsort(TARGET)
    data = form(X[order]), np.digitize(TARGET[order], [-1, 2]), WEIGHTS
    model = RpropClassifier(hidden_layer_sizes=(), alpha=50, tol=1e-9, **parameters)
    batched, expected = clone(model).fit_batches(cut(*data)), model.fit(*data)
    # The paths may part at once, on the sign of a gradient that is zero but for rounding.
    np.testing.assert_allclose(batched.train_score_[0], expected.train_score_[0])
    np.testing.assert_allclose(
        batched.validation_score_[:1], expected.validation_score_[:1]
    )
    np.testing.assert_allclose(batched.loss_curve_[-1], expected.loss_curve_[-1], rtol=1e-3)
    assert vars(batched).keys() == vars(expected).keys()


def test_a_hidden_layer_loses_under_half_a_percent():
    model = RpropClassifier(hidden_layer_sizes=(8,))
    validation = {"X_val": X_TEST[:2000], "y_val": Y_TEST[:2000]}
    models = (
        clone(model).fit_batches(cut(X, Y), **validation),
        model.fit(X, Y, **validation),
    )
    losses = [log_loss(Y_TEST, m.predict_proba(X_TEST)) for m in models]
    assert losses[0] < 1.005 * losses[1]


@pytest.mark.parametrize("loss", ["squared_error", "huber", "absolute_error"])
def test_regressors_of_two_outputs_lose_under_half_a_percent(loss):
    y, y_test = (np.c_[t, 1e3 * t + 1e6] for t in (TARGET, TARGET_TEST))
    model = RpropRegressor(hidden_layer_sizes=(), loss=loss)
    models = clone(model).fit_batches(cut(X, y, WEIGHTS)), model.fit(X, y, WEIGHTS)
    errors = [mean_absolute_error(y_test, m.predict(X_TEST)) for m in models]
    assert errors[0] < 1.005 * errors[1]
    scales = [m._model.network.target_scaling.scales for m in models]
    np.testing.assert_allclose(*scales, rtol=0.01)


def test_a_warm_start_equals_one_fit():
    batches = cut(X, TARGET)
    model = RpropRegressor(max_iter=3, warm_start=True).fit_batches(batches)
    expected = RpropRegressor(max_iter=6).fit_batches(batches)
    np.testing.assert_array_equal(
        model.fit_batches(batches).loss_curve_, expected.loss_curve_
    )
