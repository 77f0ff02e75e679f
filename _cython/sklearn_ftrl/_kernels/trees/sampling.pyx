"""Random rows and features, as pure functions of a key."""

import numpy as np

from libc.math cimport fabs
from libc.stdint cimport int32_t, int64_t

from sklearn_ftrl._kernels.base.runtime cimport avx2_void, baseline_void, use_avx2
from sklearn_ftrl._kernels.trees.cells cimport CellFormat, Format, packed_gradient, packed_hessian

cdef enum:
    MAX_REPEATS = 1024

cdef struct Draw:
    int32_t* rows
    Py_ssize_t n_rows
    int64_t first_row
    uint64_t key
    Py_ssize_t n_drawn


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
    cdef Draw draw = Draw(&rows_out[0], rows_out.shape[0], first_row, key, 0)
    cdef Py_ssize_t row
    with nogil:
        for row in range(draw.n_rows):
            place_row(&draw, row, luck_of(&draw, row) < share)
        order_others(&draw)
    return draw.n_drawn


def draw_rows_by_size(
    int32_t[::1] rows_out, int64_t first_row, double usual_size, uint64_t key,
    int64_t[:, ::1] words, CellFormat cell_format,
):
    """Do as `draw_rows`, by minimal variance sampling (Ibragimov and Gusev, 2019).

    A row's size is the sum of its gradients' magnitudes and its Hessians, in units. One that is m
    times smaller than `usual_size` is drawn once in m times, and its words are multiplied by m.
    """
    cdef Draw draw = Draw(&rows_out[0], rows_out.shape[0], first_row, key, 0)
    with nogil:
        if use_avx2():
            draw_avx2(&draw, usual_size, &words[0, 0], cell_format.format)
        else:
            draw_baseline(&draw, usual_size, &words[0, 0], cell_format.format)
        order_others(&draw)
    return draw.n_drawn


cdef inline double luck_of(const Draw* draw, Py_ssize_t row) noexcept nogil:
    return <int64_t>(subkey(draw.key, draw.first_row + row) >> 11) * 2.0**-53


cdef inline void place_row(Draw* draw, Py_ssize_t row, bint is_drawn) noexcept nogil:
    """Drawn rows fill the list from its start, and the others from its end."""
    draw.rows[draw.n_drawn] = draw.rows[draw.n_rows - 1 - row + draw.n_drawn] = <int32_t>row
    draw.n_drawn += is_drawn


cdef inline void order_others(const Draw* draw) noexcept nogil:
    cdef int32_t* others = draw.rows + draw.n_drawn
    cdef Py_ssize_t i, last = draw.n_rows - draw.n_drawn - 1
    for i in range((last + 1) // 2):
        others[i], others[last - i] = others[last - i], others[i]


cdef inline double size_of(const int64_t* cell, Format format) noexcept nogil:
    cdef Py_ssize_t k
    cdef int64_t steps = 0
    cdef double size = 0
    if format.is_packed:
        for k in range(format.n_outputs):
            steps += max(packed_gradient(cell[k]), -packed_gradient(cell[k]))
            steps += packed_hessian(cell[k])
        return steps
    for k in range(2 * format.n_outputs):
        size += fabs(<double>cell[k])
    return size


cdef inline void draw_by_size(
    Draw* shared, double usual_size, int64_t* words, Format format
) noexcept nogil:
    cdef Draw draw = shared[0]
    cdef Py_ssize_t row, k
    cdef int64_t repeats
    cdef int64_t* cell
    cdef bint is_drawn
    for row in range(draw.n_rows):
        cell = words + row * format.n_words
        repeats = <int64_t>max(1.0, min(usual_size / size_of(cell, format), <double>MAX_REPEATS))
        is_drawn = luck_of(&draw, row) * repeats < 1
        place_row(&draw, row, is_drawn)
        if format.n_words == 1:
            cell[0] *= repeats
        elif is_drawn and repeats > 1:
            for k in range(format.n_words - format.has_count):
                cell[k] *= repeats
    shared[0] = draw


cdef avx2_void draw_avx2(Draw* draw, double size, int64_t* words, Format format) noexcept nogil:
    draw_by_size(draw, size, words, format)


cdef baseline_void draw_baseline(
    Draw* draw, double size, int64_t* words, Format format
) noexcept nogil:
    draw_by_size(draw, size, words, format)
