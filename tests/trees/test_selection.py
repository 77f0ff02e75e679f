"""Cuts that are found without a sort equal those of the sorted column."""

from functools import partial

import numpy as np
import pytest

from sklearn_ftrl._base.quantiles.tally import find_cuts, map_tallies
from sklearn_ftrl._kernels.base.selection import make_workspace, select_cuts
from sklearn_ftrl._trees.binning.cuts import find_exact_cuts


def awkward_columns(n_rows, seed):
    rng = np.random.default_rng(seed)
    normal, chance = rng.normal(size=n_rows), rng.random(n_rows)
    return np.column_stack(
        [
            normal,
            np.exp(3 * normal),
            np.round(normal, 3),
            1.7e9 + chance,
            100 + chance,
            np.sort(normal),
            np.where(chance < 0.3, np.nan, normal),
            np.where(chance < 0.99, np.nan, normal),
            np.where(chance < 0.06, 0, normal),
            np.where(chance < 0.002, -0.0, normal),
            np.where(chance < 0.04, 1.5, normal),
            np.where(chance < 0.004, np.inf * normal, normal),
            rng.integers(5, size=n_rows),
        ]
    )


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("zero_as_missing", [False, True])
@pytest.mark.parametrize(("n_rows", "max_bins"), [(256, 2), (4096, 32), (33_001, 255)])
def test_selected_cuts_are_the_sorted_ones(dtype, zero_as_missing, n_rows, max_bins):
    X = awkward_columns(n_rows, max_bins).astype(dtype)
    cut = partial(find_cuts, max_bins=max_bins, zero_as_missing=zero_as_missing)
    expected = zip(*map_tallies(cut, X, None, 1), strict=True)
    found = zip(*find_exact_cuts(X, None, max_bins, zero_as_missing, 3), strict=True)
    for ours, theirs in zip(found, expected, strict=True):
        np.testing.assert_array_equal(np.concatenate(ours), np.concatenate(theirs))


def test_selection_takes_measurements_and_leaves_crowded_values():
    X = awkward_columns(20_000, 0)
    scratch = make_workspace(X[:, 0])
    ordered, ranks = np.sort(X[:, 0]), np.arange(1, 50) * 400
    thresholds, *_ = select_cuts(X[:, 0], 50, False, scratch)
    np.testing.assert_array_equal(thresholds, ordered[ranks] / 2 + ordered[ranks + 1] / 2)
    assert select_cuts(X[:, -1], 50, False, scratch) is None
