"""No default loses to a constant, whatever the scales, and the predictions are calibrated."""

import numpy as np
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import expit
from sklearn.base import is_classifier
from sklearn.datasets import load_breast_cancer, make_circles
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.metrics import log_loss, r2_score, roc_auc_score, root_mean_squared_error
from sklearn.model_selection import train_test_split
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import sklearn_ftrl
from sklearn_ftrl import (
    FTRLClassifier,
    FTRLRegressor,
    GBDTRegressor,
    RpropClassifier,
    RpropRegressor,
)
from tests.base.families import for_every_estimator
from tests.support import real_task

pytestmark = pytest.mark.filterwarnings("error")


def normal(n_rows, n_columns, seed=0):
    """Return features, and noise for the target."""
    values = np.random.default_rng(seed).normal(size=(n_rows, n_columns + 1))
    return values[:, 1:], values[:, 0]


def scaled_logistic():
    return make_pipeline(StandardScaler(), LogisticRegression())


@for_every_estimator
@pytest.mark.parametrize(("n_rows", "seed"), [(300, 0), (300, 1), (300, 2), (3000, 0)])
def test_pure_noise_is_not_learned(name, n_rows, seed):
    (X, y), (X_new, y_new) = normal(n_rows, 20, seed), normal(5000, 20, 9)
    model = getattr(sklearn_ftrl, name)()
    if is_classifier(model):
        found = log_loss(y_new > 0, model.fit(X, y > 0).predict_proba(X_new))
        constant = log_loss(y_new > 0, np.full(5000, np.mean(y > 0)))
    else:
        found = np.square(model.fit(X, y).predict(X_new) - y_new).mean()
        constant = np.square(y.mean() - y_new).mean()
    # Among 20 columns of a few rows, one may follow the target in every fold by chance.
    assert found < (1.08 if n_rows < 1000 else 1.03) * constant


@pytest.mark.parametrize("model", [RpropRegressor, FTRLRegressor])
def test_a_weak_signal_is_found_as_ridge_finds_it(model):
    X, noise = normal(7000, 20)
    y = 0.5 * X[:, 0] + noise
    found, peer = (
        make().fit(X[:2000], y[:2000]).score(X[2000:], y[2000:]) for make in (model, Ridge)
    )
    assert found > peer - 0.02


@pytest.mark.parametrize("model", [RpropRegressor, FTRLRegressor, GBDTRegressor])
@pytest.mark.parametrize("seed", range(3))
def test_heavy_tails_do_not_lose_to_a_constant(model, seed):
    X, noise = normal(7000, 10, seed)
    y = np.exp(0.5 * X[:, 0] + 2 * noise)
    found = root_mean_squared_error(
        y[2000:], model().fit(X[:2000], y[:2000]).predict(X[2000:])
    )
    assert found < 1.02 * root_mean_squared_error(y[2000:], np.full(5000, y[:2000].mean()))


def test_a_mistyped_input_does_not_cut_a_networks_search_short():
    X, noise = normal(6000, 5, 0)
    y = X[:, 0] * X[:, 1] + X[:, 2] + 0.1 * noise
    X[0, 2] = 1000  # The folds of so few rows hold every row out once.
    model = RpropRegressor().fit(X[:1200], y[:1200])
    clean = RpropRegressor().fit(X[1:1200], y[1:1200])
    assert model.params_["max_iter"] > clean.params_["max_iter"] / 3
    assert model.score(X[1200:], y[1200:]) > 0.9


def test_a_network_on_few_noisy_rows_is_near_a_linear_model():
    task = real_task("higgs")
    X, y = task.X[:2000], task.y[:2000]
    assert task.loss(RpropClassifier().fit(X, y)) < 1.01 * task.loss(
        scaled_logistic().fit(X, y)
    )


def unlike_scales():
    X, _ = normal(4000, 8)
    y = np.random.default_rng(1).random(4000) < expit(0.7 * X.sum(axis=1))
    return (X + 3) * np.geomspace(1e-3, 1e4, 8), y


@pytest.mark.parametrize("is_stream", [False, True])
def test_ftrl_takes_raw_columns_and_reports_weights_in_their_units(is_stream):
    X, X_new, y, y_new = train_test_split(*unlike_scales(), random_state=0)
    model = FTRLClassifier()
    model.partial_fit(X, y, classes=[False, True]) if is_stream else model.fit(X, y)
    scores, peer = (
        m.decision_function(X_new) for m in (model, scaled_logistic().fit(X, y))
    )
    assert roc_auc_score(y_new, scores) > roc_auc_score(y_new, peer) - 0.005
    assert_allclose(X_new @ model.coef_[0] + model.intercept_, scores, atol=1e-9)
    assert_allclose(model.to_predictor().decision_function(X_new), scores, atol=1e-9)
    assert_allclose(model.decision_function(sp.csr_array(X_new)), scores, atol=1e-9)


