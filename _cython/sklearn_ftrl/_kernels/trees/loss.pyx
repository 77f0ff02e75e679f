"""Losses and their derivatives, a block of rows at a time.

Scores and targets are stored output by output, so every loop here runs along rows and
vectorises. A class label is its number as a float. `parameter` is the quantile, Huber's
delta or the Tweedie power (1 is Poisson and 2 is gamma). It is one number, or one for each output.
"""

import numpy as np

from cython.parallel cimport prange, threadid
from libc.math cimport fabs
from libc.string cimport memcpy

from sklearn_ftrl._kernels.base.arrays cimport data_of, lane_sum, threads_for
from sklearn_ftrl._kernels.base.runtime cimport (
    avx2_void, avx512_void, baseline_void, portable_exp, portable_log, use_avx2, use_avx512,
)


cdef inline void logistic(
    const double* scores, const double* labels, Py_ssize_t n, double* g, double* h
) noexcept nogil:
    cdef Py_ssize_t i
    cdef double odds, right
    for i in range(n):
        # From the odds against the true class, 1 - p never loses digits to cancellation.
        odds = portable_exp(scores[i] * (1 - 2 * labels[i]))
        right = 1 / (1 + odds)
        g[i] = (1 - 2 * labels[i]) * (odds * right)
        h[i] = (odds * right) * right


cdef inline void shifted_exponentials(
    const LossBlock* block, double* out, double* peak, double* total
) noexcept nogil:
    cdef Py_ssize_t i, k, n = block.n_rows
    cdef const double* scores
    memcpy(peak, block.scores, n * sizeof(double))
    for k in range(1, block.n_outputs):
        scores = block.scores + k * block.stride
        for i in range(n):
            peak[i] = max(peak[i], scores[i])
    for i in range(n):
        total[i] = 0
    for k in range(block.n_outputs):
        scores = block.scores + k * block.stride
        for i in range(n):
            out[i] = portable_exp(scores[i] - peak[i])
            total[i] += out[i]
        out += BLOCK_ROWS


cdef inline void softmax(
    const LossBlock* block, bint with_pairs, double* g, double* h
) noexcept nogil:
    cdef double peak[BLOCK_ROWS]
    cdef double total[BLOCK_ROWS]
    cdef Py_ssize_t i, j, k, n = block.n_rows
    cdef double* pair = h + block.n_outputs * BLOCK_ROWS
    cdef const double* labels = block.targets
    cdef double p, label
    shifted_exponentials(block, g, peak, total)
    for i in range(n):
        total[i] = 1 / total[i]
    for k in range(block.n_outputs if with_pairs else 0):
        for j in range(k):
            for i in range(n):
                pair[i] = -(g[k * BLOCK_ROWS + i] * total[i]) * (g[j * BLOCK_ROWS + i] * total[i])
            pair += BLOCK_ROWS
    for k in range(block.n_outputs):
        label = k
        for i in range(n):
            p = g[i] * total[i]
            h[i] = p * (1 - p)
            g[i] = p - (1.0 if labels[i] == label else 0.0)
        g += BLOCK_ROWS
        h += BLOCK_ROWS


cdef inline void regression(
    LossKind kind, double parameter, const double* scores, const double* y, Py_ssize_t n,
    double* g, double* h,
) noexcept nogil:
    cdef Py_ssize_t i
    cdef double rising, falling
    if kind == SQUARED:
        for i in range(n):
            g[i], h[i] = scores[i] - y[i], 1
    elif kind == QUANTILE:
        for i in range(n):
            rising = 1 - parameter if scores[i] > y[i] else 0.0
            g[i], h[i] = rising - (parameter if scores[i] < y[i] else 0.0), 1
    elif kind == HUBER:
        # The curvature of the parabola that touches the loss from above: steps never overshoot.
        for i in range(n):
            h[i] = parameter / max(parameter, fabs(scores[i] - y[i]))
            g[i] = max(-parameter, min(parameter, scores[i] - y[i]))
    elif kind == TWEEDIE:
        for i in range(n):
            rising = portable_exp((2 - parameter) * scores[i])
            falling = y[i] * portable_exp((1 - parameter) * scores[i])
            g[i] = rising - falling
            h[i] = (2 - parameter) * rising + (parameter - 1) * falling


