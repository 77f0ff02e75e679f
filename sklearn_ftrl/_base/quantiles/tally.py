"""Exact tallies of columns (each distinct value and its mass), and cuts made from them.

A mass is a weight in fixed point: a whole number, held as a float, whose sums are exact.
Zeros are never listed, so dense and sparse columns give one tally; their mass is what the
listed and the missing values leave of the total.
"""

from collections.abc import Callable
from itertools import pairwise
from typing import NamedTuple, TypeVar

import numpy as np
import scipy.sparse as sp

from sklearn_ftrl._base.matrices import Matrix
from sklearn_ftrl._base.threads import map_with_workspaces
from sklearn_ftrl._kernels.base import sketch

Result = TypeVar("Result")

# Columns are sorted in groups of about this many values, which bounds the working memory.
GROUP_VALUES = 1 << 18
MAX_BINS = 65_535


class Tally(NamedTuple):
    """Column ``j`` holds ``values[starts[j]:starts[j + 1]]``, rising."""

    starts: np.ndarray
    values: np.ndarray
    masses: np.ndarray
    missing_masses: np.ndarray
    total_mass: float
    # For all columns or for each: whether values were dropped, and others given their mass.
    is_pruned: np.ndarray | bool = False

    def listed_masses(self) -> np.ndarray:
        """Return each column's mass of values other than zero and NaN."""
        sums = np.zeros(len(self.starts) - 1)
        has_values = np.diff(self.starts) > 0
        sums[has_values] = np.add.reduceat(self.masses, self.starts[:-1][has_values])
        return sums


def map_tallies(
    function: Callable[[Tally], Result],
    X: Matrix,
    masses: np.ndarray | None,
    n_threads: int,
) -> list[Result]:
    """Tally X in groups of adjacent columns, and apply ``function`` to each group.

    The function must not keep the tally's values and masses, whose memory is reused.
    """
    total = float(X.shape[0] if masses is None else masses.sum())
    if sp.issparse(X):
        X, sort_group = X.tocsc(), _sort_sparse
        offsets = X.indptr
        firsts = np.searchsorted(offsets[:-1], np.arange(0, X.nnz + 1, GROUP_VALUES))
    else:
        sort_group, offsets = _sort_dense, range(0, X.size + 1, len(X))
        firsts = np.arange(0, X.shape[1], max(1, GROUP_VALUES // X.shape[0]))
    groups = [slice(*ends) for ends in pairwise(np.unique([*firsts, X.shape[1]]))]
    n_values = max(offsets[group.stop] - offsets[group.start] for group in groups)

    def apply(group: slice, workspace: np.ndarray) -> Result:
        starts, values, value_masses = sort_group(X, group, masses, workspace[2:].ravel())
        return function(
            Tally(*sketch.tally_sorted(starts, values, value_masses, workspace), total)
        )

    return map_with_workspaces(apply, groups, lambda: np.empty((4, n_values)), n_threads)


# Where each column starts, its values in rising order, and their masses.
_Sorted = tuple[np.ndarray, np.ndarray, np.ndarray]


def _sort_dense(
    X: np.ndarray, group: slice, masses: np.ndarray | None, scratch: np.ndarray
) -> _Sorted:
    source = X[:, group].T
    columns = scratch.view(X.dtype)[: source.size].reshape(source.shape)
    columns[:] = source
    starts = np.arange(len(columns) + 1, dtype=np.int64) * len(X)
    if masses is None:
        columns.sort()
        return starts, columns.ravel(), np.broadcast_to(1.0, columns.size)
    order = columns.argsort()
    return starts, np.take_along_axis(columns, order, 1).ravel(), masses[order].ravel()


def _sort_sparse(
    X: sp.csc_matrix, group: slice, masses: np.ndarray | None, scratch: np.ndarray
) -> _Sorted:
    stored = slice(X.indptr[group.start], X.indptr[group.stop])
    starts = X.indptr[group.start : group.stop + 1].astype(np.int64) - stored.start
    entries = scratch[: 2 * starts[-1]].reshape(-1, 2)
    entries[:, 0] = X.data[stored]
    entries[:, 1] = 1 if masses is None else masses[X.indices[stored]]
    sketch.sort_columns(starts, entries)
    return starts, entries[:, 0], entries[:, 1]


class Cuts(NamedTuple):
    """The thresholds of adjacent columns, one column after another.

    ``shares`` are those of the mass that is not zero.
    """

    counts: np.ndarray
    thresholds: np.ndarray
    can_split: np.ndarray
    shares: np.ndarray
    has_missing: np.ndarray


def find_cuts(tally: Tally, max_bins: int, zero_as_missing: bool) -> Cuts:
    """Cut each column at its weighted quantiles."""
    listed, missing = tally.listed_masses(), tally.missing_masses
    zeros = tally.total_mass - listed - missing
    shares = (listed + missing) / (tally.total_mass or 1)
    # Masses beyond 2**53 round, and could leave a trace of zeros where there are none.
    zeros[zeros < 1e-15 * tally.total_mass * (tally.total_mass > 2.0**53)] = 0
    if zero_as_missing:
        missing, zeros = missing + zeros, np.zeros_like(zeros)
    is_pruned = np.full(len(zeros), tally.is_pruned, np.uint8)
    counts, thresholds = sketch.find_cuts(
        tally.starts, tally.values, tally.masses, zeros, is_pruned, max_bins
    )
    can_split = (counts > 0) | ((missing > 0) & (listed + zeros > 0))
    return Cuts(counts, thresholds, can_split, shares, missing > 0)
