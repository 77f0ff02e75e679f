"""Random rows and features, as pure functions of a key."""

import numpy as np

from libc.stdint cimport int32_t, int64_t


def derive_key(uint64_t key, uint64_t index):
    """Return an independent key for the `index`-th use of `key`."""
    return subkey(key, index)


def choose_features(Py_ssize_t n_features, Py_ssize_t n_chosen, uint64_t key):
    """Return a mask with exactly `n_chosen` features set."""
    is_chosen = np.empty(n_features, dtype=bool)
    cdef unsigned char[::1] flags = is_chosen.view(np.uint8)
    cdef Py_ssize_t feature
    with nogil:
        for feature in range(n_features):
            flags[feature] = shuffled(feature, n_features, key) < <uint64_t>n_chosen
    return is_chosen


def draw_rows(int32_t[::1] rows_out, int64_t first_row, double share, uint64_t key):
    """List the drawn rows, then the others, each rising; return the number drawn.

    The draw depends on a row's number in the whole data, so not on the sharding.
    """
    cdef Py_ssize_t row, n_drawn = 0, n_rows = rows_out.shape[0], last = n_rows - 1
    cdef uint64_t limit = <uint64_t>(share * 2.0**53)
    cdef bint is_drawn
    with nogil:
        for row in range(n_rows):
            is_drawn = subkey(key, first_row + row) >> 11 < limit
            rows_out[n_drawn] = rows_out[last] = <int32_t>row
            n_drawn += is_drawn
            last -= 1 - is_drawn
        for row in range((n_rows - n_drawn) // 2):
            last = n_rows - 1 - row
            rows_out[n_drawn + row], rows_out[last] = rows_out[last], rows_out[n_drawn + row]
    return n_drawn