cdef inline void derivatives(
    const LossBlock* block, bint with_pairs, double* g, double* h
) noexcept nogil:
    cdef Py_ssize_t k, n_outputs = block.n_outputs
    cdef Py_ssize_t n_pairs = n_outputs * (n_outputs - 1) // 2 if with_pairs else 0
    cdef size_t n_bytes = block.n_rows * sizeof(double)
    if block.kind == LOGISTIC:
        for k in range(n_outputs):
            logistic(
                block.scores + k * block.stride, block.targets + k * block.stride, block.n_rows,
                g + k * BLOCK_ROWS, h + k * BLOCK_ROWS,
            )
    elif block.kind == SOFTMAX:
        softmax(block, with_pairs, g, h)
    elif block.kind == GIVEN:
        for k in range(n_outputs):
            memcpy(g + k * BLOCK_ROWS, block.targets + k * block.stride, n_bytes)
        for k in range(n_outputs + n_pairs):
            memcpy(h + k * BLOCK_ROWS, block.targets + (n_outputs + k) * block.stride, n_bytes)
    else:
        for k in range(n_outputs):
            regression(
                block.kind, block.parameters[k], block.scores + k * block.stride,
                block.targets + k * block.stride, block.n_rows, g + k * BLOCK_ROWS,
                h + k * BLOCK_ROWS,
            )


cdef avx512_void derivatives_avx512(
    const LossBlock* block, bint with_pairs, double* g, double* h
) noexcept nogil:
    derivatives(block, with_pairs, g, h)


cdef avx2_void derivatives_avx2(
    const LossBlock* block, bint with_pairs, double* g, double* h
) noexcept nogil:
    derivatives(block, with_pairs, g, h)


cdef baseline_void derivatives_baseline(
    const LossBlock* block, bint with_pairs, double* g, double* h
) noexcept nogil:
    derivatives(block, with_pairs, g, h)


cdef void write_derivatives(
    const LossBlock* block, bint with_pairs, double* gradients, double* hessians
) noexcept nogil:
    """Write unweighted derivatives, BLOCK_ROWS apart per output; pairs follow the Hessians."""
    if use_avx512():
        derivatives_avx512(block, with_pairs, gradients, hessians)
    elif use_avx2():
        derivatives_avx2(block, with_pairs, gradients, hessians)
    else:
        derivatives_baseline(block, with_pairs, gradients, hessians)


cdef inline double softplus(double x) noexcept nogil:
    return max(x, 0.0) + portable_log(1 + portable_exp(-fabs(x)))


cdef inline void add_output_losses(
    LossKind kind, double parameter, const double* scores, const double* y, Py_ssize_t n,
    double* out,
) noexcept nogil:
    cdef Py_ssize_t i
    cdef double inner, rising, falling, up = 2 - parameter, down = 1 - parameter
    if kind == LOGISTIC:
        for i in range(n):
            out[i] += softplus(scores[i] * (1 - 2 * y[i]))
    elif kind == SQUARED:
        for i in range(n):
            out[i] += 0.5 * (scores[i] - y[i]) * (scores[i] - y[i])
    elif kind == QUANTILE:
        for i in range(n):
            out[i] += max(parameter * (y[i] - scores[i]), down * (scores[i] - y[i]))
    elif kind == HUBER:
        for i in range(n):
            inner = min(parameter, fabs(scores[i] - y[i]))
            out[i] += inner * (fabs(scores[i] - y[i]) - 0.5 * inner)
    elif kind == TWEEDIE:
        # The negative log-likelihood, less the terms that do not depend on the score.
        for i in range(n):
            rising = portable_exp(up * scores[i]) / up if up != 0 else scores[i]
            falling = portable_exp(down * scores[i]) / down if down != 0 else scores[i]
            out[i] += rising - y[i] * falling


cdef inline void row_losses(const LossBlock* block, double* scratch, double* out) noexcept nogil:
    cdef double peak[BLOCK_ROWS]
    cdef Py_ssize_t i, k, n = block.n_rows
    cdef const double* scores = block.scores
    cdef const double* y = block.targets
    if block.kind == SOFTMAX:
        shifted_exponentials(block, scratch, peak, out)
        for i in range(n):
            peak[i] -= scores[<Py_ssize_t>y[i] * block.stride + i]
        for i in range(n):
            out[i] = portable_log(out[i]) + peak[i]
    else:
        for i in range(n):
            out[i] = 0
        for k in range(block.n_outputs):
            add_output_losses(
                block.kind, block.parameters[k], scores + k * block.stride, y + k * block.stride,
                n, out,
            )


cdef avx512_void losses_avx512(
    const LossBlock* block, double* scratch, double* out
) noexcept nogil:
    row_losses(block, scratch, out)


cdef avx2_void losses_avx2(const LossBlock* block, double* scratch, double* out) noexcept nogil:
    row_losses(block, scratch, out)


