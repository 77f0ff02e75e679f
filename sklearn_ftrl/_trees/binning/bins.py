"""Choosing the bins of each feature from a tally of its values."""

from typing import NamedTuple

import numpy as np

from sklearn_ftrl._base.quantiles.tally import Tally
from sklearn_ftrl._kernels import sketch
from sklearn_ftrl._kernels.binning import Bins

MAX_BINS = 65_535
MAX_CELLS = 2**31 - 1
# An entry of a sparse feature costs several times a dense feature's byte.
MIN_DENSE_SHARE = 0.125
# Listing entries has a cost for each row and node, which fewer features would not repay.
MIN_SPARSE_FEATURES = 16


class Cuts(NamedTuple):
    """The thresholds of adjacent columns, one column after another."""

    counts: np.ndarray
    thresholds: np.ndarray
    can_split: np.ndarray
    is_dense: np.ndarray


def find_cuts(tally: Tally, max_bins: int, zero_as_missing: bool) -> Cuts:
    """Cut each column at its weighted quantiles."""
    listed, missing = tally.listed_masses(), tally.missing_masses
    zeros = tally.total_mass - listed - missing
    is_dense = listed + missing >= MIN_DENSE_SHARE * tally.total_mass
    # Masses beyond 2**53 round, and could leave a trace of zeros where there are none.
    zeros[zeros < 1e-15 * tally.total_mass * (tally.total_mass > 2.0**53)] = 0
    if zero_as_missing:
        missing, zeros = missing + zeros, np.zeros_like(zeros)
    counts, thresholds = sketch.find_cuts(
        tally.starts, tally.values, tally.masses, zeros, max_bins
    )
    can_split = (counts > 0) | ((missing > 0) & (listed + zeros > 0))
    return Cuts(counts, thresholds, can_split, is_dense)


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
    edges[np.arange(len(cuts.thresholds)) + np.repeat(shifts, cuts.counts)] = (
        cuts.thresholds
    )
    edges[first_cells[1:] - 1] = np.nan
    return Bins(features, first_cells, edges, len(dense), len(cuts.counts), zero_as_missing)
