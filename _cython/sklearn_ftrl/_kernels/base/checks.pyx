"""One pass over a compressed matrix's structure, before any kernel trusts it."""

from sklearn_ftrl._kernels.base.runtime cimport (
    avx2_void, baseline_void, index_t, use_avx2,
)

cdef enum:
    BLOCK_ROWS = 4096

cdef struct Findings:
    Py_ssize_t n_outside
    Py_ssize_t n_unordered


cdef inline void inspect_rows(
    const index_t* indptr, const index_t* indices, Py_ssize_t n_rows, index_t last_column,
    Findings* findings,
) noexcept nogil:
    cdef Py_ssize_t row, entry, start = indptr[0], stop = indptr[n_rows]
    cdef index_t lowest = 0, highest = -1, n_descents = 0
    for entry in range(start, stop):
        lowest = min(lowest, indices[entry])
        highest = max(highest, indices[entry])
    # One flat loop vectorises; falls from one row to the next are then discounted.
    for entry in range(start + 1, stop):
        n_descents += indices[entry] <= indices[entry - 1]
    for row in range(1, n_rows):
        entry = indptr[row]
        if start < entry < indptr[row + 1]:
            n_descents -= indices[entry] <= indices[entry - 1]
    findings.n_outside = lowest < 0 or highest > last_column
    findings.n_unordered = n_descents


cdef avx2_void inspect_avx2(
    const index_t* indptr, const index_t* indices, Py_ssize_t n_rows, index_t last_column,
    Findings* findings,
) noexcept nogil:
    inspect_rows(indptr, indices, n_rows, last_column, findings)


cdef baseline_void inspect_baseline(
    const index_t* indptr, const index_t* indices, Py_ssize_t n_rows, index_t last_column,
    Findings* findings,
) noexcept nogil:
    inspect_rows(indptr, indices, n_rows, last_column, findings)


def inspect_indices(
    const index_t[::1] indptr, const index_t[::1] indices, index_t last_column
):
    """Return whether all indices are in range, and whether they rise within each row.

    `indptr` must already be known to rise from 0 to at most ``len(indices)``.
    """
    cdef Py_ssize_t block, first, count, n_rows = indptr.shape[0] - 1
    cdef bint in_range = True, canonical = True
    cdef Findings findings
    if indices.shape[0] == 0:
        return True, True
    with nogil:
        for block in range((n_rows + BLOCK_ROWS - 1) // BLOCK_ROWS):
            first = block * BLOCK_ROWS
            count = min(BLOCK_ROWS, n_rows - first)
            if use_avx2():
                inspect_avx2(&indptr[first], &indices[0], count, last_column, &findings)
            else:
                inspect_baseline(&indptr[first], &indices[0], count, last_column, &findings)
            in_range &= findings.n_outside == 0
            canonical &= findings.n_unordered == 0
    return in_range, canonical
