"""A network's forward and backward pass, fused over blocks of rows.

A block goes up through the layers and straight back down while its units are still in
cache, so working memory does not depend on the number of rows. Consecutive blocks form a
lane, which has a gradient of its own. Threads take whole lanes, and the caller adds the
lanes up in order: no sum depends on the number of threads.

The parameters are one vector: for each layer, its (n_inputs, width) weights and then its
biases. The first layer's inputs are the dense ones, the sparse ones, and then the mixes
of any embeddings, whose own parameters end the vector.
"""

from cython.parallel cimport prange, threadid
from libc.stdint cimport int32_t, int64_t, uint32_t
from libc.string cimport memcpy

import numpy as np

from sklearn_ftrl._kernels.network.network_adam cimport Step, drop_units, take_step
from sklearn_ftrl._kernels.network.network_embeddings cimport (
    EMBEDDING_SIZE, N_MIXES, add_embedding_gradient, embed,
)
from sklearn_ftrl._kernels.network.network_layers cimport (
    Activation, SparseRows, activate, add_dense_gradient, add_dense_product,
    add_sparse_gradient, add_sparse_product, apply_slope, fill_rows, gemm, gemv,
    pass_errors_back,
)
from sklearn_ftrl._kernels.network.network_losses cimport Targets, score_outputs
from sklearn_ftrl._kernels.base.runtime cimport (
    avx2_void, baseline_void, mix_bits, real_t, use_avx2,
)

cdef enum:
    BLOCK_ROWS = 128
    CACHE_LINE = 64

ROWS_PER_BLOCK = BLOCK_ROWS

cdef struct Pass:
    # `widths` has the number of inputs, with the mixes, and then the width of each layer.
    const Py_ssize_t* widths
    Py_ssize_t n_layers
    Py_ssize_t n_parameters
    Py_ssize_t n_embedded
    # For `drop_units`.
    uint32_t dropout_key
    uint32_t dropout_limit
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


cdef inline Py_ssize_t embedding_start(const Pass* job, Py_ssize_t index) noexcept nogil:
    return job.n_parameters - (job.n_embedded - index) * EMBEDDING_SIZE


cdef inline void add_embedded_product(
    const Pass* job, const real_t* dense, int n_rows, real_t* columns, real_t* units
) noexcept nogil:
    """Write the embedded inputs' `columns` and then their mixes, and add those to the units."""
    cdef const real_t* parameters = <const real_t*>job.parameters
    cdef Py_ssize_t index, row, n_mixes = N_MIXES * job.n_embedded, width = job.widths[1]
    cdef real_t* mixes = columns + BLOCK_ROWS * job.n_embedded
    for index in range(job.n_embedded):
        for row in range(n_rows):
            columns[index * n_rows + row] = dense[row * job.n_dense + index]
        embed(
            parameters + embedding_start(job, index), columns + index * n_rows, n_rows,
            mixes + index * N_MIXES * n_rows,
        )
    gemm(
        b"TN", n_rows, width, n_mixes, mixes, parameters + (job.widths[0] - n_mixes) * width, 1,
        units,
    )


cdef inline void add_embedded_gradient(
    const Pass* job, int n_rows, const real_t* errors, real_t* columns, real_t* gradient
) noexcept nogil:
    cdef const real_t* parameters = <const real_t*>job.parameters
    cdef Py_ssize_t index, start, n_mixes = N_MIXES * job.n_embedded, width = job.widths[1]
    cdef Py_ssize_t offset = (job.widths[0] - n_mixes) * width
    cdef real_t* mixes = columns + BLOCK_ROWS * job.n_embedded
    gemm(b"NN", n_mixes, width, n_rows, mixes, errors, 1, gradient + offset)
    gemm(b"NT", n_mixes, n_rows, width, parameters + offset, errors, 0, mixes)
    for index in range(job.n_embedded):
        start = embedding_start(job, index)
        add_embedding_gradient(
            parameters + start, columns + index * n_rows, n_rows,
            mixes + index * N_MIXES * n_rows, gradient + start,
        )


cdef inline void drop_out(
    const Pass* job, Py_ssize_t first_row, Py_ssize_t layer, real_t* units, Py_ssize_t size
) noexcept nogil:
    """Only the last hidden layer drops units: below an activation, that would bias predictions."""
    cdef uint32_t key = <uint32_t>mix_bits(mix_bits(job.dropout_key) + first_row)
    if layer == job.n_layers - 2:
        drop_units(key, job.dropout_limit, units, size)


cdef inline real_t* forward(
    const Pass* job, Py_ssize_t first_row, int n_rows, real_t* scratch
) noexcept nogil:
    """Write the embeddings and then each layer's units; return the outputs."""
    cdef real_t* units = scratch + BLOCK_ROWS * (1 + N_MIXES) * job.n_embedded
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
            if job.n_embedded:
                add_embedded_product(job, below, n_rows, scratch, units)
        else:
            add_dense_product(below, n_rows, n_inputs, weights, width, units)
        if layer < job.n_layers - 1:
            activate(job.activation, units, n_rows * width)
            drop_out(job, first_row, layer, units, n_rows * width)
            below = units
            units += BLOCK_ROWS * width
            weights += (n_inputs + 1) * width
    return units


