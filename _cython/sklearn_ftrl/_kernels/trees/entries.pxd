from libc.stdint cimport int32_t, int64_t, uint8_t, uint64_t

from sklearn_ftrl._kernels.base.arrays cimport Span
from sklearn_ftrl._kernels.trees.binning cimport BinTable
from sklearn_ftrl._kernels.trees.cells cimport Format
from sklearn_ftrl._kernels.trees.histogram cimport NodeRows, Sums

cdef struct Entries:
    const int64_t* row_starts
    const int32_t* row_cells
    const int64_t* column_starts
    const int32_t* column_rows
    const int32_t* column_cells  # Rising.
    uint64_t* live_marks  # A bit for each cell of a slot in use.
    # Scratch by cell, by 64 cells and by row, all zero between nodes.
    int64_t* table
    uint64_t* marks
    uint8_t* is_in_node
    int32_t* found_cells  # Scratch by cell.


cdef class EntrySummer:
    cdef const BinTable* table
    cdef Entries entries
    cdef list arrays
    cdef Py_ssize_t n_marks
    cdef double entries_per_row
    cdef int n_threads
    cdef uint8_t* is_live  # By slot.
    cdef Span* pieces
    cdef Py_ssize_t* listed_before

    cdef void* allocate(self, Py_ssize_t n_bytes) except NULL
    cdef void choose_slots(
        self, const uint8_t* is_active, const int64_t* words, const Format* format,
        double least_hessian,
    ) noexcept nogil
    cdef int fill(self, NodeRows node, Sums* sums) except -1 nogil
    cdef int count_up(self, Py_ssize_t n_shares, Sums* sums) except -1 nogil
    cdef int fill_by_row(self, NodeRows node, Sums* sums) except -1 nogil
    cdef Py_ssize_t choose_pieces(self, const Sums* sums, double most_entries) noexcept nogil
    cdef void flag_rows(self, NodeRows node, bint flag) noexcept nogil
    cdef int fill_by_column(self, NodeRows node, Py_ssize_t n_pieces, Sums* sums) except -1 nogil
