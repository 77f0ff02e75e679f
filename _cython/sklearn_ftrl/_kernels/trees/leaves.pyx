"""Passes over the rows once each knows its leaf."""

import numpy as np

from cython.parallel cimport prange, threadid
from libc.math cimport ceil
from libc.stdint cimport int32_t, int64_t, uint64_t

from sklearn_ftrl._kernels.base.arrays cimport threads_for
from sklearn_ftrl._kernels.base.runtime cimport bits_of, from_bits, mix_bits


def add_node_values(
    const double[:, ::1] scores, const int32_t[::1] node_of_row, values,
    double[:, ::1] scores_out, int n_threads,
):
    """Add ``values[node, output]`` to ``scores[output, row]``; the output may be the input."""
    cdef Py_ssize_t block, output, start, n_rows = scores.shape[1]
    cdef const double[:, ::1] by_output = np.ascontiguousarray(values.T)
    n_threads = threads_for(1.5 * n_rows * scores.shape[0], n_threads)
    for block in prange(
        (n_rows + 1023) // 1024, nogil=True, schedule="static", num_threads=n_threads
    ):
        start = 1024 * block
        for output in range(scores.shape[0]):
            add_looked_up(
                &scores[output, start], &node_of_row[start], &by_output[output, 0],
                min(n_rows - start, 1024), &scores_out[output, start],
            )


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


cdef uint64_t select_by_mass(
    uint64_t* keys, int64_t* masses, Py_ssize_t n, double share
) noexcept nogil:
    """Return the lowest key at which the running mass reaches a share of the whole."""
    cdef int64_t rank = 0, below, equal
    cdef uint64_t key, pivot, flip
    cdef Py_ssize_t i, size
    for i in range(n):
        rank += masses[i]
    rank = max(1, <int64_t>ceil(share * rank))
    while True:
        pivot, below, equal = keys[mix_bits(n) % n], 0, 0
        for i in range(n):
            below += masses[i] & -<int64_t>(keys[i] < pivot)
            equal += masses[i] & -<int64_t>(keys[i] == pivot)
        if below < rank <= below + equal:
            return pivot
        # Flipping all bits reverses the order, so one loop without a branch keeps either side.
        flip, size = -<uint64_t>(rank > below), 0
        rank -= (below + equal) * (rank > below)
        for i in range(n):
            key = keys[i]
            keys[size], masses[size] = key, masses[i]
            size += (key ^ flip) < (pivot ^ flip)
        n = size


def leaf_quantiles(
    const double[::1] targets, const double[::1] scores, const int32_t[::1] node_of_row,
    const double[:] masses, Py_ssize_t n_nodes, double share, int n_threads,
):
    """Return what the search by `tally_digits` finds, in one call, if all the rows are here."""
    cdef Py_ssize_t row, node, place, n_rows = scores.shape[0]
    cdef Py_ssize_t[::1] stops = np.zeros(n_nodes + 2, np.intp)
    cdef uint64_t[::1] keys = np.empty(n_rows, np.uint64)
    cdef int64_t[::1] weights = np.empty(n_rows, np.int64)
    cdef uint64_t key
    quantiles = np.zeros(n_nodes)
    cdef double[::1] out = quantiles
    with nogil:
        for row in range(n_rows):
            stops[node_of_row[row] + 2] += masses[row] > 0
        for node in range(n_nodes):
            stops[node + 2] += stops[node + 1]
        for row in range(n_rows):
            if masses[row] > 0:
                place = stops[node_of_row[row] + 1]
                stops[node_of_row[row] + 1] = place + 1
                keys[place] = ordered_bits(targets[row] - scores[row])
                weights[place] = <int64_t>masses[row]
        n_threads = threads_for(10.0 * n_rows, n_threads)
        for node in prange(n_nodes, schedule="dynamic", chunksize=4, num_threads=n_threads):
            place = stops[node]
            if place < stops[node + 1]:
                key = select_by_mass(&keys[place], &weights[place], stops[node + 1] - place, share)
                out[node] = from_bits(key ^ (<uint64_t>1 << 63) if key >> 63 else ~key)
    return quantiles
