"""Measure and standardise a network's inputs.

Both jobs see a row only as its non-zero entries, in column order and in float64. That is
why every container of one matrix gives the same bits.
"""

cimport cython
from libc.stdint cimport int32_t, int64_t

import numpy as np

from sklearn_ftrl._kernels.base.runtime cimport prefetch, real_t

# Rows come in hash order, so each is a cache miss unless it is asked for this far ahead.
cdef enum:
    ROWS_AHEAD = 8


cdef inline Py_ssize_t integer_at(
    const char* array, Py_ssize_t index, bint is_wide
) noexcept nogil:
    return (<const int64_t*>array)[index] if is_wide else (<const int32_t*>array)[index]


cdef inline const char* address_of(array):
    return <const char*><size_t>array.__array_interface__["data"][0]


@cython.final
cdef class RowReader:
    """Reads chosen rows of a checked float array, of any strides, or of canonical CSR."""

    cdef object matrix
    cdef const Py_ssize_t[::1] rows
    cdef const char* data
    cdef const char* indptr
    cdef const char* indices
    cdef Py_ssize_t n_columns, row_stride, entry_stride
    cdef bint is_sparse, has_doubles, has_wide_indices
    # The entries of the row that was read last.
    cdef int32_t[::1] columns
    cdef double[::1] values

    def __init__(self, matrix, const Py_ssize_t[::1] rows):
        self.matrix, self.rows, self.n_columns = matrix, rows, matrix.shape[1]
        self.is_sparse = not isinstance(matrix, np.ndarray)
        self.has_doubles = matrix.dtype == np.float64
        if self.is_sparse:
            self.data, self.entry_stride = address_of(matrix.data), matrix.data.itemsize
            self.indptr = address_of(matrix.indptr)
            self.indices = address_of(matrix.indices)
            self.has_wide_indices = matrix.indices.dtype == np.int64
        else:
            self.data = address_of(matrix)
            self.row_stride, self.entry_stride = matrix.strides
        self.columns = np.empty(self.n_columns, np.int32)
        self.values = np.empty(self.n_columns, np.float64)

    cdef inline Py_ssize_t first_entry(self, Py_ssize_t row) noexcept nogil:
        return integer_at(self.indptr, row, self.has_wide_indices)

    cdef inline const char* row_address(self, Py_ssize_t row) noexcept nogil:
        if self.is_sparse:
            return self.data + self.first_entry(row) * self.entry_stride
        return self.data + row * self.row_stride

    cdef Py_ssize_t read(self, Py_ssize_t position) noexcept nogil:
        """Put the non-zero entries of a chosen row in the buffers; return their number."""
        cdef Py_ssize_t row = self.rows[position], length = self.n_columns
        cdef Py_ssize_t entry, first = 0, count = 0
        cdef const char* address = self.row_address(row)
        cdef double value
        if position + ROWS_AHEAD < self.rows.shape[0]:
            prefetch(self.row_address(self.rows[position + ROWS_AHEAD]))
        if self.is_sparse:
            first = self.first_entry(row)
            length = self.first_entry(row + 1) - first
        for entry in range(length):
            value = (<double*>address)[0] if self.has_doubles else (<float*>address)[0]
            address += self.entry_stride
            self.values[count] = value
            self.columns[count] = (
                integer_at(self.indices, first + entry, self.has_wide_indices)
                if self.is_sparse else entry
            )
            count += value != 0
        return count


def measure_nonzeros(
    RowReader reader,
    const double[::1] weights,
    int64_t[::1] counts_out,
    double[::1] totals_out,
    double[::1] means_out,
    double[::1] variances_out,
):
    """Find each column's number, weight, mean and variance of non-zero entries.

    `weights` has one positive entry per chosen row, and the outputs start as zeros. This
    is Welford's update, which keeps the digits of values such as 1.7e9 + 1 and gives a
    constant column a variance of exactly zero.
    """
    cdef Py_ssize_t position, entry, column
    cdef double gap, share, earlier_share
    with nogil:
        for position in range(weights.shape[0]):
            for entry in range(reader.read(position)):
                column = reader.columns[entry]
                earlier_share = totals_out[column]
                counts_out[column] += 1
                totals_out[column] += weights[position]
                share = weights[position] / totals_out[column]
                earlier_share /= totals_out[column]
                gap = reader.values[entry] - means_out[column]
                means_out[column] += share * gap
                variances_out[column] = earlier_share * (
                    variances_out[column] + share * gap * gap
                )


def standardise_rows(
    RowReader reader,
    const int32_t[::1] input_of_column,
    const double[::1] centres,
    const double[::1] scales,
    real_t[:, ::1] dense_out,
    int64_t[::1] lengths_out,
    int32_t[::1] indices_out,
    real_t[::1] values_out,
):
    """Write the chosen rows as standardised inputs; return the number of sparse entries.

    Parameters
    ----------
    input_of_column : (n_columns,)
        Each column's place among the inputs, or -1 if it has none.
    centres, scales : (n_inputs,)
        Sparse inputs are scaled only.
    dense_out : (n_rows, n_dense)
    lengths_out : (n_rows,)
        Zeros, to which each row's number of sparse entries is added.
    indices_out, values_out
        Room for every non-zero entry of the sparse inputs.
    """
    cdef Py_ssize_t position, entry, index, n_stored = 0, n_dense = dense_out.shape[1]
    cdef double value
    with nogil:
        for position in range(dense_out.shape[0]):
            for index in range(n_dense):
                dense_out[position, index] = -centres[index] / scales[index]
            for entry in range(reader.read(position)):
                index, value = input_of_column[reader.columns[entry]], reader.values[entry]
                if index >= n_dense:
                    indices_out[n_stored] = index
                    values_out[n_stored] = value / scales[index]
                    lengths_out[position] += 1
                    n_stored += 1
                elif index >= 0:
                    dense_out[position, index] = (value - centres[index]) / scales[index]
    return n_stored
