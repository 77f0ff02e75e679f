"""Read the rows of any matrix as lists of non-zero entries, in a given or shuffled order.

Everything after `read_row` is independent of the container, the types and stored zeros,
which is why they all give one model.
"""

import numpy as np

from libc.math cimport fabs, sqrt
from libc.stdint cimport uint8_t, uint64_t

from sklearn_ftrl._kernels.base.runtime cimport mix_bits, prefetch


cdef const char* address_of(array) except? NULL:
    return <const char*><size_t>array.ctypes.data


cdef class RowReader:
    """A dense array, or the data, indices and indptr of canonical CSR, already checked."""

    def __init__(self, values, indices=None, indptr=None):
        self.arrays = (values, indices, indptr)
        self.source.values, self.source.value_size = address_of(values), values.itemsize
        if indptr is None:
            self.source.row_stride, self.source.column_stride = values.strides
            self.source.row_length = values.shape[1]
        else:
            self.source.indices = address_of(indices)
            self.source.indptr = address_of(indptr)
            self.source.index_size = indptr.itemsize
            self.source.row_length = longest_row(&self.source, len(indptr) - 1)

    cdef object allocate_row(self, Row* out):
        """Give `out` its memory, which lasts as long as the object returned."""
        cdef double[:, ::1] memory = np.empty((2, self.source.row_length + 1))
        out.values, out.cells = &memory[0, 0], <double**>&memory[1, 0]
        return memory


cdef Py_ssize_t longest_row(const Source* source, Py_ssize_t n_rows) noexcept nogil:
    cdef Py_ssize_t row, longest = 0
    for row in range(n_rows):
        longest = max(longest, row_start(source, row + 1) - row_start(source, row))
    return longest


def multiply(
    RowReader reader,
    Py_ssize_t first_row,
    const double[:, ::1] table,
    bint absolute,
    double[:, ::1] products_out,
):
    """Multiply some rows, or their absolute values, by `table` (n_columns, n_outputs)."""
    cdef Py_ssize_t row, entry, output, n_outputs = table.shape[1]
    cdef Row entries
    cdef double* start = <double*>&table[0, 0] if table.shape[0] else NULL
    cdef double total
    _memory = reader.allocate_row(&entries)
    with nogil:
        for row in range(products_out.shape[0]):
            read_row(&reader.source, first_row + row, Table(start, n_outputs, NULL), &entries)
            for entry in range(entries.n_entries if reader.source.index_size else 0):
                prefetch(entries.cells[entry])
            if absolute:
                for entry in range(entries.n_entries):
                    entries.values[entry] = fabs(entries.values[entry])
            for output in range(n_outputs):
                total = 0
                for entry in range(entries.n_entries):
                    total += entries.values[entry] * entries.cells[entry][output]
                products_out[row, output] = total


def measure_norms(RowReader reader, const Py_ssize_t[::1] rows, double[::1] norms_out):
    """Find the Euclidean length of each of the given rows."""
    cdef Py_ssize_t position, entry
    cdef Row entries
    cdef double total
    _memory = reader.allocate_row(&entries)
    with nogil:
        for position in range(rows.shape[0]):
            read_row(&reader.source, rows[position], Table(NULL, 0, NULL), &entries)
            total = 0
            for entry in range(entries.n_entries):
                total += entries.values[entry] * entries.values[entry]
            norms_out[position] = sqrt(total)


def shuffle(index_t[::1] items, uint64_t seed):
    """Shuffle in place, alike on every platform and with every release of NumPy."""
    cdef Py_ssize_t last, other
    cdef uint64_t salt = mix_bits(seed + 1)
    with nogil:
        for last in range(items.shape[0] - 1, 0, -1):
            other = mix_bits(salt + <uint64_t>last) % <uint64_t>(last + 1)
            items[last], items[other] = items[other], items[last]


def mark_first_sightings(const index_t[::1] items, uint8_t[::1] is_seen):
    """Return which items `is_seen` does not hold yet, and add them to it."""
    cdef Py_ssize_t position
    is_first = np.empty(items.shape[0], dtype=np.uint8)
    cdef uint8_t[::1] is_first_out = is_first
    with nogil:
        for position in range(items.shape[0]):
            is_first_out[position] = not is_seen[items[position]]
            is_seen[items[position]] = True
    return is_first.view(bool)
