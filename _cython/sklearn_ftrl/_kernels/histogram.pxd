from libc.stdint cimport int32_t, int64_t

from sklearn_ftrl._kernels.cells cimport Format

cdef struct Sums:
    int64_t* total
    int64_t* dense  # Every cell of the dense slots.
    # The sparse slots' cells that hold a row, rising, and their words.
    Py_ssize_t n_listed
    int32_t* listed_cells
    int64_t* listed_words


cdef class Histogram:
    cdef Sums sums
    cdef readonly Py_ssize_t n_dense_cells, n_words
    cdef Py_ssize_t capacity, n_emptied

    cdef int resize_list(self, Py_ssize_t n_listed) except -1
    cdef Py_ssize_t n_bytes(self) noexcept
    cdef void subtract(self, Histogram part, const Format* format, int n_threads) noexcept
    cdef void tidy(self, const Format* format) noexcept nogil
