"""Passes over the rows once each knows its leaf."""

import numpy as np

from cython.parallel cimport prange, threadid
from libc.stdint cimport int32_t, int64_t, uint64_t

from sklearn_ftrl._kernels.arrays cimport threads_for
from sklearn_ftrl._kernels.runtime cimport bits_of


def add_node_values(
    const double[:, ::1] scores, const int32_t[::1] node_of_row, const double[:, ::1] values,
    double[:, ::1] scores_out, int n_threads,
):
    """Add ``values[node, output]`` to ``scores[output, row]``; the output may be the input."""
    cdef Py_ssize_t block, output, row, n_rows = scores.shape[1]
    n_threads = threads_for(1.5 * n_rows * scores.shape[0], n_threads)
    for block in prange(
        (n_rows + 1023) // 1024, nogil=True, schedule="static", num_threads=n_threads
    ):
        for output in range(scores.shape[0]):
            for row in range(1024 * block, min(n_rows, 1024 * (block + 1))):
                scores_out[output, row] = scores[output, row] + values[node_of_row[row], output]


cdef inline uint64_t ordered_bits(double value) noexcept nogil:
    """Map floats to integers of the same order; both zeros map to one."""
    cdef uint64_t bits = bits_of(value + 0.0)
    return ~bits if bits >> 63 else bits | (<uint64_t>1 << 63)


def tally_digits(
    const double[::1] targets, const double[::1] scores, const int32_t[::1] node_of_row,
    const double[:] masses, const uint64_t[::1] prefixes, int shift, int n_threads,
):
    """Return (n_nodes, 256) masses: one step of an exact quantile search by radix.

    A residual counts for its byte at `shift` if its higher bytes equal its node's prefix.
    """
    cdef Py_ssize_t row, node
    cdef uint64_t high
    n_threads = threads_for(3.0 * scores.shape[0] - 512.0 * prefixes.shape[0], n_threads)
    tallies = np.zeros((n_threads, prefixes.shape[0], 256), dtype=np.int64)
    cdef int64_t[:, :, ::1] out = tallies
    for row in prange(scores.shape[0], nogil=True, schedule="static", num_threads=n_threads):
        node, high = node_of_row[row], ordered_bits(targets[row] - scores[row]) >> shift
        if high >> 8 == prefixes[node]:
            out[threadid(), node, high & 255] += <int64_t>masses[row]
    return tallies.sum(axis=0)
