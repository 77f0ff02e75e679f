cpdef enum LossKind:
    LOGISTIC
    SOFTMAX
    SQUARED
    QUANTILE
    HUBER
    TWEEDIE
    # The targets are the derivatives themselves: gradients, Hessians, then any pairs.
    GIVEN

cdef enum:
    BLOCK_ROWS = 256

cdef struct LossBlock:
    LossKind kind
    const double* parameters  # By output.
    Py_ssize_t n_outputs
    Py_ssize_t n_rows  # At most BLOCK_ROWS.
    # Output k of `scores` and `targets` begins at k * stride.
    Py_ssize_t stride
    const double* scores
    const double* targets


cdef void write_derivatives(
    const LossBlock* block, bint with_pairs, double* gradients, double* hessians
) noexcept nogil
