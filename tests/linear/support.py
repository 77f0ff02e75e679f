"""Small problems, and FTRL written plainly in NumPy."""

import numpy as np
import pytest
from scipy.special import expit, log_softmax, xlogy

from sklearn_ftrl import FTRLClassifier, FTRLClassifierCV, FTRLRegressor

ONE_PASS = {"shuffle": False, "max_iter": 1}
# An estimator at its defaults, and the kind of target to give it.
MODELS = {
    "binary": (FTRLClassifier, {}, "binary"),
    "multiclass": (FTRLClassifier, {}, "multiclass"),
    "grid": (FTRLClassifierCV, {}, "binary"),
    "multiclass_grid": (FTRLClassifierCV, {}, "multiclass"),
    "squared_error": (FTRLRegressor, {}, "squared_error"),
    "poisson": (FTRLRegressor, {"loss": "poisson"}, "poisson"),
}
every_model = pytest.mark.parametrize("name", MODELS)


def problem(kind, n_rows=1500, n_features=21, seed=0):
    """Return half-empty rows that float32 holds exactly, and targets linear in them."""
    random, rule = np.random.default_rng(seed), np.random.default_rng(99)
    shape = (n_rows, n_features)
    X = random.integers(-8, 9, shape) / 4 * (random.random(shape) < 0.5)
    scores = X @ rule.normal(size=(n_features, 3))
    if kind == "binary":
        return X, (random.random(n_rows) < expit(scores[:, 0] - 1)).astype(int)
    if kind == "multiclass":
        return X, (scores + random.gumbel(size=scores.shape)).argmax(axis=1)
    if kind == "poisson":
        return X, random.poisson(np.exp(1 + scores[:, 0] / 5)).astype(float)
    return X, 3 + scores[:, 0] + random.normal(size=n_rows)


def build(name, **parameters):
    estimator, fixed, _ = MODELS[name]
    return estimator(**fixed, **parameters)


def data(name, **options):
    return problem(MODELS[name][2], **options)


def stream(model, X, y, weights=None, cuts=()):
    """Feed the rows to `partial_fit`, cut into batches at the given rows."""
    extra = {} if isinstance(model, FTRLRegressor) else {"classes": np.unique(y)}
    for start, stop in zip([0, *cuts], [*cuts, len(y)], strict=True):
        batch_weights = None if weights is None else weights[start:stop]
        model.partial_fit(
            X[start:stop], y[start:stop], sample_weight=batch_weights, **extra
        )
    return model


def assert_same_model(first, second):
    np.testing.assert_array_equal(first.coef_, second.coef_)
    np.testing.assert_array_equal(first.intercept_, second.intercept_)


def loss_and_residuals(kind, scores, target):
    if kind == "binary":
        return np.logaddexp(0, scores[0]) - target * scores[0], expit(scores) - target
    if kind == "multiclass":
        logs = log_softmax(scores)
        return -logs[target], np.exp(logs) - (np.arange(len(scores)) == target)
    if kind == "poisson":
        mean = np.exp(scores)
        return (xlogy(target, target / mean) - target + mean)[0], mean - target
    return 0.5 * (scores[0] - target) ** 2, scores - target


def reference_pass(kind, X, y, row_weights, settings):
    """Return weights and curvatures (intercept last), and the progressive loss."""
    X = np.column_stack([X, np.ones(len(X))])
    shape = (X.shape[1], 3 if kind == "multiclass" else 1)
    z, n = np.zeros(shape), np.full(shape, settings["initial_accumulator_value"])
    rate, q = settings["learning_rate"], -settings["learning_rate_power"]
    is_penalised = np.arange(len(z))[:, None] < len(z) - 1
    l1, l2, shrinkage = (
        settings[name] * is_penalised
        for name in ("l1_regularization", "l2_regularization", "l2_shrinkage")
    )

    def solve():
        curvature = (settings["beta"] + n**q) / rate + l2
        shrunk = np.sign(z) * np.maximum(abs(z) - l1, 0)
        return -shrunk / np.where(curvature > 0, curvature, np.inf), curvature

    losses = []
    for x, target, row_weight in zip(X, y, row_weights, strict=True):
        w, _ = solve()
        loss, residuals = loss_and_residuals(kind, x @ w, target)
        losses.append(loss)
        g = row_weight * np.outer(x, residuals)
        change = g + 2 * shrinkage * w - w * ((n + g**2) ** q - n**q) / rate
        z += change * (x != 0)[:, None] * (row_weight > 0)
        n += g**2
    return *solve(), np.average(losses, weights=row_weights)
