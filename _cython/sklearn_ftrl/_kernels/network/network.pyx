"""A network's forward and backward pass, fused over blocks of rows.

A block goes up through the layers and straight back down while its units are still in
cache, so working memory does not depend on the number of rows. Consecutive blocks form a
lane, which has a gradient of its own. Threads take whole lanes, and the caller adds the
lanes up in order: no sum depends on the number of threads.

The parameters are one vector: for each layer, its (n_inputs, width) weights and then its
biases. The first layer's inputs are the dense ones followed by the sparse ones.
"""

from cython.parallel cimport prange, threadid
from libc.stdint cimport int32_t, int64_t
from libc.string cimport memcpy

import numpy as np

from sklearn_ftrl._kernels.network.network_layers cimport (
    Activation, SparseRows, activate, add_dense_gradient, add_dense_product,
    add_sparse_gradient, add_sparse_product, apply_slope, fill_rows, gemv, pass_errors_back,
)
from sklearn_ftrl._kernels.network.network_losses cimport Targets, score_outputs
from sklearn_ftrl._kernels.base.runtime cimport avx2_void, baseline_void, real_t, use_avx2

cdef enum:
    BLOCK_ROWS = 128
    CACHE_LINE = 64

ROWS_PER_BLOCK = BLOCK_ROWS

cdef struct Pass:
    # `widths` has the number of inputs and then the width of each layer.
    const Py_ssize_t* widths
    Py_ssize_t n_layers
    Py_ssize_t n_parameters
    Activation activation
    const void* parameters
    Py_ssize_t n_rows
    Py_ssize_t n_dense
    const void* dense
    SparseRows sparse
    Targets targets

# Rows, and where their results go. Each of the three results may be NULL.
cdef struct Lane:
    Py_ssize_t start
    Py_ssize_t stop
    void* outputs
    double* loss
    void* gradient


cdef inline real_t* forward(
    const Pass* job, Py_ssize_t first_row, int n_rows, real_t* units
) noexcept nogil:
    """Write each layer's units after those of the last one; return the outputs."""
    cdef const real_t* weights = <const real_t*>job.parameters
    cdef const real_t* below = <const real_t*>job.dense + first_row * job.n_dense
    cdef SparseRows sparse = job.sparse
    cdef Py_ssize_t layer, n_inputs, width
    sparse.indptr += first_row
    for layer in range(job.n_layers):
        n_inputs, width = job.widths[layer], job.widths[layer + 1]
        fill_rows(weights + n_inputs * width, n_rows, width, units)
        if layer == 0:
            add_dense_product(below, n_rows, job.n_dense, weights, width, units)
            add_sparse_product(sparse, n_rows, weights, width, units)
        else:
            add_dense_product(below, n_rows, n_inputs, weights, width, units)
        if layer < job.n_layers - 1:
            activate(job.activation, units, n_rows * width)
            below = units
            units += BLOCK_ROWS * width
            weights += (n_inputs + 1) * width
    return units


cdef inline void backward(
    const Pass* job, Py_ssize_t first_row, int n_rows, real_t* errors, real_t* gradient
) noexcept nogil:
    """Add the block's gradient, given the outputs' errors where `forward` left off.

    Each layer's errors overwrite its units, which nothing needs by then.
    """
    cdef real_t* spare = errors + BLOCK_ROWS * job.widths[job.n_layers]
    cdef const real_t* weights = <const real_t*>job.parameters
    cdef const real_t* dense = <const real_t*>job.dense + first_row * job.n_dense
    cdef SparseRows sparse = job.sparse
    cdef Py_ssize_t row, layer, n_inputs, width, offset = job.n_parameters
    cdef real_t* below
    cdef real_t[BLOCK_ROWS] ones
    for row in range(n_rows):
        ones[row] = 1
    sparse.indptr += first_row
    for layer in range(job.n_layers - 1, -1, -1):
        n_inputs, width = job.widths[layer], job.widths[layer + 1]
        gemv(True, n_rows, width, errors, &ones[0], gradient + offset - width)
        offset -= (n_inputs + 1) * width
        if layer == 0:
            add_dense_gradient(dense, n_rows, job.n_dense, errors, width, gradient)
            add_sparse_gradient(sparse, n_rows, errors, width, gradient)
        else:
            below = errors - BLOCK_ROWS * n_inputs
            add_dense_gradient(below, n_rows, n_inputs, errors, width, gradient + offset)
            pass_errors_back(errors, n_rows, width, weights + offset, n_inputs, spare)
            apply_slope(job.activation, spare, below, n_rows * n_inputs)
            errors = below


