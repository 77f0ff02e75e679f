from libc.stdint cimport int32_t, int64_t

from sklearn_ftrl._kernels.base.runtime cimport index_t, prefetch, real_t


cdef enum:
    CACHE_LINE = 64

cdef struct Source:
    const char* values
    Py_ssize_t value_size
    # For CSR; `index_size` is 0 for a dense matrix.
    const char* indptr
    const char* indices
    Py_ssize_t index_size
    # For a dense matrix, in bytes.
    Py_ssize_t row_stride
    Py_ssize_t column_stride
    # The most entries that a row can have.
    Py_ssize_t row_length

# Feature j has the cell at `places[j]`, or at j if `places` is NULL.
cdef struct Table:
    double* cells
    Py_ssize_t cell_size
    const int32_t* places

# The non-zero entries of a row, and where a table keeps the feature of each.
cdef struct Row:
    Py_ssize_t n_entries
    double* values
    double** cells


cdef class RowReader:
    cdef Source source
    cdef tuple arrays

    cdef object allocate_row(self, Row* out)


cdef inline void prefetch_bytes(const char* start, Py_ssize_t size) noexcept nogil:
    cdef Py_ssize_t offset = 0
    while offset < size:
        prefetch(start + offset)
        offset += CACHE_LINE


cdef inline Py_ssize_t row_start(const Source* source, Py_ssize_t row) noexcept nogil:
    if source.index_size == 4:
        return (<const int32_t*>source.indptr)[row]
    return (<const int64_t*>source.indptr)[row]


cdef inline void prefetch_bounds(const Source* source, Py_ssize_t row) noexcept nogil:
    if source.index_size:
        prefetch(source.indptr + row * source.index_size)


cdef inline void prefetch_entries(const Source* source, Py_ssize_t row) noexcept nogil:
    """Fetch the start of a row; the processor follows a longer one by itself."""
    cdef Py_ssize_t start, count, step, column = 0
    if source.index_size == 0:
        start = row * source.row_stride
        step = 8 if source.column_stride == source.value_size else 1
        while column < min(source.row_length, 64):
            prefetch(source.values + start + column * source.column_stride)
            column += step
        return
    start = row_start(source, row)
    # A row seldom starts on a cache line, hence the extra entries.
    count = min(row_start(source, row + 1) - start, 64) + 15
    prefetch_bytes(source.values + start * source.value_size, count * source.value_size)
    prefetch_bytes(source.indices + start * source.index_size, count * source.index_size)


cdef inline double* cell_of(Table table, Py_ssize_t feature) noexcept nogil:
    return table.cells + table.cell_size * (table.places[feature] if table.places else feature)


cdef inline void read_sparse(
    const real_t* values, const index_t* indices, Py_ssize_t start, Py_ssize_t stop,
    Table table, Row* out,
) noexcept nogil:
    cdef Py_ssize_t entry, count = 0
    cdef double* values_out = out.values
    cdef double** cells_out = out.cells
    cdef int n_zeros = 0
    # Stored zeros are rare, and a loop that leaves none out vectorises.
    for entry in range(start, stop):
        values_out[entry - start] = values[entry]
        cells_out[entry - start] = cell_of(table, indices[entry])
        n_zeros += values[entry] == 0
    for entry in range(stop - start if n_zeros else 0):
        values_out[count], cells_out[count] = values_out[entry], cells_out[entry]
        count += values_out[entry] != 0
    out.n_entries = count if n_zeros else stop - start


cdef inline void read_dense(
    const real_t* values, Py_ssize_t stride, Py_ssize_t n_columns,
    Table table, Row* out,
) noexcept nogil:
    cdef Py_ssize_t column, count = 0
    cdef double value
    for column in range(n_columns):
        value = (<const real_t*>(<const char*>values + column * stride))[0]
        out.values[count], out.cells[count] = value, cell_of(table, column)
        count += value != 0
    out.n_entries = count


cdef inline void read_row(
    const Source* source, Py_ssize_t row, Table table, Row* out
) noexcept nogil:
    """List a row's non-zero entries and their cells."""
    cdef const char* values = source.values
    cdef const int32_t* narrow = <const int32_t*>source.indices
    cdef const int64_t* wide = <const int64_t*>source.indices
    cdef Py_ssize_t start, stop, stride = source.column_stride, length = source.row_length
    if source.index_size == 0:
        values += row * source.row_stride
        if source.value_size == 4:
            read_dense(<const float*>values, stride, length, table, out)
        else:
            read_dense(<const double*>values, stride, length, table, out)
        return
    start, stop = row_start(source, row), row_start(source, row + 1)
    if source.value_size == 4 and source.index_size == 4:
        read_sparse(<const float*>values, narrow, start, stop, table, out)
    elif source.value_size == 4:
        read_sparse(<const float*>values, wide, start, stop, table, out)
    elif source.index_size == 4:
        read_sparse(<const double*>values, narrow, start, stop, table, out)
    else:
        read_sparse(<const double*>values, wide, start, stop, table, out)
