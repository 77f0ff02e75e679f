from libc.stdint cimport int32_t, int64_t, uint8_t

from sklearn_ftrl._kernels.base.arrays cimport Span
from sklearn_ftrl._kernels.trees.binning cimport Bins

# A tree is the list of its splits, in the order that they were made. Split i gives its
# node the children 2i + 1 and 2i + 2.
cdef struct Split:
    int32_t node
    int32_t feature
    int32_t bucket
    int32_t missing_left

cdef struct Splits:
    const Split* items
    Py_ssize_t n

cdef struct Rule:
    # Rows go left if their bin is at most `bucket` or equals `also_left`.
    const void* column
    bint is_wide
    int bucket
    int also_left


cdef class Partition:
    cdef readonly object binned
    cdef Bins bins
    cdef int n_threads
    cdef readonly Py_ssize_t n_applied
    cdef object row_array, scratch_array, flag_array, count_array
    cdef int32_t* rows
    cdef int32_t* scratch
    cdef Span* spans
    cdef Py_ssize_t n_spans
    cdef Py_ssize_t* left_counts
    cdef Py_ssize_t n_binned_rows
    cdef bint is_wide
    cdef const char* columns
    cdef const int64_t* column_starts
    cdef const int32_t* column_rows
    cdef const int32_t* column_cells
    cdef uint8_t* flags

    cdef int reserve(self, Py_ssize_t n_nodes) except -1 nogil
    cdef int apply_new(self, Splits splits, int n_threads) except -1 nogil
    cdef void apply(self, Split split, Py_ssize_t left, int n_threads) noexcept nogil
    cdef void flag_exceptions(self, Py_ssize_t slot, Rule rule, bint flag) noexcept nogil
    cdef Py_ssize_t divide(self, Span span, const Rule* rule, int n_threads) noexcept nogil
