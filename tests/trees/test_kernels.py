"""Partitions, histograms and searches against NumPy, at sizes that reach every path."""

import numpy as np
import pytest
import scipy.sparse as sp

from sklearn_ftrl._kernels.trees.accumulate import Accumulator
from sklearn_ftrl._kernels.trees.cells import CellFormat
from sklearn_ftrl._kernels.trees.partition import Partition
from sklearn_ftrl._trees.binning.binned import bin_rows
from tests.trees.helpers import (
    assert_same_trees,
    classifier,
    exact_bins,
    mixed_data,
    regressor,
)

pytestmark = pytest.mark.usefixtures("simd_level", "either_storage")

NO_SPLITS = np.empty((0, 4), np.int32)


def binned_problem(n_rows, n_dense, n_sparse, max_bins, n_threads):
    """Return binned rows, and the cell of each row in each slot."""
    rng = np.random.default_rng(n_dense)
    X = rng.normal(size=(n_rows, n_dense + n_sparse))
    X[:, n_dense:] *= rng.random((n_rows, n_sparse)) < rng.uniform(0.002, 0.1, n_sparse)
    X[rng.random(X.shape) < 0.005] = np.nan
    bins = exact_bins(X, max_bins)
    cells = [
        start + np.searchsorted(bins.upper_edges[start:stop], X[:, feature])
        for feature, start, stop in zip(
            bins.features, bins.first_cells, bins.first_cells[1:], strict=False
        )
    ]
    return bin_rows(X, bins, n_threads, with_tiles=True), np.column_stack(cells)


def start_partition(binned, rows, n_threads):
    partition = Partition(binned, np.empty(binned.columns.shape[1], np.int32), n_threads)
    partition.restart(rows)
    return partition


@pytest.mark.parametrize("n_threads", [1, 3])
@pytest.mark.parametrize("max_bins", [255, 600])
def test_a_split_keeps_both_sides_in_order(max_bins, n_threads):
    binned, cells = binned_problem(30_000, 1, 1, max_bins, n_threads)
    rng, first_cells = np.random.default_rng(0), binned.bins.first_cells
    for size in [*range(1, 42), 1000, 30_000]:
        for slot, missing_left in np.ndindex(2, 2):
            rows = np.sort(rng.choice(len(cells), size, replace=False)).astype(np.int32)
            found = cells[rows, slot] - first_cells[slot]
            missing_bin = first_cells[slot + 1] - first_cells[slot] - 1
            bucket = rng.integers(missing_bin)
            is_left = (found <= bucket) | (missing_left & (found == missing_bin) > 0)
            expected = np.concatenate([rows[is_left], rows[~is_left]])

            splits = np.array([[0, slot, bucket, missing_left]], np.int32)
            partition = start_partition(binned, rows, n_threads)
            partition.follow(splits)
            np.testing.assert_array_equal(rows, expected)
            assert partition.leaf_sizes(splits)[1] == is_left.sum()


