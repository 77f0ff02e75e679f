"""The losses of a block of rows, and their derivatives by the network's outputs."""

from libc.math cimport fabs

from sklearn_ftrl._kernels.base.runtime cimport portable_exp, portable_log, real_t

# In the order of `_network.passes.LOSSES`.
cdef enum LossKind:
    SQUARED_ERROR
    ABSOLUTE_ERROR
    HUBER
    QUANTILE
    LOG_LOSS
    LABEL_LOSS

cdef struct Targets:
    LossKind loss
    # (n_outputs,): Huber's threshold, or the quantile.
    const double* constants
    # (n_rows, n_outputs); for the log loss, (n_rows,) class numbers.
    const double* values
    const double* weights
    # (n_rows, n_outputs), added to the outputs; or NULL.
    const double* offsets


cdef inline double flush_tiny(double error) noexcept nogil:
    """Keep subnormal numbers, which slow arithmetic many times over, out of the pass."""
    return 0.0 if fabs(error) < 1e-25 else error


cdef inline void score_residuals(
    Targets targets, int n_rows, Py_ssize_t width, real_t* outputs, double* losses
) noexcept nogil:
    cdef Py_ssize_t row, output
    cdef double residual, clipped, slope, constant
    for row in range(n_rows):
        losses[row] = 0
        for output in range(width):
            residual = outputs[row * width + output] - targets.values[row * width + output]
            constant = targets.constants[output]
            if targets.loss == SQUARED_ERROR:
                slope = residual
                losses[row] += 0.5 * residual * residual
            elif targets.loss == HUBER:
                # Rescaled, or a small threshold would shrink the loss against penalty and `tol`.
                clipped = min(max(residual, -constant), constant)
                slope = clipped / min(constant, 1.0)
                losses[row] += slope * (residual - 0.5 * clipped)
            elif targets.loss == QUANTILE:
                slope = (1 - constant) * (residual > 0) - constant * (residual < 0)
                losses[row] += slope * residual
            else:
                slope = (residual > 0) - (residual < 0)
                losses[row] += fabs(residual)
            outputs[row * width + output] = flush_tiny(targets.weights[row] * slope)


cdef inline void score_log_odds(
    Targets targets, int n_rows, real_t* outputs, double* losses
) noexcept nogil:
    cdef Py_ssize_t row
    cdef double sign, margin, small, miss
    for row in range(n_rows):
        sign = 2 * targets.values[row] - 1
        margin = sign * outputs[row]
        small = portable_exp(-fabs(margin))
        miss = (small if margin > 0 else 1.0) / (1 + small)
        losses[row] = portable_log(1 + small) - (0.0 if margin > 0 else margin)
        outputs[row] = flush_tiny(-sign * targets.weights[row] * miss)


cdef inline void score_labels(
    Targets targets, int n_rows, Py_ssize_t width, real_t* outputs, double* losses
) noexcept nogil:
    """Each output is the log-odds of a label of its own."""
    cdef Py_ssize_t row, output
    cdef double loss
    for row in range(n_rows):
        losses[row] = 0
        for output in range(width):
            score_log_odds(targets, 1, outputs + row * width + output, &loss)
            losses[row] += loss
            targets.values += 1
        targets.weights += 1


cdef inline void score_softmax(
    Targets targets, int n_rows, Py_ssize_t width, real_t* outputs, double* losses
) noexcept nogil:
    cdef Py_ssize_t row, output, label
    cdef double highest, total, factor
    cdef real_t* scores
    for row in range(n_rows):
        scores, label = outputs + row * width, <Py_ssize_t>targets.values[row]
        highest, total = scores[0], 0
        for output in range(width):
            highest = max(highest, scores[output])
        losses[row] = highest - scores[label]
        for output in range(width):
            scores[output] = flush_tiny(portable_exp(scores[output] - highest))
        for output in range(width):
            total += scores[output]
        losses[row] += portable_log(total)
        scores[label] -= total
        factor = targets.weights[row] / total
        for output in range(width):
            scores[output] = flush_tiny(factor * scores[output])


cdef inline double score_outputs(
    Targets targets, Py_ssize_t first_row, int n_rows, Py_ssize_t width, real_t* outputs,
    double* losses,
) noexcept nogil:
    """Return a block's weighted loss, and replace `outputs` by its derivatives.

    `losses` is scratch for one number per row, which lets the loops above vectorise.
    """
    cdef Py_ssize_t row
    cdef double total = 0
    targets.weights += first_row
    targets.values += first_row if targets.loss == LOG_LOSS else first_row * width
    for row in range(n_rows * width if targets.offsets != NULL else 0):
        outputs[row] += targets.offsets[first_row * width + row]
    if targets.loss == LABEL_LOSS:
        score_labels(targets, n_rows, width, outputs, losses)
    elif targets.loss != LOG_LOSS:
        score_residuals(targets, n_rows, width, outputs, losses)
    elif width == 1:
        score_log_odds(targets, n_rows, outputs, losses)
    else:
        score_softmax(targets, n_rows, width, outputs, losses)
    for row in range(n_rows):
        total += targets.weights[row] * losses[row]
    return total