cdef baseline_void losses_baseline(
    const LossBlock* block, double* scratch, double* out
) noexcept nogil:
    row_losses(block, scratch, out)


cdef double block_loss(
    LossBlock block, Py_ssize_t start, const double* weights, double* scratch
) noexcept nogil:
    cdef double losses[BLOCK_ROWS]
    cdef Py_ssize_t i
    block.n_rows = min(<Py_ssize_t>BLOCK_ROWS, block.stride - start)
    block.scores += start
    block.targets += start
    if use_avx512():
        losses_avx512(&block, scratch, losses)
    elif use_avx2():
        losses_avx2(&block, scratch, losses)
    else:
        losses_baseline(&block, scratch, losses)
    if weights != NULL:
        for i in range(block.n_rows):
            losses[i] *= weights[start + i]
    return lane_sum(losses, block.n_rows)


def total_loss(
    LossKind kind, parameter, const double[:, ::1] scores,
    const double[:, ::1] targets, weights, int n_threads,
):
    """Return the weighted sum of the rows' losses; scores are (n_outputs, n_rows)."""
    cdef Py_ssize_t index, n_outputs = scores.shape[0], n_rows = scores.shape[1]
    cdef const double[::1] parameters = np.full(n_outputs, parameter, float)
    cdef LossBlock rows = LossBlock(
        kind, &parameters[0], n_outputs, 0, n_rows, &scores[0, 0], &targets[0, 0]
    )
    cdef const double* row_weights = <double*>data_of(weights)
    n_threads = threads_for(10.0 * n_rows * n_outputs, n_threads)
    cdef double[:, ::1] scratch = np.empty((n_threads, n_outputs * BLOCK_ROWS))
    cdef double[::1] sums = np.empty((n_rows + BLOCK_ROWS - 1) // BLOCK_ROWS)
    for index in prange(sums.shape[0], nogil=True, schedule="static", num_threads=n_threads):
        sums[index] = block_loss(rows, index * BLOCK_ROWS, row_weights, &scratch[threadid(), 0])
    return lane_sum(&sums[0], sums.shape[0])


def to_probabilities(const double[:, ::1] scores):
    """Return class probabilities from (n_rows, 1) log-odds or (n_rows, n_classes) logits."""
    cdef Py_ssize_t row, k, n_outputs = scores.shape[1]
    probabilities = np.empty((scores.shape[0], max(2, n_outputs)))
    cdef double* out = <double*>data_of(probabilities)
    cdef double peak, total, odds
    with nogil:
        if n_outputs == 1:
            for row in range(scores.shape[0]):
                odds = portable_exp(scores[row, 0])
                out[2 * row], out[2 * row + 1] = 1 / (1 + odds), odds / (1 + odds)
        else:
            for row in range(scores.shape[0]):
                peak, total = scores[row, 0], 0
                for k in range(n_outputs):
                    peak = max(peak, scores[row, k])
                for k in range(n_outputs):
                    out[k] = portable_exp(scores[row, k] - peak)
                    total += out[k]
                for k in range(n_outputs):
                    out[k] /= total
                out += n_outputs
    return probabilities


def logarithms(const double[::1] values):
    """Return natural logarithms with the same bits on every platform."""
    return np.array([portable_log(value) for value in values])


def row_derivatives(
    LossKind kind, parameter, const double[:, ::1] scores, const double[:, ::1] targets,
    bint with_pairs,
):
    """Return the gradients, the Hessians and any pairs as lines of floats, as GIVEN takes them."""
    cdef Py_ssize_t start = 0, line, n_outputs = scores.shape[0], n_rows = scores.shape[1]
    cdef Py_ssize_t n_lines = 2 * n_outputs + with_pairs * n_outputs * (n_outputs - 1) // 2
    cdef const double[::1] parameters = np.full(n_outputs, parameter, float)
    cdef double[:, ::1] scratch = np.zeros((n_lines, BLOCK_ROWS))
    lines = np.empty((n_lines, n_rows))
    cdef double[:, ::1] out = lines
    cdef LossBlock block
    with nogil:
        while start < n_rows:
            block = LossBlock(
                kind, &parameters[0], n_outputs, min(<Py_ssize_t>BLOCK_ROWS, n_rows - start),
                n_rows, &scores[0, start], &targets[0, start],
            )
            write_derivatives(&block, with_pairs, &scratch[0, 0], &scratch[n_outputs, 0])
            for line in range(n_lines):
                memcpy(&out[line, start], &scratch[line, 0], block.n_rows * sizeof(double))
            start += BLOCK_ROWS
    return lines
