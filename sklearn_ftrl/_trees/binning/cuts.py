"""The exact cuts of a matrix in memory: by selection where that works, and otherwise by sorting."""

from functools import partial

import numpy as np
import scipy.sparse as sp

from sklearn_ftrl._base.matrices import Matrix
from sklearn_ftrl._base.quantiles.tally import Cuts, find_cuts, map_tallies
from sklearn_ftrl._base.threads import map_with_workspaces
from sklearn_ftrl._kernels.base.selection import make_workspace, select_cuts

# Shorter columns are as quickly sorted.
MIN_ROWS_PER_BIN = 128
# A column is continuous if this share of its values in evenly spaced rows are distinct.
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
    selected = _select_continuous(X, max_bins, zero_as_missing, n_threads)
    parts, start = [], 0
    for stop in (*selected, X.shape[1]):
        parts += map_tallies(cut, X[:, start:stop], None, n_threads) if start < stop else []
        parts += [selected[stop]] if stop in selected else []
        start = stop + 1
    return parts


def _select_continuous(
    X: np.ndarray, max_bins: int, zero_as_missing: bool, n_threads: int
) -> dict[int, Cuts]:
    """Return, by position, the cuts of the columns that need no sort."""
    probe = np.sort(X[:: max(1, len(X) // N_PROBED_ROWS)], axis=0)
    distinct_shares = (probe[1:] != probe[:-1]).mean(axis=0)
    columns = np.flatnonzero(distinct_shares > MIN_DISTINCT_SHARE).tolist()

    def select(column: int, workspace: tuple[np.ndarray, np.ndarray]) -> Cuts | None:
        found = select_cuts(X[:, column], max_bins, zero_as_missing, workspace)
        if found is None:
            return None
        thresholds, n_zeros, n_missing = found
        return Cuts(
            counts=np.array([len(thresholds)]),
            thresholds=thresholds,
            can_split=np.array([True]),
            shares=np.array([(len(X) - n_zeros) / len(X)]),
            has_missing=np.array([n_missing + n_zeros * zero_as_missing > 0]),
        )

    found = map_with_workspaces(select, columns, lambda: make_workspace(X[:, 0]), n_threads)
    return {column: cuts for column, cuts in zip(columns, found, strict=True) if cuts}
