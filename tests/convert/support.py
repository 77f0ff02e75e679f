"""Rows that have all that an import can get wrong, and the comparison with a peer."""

import numpy as np
import pandas as pd
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import is_classifier


def orders(n_rows=1500, seed=0):
    """Return a frame, and a signal that depends on every column but the constant."""
    rng = np.random.default_rng(seed)
    shop, size = rng.integers(40, size=n_rows), rng.integers(3, size=n_rows)
    X = pd.DataFrame(
        {
            "unit price": np.where(
                rng.random(n_rows) < 0.2, np.nan, rng.normal(size=n_rows)
            ),
            "shop": pd.Categorical.from_codes(
                shop - 1, [f"shop {39 - i}" for i in range(39)]
            ),
            "constant": 1,
            "discount": rng.normal(size=n_rows) * (rng.random(n_rows) < 0.5),
            "size": pd.Categorical.from_codes(size, [50, 7, 0]),
            "is_gift": rng.random(n_rows) < 0.5,
        }
    )
    signal = (
        X["unit price"].fillna(2)
        + np.sin(shop) * (size - 0.5)
        + X["discount"]
        + X["is_gift"]
    )
    return X, signal.to_numpy() + 0.3 * rng.normal(size=n_rows)


def numbers(n_rows=1500):
    X, signal = orders(n_rows)
    return X.select_dtypes(exclude="category").to_numpy(float), signal


def assert_alike(ours, peer, X):
    if is_classifier(ours):
        assert_allclose(ours.predict_proba(X), peer.predict_proba(X), atol=1e-5)
        assert_array_equal(ours.classes_, peer.classes_)
    else:
        expected = peer.predict(X)
        assert_allclose(ours.predict(X), expected, rtol=1e-5, atol=1e-5 * expected.std())


def on_thresholds(ours, X):
    """Return rows whose values lie on the splits' thresholds, and just beside them."""
    forest, rows = ours._model.forest, []
    for node in np.flatnonzero((forest.left > 0) & (abs(forest.threshold) < 1e30))[:300]:
        exact = forest.threshold[node]
        for kind in (np.float32, np.float64):
            for value in (
                kind(exact),
                *np.nextafter(kind(exact), np.array([-np.inf, np.inf], kind)),
            ):
                rows.append(X[len(rows) % len(X)].copy())
                rows[-1][forest.feature[node]] = value
    return np.array(rows)
