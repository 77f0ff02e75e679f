"""From values to bins.

Each feature that can split has a *slot*: first the dense ones, whose bin is stored for
every row, then the sparse ones, which store only rows outside zero's bin. A slot's bins
are its buckets, rising, and then one for missing values. The bins of all slots, laid end
to end, are the *cells* of a histogram.
"""

import numpy as np

from cython.parallel cimport prange
from libc.stdint cimport uint16_t

from sklearn_ftrl._kernels.base.arrays cimport bin_t, data_of, threads_for
from sklearn_ftrl._kernels.base.runtime cimport index_t, real_t, use_avx512


cdef extern from "buckets.h" nogil:
    enum:
        GATHER_LANES
    void gather_buckets(const double* edges, Py_ssize_t n, const double* values, int32_t* out)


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
    """Bin up to BLOCK_ROWS values of one feature, which lie `stride` bytes apart."""
    cdef double values[BLOCK_ROWS]
    cdef int32_t found[BLOCK_ROWS]
    cdef Py_ssize_t buckets[SEARCH_LANES]
    cdef Py_ssize_t i, lane, missing = missing_bin(table, slot)
    cdef const double* edges = table.upper_edge + table.first_cell[slot]
    cdef bint zero_as_missing = table.zero_as_missing
    cdef Py_ssize_t n_gathered = n_rows - n_rows % GATHER_LANES if use_avx512() else 0
    cdef double edge = edges[0]
    if missing == 2 and stride == sizeof(real_t) and not zero_as_missing:  # As for an indicator.
        for i in range(n_rows):
            out[i] = <bin_t>((first[i] > edge) + 2 * (first[i] != first[i]))
        return
    for i in range(n_rows):
        values[i] = (<const real_t*>(<const char*>first + i * stride))[0]
    for i in range(n_rows, min(<Py_ssize_t>BLOCK_ROWS, n_rows + SEARCH_LANES)):
        values[i] = 0
    for i in range(n_gathered // GATHER_LANES):
        gather_buckets(edges, missing, values + i * GATHER_LANES, found + i * GATHER_LANES)
    for i in range(n_gathered // SEARCH_LANES, (n_rows + SEARCH_LANES - 1) // SEARCH_LANES):
        find_buckets(edges, missing, values + i * SEARCH_LANES, SEARCH_LANES, buckets)
        for lane in range(SEARCH_LANES):
            found[i * SEARCH_LANES + lane] = <int32_t>buckets[lane]
    for i in range(n_rows):
        out[i] = <bin_t>(missing if is_missing(values[i], zero_as_missing) else found[i])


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


def bin_sparse(
    const index_t[::1] starts, const real_t[::1] values, const int32_t[::1] slots, Bins bins,
    int n_threads,
):
    """Return the bin of each value of a CSC matrix, whose columns are the given slots.

    Going by column keeps one feature's edges in the cache.
    """
    found = np.empty(values.shape[0], dtype=np.uint16)
    cdef uint16_t[::1] out = found
    cdef Py_ssize_t column, block, start, stop
    n_threads = threads_for(30.0 * values.shape[0], n_threads)
    for column in prange(
        slots.shape[0], nogil=True, schedule="dynamic", chunksize=16, num_threads=n_threads
    ):
        stop = starts[column + 1]
        for block in range((stop - starts[column] + BLOCK_ROWS - 1) // BLOCK_ROWS):
            start = starts[column] + block * BLOCK_ROWS
            bin_run(
                &bins.table, slots[column], &values[start], sizeof(real_t),
                min(<Py_ssize_t>BLOCK_ROWS, stop - start), &out[start],
            )
    return found


def tile_columns(list columns, bin_t[:, :, ::1] tiles_out, int n_threads):
    """Fill ``tiles_out[tile, row, position]``, the row-major copy that histograms read."""
    cdef size_t[::1] addresses = np.array([<size_t>data_of(each) for each in columns], np.uintp)
    cdef Py_ssize_t block, index, row, n_rows = tiles_out.shape[1], width = tiles_out.shape[2]
    cdef const bin_t* column
    cdef bin_t* out
    n_threads = threads_for(2.0 * n_rows * len(columns), n_threads)
    for block in prange(
        (n_rows + BLOCK_ROWS - 1) // BLOCK_ROWS, nogil=True, schedule="static",
        num_threads=n_threads,
    ):
        for index in range(addresses.shape[0]):
            column, out = <bin_t*>addresses[index], &tiles_out[index // width, 0, index % width]
            for row in range(block * BLOCK_ROWS, min(n_rows, (block + 1) * BLOCK_ROWS)):
                out[row * width] = column[row]
