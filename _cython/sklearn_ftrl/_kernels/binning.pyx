"""From values to bins.

Each feature that can split has a *slot*: first the dense ones, whose bin is stored for
every row, then the sparse ones, which store only rows outside zero's bin. A slot's bins
are its buckets, rising, and then one for missing values. The bins of all slots, laid end
to end, are the *cells* of a histogram.
"""

import numpy as np

from cython.parallel cimport prange

from sklearn_ftrl._kernels.arrays cimport bin_t, data_of, threads_for
from sklearn_ftrl._kernels.runtime cimport index_t, real_t

cdef enum:
    # Rows binned for all features while they are in the cache.
    BLOCK_ROWS = 256


cdef class Bins:
    """The bins of all features.

    Parameters
    ----------
    features : (n_slots,)
        Each slot's feature; rising among the dense slots and among the sparse ones.
    first_cells : (n_slots + 1,)
    upper_edges : (n_cells,)
        Each bucket's threshold: infinity for a slot's last, and NaN for its missing bin.
    """

    def __init__(
        self, features, first_cells, upper_edges, n_dense, n_features, zero_as_missing
    ):
        self.features = np.ascontiguousarray(features, dtype=np.int32)
        self.first_cells = np.ascontiguousarray(first_cells, dtype=np.int64)
        self.upper_edges = np.ascontiguousarray(upper_edges, dtype=np.float64)
        self.n_dense, self.n_features = n_dense, n_features
        self.zero_as_missing = zero_as_missing

        n_cells = np.diff(self.first_cells)
        slots = np.arange(len(features), dtype=np.int32)
        self.slots = np.full(n_features, -1, dtype=np.int32)
        self.slots[features] = slots
        self.cell_slots = np.repeat(slots, n_cells)
        n_negative = np.bincount(self.cell_slots[self.upper_edges < 0], minlength=len(slots))
        self.zero_bins = (n_cells - 1 if zero_as_missing else n_negative).astype(np.int32)
        self.table = BinTable(
            n_slots=len(slots),
            n_dense=n_dense,
            max_cells=n_cells.max(initial=2),
            feature=<int32_t*>data_of(self.features),
            zero_bin=<int32_t*>data_of(self.zero_bins),
            first_cell=<int64_t*>data_of(self.first_cells),
            slot_of_feature=<int32_t*>data_of(self.slots),
            slot_of_cell=<int32_t*>data_of(self.cell_slots),
            upper_edge=<double*>data_of(self.upper_edges),
            zero_as_missing=zero_as_missing,
        )

    def __reduce__(self):
        return Bins, (
            self.features, self.first_cells, self.upper_edges, self.n_dense,
            self.n_features, self.zero_as_missing,
        )

    @property
    def dtype(self):
        """The narrowest type that holds every bin."""
        return np.dtype(np.uint8 if self.table.max_cells <= 256 else np.uint16)


cdef void bin_run(
    const BinTable* table, Py_ssize_t slot, const real_t* first, Py_ssize_t stride,
    Py_ssize_t n_rows, bin_t* out,
) noexcept nogil:
    cdef double values[SEARCH_LANES]
    cdef Py_ssize_t buckets[SEARCH_LANES]
    cdef Py_ssize_t lane, start = 0, missing = missing_bin(table, slot)
    cdef const double* edges = table.upper_edge + table.first_cell[slot]
    cdef bint zero_as_missing = table.zero_as_missing
    while start < n_rows:
        for lane in range(SEARCH_LANES):
            values[lane] = (
                <const real_t*>(<const char*>first + min(start + lane, n_rows - 1) * stride)
            )[0]
        find_buckets(edges, missing, values, SEARCH_LANES, buckets)
        for lane in range(SEARCH_LANES):
            out[min(start + lane, n_rows - 1)] = <bin_t>(
                missing if is_missing(values[lane], zero_as_missing) else buckets[lane]
            )
        start += SEARCH_LANES


