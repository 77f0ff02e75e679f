"""From a loss to each row's integer words (see `cells`).

One pass both rounds the derivatives in the units that it is given and measures their
totals, from which the caller sees whether those units were right. Totals change slowly,
so the last round's units nearly always are, and no float gradient is ever stored.

A derivative is rounded first and weighted after, so weight 2 equals two rows exactly.
"""

import numpy as np

from cython.parallel cimport prange, threadid
from libc.math cimport INFINITY, fabs
from libc.stdint cimport INT64_MIN, int64_t, uint64_t

from sklearn_ftrl._kernels.base.arrays cimport data_of, lane_sum, threads_for
from sklearn_ftrl._kernels.trees.cells cimport CellFormat, Format, pack
from sklearn_ftrl._kernels.trees.loss cimport BLOCK_ROWS, LossBlock, LossKind, write_derivatives
from sklearn_ftrl._kernels.base.runtime cimport (
    avx2_void, avx512_void, baseline_void, round_small, round_small_to_int, use_avx2, use_avx512,
)

cdef enum:
    # A gradient of fewer units than this is "blurred": it has lost most of its digits.
    BLURRED_STEPS = 4
    # Totals are added up in this many fixed shares, whatever the number of threads.
    N_SHARES = 256
    LINE_WORDS = 8

# How many times smaller the unit of a wide cell is.
cdef double WIDE_OVER_PACKED = 2.0**31

cdef struct Pass:
    LossBlock rows
    const Format* formats  # One per tree of the round.
    const double* weights  # Or NULL.
    const double* class_weights  # By row, or NULL.
    double weight_unit
    int64_t* words  # (n_trees, n_rows, n_words)

cdef struct Block:
    Py_ssize_t n_rows
    double weights[BLOCK_ROWS]
    double class_weights[BLOCK_ROWS]
    int64_t lines[LINE_WORDS * BLOCK_ROWS]
    double* gradients
    double* hessians
    double* totals  # (n_outputs, 3): |gradient|, Hessian, blurred rows.


cdef inline int64_t to_wide(double steps) noexcept nogil:
    # A pass in the wrong units must stay defined, so overflow and NaN give 0.
    if fabs(steps) < 2.0**51:
        return round_small_to_int(steps)
    return <int64_t>steps if fabs(steps) < 2.0**62 else 0


cdef inline void to_steps(
    double* values, double scale, double least, const Block* block
) noexcept nogil:
    cdef Py_ssize_t i
    for i in range(block.n_rows):
        values[i] = max(round_small(values[i] * block.class_weights[i] * scale), least)


cdef inline double weighted_magnitude(const double* values, const Block* block) noexcept nogil:
    cdef double terms[BLOCK_ROWS]
    cdef Py_ssize_t i
    for i in range(block.n_rows):
        terms[i] = fabs(values[i]) * block.class_weights[i] * block.weights[i]
    return lane_sum(terms, block.n_rows)


cdef inline double blurred_rows(const double* g, double scale, const Block* block) noexcept nogil:
    """Count as repeated rows would: a weight above 1 is that many rows."""
    cdef double terms[BLOCK_ROWS]
    cdef double steps
    cdef Py_ssize_t i
    for i in range(block.n_rows):
        steps = fabs(g[i]) * scale * min(block.weights[i], 1.0)
        terms[i] = max(block.weights[i], 1.0) if (0 < steps) & (steps < BLURRED_STEPS) else 0.0
    return lane_sum(terms, block.n_rows)


cdef inline void store_packed(
    const double* g, const double* h, const Block* block, Py_ssize_t n_words, int64_t* out
) noexcept nogil:
    cdef Py_ssize_t i, n_rows = block.n_rows
    for i in range(n_rows):
        out[i * n_words] = pack(
            round_small_to_int(g[i] * block.weights[i]),
            round_small_to_int(max(h[i] * block.weights[i], 1.0)) & 0xFFFFFFFFLL,
        )


