"""Cutting columns into buckets of about equal weight."""

from typing import NamedTuple

import numpy as np

from sklearn_ftrl._base.quantiles.tally import Tally
from sklearn_ftrl._kernels import sketch

MAX_BINS = 65_535

# An entry of a sparse feature costs several times a dense feature's byte.
MIN_DENSE_SHARE = 0.125


class Cuts(NamedTuple):
    """The thresholds of adjacent columns, one column after another."""

    counts: np.ndarray
    thresholds: np.ndarray
    can_split: np.ndarray
    is_dense: np.ndarray
    has_missing: np.ndarray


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
    return Cuts(counts, thresholds, can_split, is_dense, missing > 0)
