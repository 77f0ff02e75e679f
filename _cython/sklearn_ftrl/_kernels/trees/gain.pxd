"""Leaf values and scores of summed gradients G and Hessians H.

With S the soft threshold, a leaf's Newton step is v = -S(G, l1) / (H + l2), and its score,
twice the fall of the objective, is S(G, l1)² / (H + l2). A split's gain is its sides' scores
less its parent's.
"""

from libc.math cimport INFINITY, copysign, fabs
from libc.stdint cimport int64_t

from sklearn_ftrl._kernels.trees.cells cimport (
    Format, gradient_of, hessian_of, is_occupied, trace_of,
)

cdef struct Objective:
    Format format
    double l1
    double l2
    double min_node_weight
    double min_count
    double learning_rate

cdef struct Bounds:
    # The range that monotonic constraints leave for a node's step.
    double lower
    double upper


cdef inline double flat_curvature() noexcept nogil:
    """At or below this H + l2, the step and the score are 0."""
    return 1e-15


cdef inline double shrink(double gradient, double l1) noexcept nogil:
    return copysign(max(fabs(gradient) - l1, 0.0), gradient)


cdef inline bint is_bounded(Bounds bounds) noexcept nogil:
    return bounds.lower > -INFINITY or bounds.upper < INFINITY


cdef inline bint has_weight(const Objective* objective, const int64_t* cell) noexcept nogil:
    return (
        is_occupied(&objective.format, cell)
        and trace_of(&objective.format, cell) >= objective.min_node_weight
    )


cdef inline bint has_count(const Objective* objective, const int64_t* cell) noexcept nogil:
    cdef const Format* format = &objective.format
    return (
        not format.has_count
        or cell[format.n_words - 1] * format.count_unit >= objective.min_count
    )


cdef inline double solve_full(
    const Objective* objective, const int64_t* cell, double* steps, double* factor
) noexcept nogil:
    """Solve (H + l2·I) v = -G as L·D·Lᵀ; `factor` holds L below its diagonal and D on it."""
    cdef const Format* format = &objective.format
    cdef Py_ssize_t i, j, k, n = format.n_outputs
    cdef const int64_t* pair = cell + 2 * n
    cdef double* row
    cdef double entry, score = 0
    for i in range(n):
        row = factor + i * n
        for j in range(i):
            entry = pair[j] * format.hessian_unit
            for k in range(j):
                entry -= row[k] * factor[j * n + k]
            row[j] = entry  # Still times D[j].
        pair += i
        row[i], steps[i] = hessian_of(format, cell, i) + objective.l2, -gradient_of(format, cell, i)
        for j in range(i):
            entry = row[j] / factor[j * n + j]
            row[i] -= entry * row[j]
            row[j] = entry
            steps[i] -= entry * steps[j]
        # H is never indefinite, so only rounding could take a pivot below l2.
        row[i] = max(row[i], max(objective.l2, flat_curvature()))
        score += steps[i] * steps[i] / row[i]
    for i in range(n - 1, -1, -1):
        steps[i] /= factor[i * n + i]
        for j in range(i + 1, n):
            steps[i] -= factor[j * n + i] * steps[j]
    return score


cdef inline double solve_leaf(
    const Objective* objective, const int64_t* cell, Bounds bounds, double* steps,
    double* factor,
) noexcept nogil:
    """Write a leaf's steps and return its score. Bounds apply to scalar leaves only."""
    cdef const Format* format = &objective.format
    cdef Py_ssize_t k
    cdef double gradient, curvature, step, score = 0
    if format.is_full and format.n_outputs > 1:
        return solve_full(objective, cell, steps, factor)
    for k in range(format.n_outputs):
        gradient = gradient_of(format, cell, k)
        curvature = hessian_of(format, cell, k) + objective.l2
        step = -shrink(gradient, objective.l1) / curvature if curvature > flat_curvature() else 0
        steps[k] = min(max(step, bounds.lower), bounds.upper)
        if steps[k] == step:
            score -= shrink(gradient, objective.l1) * step
        else:
            step = steps[k]
            score -= 2 * (gradient * step + objective.l1 * fabs(step)) + curvature * step * step
    return score


cdef inline double solve_side(
    const Objective* objective, const int64_t* cell, Bounds bounds, double* steps,
    double* factor,
) noexcept nogil:
    """Like `solve_leaf`, but a side with too little Hessian takes no step (oblivious trees)."""
    cdef Py_ssize_t k
    if has_weight(objective, cell):
        return solve_leaf(objective, cell, bounds, steps, factor)
    for k in range(objective.format.n_outputs):
        steps[k] = min(max(0.0, bounds.lower), bounds.upper)
    return 0