cdef inline void store_lines(
    Block* block, Py_ssize_t n_held, Py_ssize_t n_words, int64_t* out
) noexcept nogil:
    """Write several outputs of a row together, so that its cache line is visited once."""
    cdef Py_ssize_t i, k, n_rows = block.n_rows
    cdef const int64_t* lines = block.lines
    for i in range(n_rows):
        for k in range(n_held):
            out[i * n_words + k] = lines[k * BLOCK_ROWS + i]


cdef inline void store_wide(
    const double* steps, int64_t least, const Block* block, Py_ssize_t n_words, int64_t* out
) noexcept nogil:
    cdef Py_ssize_t i
    cdef int64_t repeats
    for i in range(block.n_rows):
        # The product may need more bits than a float has, so whole repeats are integers.
        repeats = <int64_t>block.weights[i]
        out[i * n_words] = max(least, <int64_t>(
            <uint64_t>to_wide(steps[i]) * repeats
            + <uint64_t>to_wide(steps[i] * (block.weights[i] - repeats))
        ))


cdef inline void encode_tree(
    const Pass* job, Py_ssize_t tree, Block* block, int64_t* out
) noexcept nogil:
    cdef const Format* format = &job.formats[tree]
    cdef Py_ssize_t i, k, output, n = block.n_rows, n_words = format.n_words
    cdef Py_ssize_t n_outputs = format.n_outputs
    cdef double scale, hessian_scale = job.weight_unit / format.hessian_unit
    cdef double* g
    cdef double* h
    for k in range(n_outputs):
        output, scale = tree + k, job.weight_unit / format.gradient_unit[k]
        g, h = block.gradients + output * BLOCK_ROWS, block.hessians + output * BLOCK_ROWS
        block.totals[3 * output] += weighted_magnitude(g, block)
        block.totals[3 * output + 1] += weighted_magnitude(h, block)
        if job.rows.kind != LossKind.SOFTMAX:  # Its small gradients cost nothing to round.
            block.totals[3 * output + 2] += blurred_rows(
                g, scale if format.is_packed else scale / WIDE_OVER_PACKED, block
            )
        to_steps(g, scale, -INFINITY, block)
        to_steps(h, hessian_scale, 1, block)
        if not format.is_packed:
            store_wide(g, INT64_MIN, block, n_words, out + 2 * k)
            store_wide(h, 1, block, n_words, out + 2 * k + 1)
        elif n_words == 1:
            store_packed(g, h, block, 1, out)
        else:
            store_packed(g, h, block, 1, block.lines + k % LINE_WORDS * BLOCK_ROWS)
            if k % LINE_WORDS == LINE_WORDS - 1:
                store_lines(block, LINE_WORDS, n_words, out + k - (LINE_WORDS - 1))
            elif k == n_outputs - 1:
                store_lines(block, 1 + k % LINE_WORDS, n_words, out + k - k % LINE_WORDS)
    for k in range(n_outputs * (n_outputs - 1) // 2 if format.is_full else 0):
        h = block.hessians + (n_outputs + k) * BLOCK_ROWS
        to_steps(h, hessian_scale, -INFINITY, block)
        store_wide(h, INT64_MIN, block, n_words, out + 2 * n_outputs + k)
    if format.has_count:
        scale = job.weight_unit / format.count_unit
        for i in range(n):
            out[(i + 1) * n_words - 1] = to_wide(block.weights[i] * scale)


cdef avx512_void encode_avx512(
    const Pass* job, Py_ssize_t tree, Block* block, int64_t* out
) noexcept nogil:
    encode_tree(job, tree, block, out)


cdef avx2_void encode_avx2(
    const Pass* job, Py_ssize_t tree, Block* block, int64_t* out
) noexcept nogil:
    encode_tree(job, tree, block, out)


cdef baseline_void encode_baseline(
    const Pass* job, Py_ssize_t tree, Block* block, int64_t* out
) noexcept nogil:
    encode_tree(job, tree, block, out)


cdef void encode_share(
    const Pass* job, Py_ssize_t start, Py_ssize_t stop, double* scratch, double* totals
) noexcept nogil:
    cdef LossBlock rows = job.rows
    cdef Block block
    cdef Py_ssize_t i, tree
    cdef int64_t* out
    block.gradients, block.hessians = scratch, scratch + rows.n_outputs * BLOCK_ROWS
    block.totals = totals
    for i in range(BLOCK_ROWS):
        block.weights[i] = block.class_weights[i] = 1
    while start < stop:
        block.n_rows = rows.n_rows = min(<Py_ssize_t>BLOCK_ROWS, stop - start)
        rows.scores, rows.targets = job.rows.scores + start, job.rows.targets + start
        for i in range(block.n_rows if job.weights != NULL else 0):
            block.weights[i] = job.weights[start + i] / job.weight_unit
        for i in range(block.n_rows if job.class_weights != NULL else 0):
            block.class_weights[i] = job.class_weights[start + i]
        write_derivatives(&rows, job.formats[0].is_full, block.gradients, block.hessians)
        for tree in range(rows.n_outputs // job.formats[0].n_outputs):
            out = job.words + (tree * rows.stride + start) * job.formats[0].n_words
            if use_avx512():
                encode_avx512(job, tree, &block, out)
            elif use_avx2():
                encode_avx2(job, tree, &block, out)
            else:
                encode_baseline(job, tree, &block, out)
        start += BLOCK_ROWS


def encode_gradients(
    LossKind kind, parameter, const double[:, ::1] scores,
    const double[:, ::1] targets, weights, class_weights, double weight_unit,
    list formats, int64_t[:, :, ::1] words_out, int n_threads,
):
    """Fill ``words_out[tree, row]``, and return the totals of each output.

    Returns
    -------
    totals : (n_outputs, 3)
        The weighted sums of the gradients' magnitudes and of the Hessians, and the rows
        whose gradient is blurred in packed cells, all over `weight_unit`.
    """
    cdef Py_ssize_t share, tree, n_outputs = scores.shape[0], n_rows = scores.shape[1]
    cdef Py_ssize_t share_rows = (1 + n_rows // (N_SHARES * BLOCK_ROWS)) * BLOCK_ROWS
    cdef Py_ssize_t n_shares = (n_rows + share_rows - 1) // share_rows
    n_threads = threads_for(20.0 * n_rows * n_outputs, n_threads)
    cdef double[:, ::1] scratch = np.empty(
        (n_threads, (2 * n_outputs + words_out.shape[2]) * BLOCK_ROWS)
    )
    totals = np.zeros((n_shares, n_outputs, 3))
    cdef double[:, :, ::1] totals_out = totals
    cdef const double[::1] parameters = np.full(n_outputs, parameter, float)
    cdef Pass job = Pass(
        rows=LossBlock(kind, &parameters[0], n_outputs, 0, n_rows, &scores[0, 0], &targets[0, 0]),
        formats=NULL,
        weights=<double*>data_of(weights),
        class_weights=<double*>data_of(class_weights),
        weight_unit=weight_unit,
        words=&words_out[0, 0, 0],
    )
    storage = np.empty(len(formats) * sizeof(Format), dtype=np.uint8)
    job.formats = <Format*>data_of(storage)
    for tree in range(len(formats)):
        (<Format*>job.formats)[tree] = (<CellFormat?>formats[tree]).format
    for share in prange(n_shares, nogil=True, schedule="static", num_threads=n_threads):
        encode_share(
            &job, share * share_rows, min(n_rows, (share + 1) * share_rows),
            &scratch[threadid(), 0], &totals_out[share, 0, 0],
        )
    return totals.sum(axis=0)
