"""The arithmetic of one layer on one block of rows. All matrices are row-major."""

from libc.stdint cimport int32_t, int64_t
from scipy.linalg.cython_blas cimport dgemm, dgemv, sgemm, sgemv

from sklearn_ftrl._kernels.base.runtime cimport portable_exp, real_t

# In the order of `_network.architecture.ACTIVATIONS`.
cdef enum Activation:
    IDENTITY
    RELU
    TANH
    LOGISTIC

cdef struct SparseRows:
    const int64_t* indptr
    const int32_t* indices
    const void* values


cdef inline void gemm(
    const char* transposes, int m, int n, int k,
    const real_t* a, const real_t* b, real_t keep, real_t* c,
) noexcept nogil:
    """c (m, n) = op(a) (m, k) @ op(b) (k, n) + keep * c; `transposes` is like "NT"."""
    cdef real_t one = 1
    cdef char op_a = transposes[0], op_b = transposes[1]
    cdef int lda = k if op_a == b"N" else m, ldb = n if op_b == b"N" else k
    cdef real_t* left = <real_t*>b
    cdef real_t* right = <real_t*>a
    # BLAS is column-major, so it is asked for the transposed product.
    if real_t is float:
        sgemm(&op_b, &op_a, &n, &m, &k, &one, left, &ldb, right, &lda, &keep, c, &n)
    else:
        dgemm(&op_b, &op_a, &n, &m, &k, &one, left, &ldb, right, &lda, &keep, c, &n)


cdef inline void gemv(
    bint transpose, int m, int n, const real_t* a, const real_t* x, real_t* y
) noexcept nogil:
    """y += a (m, n) @ x, or its transpose @ x. Unlike `gemm`, this does not copy a."""
    cdef real_t one = 1
    cdef char op = b"N" if transpose else b"T"
    cdef int stride = 1
    if real_t is float:
        sgemv(&op, &n, &m, &one, <float*>a, &n, <float*>x, &stride, &one, y, &stride)
    else:
        dgemv(&op, &n, &m, &one, <double*>a, &n, <double*>x, &stride, &one, y, &stride)


cdef inline void fill_rows(
    const real_t* row, int n_rows, Py_ssize_t width, real_t* out
) noexcept nogil:
    cdef Py_ssize_t index, unit
    for index in range(n_rows):
        for unit in range(width):
            out[index * width + unit] = row[unit]


cdef inline void add_dense_product(
    const real_t* inputs, int n_rows, int n_inputs, const real_t* weights, int width,
    real_t* outputs,
) noexcept nogil:
    """outputs (n_rows, width) += inputs @ weights."""
    if n_inputs > 0 and width == 1:
        gemv(False, n_rows, n_inputs, inputs, weights, outputs)
    elif n_inputs > 0:
        gemm(b"NN", n_rows, width, n_inputs, inputs, weights, 1, outputs)


cdef inline void add_dense_gradient(
    const real_t* inputs, int n_rows, int n_inputs, const real_t* errors, int width,
    real_t* gradient,
) noexcept nogil:
    """gradient (n_inputs, width) += inputs.T @ errors."""
    if n_inputs > 0 and width == 1:
        gemv(True, n_rows, n_inputs, inputs, errors, gradient)
    elif n_inputs > 0:
        gemm(b"TN", n_inputs, width, n_rows, inputs, errors, 1, gradient)


cdef inline void pass_errors_back(
    const real_t* errors, int n_rows, int width, const real_t* weights,
    Py_ssize_t n_inputs, real_t* out,
) noexcept nogil:
    """out (n_rows, n_inputs) = errors @ weights.T."""
    cdef Py_ssize_t row, unit
    cdef real_t error
    if width > 1:
        gemm(b"NT", n_rows, n_inputs, width, errors, weights, 0, out)
        return
    for row in range(n_rows):
        error = errors[row]
        for unit in range(n_inputs):
            out[row * n_inputs + unit] = error * weights[unit]


cdef inline void add_scaled(
    real_t factor, const real_t* vector, Py_ssize_t width, real_t* out
) noexcept nogil:
    cdef Py_ssize_t unit
    for unit in range(width):
        out[unit] += factor * vector[unit]


cdef inline void add_sparse_product(
    SparseRows inputs, int n_rows, const real_t* weights, Py_ssize_t width, real_t* outputs
) noexcept nogil:
    cdef const real_t* values = <const real_t*>inputs.values
    cdef Py_ssize_t row, entry
    for row in range(n_rows):
        for entry in range(inputs.indptr[row], inputs.indptr[row + 1]):
            add_scaled(
                values[entry], weights + inputs.indices[entry] * width, width,
                outputs + row * width,
            )


cdef inline void add_sparse_gradient(
    SparseRows inputs, int n_rows, const real_t* errors, Py_ssize_t width, real_t* gradient
) noexcept nogil:
    cdef const real_t* values = <const real_t*>inputs.values
    cdef Py_ssize_t row, entry
    for row in range(n_rows):
        for entry in range(inputs.indptr[row], inputs.indptr[row + 1]):
            add_scaled(
                values[entry], errors + row * width, width,
                gradient + inputs.indices[entry] * width,
            )


cdef inline void activate(
    Activation activation, real_t* units, Py_ssize_t size
) noexcept nogil:
    cdef Py_ssize_t index
    if activation == RELU:
        for index in range(size):
            units[index] = 0 if units[index] < 0 else units[index]
    elif activation == TANH:
        for index in range(size):
            units[index] = 2 / (1 + portable_exp(-2 * units[index])) - 1
    elif activation == LOGISTIC:
        for index in range(size):
            units[index] = 1 / (1 + portable_exp(-units[index]))


cdef inline void apply_slope(
    Activation activation, const real_t* errors, real_t* units, Py_ssize_t size
) noexcept nogil:
    """Replace activated units by `errors` times the activation's slope at them."""
    cdef Py_ssize_t index
    cdef real_t error, one = 1
    if activation == RELU:
        for index in range(size):
            error = errors[index]
            units[index] = error if units[index] > 0 else 0
    elif activation == TANH:
        for index in range(size):
            units[index] = errors[index] * (one - units[index] * units[index])
    elif activation == LOGISTIC:
        for index in range(size):
            units[index] = errors[index] * units[index] * (one - units[index])
    else:
        for index in range(size):
            units[index] = errors[index]
