"""Hash rows by their content, and merge the rows whose hashes are equal.

A row's hash is the sum of one scrambled word per non-zero entry and per target, so it
depends on neither the container, the float type nor the stored zeros.
"""

from libc.stdint cimport uint64_t
from libc.stdlib cimport qsort

from sklearn_ftrl._kernels.base.runtime cimport bits_of, index_t, mix_bits, prefetch, real_t

cdef enum:
    LOOK_AHEAD = 16


cdef inline uint64_t hash_entry(
    Py_ssize_t column, double value, uint64_t salt
) noexcept nogil:
    cdef uint64_t place = <uint64_t>column * 0x9E3779B97F4A7C15ULL + salt
    return mix_bits(place ^ bits_of(value)) & -<uint64_t>(value != 0)


cdef inline uint64_t hash_pair(
    uint64_t row_hash, const double[:, ::1] y, Py_ssize_t row, uint64_t salt
) noexcept nogil:
    cdef Py_ssize_t output
    # Targets count as columns -1, -2, ...
    for output in range(y.shape[1]):
        row_hash += hash_entry(-1 - output, y[row, output], salt)
    return mix_bits(row_hash + salt)


def hash_dense(
    const real_t[:, :] X, const double[:, ::1] y, uint64_t seed, uint64_t[::1] hashes_out
):
    """Hash each pair of a row of `X` and a row of `y`."""
    cdef Py_ssize_t row, column
    cdef uint64_t total, salt = mix_bits(seed + 1)
    with nogil:
        for row in range(X.shape[0]):
            total = 0
            for column in range(X.shape[1]):
                total += hash_entry(column, X[row, column], salt)
            hashes_out[row] = hash_pair(total, y, row, salt)


def hash_sparse(
    const index_t[::1] indptr,
    const index_t[::1] indices,
    const real_t[::1] values,
    const double[:, ::1] y,
    uint64_t seed,
    uint64_t[::1] hashes_out,
):
    """Do as `hash_dense` for canonical CSR; `indptr` may be a slice."""
    cdef Py_ssize_t row, entry
    cdef uint64_t total, salt = mix_bits(seed + 1)
    with nogil:
        for row in range(indptr.shape[0] - 1):
            total = 0
            for entry in range(indptr[row], indptr[row + 1]):
                total += hash_entry(indices[entry], values[entry], salt)
            hashes_out[row] = hash_pair(total, y, row, salt)


cdef int compare_doubles(const void* left, const void* right) noexcept nogil:
    cdef double a = (<const double*>left)[0], b = (<const double*>right)[0]
    return (a > b) - (a < b)


cdef inline double add_in_rising_order(double* terms, Py_ssize_t count) noexcept nogil:
    """Sort and add, so that rounding does not depend on the order given."""
    cdef Py_ssize_t term
    cdef double total = 0
    for term in range(1, count):
        if terms[term] < terms[term - 1]:
            qsort(terms, count, sizeof(double), compare_doubles)
            break
    for term in range(count):
        total += terms[term]
    return total


def merge_equal(const uint64_t[::1] hashes, Py_ssize_t[::1] rows, double[::1] weights):
    """Merge each run of equal hashes in place; return the number of runs that have weight.

    Parameters
    ----------
    hashes : (n_rows,)
        By row.
    rows : (n_rows,)
        The rows in hash order. Its front receives the lowest row of each run.
    weights : (n_rows,)
        In the order of `rows`. Its front receives the total of each run.
    """
    cdef Py_ssize_t start = 0, stop, lowest, n_runs = 0, n_rows = rows.shape[0]
    cdef double total
    with nogil:
        while start < n_rows:
            prefetch(&hashes[rows[min(start + LOOK_AHEAD, n_rows - 1)]])
            stop, lowest = start + 1, rows[start]
            while stop < n_rows and hashes[rows[stop]] == hashes[lowest]:
                lowest = min(lowest, rows[stop])
                stop += 1
            total = add_in_rising_order(&weights[start], stop - start)
            if total > 0:
                rows[n_runs], weights[n_runs] = lowest, total
                n_runs += 1
            start = stop
    return n_runs