def bin_dense(const real_t[:, :] X, Bins bins, bin_t[:, ::1] columns_out, int n_threads):
    """Fill ``columns_out[slot, row]`` for the dense slots."""
    cdef const BinTable* table = &bins.table
    cdef Py_ssize_t block, slot, start, n_rows = X.shape[0]
    n_threads = threads_for(20.0 * n_rows * table.n_dense, n_threads)
    for block in prange(
        (n_rows + BLOCK_ROWS - 1) // BLOCK_ROWS, nogil=True, schedule="static",
        num_threads=n_threads,
    ):
        start = block * BLOCK_ROWS
        for slot in range(table.n_dense):
            bin_run(
                table, slot, &X[start, table.feature[slot]], X.strides[0],
                min(<Py_ssize_t>BLOCK_ROWS, n_rows - start), &columns_out[slot, start],
            )


cdef inline int32_t cell_of(
    const BinTable* table, Py_ssize_t slot, double value
) noexcept nogil:
    """Return a value's cell, or -1 if it needs no entry."""
    if slot < 0:
        return -1
    cdef Py_ssize_t first = table.first_cell[slot], index = missing_bin(table, slot)
    if not is_missing(value, table.zero_as_missing):
        find_buckets(table.upper_edge + first, index, &value, 1, &index)
    return -1 if index == table.zero_bin[slot] else <int32_t>(first + index)


def find_cells(const index_t[::1] features, const real_t[::1] values, Bins bins, int n_threads):
    """Return each stored value's cell; -1 if it is in zero's bin or its feature is idle."""
    cells = np.empty(values.shape[0], dtype=np.int32)
    cdef int32_t[::1] out = cells
    cdef const BinTable* table = &bins.table
    cdef Py_ssize_t entry
    n_threads = threads_for(40.0 * values.shape[0], n_threads)
    for entry in prange(values.shape[0], nogil=True, schedule="static", num_threads=n_threads):
        out[entry] = cell_of(table, table.slot_of_feature[features[entry]], values[entry])
    return cells


def divide_entries(
    const index_t[::1] indptr, int32_t[::1] cells, Bins bins, bin_t[:, ::1] columns_out
):
    """Write the dense slots' entries to their columns, and move the others to the front.

    Return the row offsets of the entries that remain in `cells`.
    """
    starts = np.zeros(indptr.shape[0], dtype=np.int64)
    cdef int64_t[::1] starts_out = starts
    cdef const BinTable* table = &bins.table
    cdef Py_ssize_t row, entry, cell, slot, size = 0
    with nogil:
        for row in range(indptr.shape[0] - 1):
            for entry in range(indptr[row], indptr[row + 1]):
                cell = cells[entry]
                if cell >= table.first_cell[table.n_dense]:
                    cells[size] = <int32_t>cell
                    size += 1
                elif cell >= 0:
                    slot = table.slot_of_cell[cell]
                    columns_out[slot, row] = <bin_t>(cell - table.first_cell[slot])
            starts_out[row + 1] = size
    return starts


def tile_columns(const bin_t[:, ::1] columns, bin_t[:, :, ::1] tiles_out, int n_threads):
    """Fill ``tiles_out[tile, row, position]``, the row-major copy that histograms read."""
    cdef Py_ssize_t block, slot, row, n_rows = columns.shape[1], width = tiles_out.shape[2]
    cdef const bin_t* column
    cdef bin_t* out
    n_threads = threads_for(2.0 * n_rows * columns.shape[0], n_threads)
    for block in prange(
        (n_rows + BLOCK_ROWS - 1) // BLOCK_ROWS, nogil=True, schedule="static",
        num_threads=n_threads,
    ):
        for slot in range(columns.shape[0]):
            column, out = &columns[slot, 0], &tiles_out[slot // width, 0, slot % width]
            for row in range(block * BLOCK_ROWS, min(n_rows, (block + 1) * BLOCK_ROWS)):
                out[row * width] = column[row]
