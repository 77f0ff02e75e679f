"""Target statistics of training rows, each from the folds that the row is not in."""

import numpy as np

from libc.stdint cimport int64_t

cpdef enum:
    N_FOLDS = 5


cdef inline double sum_others(
    const double* totals, Py_ssize_t stride, Py_ssize_t own
) noexcept nogil:
    """Add the folds before and after one; subtracting it would leave its rounding."""
    cdef double before[N_FOLDS]
    cdef double after[N_FOLDS]
    cdef Py_ssize_t fold
    before[0] = after[N_FOLDS - 1] = 0
    for fold in range(1, N_FOLDS):
        before[fold] = before[fold - 1] + totals[(fold - 1) * stride]
        after[N_FOLDS - 1 - fold] = after[N_FOLDS - fold] + totals[(N_FOLDS - fold) * stride]
    return before[own] + after[own]


def sum_by_fold(
    const Py_ssize_t[::1] keys, Py_ssize_t n_keys, const Py_ssize_t[::1] folds,
    const double[:, ::1] terms,
):
    """Return each key's rows of positive weight, and the (n_terms, N_FOLDS, n_keys) sums."""
    counts, totals = np.zeros(n_keys, np.int64), np.zeros((terms.shape[0], N_FOLDS, n_keys))
    cdef int64_t[::1] counts_out = counts
    cdef double[:, :, ::1] totals_out = totals
    cdef Py_ssize_t term, row
    with nogil:
        for row in range(keys.shape[0]):
            counts_out[keys[row]] += terms[0, row] > 0
        for term in range(terms.shape[0]):
            for row in range(keys.shape[0]):
                totals_out[term, folds[row], keys[row]] += terms[term, row]
    return counts, totals


def cross_fit(
    const double[:, :, ::1] totals, const double[:, ::1] fold_totals, double smoothing,
    const Py_ssize_t[::1] keys, const Py_ssize_t[::1] folds, float[:, ::1] out,
):
    """Fill ``out[statistic, row]``. Term 0 of the totals is the weight."""
    cdef Py_ssize_t term, fold, row, n_keys = totals.shape[2]
    cdef double means[N_FOLDS]
    cdef double weight
    with nogil:
        for term in range(1, totals.shape[0]):
            for fold in range(N_FOLDS):
                weight = sum_others(&fold_totals[0, 0], 1, fold)
                means[fold] = sum_others(&fold_totals[term, 0], 1, fold) / (weight or 1)
            for row in range(keys.shape[0]):
                fold = folds[row]
                weight = sum_others(&totals[0, 0, keys[row]], n_keys, fold)
                out[term - 1, row] = <float>(
                    (sum_others(&totals[term, 0, keys[row]], n_keys, fold) - weight * means[fold])
                    / (weight + smoothing)
                )
