from libc.stdint cimport int32_t, int64_t

from sklearn_ftrl._kernels.arrays cimport Span
from sklearn_ftrl._kernels.cells cimport Format

cdef struct Sums:
    int64_t* total
    int64_t* dense  # Every cell of the dense slots.
    # The sparse slots' cells that hold a row, rising, and their words.
    Py_ssize_t n_listed
    int32_t* listed_cells
    int64_t* listed_words
    Py_ssize_t n_emptied  # Listed cells that have since lost their rows or their use.

cdef struct NodeRows:
    # What a histogram is filled from.
    const int32_t* rows
    Py_ssize_t n_rows
    const int64_t* words  # By row of the shard.
    Py_ssize_t n_words


cdef class Histogram:
    cdef Sums sums
    # While it is being filled: sparse slots that this histogram lacks may be left out.
    cdef Histogram parent
    cdef readonly Py_ssize_t n_dense_cells, n_words
    cdef Py_ssize_t capacity

    cdef int resize_list(self, Py_ssize_t n_listed) except -1
    cdef Py_ssize_t n_bytes(self) noexcept
    cdef void subtract(self, Histogram part, const Format* format) noexcept nogil


cdef Py_ssize_t subtract_share(
    Sums* whole, const Sums* part, Span dense_cells, Span listed, const Format* format
) noexcept nogil
cdef void tidy_list(Sums* sums, const Format* format) noexcept nogil
