"""Laying out the histogram cells of all features, given their cuts."""

import numpy as np

from sklearn_ftrl._base.quantiles.tally import Cuts
from sklearn_ftrl._kernels.trees.binning import Bins

MAX_CELLS = 2**31 - 1
# Sparse storage has a cost for each row and node, which fewer features would not repay.
MIN_SPARSE_FEATURES = 64


def assemble_bins(parts: list[Cuts], zero_as_missing: bool) -> Bins:
    """Lay out the cells of all the features that can split, the dense ones first."""
    cuts = Cuts(*(np.concatenate(arrays) for arrays in zip(*parts, strict=True)))
    is_sparse = cuts.can_split & ~cuts.is_dense
    is_sparse &= is_sparse.sum() >= MIN_SPARSE_FEATURES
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
