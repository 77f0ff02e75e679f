"""Lay out the tokens of hashed fields as sorted sparse rows.

Each row is gathered from the fields straight into the output, and sorted there.
"""

import numpy as np

from cpython.exc cimport PyErr_CheckSignals
from libc.stdint cimport int32_t, int64_t, uint8_t, uint32_t, uint64_t
from libc.stdlib cimport qsort

from sklearn_ftrl._kernels.base.runtime cimport avx2_void, baseline_void, use_avx2

cdef enum:
    # Rows are ranked this many entries at a time, all held in vector registers.
    LANES = 32
    # Ranking is quadratic, so longer rows are sorted.
    MAX_RANKED = 8 * LANES
    BLOCK_ROWS = 4096

cdef struct Bag:
    const uint32_t* tokens
    const float* values  # One per token; NULL if all are 1.
    const int64_t* offsets  # Each row's first item; NULL if each row has one.
    Py_ssize_t width  # Tokens per item.

cdef struct Entry:
    int32_t column
    float value

cdef struct Assembly:
    const Bag* bags
    Py_ssize_t n_bags
    Py_ssize_t n_plain  # The leading bags that have one token of value 1 in each row.
    uint64_t n_columns
    int64_t* indptr
    int32_t* indices
    float* data


cdef inline Py_ssize_t gather_row(
    Assembly job, Py_ssize_t row, int32_t* columns, float* values
) noexcept nogil:
    """Write a row's entries in any order; return their number."""
    cdef Py_ssize_t b, i, start, stop, n = 0
    cdef const Bag* bag
    cdef uint32_t token
    # Writing first and counting after spares a branch on missing values.
    for b in range(job.n_plain):
        token = job.bags[b].tokens[row]
        columns[n], values[n] = (token * job.n_columns) >> 32, 1
        n += token != 0
    for b in range(job.n_plain, job.n_bags):
        bag = &job.bags[b]
        start, stop = row, row + 1
        if bag.offsets != NULL:
            start, stop = bag.offsets[row], bag.offsets[row + 1]
        for i in range(start * bag.width, stop * bag.width):
            columns[n] = (bag.tokens[i] * job.n_columns) >> 32
            values[n] = 1 if bag.values == NULL else bag.values[i]
            n += bag.tokens[i] != 0
    return n


cdef inline void sort_by_rank(
    const int32_t* columns, const float* values, Py_ssize_t n, Entry* out
) noexcept nogil:
    """Sort without branches: an entry's place is the number of smaller ones.

    Equal columns are added up in one place, and the places after it get the value 0.
    """
    cdef int32_t ranks[LANES]
    cdef Py_ssize_t block, i, lane, first
    for i in range(n):
        out[i].value = 0
    for block in range((n + LANES - 1) // LANES):
        first = block * LANES
        for lane in range(LANES):
            ranks[lane] = 0
        for i in range(n):
            for lane in range(LANES):
                ranks[lane] += columns[i] < columns[first + lane]
        for lane in range(min(<Py_ssize_t>LANES, n - first)):
            out[ranks[lane]].column = columns[first + lane]
            out[ranks[lane]].value += values[first + lane]


cdef int compare_entries(const void* left, const void* right) noexcept nogil:
    """Order by column, then by value, so that no sum depends on the C library."""
    cdef Entry a = (<const Entry*>left)[0], b = (<const Entry*>right)[0]
    if a.column != b.column:
        return a.column - b.column
    return (a.value > b.value) - (a.value < b.value)


cdef inline void sort_long_row(
    const int32_t* columns, const float* values, Py_ssize_t n, Entry* out
) noexcept nogil:
    """Do as `sort_by_rank` does, in n log n steps."""
    cdef Py_ssize_t i
    for i in range(n):
        out[i] = Entry(columns[i], values[i])
    qsort(out, n, sizeof(Entry), compare_entries)
    for i in range(1, n):
        if out[i].column == out[i - 1].column:
            out[i].value += out[i - 1].value
            out[i - 1].value = 0


cdef inline void assemble_rows(
    const Assembly* job, Py_ssize_t first, Py_ssize_t stop, Entry* scratch
) noexcept nogil:
    cdef Py_ssize_t row, i, n, n_kept
    cdef int32_t* columns
    cdef float* values
    cdef Entry entry
    for row in range(first, stop):
        columns, values = job.indices + job.indptr[row], job.data + job.indptr[row]
        n = gather_row(job[0], row, columns, values)
        if n <= MAX_RANKED:
            sort_by_rank(columns, values, n, scratch)
        else:
            sort_long_row(columns, values, n, scratch)
        n_kept = 0
        for i in range(n):
            entry = scratch[i]
            columns[n_kept], values[n_kept] = entry.column, entry.value
            n_kept += entry.value != 0
        job.indptr[row + 1] = job.indptr[row] + n_kept


cdef avx2_void assemble_avx2(
    const Assembly* job, Py_ssize_t first, Py_ssize_t stop, Entry* scratch
) noexcept nogil:
    assemble_rows(job, first, stop, scratch)


cdef baseline_void assemble_baseline(
    const Assembly* job, Py_ssize_t first, Py_ssize_t stop, Entry* scratch
) noexcept nogil:
    assemble_rows(job, first, stop, scratch)


cdef Bag borrow_bag(
    const uint32_t[:, ::1] tokens, const float[:, ::1] values, const int64_t[::1] offsets
) noexcept:
    cdef Bag bag = Bag(&tokens[0, 0], NULL, NULL, tokens.shape[1])
    if values is not None:
        bag.values = &values[0, 0]
    if offsets is not None:
        bag.offsets = &offsets[0]
    return bag


def assemble(list bags, Py_ssize_t n_rows, int32_t n_columns):
    """Return the data, indices and indptr of canonical CSR without stored zeros.

    Each bag is a `_features.hashing.bags.Bag` that is not empty and holds ``n_rows`` rows.
    """
    cdef uint8_t[::1] memory = np.empty((len(bags) + 1) * sizeof(Bag), np.uint8)
    cdef Bag* borrowed = <Bag*>&memory[0]
    cdef Py_ssize_t b, first, stop, n_plain = 0, n_entries = 0, longest = 1
    for b, bag in enumerate(bags):
        borrowed[b] = borrow_bag(bag.tokens, bag.values, bag.offsets)
        n_entries += np.count_nonzero(bag.tokens)
        longest += bag.longest_row
        n_plain += n_plain == b and bag.is_plain
    # Ranking reads whole blocks of lanes, past the end of the last row.
    data = np.zeros(n_entries + LANES, np.float32)
    indices = np.zeros(n_entries + LANES, np.int32)
    indptr = np.zeros(n_rows + 1, np.int64)
    cdef float[::1] data_out = data
    cdef int32_t[::1] indices_out = indices
    cdef int64_t[::1] indptr_out = indptr, scratch = np.zeros(longest, np.int64)
    cdef Assembly job = Assembly(
        borrowed, len(bags), n_plain, n_columns,
        &indptr_out[0], &indices_out[0], &data_out[0],
    )
    for first in range(0, n_rows, BLOCK_ROWS):
        with nogil:
            stop = min(first + BLOCK_ROWS, n_rows)
            if use_avx2():
                assemble_avx2(&job, first, stop, <Entry*>&scratch[0])
            else:
                assemble_baseline(&job, first, stop, <Entry*>&scratch[0])
        PyErr_CheckSignals()
    return data[: indptr[n_rows]], indices[: indptr[n_rows]], indptr
