"""A matrix as bins, in the layouts that partitions and histograms read."""

from typing import NamedTuple

import numpy as np
import scipy.sparse as sp

from sklearn_ftrl._base.matrices import Matrix
from sklearn_ftrl._base.memory import Allocator, copy_with
from sklearn_ftrl._kernels.trees import binning
from sklearn_ftrl._kernels.trees.accumulate import MAX_TILE_WIDTH, WINDOW
from sklearn_ftrl._kernels.trees.binning import Bins
from sklearn_ftrl._trees.binning.bundles import Bundles, find_bundles

# Values of a dense matrix that are copied at a time to find its sparse features' entries.
BLOCK_VALUES = 1 << 20
CACHE_LINE = 64


class BinnedRows(NamedTuple):
    """Everything is held twice: by column for partitions, and by row for histograms."""

    bins: Bins
    columns: np.ndarray  # (n_dense, n_rows)
    bundles: Bundles | None
    codes: list[np.ndarray]  # A bin or code for each bundle and row.
    tiles: np.ndarray  # (n_tiles, n_rows, width): the same, row by row
    row_starts: np.ndarray  # (n_rows + 1,)
    row_cells: np.ndarray
    column_starts: np.ndarray  # (n_slots + 1,)
    column_rows: np.ndarray
    column_cells: np.ndarray  # Rising within a column, except for validation rows.


def bin_rows(
    X: Matrix,
    bins: Bins,
    n_threads: int,
    *,
    with_tiles: bool,
    allocate: Allocator = np.empty,
) -> BinnedRows:
    """Bin a matrix. Validation rows fill no histogram, so need no tiles or sorted entries."""
    n_rows = X.shape[0]
    columns = allocate((bins.n_dense, n_rows), bins.dtype)
    if sp.issparse(X):
        X = X.tocsc()
        columns[:] = bins.zero_bins[: bins.n_dense, None]
        dense = _bin_entries(X[:, bins.features[: bins.n_dense]], 0, bins, n_threads)
        slots = bins.cell_slots[dense.data]
        columns[slots, dense.indices] = dense.data - bins.first_cells[slots]
        entries = X[:, bins.features[bins.n_dense :]]
    else:
        binning.bin_dense(X, bins, columns, n_threads)
        entries = _entries_of(X, bins.features[bins.n_dense :])
    by_column = _bin_entries(entries, bins.n_dense, bins, n_threads)
    # Without entries, no row's offsets are ever read.
    by_row = (by_column if by_column.nnz else by_column[:0]).tocsr()
    if with_tiles and by_column.nnz:
        _sort_by_cell(by_column, by_row, bins)

    bundles, tiles = None, columns[:0, None]
    codes: list[np.ndarray] = []
    if with_tiles:
        bundles, codes = find_bundles(bins, columns, allocate)
        tiles = _allocate_tiles(len(codes), columns, n_threads, allocate)
        if codes:
            binning.tile_columns(codes, tiles, n_threads)

    return BinnedRows(
        bins,
        columns,
        bundles,
        codes,
        tiles,
        copy_with(allocate, by_row.indptr, np.int64),
        copy_with(allocate, by_row.data, np.int32),
        copy_with(allocate, np.pad(by_column.indptr, (bins.n_dense, 0)), np.int64),
        copy_with(allocate, by_column.indices, np.int32),
        copy_with(allocate, by_column.data, np.int32),
    )


def _bin_entries(
    entries: sp.csc_matrix, first_slot: int, bins: Bins, n_threads: int
) -> sp.csc_matrix:
    """Replace the values of adjacent slots by their cells, and drop those in zero's bin."""
    slots = np.arange(first_slot, first_slot + entries.shape[1], dtype=np.int32)
    found = binning.bin_sparse(entries.indptr, entries.data, slots, bins, n_threads)
    counts = np.diff(entries.indptr)
    # Cells are counted from 1 for a moment, so that 0 can mark the entries to drop.
    entries.data = np.repeat(bins.first_cells[slots].astype(np.int32) + 1, counts) + found
    entries.data *= found != np.repeat(bins.zero_bins[slots], counts)
    entries.eliminate_zeros()
    entries.data -= 1
    return entries


def _sort_by_cell(by_column: sp.csc_matrix, by_row: sp.csr_matrix, bins: Bins) -> None:
    """Put each column's entries in the order of their cells."""
    shape = by_row.shape[0], bins.first_cells[-1]
    by_cell = sp.csr_matrix((by_row.data, by_row.data, by_row.indptr), shape).tocsc()
    by_column.indices, by_column.data = by_cell.indices, by_cell.data


def _entries_of(X: np.ndarray, features: np.ndarray) -> sp.csc_matrix:
    """Return some columns of a dense matrix as a sparse one."""
    if not len(features):
        return sp.csc_matrix((len(X), 0))
    n_at_once = max(1, BLOCK_VALUES // len(features))
    blocks = [
        sp.csr_matrix(X[start : start + n_at_once, features])
        for start in range(0, len(X), n_at_once)
    ]
    return sp.vstack(blocks, format="csr").tocsc()


def _allocate_tiles(
    n_bundles: int, columns: np.ndarray, n_threads: int, allocate: Allocator
) -> np.ndarray:
    """Allocate the tiles, in a number that the threads can share evenly."""
    n_tiles, n_rows = -(-n_bundles // MAX_TILE_WIDTH), columns.shape[1]
    if n_tiles > n_threads:
        n_tiles += -n_tiles % n_threads
    width = -(-n_bundles // n_tiles) if n_tiles else 1
    n_tiles = -(-n_bundles // width)
    # A little padding keeps each row within one cache line.
    if n_tiles == 1 and 7 / 8 * WINDOW <= width < WINDOW:
        width = WINDOW
    # The kernel reads WINDOW bins at a time, and so past the end of the last row.
    size = n_tiles * n_rows * width
    padded = allocate(size + WINDOW + CACHE_LINE, columns.dtype)
    start = -padded.ctypes.data % CACHE_LINE // padded.itemsize
    return padded[start : start + size].reshape(n_tiles, n_rows, width)
