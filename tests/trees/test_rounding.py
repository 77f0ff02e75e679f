"""No cut falls between values that differ only by float64 rounding, whichever way it is found."""

import numpy as np
import pytest
import scipy.sparse as sp
from numpy.testing import assert_array_equal

from sklearn_ftrl import GBDTRegressor, QuantileSketch
from sklearn_ftrl._base.quantiles.summary import Sketch
from sklearn_ftrl._base.quantiles.tally import find_cuts
from sklearn_ftrl._trees.binning.cuts import find_exact_cuts


def sketched(X, max_bins):
    sketch = Sketch(1 / 4 / max_bins, max_bins)
    for part in np.array_split(X, 5):
        sketch.add_rows(part, None, 1)
    return find_cuts(sketch.summary().to_tally(), max_bins, False).thresholds


ROUTES = {
    "dense": lambda X, k: find_exact_cuts(X, None, k, False, 1)[0].thresholds,
    "weighted": lambda X, k: find_exact_cuts(X, np.ones(len(X)), k, False, 1)[0].thresholds,
    "sparse": lambda X, k: (
        find_exact_cuts(sp.csr_matrix(X), None, k, False, 1)[0].thresholds
    ),
    "sketch": sketched,
    "public": lambda X, k: QuantileSketch(eps=1 / 4 / k).update(X[:, 0]).thresholds(k),
}


def blur(values, rng):
    return values * (1 + rng.integers(-8, 9, values.shape) * 2.0**-52)


@pytest.mark.parametrize("route", ROUTES)
@pytest.mark.parametrize("n_values", [1, 20, 60, 3000])
def test_rounding_never_changes_a_values_bin(route, n_values, simd_level):
    rng = np.random.default_rng(n_values)
    clean = (rng.integers(n_values, size=(30_000, 1)) - 7) / 10
    X = blur(clean, rng)
    thresholds = ROUTES[route](X, 64)
    bins = np.searchsorted(thresholds, X[:, 0])
    assert len(set(zip(clean[:, 0], bins, strict=True))) == len(np.unique(clean))
    assert len(np.unique(bins)) == min(n_values, 64)
    if route in ("dense", "weighted", "sparse"):
        assert_array_equal(bins, np.searchsorted(ROUTES[route](clean, 64), clean[:, 0]))


@pytest.mark.parametrize("route", ROUTES)
@pytest.mark.parametrize(
    ("start", "step"),
    [
        (1.7e9, 1),
        (1.7e9, 1e-3),
        (20240228, 1),
        (2.0**53 - 4, 1),
        (-(2.0**60), 256),
        (1e15 + 0.5, 1),
        (0, 1e-300),
        (1e-20, 1e-25),
        (1, 1e-11),
    ],
)
def test_close_values_that_truly_differ_are_separated(route, start, step):
    values = start + step * np.arange(4.0)
    thresholds = ROUTES[route](values.repeat(50)[:, None], 255)
    assert np.searchsorted(thresholds, values).tolist() == [0, 1, 2, 3]


@pytest.mark.parametrize("route", ROUTES)
def test_a_long_run_of_close_values_is_still_cut(route):
    X = 1.7e9 + np.linspace(0, 1, 20_000)[:, None]
    counts = np.bincount(np.searchsorted(ROUTES[route](X, 10), X[:, 0]))
    assert len(counts) == 10 and counts.min() > 1400


@pytest.mark.parametrize("n_jobs", [1, 3])
def test_trees_do_not_learn_from_rounding(n_jobs):
    X = np.tile([[0.3, 0.0], [0.1 + 0.2, 0.0], [0.3, 1.0], [0.1 + 0.2, 1.0]], (50, 1))
    y, model = np.tile([0.0, 1, 2, 3], 50), GBDTRegressor(n_estimators=5, n_jobs=n_jobs)
    for fit in (lambda: model.fit(X, y), lambda: model.fit_batches([(X, y), (X, y)])):
        first, second, third, fourth = fit().predict(X[:4])
        assert first == second < third == fourth