@pytest.mark.parametrize("n_threads", [1, 2, 5])
@pytest.mark.parametrize("n_words", [1, 2, 3])
@pytest.mark.parametrize(
    ("n_rows", "n_dense", "n_sparse", "max_bins"),
    [(9000, 7, 120, 255), (9000, 38, 0, 600), (1500, 261, 20, 30), (30_000, 11, 0, 3)],
)
def test_histograms_hold_the_sums_of_the_slots_in_use(
    n_rows, n_dense, n_sparse, max_bins, n_words, n_threads
):
    binned, cells = binned_problem(n_rows, n_dense, n_sparse, max_bins, n_threads)
    bins, rng = binned.bins, np.random.default_rng(0)
    gradients, hessians = rng.integers([[[-99]], [[1]]], 100, (2, n_rows, n_words))
    words, least_hessian = (gradients << 32) + hessians, 1500.5 * n_words
    cell_format = CellFormat(np.ones(n_words), 1.0, 0.0, True, False)
    is_sparse = np.arange(cells.shape[1]) >= bins.n_dense
    is_stored = ~is_sparse | (cells != bins.first_cells[:-1] + bins.zero_bins)
    is_heavy = ~is_sparse | (hessians.sum(axis=1) @ is_stored >= least_hessian)
    accumulator = Accumulator(binned, n_threads)

    for size, share_in_use in [
        (n_rows, 1),
        (n_rows - 5, 0.6),
        (701, 1),
        (130, 0.1),
        (3, 1),
    ]:
        rows = np.sort(rng.choice(n_rows, size, replace=False)).astype(np.int32)
        is_active = rng.random(cells.shape[1]) < share_in_use
        partition = start_partition(binned, rows, n_threads)
        accumulator.serve(partition, words, cell_format, is_active, least_hessian)
        (dense,), (listed,) = accumulator.sum_nodes(NO_SPLITS, [0])

        places, slots = np.nonzero(is_stored[rows] & is_active & is_heavy)
        expected = np.zeros((bins.first_cells[-1], n_words), np.int64)
        np.add.at(expected, cells[rows[places], slots], words[rows[places]])
        listed_cells, listed_words = listed or (rows[:0], words[:0])
        np.testing.assert_array_equal(dense[0], words[rows].sum(axis=0))
        in_use = np.flatnonzero(is_active[bins.cell_slots[: len(dense) - 1]])
        np.testing.assert_array_equal(dense[1:][in_use], expected[in_use])
        touched = np.flatnonzero(expected[:, 0])
        np.testing.assert_array_equal(listed_cells, touched[touched >= len(dense) - 1])
        np.testing.assert_array_equal(listed_words, expected[listed_cells])


def test_narrow_features_share_codes_that_keep_their_bins():
    binned, cells = binned_problem(30_000, 11, 0, 3, 1)
    first_slots, first_codes, first_cells, table, _ = binned.bundles
    assert len(binned.codes) <= 4
    for index in np.flatnonzero(np.diff(first_codes)):
        slots = slice(*first_slots[index : index + 2])
        by_code = table[slice(*first_cells[index : index + 2])].reshape(
            np.diff(first_codes)[index], -1
        )
        np.testing.assert_array_equal(by_code[binned.codes[index]], cells[:, slots])


@pytest.mark.parametrize("n_classes", [3, 19])
def test_trees_that_grow_side_by_side_equal_those_that_grow_in_turn(n_classes):
    X, _, target = mixed_data(3000)
    y = np.argsort(np.argsort(target)) * n_classes // len(target)
    settings = {
        "n_estimators": 3,
        "multiclass_strategy": "tree_per_class",
        "subsample": 0.8,
    }
    in_turn, *others = (classifier(**settings, n_jobs=n).fit(X, y) for n in (1, 2, 3))
    for side_by_side in others:
        np.testing.assert_array_equal(
            side_by_side.predict_proba(X), in_turn.predict_proba(X)
        )


@pytest.mark.parametrize("n_threads", [1, 3])
@pytest.mark.parametrize(
    "settings",
    [
        {},
        {"l2_regularization": 0.0, "min_node_weight": 0.0},
        {"l2_regularization": 1e30},
        {"l1_regularization": 2.0, "min_node_weight": 20.0},
        {"zero_as_missing": True},
        {"monotonic_cst": [1, -1] * 20},
    ],
)
def test_ceilings_never_hide_the_best_split(settings, n_threads, monkeypatch):
    monkeypatch.setattr("sklearn_ftrl._trees.binning.bins.MIN_SPARSE_BINS", 255)
    X, labels, target = mixed_data(4000)
    # Near copies compete closely, and exact ones tie.
    noise = 1 + 0.01 * np.random.default_rng(0).normal(size=X.shape)
    X = sp.csr_matrix(np.hstack([X * noise, X, -X, X]))
    settings = {**settings, "max_leaf_nodes": 60, "n_estimators": 4, "n_jobs": n_threads}
    for make, y in [(classifier, labels), (regressor, target)]:
        screened = make(**settings).fit(X, y)
        # Dense cells that also count rows have no ceiling.
        with monkeypatch.context() as patch:
            patch.setattr("sklearn_ftrl._trees.binning.bins.MIN_SPARSE_FEATURES", 100)
            scanned = make(**settings, min_samples_leaf=1).fit(X, y)
        assert len(scanned._model.forest.left) > 100
        assert_same_trees(screened, scanned)
