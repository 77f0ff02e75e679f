"""A matrix as bins, in the layouts that partitions and histograms read."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
import scipy.sparse as sp

from sklearn_ftrl._kernels import binning
from sklearn_ftrl._kernels.accumulate import MAX_TILE_WIDTH
from sklearn_ftrl._kernels.binning import Bins
from sklearn_ftrl._utils.validation import Matrix

# Called like `np.empty(shape, dtype)`; a shard on disk gives memory maps instead.
Allocator = Callable[[Any, Any], np.ndarray]

# Values of a dense matrix that are copied at a time to find its sparse features' entries.
BLOCK_VALUES = 1 << 20


class BinnedRows(NamedTuple):
    """Everything is held twice: by column for partitions, and by row for histograms."""

    bins: Bins
    columns: np.ndarray  # (n_dense, n_rows)
    tiles: np.ndarray  # (n_tiles, n_rows, width)
    entry_starts: np.ndarray  # (n_rows + 1,)
    entry_cells: np.ndarray
    column_starts: np.ndarray  # (n_slots + 1,)
    column_rows: np.ndarray
    column_cells: np.ndarray


def bin_rows(
    X: Matrix,
    bins: Bins,
    n_threads: int,
    *,
    with_tiles: bool,
    allocate: Allocator = np.empty,
) -> BinnedRows:
    """Bin a matrix. Rows that are only ever routed, not summed, need no tiles."""
    n_rows = X.shape[0]
    columns = allocate((bins.n_dense, n_rows), bins.dtype)
    if sp.issparse(X):
        columns[:] = bins.zero_bins[: bins.n_dense, None]
        indptr, features, values = X.indptr, X.indices, X.data
    else:
        binning.bin_dense(X, bins, columns, n_threads)
        indptr, features, values = _entries_of(X, bins.features[bins.n_dense :])
    cells = binning.find_cells(features, values, bins, n_threads)
    starts = binning.divide_entries(indptr, cells, bins, columns)
    cells = cells[: starts[-1]]
    by_column = sp.csr_matrix(
        (cells, bins.cell_slots[cells], starts), shape=(n_rows, len(bins.features) + 1)
    ).tocsc()

    n_tiles, width = _shape_tiles(bins.n_dense if with_tiles else 0, n_threads)
    tiles = allocate((n_tiles, n_rows, width), bins.dtype)
    if n_tiles:
        binning.tile_columns(columns, tiles, n_threads)

    def keep(array: np.ndarray, dtype: type) -> np.ndarray:
        kept = allocate(array.shape, dtype)
        kept[:] = array
        return kept

    # Without entries, no row's offsets are ever read.
    starts = starts if len(cells) else starts[:1]
    return BinnedRows(
        bins,
        columns,
        tiles,
        keep(starts, np.int64),
        keep(cells, np.int32),
        keep(by_column.indptr, np.int64),
        keep(by_column.indices, np.int32),
        keep(by_column.data, np.int32),
    )


def _entries_of(X: np.ndarray, features: np.ndarray) -> tuple[np.ndarray, ...]:
    """Return the CSR arrays of some columns of a dense matrix."""
    if not len(features):
        return np.zeros(len(X) + 1, np.int32), features, np.empty(0)
    n_at_once = max(1, BLOCK_VALUES // len(features))
    blocks = [
        sp.csr_matrix(X[start : start + n_at_once, features])
        for start in range(0, len(X), n_at_once)
    ]
    entries = sp.vstack(blocks, format="csr")
    return entries.indptr, features[entries.indices], entries.data


def _shape_tiles(n_dense: int, n_threads: int) -> tuple[int, int]:
    """Return the number and width of tiles, so that threads get equal shares."""
    if n_dense == 0:
        return 0, 1
    n_tiles = -(-n_dense // MAX_TILE_WIDTH)
    if n_tiles > n_threads:
        n_tiles += -n_tiles % n_threads
    width = -(-n_dense // n_tiles)
    return -(-n_dense // width), width
