"""Each loss's kernel, starting constant and leaf values."""

import numpy as np
import pytest
from scipy.special import expit, logsumexp, softmax
from sklearn.metrics import mean_pinball_loss, mean_tweedie_deviance

from sklearn_ftrl import GBDTRegressor
from sklearn_ftrl._base.rows import Rows
from sklearn_ftrl._kernels.trees.cells import CellFormat
from sklearn_ftrl._kernels.trees.gradients import encode_gradients
from sklearn_ftrl._kernels.trees.loss import logarithms, to_probabilities
from sklearn_ftrl._trees.losses.classification import LogLoss
from sklearn_ftrl._trees.losses.regression import (
    HuberLoss,
    QuantileLoss,
    SquaredError,
    TweedieLoss,
)
from tests.trees.helpers import classifier, mixed_data, regressor

# Each loss of (n_outputs, n_rows) scores, written plainly.
DEFINITIONS = {
    "logistic": (LogLoss(2), lambda s, y: np.logaddexp(0, s) - y * s),
    "softmax": (
        LogLoss(4),
        lambda s, y: logsumexp(s, 0) - np.take_along_axis(s, y.astype(int), 0),
    ),
    "squared": (SquaredError(2), lambda s, y: (s - y) ** 2 / 2),
    "quantile": (
        QuantileLoss(2, 0.3),
        lambda s, y: np.maximum(0.3 * (y - s), 0.7 * (s - y)),
    ),
    "huber": (
        HuberLoss(1, 1.5),
        lambda s, y: np.where(
            abs(s - y) < 1.5, (s - y) ** 2 / 2, 1.5 * (abs(s - y) - 0.75)
        ),
    ),
    "poisson": (TweedieLoss(1, 1.0), lambda s, y: np.exp(s) - y * s),
    "gamma": (TweedieLoss(1, 2.0), lambda s, y: s + y * np.exp(-s)),
    "tweedie": (
        TweedieLoss(1, 1.5),
        lambda s, y: 2 * np.exp(s / 2) + 2 * y * np.exp(-s / 2),
    ),
}


@pytest.mark.parametrize("n_threads", [1, 3])
@pytest.mark.parametrize("name", DEFINITIONS)
def test_kernels_match_the_definition_and_its_differences(name, n_threads, simd_level):
    (loss, definition), n_rows = DEFINITIONS[name], 5001
    rng = np.random.default_rng(0)
    scores, weights = rng.normal(size=(loss.n_outputs, n_rows)), rng.uniform(0.5, 3, n_rows)
    n_targets = 1 if name == "softmax" else loss.n_outputs
    y = rng.integers(0, 2 if name == "logistic" else 4, (n_targets, n_rows)).astype(float)
    total = loss.total(scores, Rows(None, y.T), weights, n_threads)
    assert total == pytest.approx((definition(scores, y) * weights).sum(), rel=1e-13)

    unit, step = 2.0**-40, 1e-5
    formats = [CellFormat([unit], unit, 0, False, False)] * loss.n_outputs
    words = np.empty((loss.n_outputs, n_rows, 2), np.int64)
    encode_gradients(
        loss.kind, loss.parameter, scores, y, weights, None, 1.0, formats, words, n_threads
    )
    for output, nudge in enumerate(step * np.eye(loss.n_outputs)[:, :, None]):
        low, middle, high = (definition(scores + k * nudge, y).sum(0) for k in (-1, 0, 1))
        g, h = words[output].T * unit / weights
        np.testing.assert_allclose(g, (high - low) / (2 * step), atol=1e-5)
        if name not in ("quantile", "huber"):
            np.testing.assert_allclose(h, (high - 2 * middle + low) / step**2, atol=2e-3)


def test_exp_and_log_are_accurate_over_their_range():
    scores = np.linspace(-700, 700, 20_001)
    np.testing.assert_allclose(
        to_probabilities(scores[:, None])[:, 1], expit(scores), rtol=2e-15
    )
    np.testing.assert_allclose(
        logarithms(np.exp(scores)), np.log(np.exp(scores)), rtol=1e-15
    )
    logits = scores.reshape(-1, 3) * [1, 0.99, 1.01]
    np.testing.assert_allclose(
        to_probabilities(logits), softmax(logits, axis=1), rtol=1e-14
    )


@pytest.fixture
def groups():
    rng = np.random.default_rng(0)
    group = rng.integers(0, 3, 900)
    return group[:, None], rng.gamma(2, 1 + group), rng.integers(1, 4, 900)


@pytest.mark.parametrize(("loss", "share"), [("absolute_error", 0.5), ("quantile", 0.9)])
def test_one_full_step_gives_each_leaf_its_weighted_quantile(groups, loss, share):
    X, y, weights = groups
    y = np.column_stack([y, -y])
    model = regressor(
        loss=loss, quantile=0.9, n_estimators=1, learning_rate=1.0, pruning="post"
    )
    predictions = (
        model.set_params(l2_regularization=0).fit(X, y, weights).predict([[0], [1], [2]])
    )
    for group in range(3):
        repeated = np.repeat(y[X[:, 0] == group], weights[X[:, 0] == group], axis=0)
        expected = np.quantile(repeated, share, axis=0, method="inverted_cdf")
        np.testing.assert_allclose(predictions[group], expected)


