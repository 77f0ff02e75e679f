"""What each estimator learns."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.compose import (
    TransformedTargetRegressor,
    make_column_selector,
    make_column_transformer,
)
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.metrics import log_loss
from sklearn.model_selection import GridSearchCV
from sklearn.neural_network import MLPRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

from sklearn_ftrl import RpropClassifier, RpropRegressor
from tests.network.problems import problem
from tests.support import real_task

EXACT_LINEAR = {"hidden_layer_sizes": (), "tol": 0, "min_step": 1e-10, "alpha": 3.0}


def linear_problem(n_rows=1000):
    rng = np.random.default_rng(0)
    X = StandardScaler().fit_transform(rng.normal(size=(n_rows, 4)))
    return X, X @ [1, -2, 0.5, 0], rng.normal(size=n_rows)


def test_the_linear_regressor_is_ridge_for_each_output():
    X, signal, noise = linear_problem()
    y = np.c_[signal + noise, 1e4 * (X[:, 3] - noise) + 1e6]
    model, ridge = RpropRegressor(**EXACT_LINEAR).fit(X, y), Ridge(alpha=3).fit(X, y)
    assert_allclose(model.coefs_[0] / y.std(0), ridge.coef_.T / y.std(0), atol=1e-6)
    assert_allclose(model.intercepts_[0], ridge.intercept_, rtol=1e-6, atol=1e-6)


@pytest.mark.parametrize("edges", [[0.5], [-1, 1]])
def test_the_linear_classifier_is_logistic_regression(edges):
    X, signal, noise = linear_problem()
    y = np.digitize(signal + 2 * noise, edges)
    model = RpropClassifier(**EXACT_LINEAR).fit(X, y)
    expected = LogisticRegression(C=1 / 3, tol=1e-10).fit(X, y)
    assert_allclose(model.predict_proba(X), expected.predict_proba(X), atol=1e-4)
    assert_allclose(np.exp(model.predict_log_proba(X)), model.predict_proba(X))


@pytest.mark.parametrize("hidden", [(), (32, 32)])
def test_the_scales_of_x_and_y_do_not_matter(hidden):
    X, y, _ = linear_problem()
    model = RpropRegressor(hidden_layer_sizes=hidden)
    plain = model.fit(X, y).score(X, y)
    X, y = X * [1e-6, 1, 20, 1e6] + 2000, y * 1e4 + 1e6
    assert plain > 0.998
    assert model.fit(X, y).score(X, y) == pytest.approx(plain, abs=1e-3)


@pytest.mark.parametrize("quantile", [0.1, 0.5, 0.9])
def test_a_quantile_covers_its_share(quantile):
    X, signal, noise = linear_problem(4000)
    y = signal + np.exp(noise)
    model = RpropRegressor(loss="quantile", quantile=quantile).fit(X[::2], y[::2])
    assert (y[1::2] < model.predict(X[1::2])).mean() == pytest.approx(quantile, abs=0.04)


@pytest.mark.parametrize(
    "settings",
    [{"loss": "absolute_error"}, {"loss": "huber"}, {"loss": "huber", "huber_delta": 1.0}],
)
def test_robust_losses_ignore_outliers(settings):
    X, signal, noise = linear_problem()
    y = 1e4 * (signal + 0.1 * noise)
    y[::25] += 1e8
    assert RpropRegressor(**settings).fit(X, y).score(X, 1e4 * signal) > 0.99


def test_huber_delta_is_in_the_targets_units():
    X, y = np.zeros((100, 1)), 1000.0 * (np.arange(100) < 20)
    model = RpropRegressor(loss="huber", huber_delta=40, tol=0, alpha=1).fit(X, y)
    # 80 rows pull down by the prediction, and 20 pull up by delta.
    assert_allclose(model.predict(X), 10, rtol=1e-2)


def test_a_constant_target_is_predicted_exactly():
    X, _, _ = linear_problem(50)
    assert_array_equal(RpropRegressor().fit(X, np.full(50, 0.1)).predict(X), 0.1)


def test_a_warm_start_follows_new_data_although_its_steps_are_short():
    X, y, _ = linear_problem()
    model = RpropRegressor(hidden_layer_sizes=(), warm_start=True, tol=0).fit(X, y)
    assert model.set_params(tol=3e-4).fit(X, -y).score(X, -y) > 0.99


@pytest.mark.parametrize("model", [RpropRegressor(), RpropClassifier()])
def test_four_rows_of_xor_are_learned(model):
    X, y = [[0, 0], [0, 1], [1, 0], [1, 1]], [0, 1, 1, 0]
    assert model.fit(X, y).score(X, y) > 0.95


@pytest.mark.parametrize("scoring", ["loss", "neg_log_loss"])
@pytest.mark.parametrize("labels", [["low", "mid", "high"], [0, 1, 3]])
def test_labels_keep_one_encoding_with_validation_rows(labels, scoring):
    model = RpropClassifier(scoring=scoring, tol=1e-2)
    (X, y), (X_val, y_val) = problem(model, 600), problem(model, 200, seed=1)
    y, y_val = np.array(labels)[y], np.array(labels)[y_val]
    model.fit(X, y, X_val=X_val, y_val=y_val)
    assert list(model.classes_) == sorted(labels)
    assert model.score(X_val, y_val) > 0.8
    loss = log_loss(y_val, model.predict_proba(X_val))
    assert model.validation_score_.max() == pytest.approx(-loss, rel=1e-4)


def test_a_class_of_one_row_stays_in_training():
    X, signal, _ = linear_problem(200)
    y = np.r_[2, signal[1:] > 0]
    model = RpropClassifier(early_stopping=True).fit(X, y)
    assert model.predict_proba(X[:1])[0, 2] > 1e-3


def test_class_weights_are_sample_weights():
    X, y = problem(RpropClassifier(), 400)
    factors = np.array([2.0, 0.25, 1.0])
    model = RpropClassifier(class_weight=dict(enumerate(factors))).fit(X, y)
    expected = RpropClassifier().fit(X, y, factors[y])
    assert_array_equal(model.predict_proba(X), expected.predict_proba(X))


def test_a_class_weight_of_zero_keeps_the_class_but_never_predicts_it():
    X, y = problem(RpropClassifier(), 400)
    model = RpropClassifier(class_weight={0: 2, 1: 0, 2: 1}).fit(X, y)
    assert model.predict_proba(X)[:, 1].max() < 1e-6


@pytest.mark.parametrize("n_rows", [39, 40, 10_001])
def test_the_classifier_holds_rows_out_unless_they_are_few(n_rows):
    model = RpropClassifier(hidden_layer_sizes=())
    model.fit(*problem(model, n_rows))
    assert bool(model.validation_score_.size) == (n_rows >= 40)


@pytest.mark.slow
def test_a_searched_pipeline_matches_a_standardised_mlp_on_california_housing():
    task = real_task("california_housing")
    encode = make_column_transformer(
        (
            OneHotEncoder(handle_unknown="ignore"),
            make_column_selector(dtype_include="category"),
        ),
        remainder=SimpleImputer(strategy="median"),
    )
    search = GridSearchCV(
        make_pipeline(encode, RpropRegressor()),
        {"rpropregressor__alpha": ["auto", 1000.0]},
        cv=2,
        n_jobs=2,
    )
    mlp = TransformedTargetRegressor(
        MLPRegressor(random_state=0), transformer=StandardScaler()
    )
    peer = make_pipeline(encode, StandardScaler(), mlp)
    assert task.loss(search.fit(task.X, task.y)) <= 1.02 * task.loss(
        peer.fit(task.X, task.y)
    )
