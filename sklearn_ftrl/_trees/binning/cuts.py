"""The exact cuts of a matrix in memory: by selection where that works, and otherwise by sorting."""

from functools import partial
from queue import SimpleQueue

import numpy as np
import scipy.sparse as sp

from sklearn_ftrl._base.matrices import Matrix
from sklearn_ftrl._base.quantiles.tally import MIN_DENSE_SHARE, Cuts, find_cuts, map_tallies
from sklearn_ftrl._base.threads import map_in_threads
from sklearn_ftrl._kernels.selection import make_workspace, select_cuts

# Shorter columns are as quickly sorted.
MIN_ROWS_PER_BIN = 128
# In so many evenly spaced rows, a column of measurements has few equal values.
N_PROBED_ROWS, MIN_DISTINCT_SHARE = 256, 0.9


def find_exact_cuts(
    X: Matrix,
    masses: np.ndarray | None,
    max_bins: int,
    zero_as_missing: bool,
    n_threads: int,
) -> list[Cuts]:
    """Return the cuts of groups of adjacent columns."""
    cut = partial(find_cuts, max_bins=max_bins, zero_as_missing=zero_as_missing)
    if masses is not None or sp.issparse(X) or len(X) < MIN_ROWS_PER_BIN * max_bins:
        return map_tallies(cut, X, masses, n_threads)
    selected = _select_measurements(X, max_bins, zero_as_missing, n_threads)
    parts, start = [], 0
    for stop in (*selected, X.shape[1]):
        parts += map_tallies(cut, X[:, start:stop], None, n_threads) if start < stop else []
        parts += [selected[stop]] if stop in selected else []
        start = stop + 1
    return parts


def _select_measurements(
    X: np.ndarray, max_bins: int, zero_as_missing: bool, n_threads: int
) -> dict[int, Cuts]:
    """Return, by position, the cuts of the columns that need no sort."""
    probe = np.sort(X[:: max(1, len(X) // N_PROBED_ROWS)], axis=0)
    columns = np.flatnonzero((probe[1:] != probe[:-1]).mean(axis=0) > MIN_DISTINCT_SHARE)
    # This thread allocates them, as in `map_tallies`.
    workspaces: SimpleQueue[tuple[np.ndarray, np.ndarray]] = SimpleQueue()
    for _ in range(min(n_threads, len(columns))):
        workspaces.put(make_workspace(X[:, 0]))

    def select(column: int) -> Cuts | None:
        workspace = workspaces.get()
        try:
            found = select_cuts(X[:, column], max_bins, zero_as_missing, workspace)
        finally:
            workspaces.put(workspace)
        if found is None:
            return None
        thresholds, n_zeros, n_missing = found
        return Cuts(
            counts=np.array([len(thresholds)]),
            thresholds=thresholds,
            can_split=np.array([True]),
            is_dense=np.array([len(X) - n_zeros >= MIN_DENSE_SHARE * len(X)]),
            has_missing=np.array([n_missing + n_zeros * zero_as_missing > 0]),
        )

    found = zip(
        columns.tolist(), map_in_threads(select, columns.tolist(), n_threads), strict=True
    )
    return {column: cuts for column, cuts in found if cuts is not None}
