"""A quick setting of every estimator, and data on which each really learns."""

import numpy as np
import pytest
from sklearn.base import is_classifier

import sklearn_ftrl

QUICK = {
    "GBDTClassifier": {"n_estimators": 8},
    "GBDTRegressor": {"n_estimators": 8},
    "FTRLClassifier": {"max_iter": 2},
    "FTRLClassifierCV": {"max_iter": 2},
    "FTRLRegressor": {"max_iter": 2},
    "RpropClassifier": {"max_iter": 25, "hidden_layer_sizes": (8,)},
    "RpropRegressor": {"max_iter": 25, "hidden_layer_sizes": (8,)},
}

for_every_estimator = pytest.mark.parametrize("name", QUICK)
ignore_convergence = pytest.mark.filterwarnings(
    "ignore::sklearn.exceptions.ConvergenceWarning"
)


def make(name, **parameters):
    return getattr(sklearn_ftrl, name)(**{**QUICK[name], **parameters})


def problem(name, n_rows=300, seed=0, n_classes=2):
    """Return small whole numbers, half of them zero, which every dtype holds exactly."""
    rng = np.random.default_rng(seed)
    X = rng.integers(1, 4, (n_rows, 6)) * (
        rng.random((n_rows, 6)) < [1, 1, 0.5, 0.5, 0.1, 0]
    )
    y = X @ [1.0, -1, 0.5, 0, 2, 0] + 0.3 * rng.normal(size=n_rows)
    if "Classifier" in name:
        y = np.argsort(np.argsort(y)) * n_classes // n_rows
    return X.astype(float), y


def outputs(model, X):
    return model.predict_proba(X) if is_classifier(model) else model.predict(X)