def test_ftrl_matches_scaled_logistic_regression_on_breast_cancer():
    X, X_new, y, y_new = train_test_split(
        *load_breast_cancer(return_X_y=True), random_state=0
    )
    found, peer = (
        log_loss(y_new, model.fit(X, y).predict_proba(X_new))
        for model in (FTRLClassifier(), scaled_logistic())
    )
    assert found < 1.15 * peer


def test_a_given_rate_scales_nothing_unless_asked():
    X, y = unlike_scales()
    with pytest.warns(ConvergenceWarning, match="scale=True"):
        auto, off, on = (
            FTRLClassifier(learning_rate=0.1, scale=scale).fit(X, y)
            for scale in ("auto", False, True)
        )
    assert_array_equal(auto.coef_, off.coef_)
    assert on.score(X, y) > off.score(X, y) + 0.1


@pytest.mark.parametrize("first", [0, 1e4])
def test_an_odd_first_target_does_not_decide_a_stream(first):
    X, noise = normal(6000, 5)
    y = 200 + X.sum(axis=1) + noise
    y[0] = first
    model = FTRLRegressor().partial_fit(X[:4000], y[:4000])
    assert model.score(X[4000:], y[4000:]) > 0.8


@pytest.mark.parametrize("factor", [0, 1e-3, 30])
def test_an_odd_first_row_does_not_decide_a_stream(factor):
    task = real_task("criteo")
    hasher = sklearn_ftrl.FieldHasher(n_features=2**18).fit(task.X)
    X, task = hasher.transform(task.X), task._replace(X_test=hasher.transform(task.X_test))
    plain = task.loss(FTRLClassifier().partial_fit(X, task.y, classes=[0, 1]))
    X.data[: X.indptr[1]] *= factor
    assert task.loss(FTRLClassifier().partial_fit(X, task.y, classes=[0, 1])) < 1.02 * plain


@pytest.mark.parametrize("size", [7, 300, 1025])
def test_batching_does_not_change_a_scaled_stream(size, tmp_path):
    X, y = (part[:1500] for part in unlike_scales())
    model = FTRLClassifier()
    for start in range(0, 1500, size):
        model.partial_fit(X[start : start + size], y[start : start + size], classes=[0, 1])
        if not start:
            sklearn_ftrl.save(model, tmp_path / "young")
            model = sklearn_ftrl.load(tmp_path / "young")
    whole = FTRLClassifier(shuffle=False, max_iter=1).fit(X, y)
    assert_array_equal(model.coef_, whole.coef_)


@pytest.mark.parametrize("model", [GBDTRegressor, RpropRegressor])
def test_a_large_target_does_not_drown_a_small_one(model):
    X, noise = normal(2000, 4)
    y = (X[:, :2] + X[:, 2:] + 0.3 * noise[:, None]) * [1, 10_000]
    predictions = model().fit(X[:1500], y[:1500]).predict(X[1500:])
    assert r2_score(y[1500:], predictions, multioutput="raw_values").min() > 0.9


@pytest.mark.parametrize("seed", range(3))
def test_logistic_layers_separate_a_ring(seed):
    X, y = make_circles(1500, noise=0.1, factor=0.4, random_state=seed)
    model = RpropClassifier(hidden_layer_sizes=(16, 16), activation="logistic")
    model.fit(X[:1000], y[:1000])
    assert roc_auc_score(y[1000:], model.decision_function(X[1000:])) > 0.99


@pytest.mark.parametrize("quantile", [0.1, 0.9])
def test_a_quantile_covers_its_share_of_new_rows(quantile):
    shares = []
    for seed in range(4):  # One training set's own quantile is off by up to a point.
        X, noise = normal(23_000, 5, seed)
        y = 2 * X[:, 0] + np.sin(2 * X[:, 1]) + noise * (0.5 + abs(X[:, 2]))
        model = GBDTRegressor(loss="quantile", quantile=quantile).fit(X[:3000], y[:3000])
        shares.append(np.mean(y[3000:] <= model.predict(X[3000:])))
    assert np.mean(shares) == pytest.approx(quantile, abs=0.02)


@pytest.mark.parametrize("seed", range(3))
def test_weighted_poisson_rates_add_up(seed):
    (X, _), rng = normal(5000, 5, seed), np.random.default_rng(seed + 9)
    exposure = rng.uniform(0.01, 1, 5000)
    counts = rng.poisson(exposure * np.exp(-2 + 0.7 * X[:, 0] - 0.4 * X[:, 1]))
    model = GBDTRegressor(loss="poisson").fit(X, counts / exposure, sample_weight=exposure)
    assert model.predict(X) @ exposure == pytest.approx(counts.sum(), rel=0.01)


@pytest.mark.parametrize("model", [RpropRegressor, GBDTRegressor])
@pytest.mark.parametrize("loss", ["absolute_error", "huber"])
def test_outliers_do_not_hide_what_a_robust_loss_gains(model, loss):
    X, noise = normal(1000, 3)
    y = X[:, 0] + 0.1 * noise + 1e5 * (np.arange(1000) % 25 == 0)
    assert model(loss=loss).fit(X, y).score(X, X[:, 0]) > 0.9
