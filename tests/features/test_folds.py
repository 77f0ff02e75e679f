"""The kernels of the target statistics, against NumPy."""

import numpy as np

from sklearn_ftrl._kernels.features.folds import N_FOLDS, cross_fit, sum_by_fold


def test_a_row_gets_the_smoothed_excess_of_its_key_in_the_other_folds():
    rng = np.random.default_rng(0)
    keys, folds = rng.integers(60, size=300), rng.integers(N_FOLDS, size=300)
    weights, targets = rng.integers(3, size=300), rng.normal(size=(2, 300))
    counts, totals = sum_by_fold(keys, 60, folds, np.vstack([weights, weights * targets]))
    found = np.empty((2, 300), np.float32)
    cross_fit(totals, totals.sum(axis=2), 5.0, keys, folds, found)

    np.testing.assert_array_equal(counts, np.bincount(keys, weights > 0, 60))
    others = weights * (folds != folds[:, None])
    alike = others * (keys == keys[:, None])
    means = targets @ others.T / others.sum(axis=1)
    expected = (targets @ alike.T - means * alike.sum(axis=1)) / (alike.sum(axis=1) + 5)
    np.testing.assert_allclose(found, expected, atol=1e-6)
