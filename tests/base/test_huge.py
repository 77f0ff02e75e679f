"""A matrix of more than 2**31 cells, whose last rows and columns decide the answer."""

import numpy as np
import pytest

from tests.base.families import ignore_convergence, make

pytestmark = [pytest.mark.huge, ignore_convergence]

N_ROWS, N_COLUMNS, N_LAST = 8_500_000, 256, 100_000


@pytest.fixture(scope="module")
def data():
    rng = np.random.default_rng(0)
    X = np.empty((N_ROWS, N_COLUMNS), np.float32)
    X.reshape(-1, N_LAST, N_COLUMNS)[:] = rng.choice([-1.0, 1.0], (N_LAST, N_COLUMNS))
    # Only rows that lie beyond 2**31 cells tell the label, and only in the last column.
    y = rng.random(N_ROWS) < 0.5
    X[-N_LAST:, -1] = np.where(y[-N_LAST:], 9, -9)
    assert (N_ROWS - N_LAST) * N_COLUMNS > 2**31
    return X, y


@pytest.mark.parametrize(
    ("name", "settings"),
    [
        (
            "GBDTClassifier",
            {"n_estimators": 2, "max_features": 1.0, "max_features_per_tree": 1.0},
        ),
        ("FTRLClassifier", {"max_iter": 1, "shuffle": False}),
        (
            "RpropClassifier",
            {"max_iter": 12, "hidden_layer_sizes": (), "early_stopping": False},
        ),
    ],
)
def test_offsets_beyond_32_bits(data, name, settings):
    X, y = data
    predictions = make(name, **settings).fit(X, y).predict(X)
    assert (predictions[-N_LAST:] == y[-N_LAST:]).mean() > 0.99