@pytest.mark.parametrize("loss", ["squared_error", "poisson", "gamma", "tweedie"])
def test_mean_losses_start_from_the_mean_and_reach_each_groups(groups, loss):
    X, y, weights = groups
    constant = regressor(loss=loss).fit(0 * X, y, weights).predict([[0]])
    assert constant == pytest.approx(np.average(y, weights=weights), rel=1e-6)
    model = regressor(loss=loss, n_estimators=60).fit(X, y, weights)
    means = np.bincount(X[:, 0], y * weights) / np.bincount(X[:, 0], weights)
    np.testing.assert_allclose(model.predict([[0], [1], [2]]), means, rtol=1e-5)


@pytest.mark.parametrize("delta", [0.5, 3.0])
def test_huber_leaves_come_to_rest_where_clipped_residuals_cancel(groups, delta):
    X, y, _ = groups
    model = regressor(loss="huber", huber_delta=delta, n_estimators=80, learning_rate=1.0)
    clipped = np.clip(y - model.fit(X, y).predict(X), -delta, delta)
    np.testing.assert_allclose(np.bincount(X[:, 0], clipped), 0, atol=1e-4)


def test_huber_resists_outliers_at_any_scale():
    X, _, y = mixed_data()
    spoiled = np.where(np.arange(len(y)) % 50 == 0, 1e4, y)
    model = regressor(loss="huber", n_estimators=60).fit(X, spoiled * 1e6)
    assert np.median(abs(model.predict(X) / 1e6 - y)) < 0.4


def test_quantile_predictions_cover_their_share():
    X, _, y = mixed_data(6000)
    model = regressor(loss="quantile", quantile=0.9, n_estimators=40).fit(
        X[:4000], y[:4000]
    )
    predictions = model.predict(X[4000:])
    assert 0.82 < (y[4000:] <= predictions).mean() < 0.93
    constant = np.full(2000, np.quantile(y, 0.9))
    losses = [mean_pinball_loss(y[4000:], p, alpha=0.9) for p in (predictions, constant)]
    assert losses[0] < losses[1] / 2


def test_the_default_step_limit_keeps_rare_counts_from_diverging():
    X = np.arange(5000.0)[:, None] // 20
    y = np.where(X[:, 0] == 7, 500.0, 0.0)
    settings = {"loss": "poisson", "learning_rate": 1.0, "l2_regularization": 0}
    model = regressor(n_estimators=30, **settings).fit(X, y)
    assert mean_tweedie_deviance(y, model.predict(X), power=1) < 0.05
    assert (
        regressor(n_estimators=1, max_delta_step=None, **settings)
        .fit(X, y)
        .predict(X)
        .max()
        > 1e9
    )


def test_the_default_step_limit_keeps_a_rare_class_from_diverging():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(20_000, 3))
    y = np.arange(len(X)) < 2
    model = classifier(l2_regularization=1e-9, min_node_weight=0, learning_rate=1.0).fit(
        X, y
    )
    assert abs(model.decision_function(X)).max() < 60


@pytest.mark.parametrize("strategy", ["tree_per_class", "diagonal_hessian", "full_hessian"])
def test_a_callable_softmax_equals_the_built_in_one(strategy):
    def loss(y, scores):
        p, eye = softmax(scores, axis=1), np.eye(3)
        return p - eye[y], p[:, :, None] * (eye - p[:, None])

    X, y, _ = mixed_data(n_classes=3)
    weights = np.random.default_rng(0).uniform(1, 3, len(y)) * (1 + y)
    models = [
        classifier(loss=one, multiclass_strategy=strategy) for one in (loss, "log_loss")
    ]
    ours, built_in = (model.fit(X, y, weights).predict_proba(X) for model in models)
    np.testing.assert_allclose(ours, built_in, atol=1e-5)


@pytest.mark.parametrize(
    ("loss", "error", "message"),
    [
        (lambda y, s: s - y, TypeError, "pair"),
        (lambda y, s: (s - y, np.ones(3)), ValueError, "shape"),
        (lambda y, s: (s * np.nan, s), ValueError, "NaN"),
        (lambda y, s: (s - y, -np.ones_like(s)), ValueError, "negative Hessians"),
        ("poisson", ValueError, "needs y >= 0"),
        ("gamma", ValueError, "needs y > 0"),
        ("l2", ValueError, "must be one of"),
    ],
)
def test_bad_losses_and_targets_are_refused(loss, error, message):
    X, _, y = mixed_data(100)
    with pytest.raises(error, match=message):
        regressor(loss=loss).fit(X, y)


@pytest.mark.parametrize("returns_losses", [False, True])
def test_a_custom_loss_decides_its_own_stopping(returns_losses):
    def costly_shortfall(y, predictions):
        weights, errors = np.where(predictions < y, 20.0, 1.0), predictions - y
        return (weights * errors, weights, weights * errors**2 / 2)[: 2 + returns_losses]

    def score(model, X, y):
        errors = model.predict(X) - y
        return -np.mean(np.where(errors < 0, 20, 1) * errors**2 / 2)

    rng = np.random.default_rng(0)
    X = rng.normal(size=(1500, 5))
    y = X[:, 0] + rng.normal(size=1500)
    by_loss, by_scorer = (
        GBDTRegressor(loss=costly_shortfall, scoring=scoring).fit(X, y)
        for scoring in ("loss", score)
    )
    assert by_loss.n_iter_ == by_scorer.n_iter_ < 200
    gaps = by_loss.validation_score_ - by_scorer.validation_score_
    assert np.ptp(gaps) < 0.01
    assert not returns_losses or abs(gaps).max() < 1e-12
