"""Small learnable problems for the networks."""

import numpy as np
from scipy.special import expit
from sklearn.base import is_classifier

FUNCTIONS = {
    "identity": lambda units: units,
    "relu": lambda units: np.maximum(units, 0),
    "tanh": np.tanh,
    "logistic": expit,
}


def mixed_columns(n_rows, seed=0):
    """Return a year, two full columns, a constant, four rare columns and an empty one."""
    rng = np.random.default_rng(seed)
    rare = rng.normal(1, 1, (n_rows, 4)) * (rng.random((n_rows, 4)) < 0.1)
    year, full = rng.integers(1950, 2020, n_rows), rng.normal(size=(n_rows, 2))
    return np.c_[year, full, np.full(n_rows, 0.1), rare, np.zeros(n_rows)]


def problem(estimator, n_rows=1500, seed=0):
    """Return X and a non-linear target, cut into three classes for a classifier."""
    X = mixed_columns(n_rows, seed)
    noise = np.random.default_rng(seed + 100).normal(0, 0.1, n_rows)
    y = (X[:, 0] - 1985) / 20 + X[:, 1] * X[:, 2] + X[:, 4] + noise
    return X, np.digitize(y, [-0.5, 0.7]) if is_classifier(estimator) else y


def outputs(model, X):
    return model.decision_function(X) if is_classifier(model) else model.predict(X)
