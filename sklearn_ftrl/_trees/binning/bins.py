"""Laying out the histogram cells of all features, given their cuts."""

import numpy as np

from sklearn_ftrl._base.quantiles.tally import Cuts
from sklearn_ftrl._kernels.trees.binning import Bins

MAX_CELLS = 2**31 - 1
# An entry of a sparse feature costs several times a dense feature's byte.
MIN_DENSE_SHARE = 0.125
# Sparse storage has a cost for each row and node, which fewer features would not repay. One of two
# values counts for less, since several such share a byte.
MIN_SPARSE_FEATURES, INDICATORS_PER_FEATURE = 64, 8
# A sparse feature gets a bin for this share of all the rows' weight, but at least so many bins.
MIN_BIN_SHARE, MIN_SPARSE_BINS = 1 / 1024, 8


def assemble_bins(parts: list[Cuts], zero_as_missing: bool) -> Bins:
    """Lay out the cells of all the features that can split, the dense ones first."""
    cuts = Cuts(*(np.concatenate(arrays) for arrays in zip(*parts, strict=True)))
    is_sparse = cuts.can_split & (cuts.shares < MIN_DENSE_SHARE)
    sizes = np.where(cuts.counts[is_sparse] > 1, 1, 1 / INDICATORS_PER_FEATURE)
    is_sparse &= sizes.sum() >= MIN_SPARSE_FEATURES
    cuts = _thin_out(cuts, is_sparse)
    dense = np.flatnonzero(cuts.can_split & ~is_sparse)
    features = np.concatenate([dense, np.flatnonzero(is_sparse)])
    first_cells = np.concatenate([[0], np.cumsum(cuts.counts[features] + 2)])
    if first_cells[-1] > MAX_CELLS:
        raise ValueError(
            f"The features have {first_cells[-1]} bins in all; the limit is {MAX_CELLS}. "
            "Lower max_bins."
        )
    shifts = -(np.cumsum(cuts.counts) - cuts.counts)
    shifts[features] += first_cells[:-1]
    edges = np.full(first_cells[-1], np.inf)
    cells = np.arange(len(cuts.thresholds)) + np.repeat(shifts, cuts.counts)
    edges[cells] = cuts.thresholds
    edges[first_cells[1:] - 1] = np.nan
    return Bins(features, first_cells, edges, len(dense), len(cuts.counts), zero_as_missing)


def _thin_out(cuts: Cuts, is_sparse: np.ndarray) -> Cuts:
    """Keep evenly spaced thresholds of sparse features, and those beside zero.

    A word's tf-idf would otherwise get a bin for each of its rows, and every node would scan them.
    """
    most = np.maximum(cuts.shares / MIN_BIN_SHARE, MIN_SPARSE_BINS).astype(np.int64)
    steps = np.where(is_sparse, -(-cuts.counts // most), 1).clip(1)
    if steps.max() == 1:
        return cuts
    feature = np.repeat(np.arange(len(steps)), cuts.counts)
    n_negative = np.bincount(feature[cuts.thresholds < 0], minlength=len(steps))
    places = (
        np.arange(len(feature))
        - (np.cumsum(cuts.counts) - cuts.counts + n_negative)[feature]
    )
    is_kept = (places + (places < 0)) % steps[feature] == 0
    counts = np.bincount(feature[is_kept], minlength=len(steps))
    return cuts._replace(counts=counts, thresholds=cuts.thresholds[is_kept])