cdef inline void backward(
    const Pass* job, Py_ssize_t first_row, int n_rows, real_t* scratch, real_t* errors,
    real_t* gradient,
) noexcept nogil:
    """Add the block's gradient, given the outputs' errors where `forward` left off.

    Each layer's errors overwrite its units, which nothing needs by then.
    """
    cdef real_t* spare = errors + BLOCK_ROWS * job.widths[job.n_layers]
    cdef const real_t* weights = <const real_t*>job.parameters
    cdef const real_t* dense = <const real_t*>job.dense + first_row * job.n_dense
    cdef SparseRows sparse = job.sparse
    cdef Py_ssize_t row, layer, n_inputs, width, offset = embedding_start(job, 0)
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
            if job.n_embedded:
                add_embedded_gradient(job, n_rows, errors, scratch, gradient)
        else:
            below = errors - BLOCK_ROWS * n_inputs
            add_dense_gradient(below, n_rows, n_inputs, errors, width, gradient + offset)
            pass_errors_back(errors, n_rows, width, weights + offset, n_inputs, spare)
            drop_out(job, first_row, layer - 1, spare, n_rows * n_inputs)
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
            backward(job, row, n_rows, scratch, outputs, <real_t*>lane.gradient)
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


cdef allocate_scratch(int n_threads, architecture, dtype):
    """Return room for each thread's units and one spare layer, aligned to cache lines."""
    widths, n_embedded = architecture[0][1:], architecture[2]
    n_units = (1 + N_MIXES) * n_embedded + sum(widths) + max(widths)
    size = n_threads * BLOCK_ROWS * n_units * dtype.itemsize
    memory = np.empty(size + CACHE_LINE, np.uint8)
    start = -memory.__array_interface__["data"][0] % CACHE_LINE
    return memory[start : start + size].view(dtype).reshape(n_threads, -1)


cdef Pass make_pass(const real_t[::1] parameters, architecture, inputs, targets) except *:
    """Point into the arguments of `run_pass`, which the caller must keep alive."""
    cdef const Py_ssize_t[::1] widths = architecture[0]
    cdef const real_t[:, ::1] dense = inputs[0]
    cdef const int64_t[::1] indptr = inputs[1]
    cdef const int32_t[::1] indices = inputs[2]
    cdef const real_t[::1] values = inputs[3]
    cdef Pass job
    job.widths, job.n_layers = &widths[0], widths.shape[0] - 1
    job.activation, job.n_embedded = architecture[1:]
    job.dropout_key = job.dropout_limit = 0
    job.parameters, job.n_parameters = &parameters[0], parameters.shape[0]
    job.n_rows, job.n_dense = dense.shape[0], dense.shape[1]
    job.dense = &dense[0, 0] if job.n_dense else NULL
    job.sparse = SparseRows(&indptr[0], NULL, NULL)
    if values.shape[0]:
        job.sparse = SparseRows(&indptr[0], &indices[0], &values[0])
    if targets is not None:
        job.targets = Targets(
            targets[0], first_of(targets[1]), first_of(targets[2]), first_of(targets[3]),
            first_of(targets[4]),
        )
    return job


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
    architecture : (array of widths, activation number, number of embedded inputs)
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
    cdef real_t[:, ::1] scratch = allocate_scratch(n_threads, architecture, inputs[0].dtype)
    cdef real_t* outputs = NULL if outputs_out is None else &outputs_out[0, 0]
    cdef double* losses = NULL if losses_out is None else &losses_out[0]
    cdef real_t* gradients = NULL if gradients_out is None else &gradients_out[0, 0]
    cdef Py_ssize_t lane
    cdef Pass job = make_pass(parameters, architecture, inputs, targets)
    for lane in prange(n_lanes, nogil=True, schedule="dynamic", num_threads=n_threads):
        start_lane(&job, lane, n_lanes, outputs, losses, gradients, &scratch[threadid(), 0])


cdef inline void learn_block(
    const Pass* job, Py_ssize_t row, Step step, float* state, float* scratch
) noexcept nogil:
    cdef Py_ssize_t n = job.n_parameters
    cdef double loss = 0
    run_lane(job, Lane(row, min(row + BLOCK_ROWS, job.n_rows), NULL, &loss, state + 4 * n), scratch)
    take_step(
        step, n, state + 5 * n, state + 6 * n, state + 4 * n, state, state + 2 * n, state + 3 * n,
        state + n,
    )


cdef avx2_void learn_block_avx2(
    const Pass* job, Py_ssize_t row, Step step, float* state, float* scratch
) noexcept nogil:
    learn_block(job, row, step, state, scratch)


cdef baseline_void learn_block_baseline(
    const Pass* job, Py_ssize_t row, Step step, float* state, float* scratch
) noexcept nogil:
    learn_block(job, row, step, state, scratch)


def run_steps(
    float[:, ::1] state, architecture, inputs, targets, const float[:, ::1] steps, double dropout,
    uint32_t key,
):
    """Take one step of Adam on each block of float32 rows, which are given as to `run_pass`.

    Parameters
    ----------
    state : (7, n_parameters)
        The parameters, their average, the gradient's running mean and square, zeros, and each
        parameter's factor on the rate and penalty.
    steps : (n_blocks, 3)
        Each block's `Step`.
    """
    cdef const float[::1] parameters = state[0]
    cdef Pass job = make_pass(parameters, architecture, inputs, targets)
    cdef float[:, ::1] scratch = allocate_scratch(1, architecture, inputs[0].dtype)
    cdef Py_ssize_t block
    cdef Step step
    job.dropout_key, job.dropout_limit = key, <uint32_t>(dropout * 2.0**32)
    with nogil:
        for block in range(steps.shape[0]):
            step = Step(steps[block, 0], steps[block, 1], steps[block, 2])
            if use_avx2():
                learn_block_avx2(&job, block * BLOCK_ROWS, step, &state[0, 0], &scratch[0, 0])
            else:
                learn_block_baseline(&job, block * BLOCK_ROWS, step, &state[0, 0], &scratch[0, 0])