cdef inline void run_lane(const Pass* job, Lane lane, real_t* scratch) noexcept nogil:
    cdef Py_ssize_t n_rows, n_bytes, row = lane.start, width = job.widths[job.n_layers]
    cdef real_t* outputs
    cdef double[BLOCK_ROWS] losses
    while row < lane.stop:
        n_rows = min(BLOCK_ROWS, lane.stop - row)
        outputs = forward(job, row, n_rows, scratch)
        if lane.outputs != NULL:
            n_bytes = n_rows * width * sizeof(real_t)
            memcpy(<real_t*>lane.outputs + row * width, outputs, n_bytes)
        if lane.loss != NULL:
            lane.loss[0] += score_outputs(job.targets, row, n_rows, width, outputs, losses)
        if lane.gradient != NULL:
            backward(job, row, n_rows, outputs, <real_t*>lane.gradient)
        row += n_rows


cdef avx2_void run_lane_avx2(const Pass* job, Lane lane, real_t* scratch) noexcept nogil:
    run_lane(job, lane, scratch)


cdef baseline_void run_lane_baseline(
    const Pass* job, Lane lane, real_t* scratch
) noexcept nogil:
    run_lane(job, lane, scratch)


cdef void start_lane(
    const Pass* job, Py_ssize_t index, Py_ssize_t n_lanes, real_t* outputs, double* losses,
    real_t* gradients, real_t* scratch,
) noexcept nogil:
    cdef Py_ssize_t n_blocks = (job.n_rows + BLOCK_ROWS - 1) // BLOCK_ROWS
    cdef Lane lane
    lane.start = n_blocks * index // n_lanes * BLOCK_ROWS
    lane.stop = min(n_blocks * (index + 1) // n_lanes * BLOCK_ROWS, job.n_rows)
    lane.outputs = outputs
    lane.loss = NULL if losses == NULL else losses + index
    lane.gradient = NULL if gradients == NULL else gradients + index * job.n_parameters
    if use_avx2():
        run_lane_avx2(job, lane, scratch)
    else:
        run_lane_baseline(job, lane, scratch)


cdef const double* first_of(const double[::1] vector):
    return &vector[0] if vector.shape[0] else NULL


cdef allocate_scratch(int n_threads, widths, dtype):
    """Return room for each thread's units and one spare layer, aligned to cache lines."""
    size = n_threads * BLOCK_ROWS * (sum(widths) + max(widths)) * dtype.itemsize
    memory = np.empty(size + CACHE_LINE, np.uint8)
    start = -memory.__array_interface__["data"][0] % CACHE_LINE
    return memory[start : start + size].view(dtype).reshape(n_threads, -1)


def run_pass(
    const real_t[::1] parameters,
    architecture,
    inputs,
    Py_ssize_t n_lanes,
    int n_threads,
    targets=None,
    real_t[:, ::1] outputs_out=None,
    double[::1] losses_out=None,
    real_t[:, ::1] gradients_out=None,
):
    """Send rows through a network, and fill whichever results are given.

    Parameters
    ----------
    parameters : (n_parameters,)
    architecture : (widths, activation number)
    inputs : (dense, indptr, indices, values)
        A `_network.scaling.Inputs`, in the type of `parameters`.
    n_lanes, n_threads
        BLAS must be held to one thread meanwhile.
    targets : (loss number, constants, flat values, weights, flat offsets)
        Needed for `losses_out`.
    outputs_out : (n_rows, n_outputs)
    losses_out : (n_lanes,)
        Added to.
    gradients_out : (n_lanes, n_parameters)
        Added to; needs `losses_out`.
    """
    cdef const Py_ssize_t[::1] widths = np.array(architecture[0], np.intp)
    cdef const real_t[:, ::1] dense = inputs[0]
    cdef const int64_t[::1] indptr = inputs[1]
    cdef const int32_t[::1] indices = inputs[2]
    cdef const real_t[::1] values = inputs[3]
    cdef real_t[:, ::1] scratch = allocate_scratch(
        n_threads, architecture[0][1:], inputs[0].dtype
    )
    cdef real_t* outputs = NULL if outputs_out is None else &outputs_out[0, 0]
    cdef double* losses = NULL if losses_out is None else &losses_out[0]
    cdef real_t* gradients = NULL if gradients_out is None else &gradients_out[0, 0]
    cdef Py_ssize_t lane
    cdef Pass job
    job.widths, job.n_layers = &widths[0], widths.shape[0] - 1
    job.activation = architecture[1]
    job.parameters, job.n_parameters = &parameters[0], parameters.shape[0]
    job.n_rows, job.n_dense = dense.shape[0], dense.shape[1]
    job.dense = &dense[0, 0] if job.n_dense else NULL
    job.sparse = SparseRows(&indptr[0], NULL, NULL)
    if values.shape[0]:
        job.sparse = SparseRows(&indptr[0], &indices[0], &values[0])
    if losses != NULL:
        job.targets = Targets(
            targets[0], first_of(targets[1]), first_of(targets[2]), first_of(targets[3]),
            first_of(targets[4]),
        )
    for lane in prange(n_lanes, nogil=True, schedule="dynamic", num_threads=n_threads):
        start_lane(&job, lane, n_lanes, outputs, losses, gradients, &scratch[threadid(), 0])
