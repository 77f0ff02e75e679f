"""Sampling rows by their gradients, and what else a large or wide fit leaves out."""

import numpy as np
import pytest
import scipy.sparse as sp
from sklearn.datasets import make_classification
from sklearn.metrics import log_loss

from sklearn_ftrl import GBDTClassifier
from sklearn_ftrl._kernels.trees.cells import CellFormat
from sklearn_ftrl._kernels.trees.sampling import draw_rows_by_size
from tests.trees.helpers import assert_same_trees, classifier, exact_bins, mixed_data

BY_GRADIENTS = {"sampling_method": "gradient_based", "subsample": 0.5}


@pytest.mark.usefixtures("simd_level")
@pytest.mark.parametrize("is_packed", [True, False])
@pytest.mark.parametrize("n_outputs", [1, 9])
def test_a_small_row_is_drawn_rarely_and_counts_for_more(n_outputs, is_packed):
    rng, n_rows, usual = np.random.default_rng(0), 20_000, 300.0 * n_outputs
    most = rng.integers(2, 1000, (n_rows, 1))
    g, h = (
        rng.integers(-most, most, (n_rows, n_outputs)),
        1 + most // 9 * np.ones(n_outputs, int),
    )
    words = (g << 32) + h if is_packed else np.stack([g, h], 2).reshape(n_rows, -1)
    cell_format = CellFormat([1.0] * n_outputs, 1.0, 0.0, is_packed, False)
    rows, weighed = np.empty(n_rows, np.int32), words.copy()
    n_drawn = draw_rows_by_size(rows, 0, usual, 7, weighed, cell_format)
    drawn, others = rows[:n_drawn], rows[n_drawn:]
    repeats = (usual // (abs(g) + h).sum(axis=1)).clip(1).astype(int)
    np.testing.assert_array_equal(weighed[drawn], (words * repeats[:, None])[drawn])
    np.testing.assert_array_equal(others, np.setdiff1d(np.arange(n_rows), drawn))
    assert repeats[others].min() > 1
    assert repeats[drawn].sum() == pytest.approx(n_rows, rel=0.05)


@pytest.mark.usefixtures("simd_level")
@pytest.mark.parametrize("n_classes", [2, 12])
def test_sampled_trees_do_not_depend_on_threads_or_the_container(n_classes):
    X, y, _ = mixed_data(6000, n_classes)
    one, other = (classifier(**BY_GRADIENTS, n_estimators=4, n_jobs=n) for n in (1, 3))
    assert_same_trees(one.fit(X, y), other.fit(sp.csr_matrix(X), y))


def test_half_the_rows_lose_little():
    X, y = make_classification(30_000, n_informative=10, random_state=0)
    sampled, whole = (
        log_loss(y[::2], model.fit(X[1::2], y[1::2]).predict_proba(X[::2]))
        for model in (GBDTClassifier(n_estimators=40, **own) for own in (BY_GRADIENTS, {}))
    )
    assert sampled != whole
    assert sampled < 1.05 * whole


def test_many_classes_get_a_sample_and_few_bins_that_params_repeat():
    X, y = make_classification(
        600, n_informative=8, n_classes=10, flip_y=0.2, random_state=0
    )
    model = GBDTClassifier().fit(X, y)
    assert (model.params_["sampling_method"], model.params_["max_bins"]) == (
        "gradient_based",
        30,
    )
    assert_same_trees(model, GBDTClassifier(**model.params_).fit(X, y))


def test_sampling_by_gradients_needs_whole_trees():
    X, y, _ = mixed_data(100)
    with pytest.raises(ValueError, match="needs boost_by='tree'"):
        classifier(**BY_GRADIENTS, boost_by="layer", grow_policy="depthwise").fit(X, y)


def test_the_bins_of_a_sparse_feature_follow_its_entries():
    X = sp.random(10_000, 100, density=0.02, random_state=0).toarray()
    bins = exact_bins(X, 255)
    n_bins = np.diff(bins.first_cells) - 1
    assert bins.n_dense == 0
    assert n_bins.min() >= 8 and n_bins.max() <= 0.03 * 1024
    # The first cut still tells a zero from any entry.
    assert (
        bins.upper_edges[bins.first_cells[:-1]] < np.where(X > 0, X, 1).min(axis=0)
    ).all()
