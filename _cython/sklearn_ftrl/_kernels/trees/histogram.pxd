from libc.stdint cimport int32_t, int64_t

from sklearn_ftrl._kernels.base.arrays cimport Span
from sklearn_ftrl._kernels.trees.cells cimport Format

cdef struct Sums:
    Py_ssize_t n_dense_cells
    Py_ssize_t n_words
    int64_t* total
    int64_t* dense  # Every cell of the dense slots.
    # The sparse slots' cells that hold a row, rising, and their words.
    Py_ssize_t n_listed
    Py_ssize_t capacity
    int32_t* listed_cells
    int64_t* listed_words
    Py_ssize_t n_emptied  # Listed cells that have since lost their rows or their use.
    Sums* parent  # While it is being filled: sparse slots that this lacks may be left out.
    Sums* next_spare

cdef struct NodeRows:
    # What a histogram is filled from.
    const int32_t* rows
    Py_ssize_t n_rows
    const int64_t* words  # By row of the shard.
    Py_ssize_t n_words


cdef class HistogramPool:
    cdef Sums* spare

    cdef Sums* take(self, Py_ssize_t n_dense_cells, Py_ssize_t n_words) except NULL nogil
    cdef void give(self, Sums* sums) noexcept nogil


cdef inline Py_ssize_t count_bytes(const Sums* sums) noexcept nogil:
    return 8 * sums.n_words * (sums.n_dense_cells + sums.capacity) + 4 * sums.capacity


cdef void free_sums(Sums* sums) noexcept nogil
cdef int resize_list(Sums* sums, Py_ssize_t n_listed) except -1 nogil
cdef void subtract(Sums* whole, const Sums* part, const Format* format) noexcept nogil
cdef Py_ssize_t subtract_share(
    Sums* whole, const Sums* part, Span dense_cells, Span listed, const Format* format
) noexcept nogil
cdef void tidy_list(Sums* sums, const Format* format) noexcept nogil
