"""Quantile summaries, cuts and binning."""

import numpy as np
import pytest
import scipy.sparse as sp

from sklearn_ftrl import QuantileSketch
from sklearn_ftrl._base.quantiles.summary import Sketch
from sklearn_ftrl._base.quantiles.tally import find_cuts
from sklearn_ftrl._trees.binning import bins as bin_layout
from sklearn_ftrl._trees.binning.binned import bin_rows
from tests.trees.helpers import assert_same_trees, classifier, exact_bins, mixed_data

pytestmark = pytest.mark.usefixtures("either_storage")


def thresholds_of(values, max_bins):
    return exact_bins(np.asarray(values, float)[:, None], max_bins).upper_edges[:-2]


@pytest.mark.parametrize("seed", range(8))
def test_rank_error_is_within_half_eps_however_sketches_are_merged(seed):
    rng, eps = np.random.default_rng(seed), 0.02
    values = np.sort(rng.lognormal(size=40_000).round(3))
    values = values if seed % 2 else rng.permutation(values)
    weights = rng.exponential(size=len(values)) ** 2
    sketches = [QuantileSketch(eps=eps) for _ in range(4)]
    for rows in np.split(
        np.arange(len(values)), np.sort(rng.integers(0, len(values), 200))
    ):
        sketches[rng.integers(4)].update(values[rows], weights[rows])
    sketch = sketches[0].merge(sketches[1]).merge(sketches[2].merge(sketches[3]))

    assert sketch.total_weight == pytest.approx(weights.sum())
    assert len(sketch._summary().entries) < len(np.unique(values))
    assert sketch.quantile([0, 1]).tolist() == [values.min(), values.max()]
    for share in np.linspace(0, 1, 41):
        answer = sketch.quantile(share)
        assert np.average(values < answer, weights=weights) <= share + eps / 2
        assert np.average(values <= answer, weights=weights) >= share - eps / 2


def test_sketch_leaves_out_nan_and_zero_weights_but_keeps_zeros_and_infinities():
    sketch = QuantileSketch().update([np.nan, -np.inf, 0, 0, 2, 9], [5, 1, 1, 1, 1, 0])
    assert sketch.quantile([0, 0.5, 1]).tolist() == [-np.inf, 0, 2]
    assert sketch.thresholds(10).tolist() == [-np.inf, 1]


@pytest.mark.parametrize(
    ("action", "message"),
    [
        (lambda: QuantileSketch(eps=0), "eps == 0.0, must be > 0"),
        (lambda: QuantileSketch().quantile(0.5), "empty"),
        (lambda: QuantileSketch().update([1]).quantile(1.5), "between 0 and 1"),
        (lambda: QuantileSketch().update([[1, 2]]), "one sketch per column"),
        (lambda: QuantileSketch().update([1], [-1]), "negative"),
        (lambda: QuantileSketch().merge(QuantileSketch(eps=0.5)), "equal eps"),
    ],
)
def test_sketch_refuses_bad_input(action, message):
    with pytest.raises(ValueError, match=message):
        action()


def test_few_values_get_a_bucket_each_with_thresholds_midway():
    assert thresholds_of([3, -1, 0, 0, 3, np.nan, 4], 4).tolist() == [-0.5, 1.5, 3.5]


def test_tiny_floats_and_extremes_are_parted():
    values = [-np.inf, -1.7e308, 5e-324, 1e-323, 2.0**52, 2.0**52 + 1, 1.7e308, np.inf]
    assert np.searchsorted(thresholds_of(values, 255), values).tolist() == list(range(8))


def test_cuts_are_the_answers_to_even_ranks():
    values = np.arange(1.0, 1001)
    np.testing.assert_array_equal(
        thresholds_of(values, 7), np.arange(1, 7) * 1000 // 7 + 1.5
    )


@pytest.mark.parametrize("heavy", [0.0, 0.3, -99.0])
def test_a_heavy_value_takes_one_bucket_and_the_rest_share_the_others(heavy):
    light = np.random.default_rng(0).normal(size=1000)
    thresholds = thresholds_of(np.concatenate([light, np.full(9000, heavy)]), 20)
    assert len(thresholds) >= 18
    counts = np.bincount(np.searchsorted(thresholds, light), minlength=20)
    assert counts[np.searchsorted(thresholds, heavy)] == 0
    assert counts.max() <= 1000 / 18 + 1


@pytest.mark.parametrize("n_threads", [1, 3])
@pytest.mark.parametrize("max_bins", [3, 255, 1000])
@pytest.mark.parametrize("form", [np.asarray, sp.csr_matrix])
def test_binned_rows_match_searchsorted(form, max_bins, n_threads):
    X = mixed_data(30_000)[0]
    bins = exact_bins(form(X), max_bins, n_threads=n_threads)
    binned = bin_rows(form(X), bins, n_threads, with_tiles=True)
    found = np.tile(bins.zero_bins, (len(X), 1))
    found[:, : bins.n_dense] = binned.columns.T
    np.testing.assert_array_equal(
        np.hstack(binned.tiles).T[: len(binned.codes)], binned.codes
    )
    is_by_entry = bin_layout.MIN_SPARSE_FEATURES == 0
    assert bins.n_dense > 0
    assert (bins.n_dense < len(bins.features)) == is_by_entry
    if is_by_entry:
        slots = bins.cell_slots[binned.row_cells]
        rows = np.repeat(np.arange(len(X)), np.diff(binned.row_starts))
        found[rows, slots] = binned.row_cells - bins.first_cells[slots]
    for slot, feature in enumerate(bins.features):
        edges = bins.upper_edges[bins.first_cells[slot] : bins.first_cells[slot + 1]]
        assert len(edges) <= max_bins + 1
        np.testing.assert_array_equal(found[:, slot], np.searchsorted(edges, X[:, feature]))


def test_sketched_cuts_lie_near_the_quantiles():
    X, sketch = np.random.default_rng(0).normal(size=(50_000, 2)), Sketch(0.01)
    for block in np.array_split(X, 40):
        sketch.add_rows(block, None, 1)
    cuts = find_cuts(sketch.summary().to_tally(), 10, False)
    for column, thresholds in zip(X.T, cuts.thresholds.reshape(2, 9), strict=True):
        ranks = (column[:, None] <= thresholds).mean(axis=0)
        np.testing.assert_allclose(ranks, np.arange(1, 10) / 10, atol=0.01)


def test_sketch_eps_moves_cuts_alike_for_dense_and_sparse_rows():
    X, y, _ = mixed_data()
    exact = classifier(max_bins=32).fit(X, y)
    model = classifier(max_bins=32, sketch_eps=0.02).fit(X, y)
    assert not np.array_equal(model.predict_proba(X), exact.predict_proba(X))
    assert model.score(X, y) > exact.score(X, y) - 0.02
    assert_same_trees(
        model, classifier(max_bins=32, sketch_eps=0.02).fit(sp.csr_array(X), y)
    )
