# distutils: language = c++
"""A long column's cuts by selection, which spares sorting it.

Without weights or heavy values, cut k follows the value of rank k·n / max_bins. One pass counts
the values in narrow *ranges*, by their leading bits. A second collects those of the few ranges
that hold such a rank, and only they are put in order. The cuts equal those of `sketch.find_cuts`.
"""

import numpy as np

from libc.math cimport INFINITY, NAN
from libc.stdint cimport int32_t, uint32_t
from libc.string cimport memcpy
from libcpp.algorithm cimport nth_element

from sklearn_ftrl._kernels.base.runtime cimport prefetch, real_t
from sklearn_ftrl._kernels.trees.thresholds cimport is_same_but_for_rounding, threshold_between

cdef enum:
    MAX_RANGES = 1 << 17
    # In a matrix stored by rows, each of a column's values is on a cache line of its own.
    ROWS_AHEAD = 48

cdef struct Ranges:
    uint32_t least_key
    int shift
    Py_ssize_t n


cdef inline uint32_t key_of(double value) noexcept nogil:
    """Map numbers to integers that never fall as they rise; both zeros map to one."""
    cdef float rounded = <float>value + <float>0
    cdef uint32_t bits
    memcpy(&bits, &rounded, sizeof(bits))
    return bits ^ (<uint32_t>(<int32_t>bits >> 31) | 0x80000000U)


cdef inline Py_ssize_t range_of(double value, Ranges ranges) noexcept nogil:
    return (key_of(value) - ranges.least_key) >> ranges.shift


cdef inline Py_ssize_t most_ranges(Py_ssize_t n) noexcept nogil:
    """Values of both signs use few of their ranges, since most keys are those of tiny numbers."""
    return min(4 * n, <Py_ssize_t>MAX_RANGES)


cdef Ranges choose_ranges(const real_t* values, Py_ssize_t n) noexcept nogil:
    cdef uint32_t least = 0xFFFFFFFFU, most = 0
    cdef Py_ssize_t i
    cdef int shift = 0
    for i in range(n):
        least, most = min(least, key_of(values[i])), max(most, key_of(values[i]))
    while (most - least) >> shift >= most_ranges(n):
        shift += 1
    return Ranges(least, shift, ((most - least) >> shift) + 1)


cdef bint assign_parts(
    int32_t* counts, Py_ssize_t n_ranges, Py_ssize_t n, Py_ssize_t max_bins,
    Py_ssize_t* first_place, Py_ssize_t* place_of_cut,
) noexcept nogil:
    """Replace each range's count by its part: 2k - 1 if it holds cut k, and 2k after that.

    Return False if a range holds half a bucket's share, and so perhaps a heavy value.
    """
    cdef Py_ssize_t index, count, k = 1, n_seen = 0, rank = n // max_bins
    first_place[0] = 0
    for index in range(n_ranges):
        count, counts[index] = counts[index], 2 * k - 2
        if 2 * count * max_bins > n:
            return False
        if k < max_bins and rank < n_seen + count:
            place_of_cut[k - 1] = first_place[k - 1] + rank - n_seen
            first_place[k] = first_place[k - 1] + count
            counts[index] += 1
            k += 1
            rank = k * n // max_bins
        n_seen += count
    return True


cdef inline double cut_at(
    real_t* first, real_t* chosen, real_t* stop, double following
) noexcept nogil:
    """Return the threshold after the chosen rank's value, or NaN if the next is too near."""
    nth_element(first, chosen, stop)
    cdef double value = chosen[0]
    while chosen < stop:
        if value < chosen[0] < following:
            following = chosen[0]
        chosen += 1
    if is_same_but_for_rounding(value, following):
        return NAN
    return threshold_between(value, following)


def make_workspace(column):
    """Return the memory that `select_cuts` needs for a column of this length and type."""
    return np.empty(2 * len(column), column.dtype), np.empty(most_ranges(len(column)), np.int32)


def select_cuts(const real_t[:] column, Py_ssize_t max_bins, bint zero_as_missing, workspace):
    """Return the thresholds and the numbers of zeros and of NaN, or None if values crowd."""
    cdef real_t[::1] values = workspace[0]
    cdef int32_t[::1] parts = workspace[1]
    cdef real_t* collected = &values[column.shape[0]]
    cdef Py_ssize_t i, k, part, n = 0, n_zeros = 0, n_missing = 0
    cdef real_t value
    with nogil:
        for i in range(column.shape[0]):
            prefetch(&column[min(i + ROWS_AHEAD, column.shape[0] - 1)])
            value = values[n] = column[i]
            n_zeros += value == 0
            n_missing += value != value
            n += (value == value) & ((value != 0) | (not zero_as_missing))
    if n < 4 * max_bins or (2 * n_zeros * max_bins > n and not zero_as_missing):
        return None
    thresholds = np.empty(max_bins - 1)
    cdef double[::1] out = thresholds
    cdef Py_ssize_t[::1] first_place = np.empty(max_bins, np.intp)
    cdef Py_ssize_t[::1] place_of_cut = np.empty(max_bins, np.intp)
    # Even parts all write to one spare place, which saves a branch.
    cdef Py_ssize_t[::1] next_place = np.full(2 * max_bins, column.shape[0] - 1, np.intp)
    cdef double[::1] least = np.full(2 * max_bins, INFINITY)
    cdef Ranges ranges
    cdef bint is_spread
    with nogil:
        ranges = choose_ranges(&values[0], n)
        parts[:ranges.n] = 0
        for i in range(n):
            parts[range_of(values[i], ranges)] += 1
        is_spread = assign_parts(
            &parts[0], ranges.n, n, max_bins, &first_place[0], &place_of_cut[0]
        )
        if is_spread:
            for k in range(max_bins - 1):
                next_place[2 * k + 1] = first_place[k]
            for i in range(n):
                value = values[i]
                part = parts[range_of(value, ranges)]
                least[part] = min(least[part], <double>value)
                collected[next_place[part]] = value
                next_place[part] += part & 1
            for k in range(max_bins - 1):
                out[k] = cut_at(
                    collected + first_place[k], collected + place_of_cut[k],
                    collected + first_place[k + 1], min(least[2 * k + 2], least[2 * k + 3]),
                )
    if not is_spread or np.isnan(thresholds).any():
        return None
    return thresholds, n_zeros, n_missing
