"""Small tools on raw arrays that the tree kernels share."""

from cpython.buffer cimport (
    Py_buffer, PyBUF_C_CONTIGUOUS, PyBuffer_Release, PyObject_GetBuffer,
)
from libc.stdint cimport int32_t, int64_t, uint8_t, uint16_t

ctypedef fused bin_t:
    uint8_t
    uint16_t

cdef struct Span:
    Py_ssize_t start
    Py_ssize_t stop


cdef extern from "lanes.h" nogil:
    void add_words(int64_t* sums, const int64_t* words, Py_ssize_t n)
    void add_pair(int64_t* sums, const int64_t* words)
    double largest(const double* values, Py_ssize_t n)
    double lane_sum(const double* values, Py_ssize_t n)


cdef extern from "compiler.h" nogil:
    int lowest_bit(unsigned long long bits)
    int count_bits(unsigned long long bits)


cdef inline void* data_of(object array) except? NULL:
    """Return the address of a contiguous array that the caller keeps alive; NULL for None."""
    cdef Py_buffer view
    if array is None:
        return NULL
    PyObject_GetBuffer(array, &view, PyBUF_C_CONTIGUOUS)
    cdef void* address = view.buf
    PyBuffer_Release(&view)
    return address


cdef inline Py_ssize_t count_less(
    const int32_t* rising, Py_ssize_t n, int64_t key
) noexcept nogil:
    """Return how many entries are below `key`, without a branch to mispredict."""
    cdef Py_ssize_t half, position = 0
    if n <= 0:
        return 0
    while n > 1:
        half = n >> 1
        position += half * (rising[position + half - 1] < key)
        n -= half
    return position + (rising[position] < key)


cdef inline int threads_for(double work, int n_threads) noexcept nogil:
    """Return how many threads pay for about `work` cycles; a hand-off costs some thousands.

    Even a parallel region of one thread costs a microsecond, so the loops that run for
    every split skip it on one thread.
    """
    return <int>max(1.0, min(<double>n_threads, work / 24000.0))


cdef inline Py_ssize_t share_start(
    Py_ssize_t n, Py_ssize_t share, Py_ssize_t n_shares
) noexcept nogil:
    """Return where a share begins when `n` items are divided evenly."""
    return n * share // n_shares


cdef inline Span share_of(Py_ssize_t n, Py_ssize_t share, Py_ssize_t n_shares) noexcept nogil:
    return Span(share_start(n, share, n_shares), share_start(n, share + 1, n_shares))
