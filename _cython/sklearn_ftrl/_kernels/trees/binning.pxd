from libc.stdint cimport int32_t, int64_t

cdef enum:
    # Values searched side by side, so that their loads overlap.
    SEARCH_LANES = 8

cdef struct BinTable:
    Py_ssize_t n_slots
    Py_ssize_t n_dense  # Slots below this are stored for every row.
    Py_ssize_t max_cells
    const int32_t* feature  # By slot.
    const int32_t* zero_bin  # By slot.
    const int64_t* first_cell  # By slot, and one more.
    const int32_t* slot_of_feature  # -1 for a feature that cannot split.
    const int32_t* slot_of_cell
    const double* upper_edge  # By cell.
    bint zero_as_missing


cdef class Bins:
    cdef BinTable table
    cdef readonly object features, first_cells, upper_edges, zero_bins, slots, cell_slots
    cdef readonly Py_ssize_t n_dense, n_features
    cdef readonly bint zero_as_missing


cdef inline Py_ssize_t missing_bin(const BinTable* table, Py_ssize_t slot) noexcept nogil:
    """The bin after a slot's buckets, and so also their number."""
    return table.first_cell[slot + 1] - table.first_cell[slot] - 1


cdef inline bint is_missing(double value, bint zero_as_missing) noexcept nogil:
    return (value != value) | (zero_as_missing & (value == 0))


cdef inline void find_buckets(
    const double* edges, Py_ssize_t n_buckets, const double* values, Py_ssize_t n_lanes,
    Py_ssize_t* buckets,
) noexcept nogil:
    """Count the edges strictly below each value; the last edge is never read."""
    cdef Py_ssize_t lane
    for lane in range(n_lanes):
        buckets[lane] = 0
    narrow_buckets(edges, n_buckets, values, n_lanes, buckets)


cdef inline void narrow_buckets(
    const double* edges, Py_ssize_t n_buckets, const double* values, Py_ssize_t n_lanes,
    Py_ssize_t* buckets,
) noexcept nogil:
    """Do as `find_buckets`, among the `n_buckets` from each lane's present one on."""
    cdef Py_ssize_t lane, half
    while n_buckets > 1:
        half = n_buckets >> 1
        for lane in range(n_lanes):
            buckets[lane] += half & -<Py_ssize_t>(edges[buckets[lane] + half - 1] < values[lane])
        n_buckets -= half
