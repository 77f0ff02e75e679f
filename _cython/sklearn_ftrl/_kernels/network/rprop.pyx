"""One Rprop step, for all four variants (Igel and Hüsken 2000, 2003).

Each coordinate keeps a step size, the sign of its remembered gradient and its last move.
Only signs are compared: a product of two small gradients could underflow to zero.
"""

from libc.stdint cimport int8_t

from sklearn_ftrl._kernels.base.runtime cimport avx2_void, baseline_void, real_t, use_avx2

cdef struct Rule:
    double eta_plus
    double eta_minus
    double min_step
    double max_step
    # After a change of sign, a coordinate either rests or moves on at once.
    bint rests
    # A resting coordinate may take back its last move.
    bint reverts

cdef struct Memory:
    double* steps
    int8_t* signs
    double* moves


cdef inline void step_coordinates(
    real_t* point, const double* gradient, Py_ssize_t size, Memory memory, Rule rule
) noexcept nogil:
    cdef Py_ssize_t index
    cdef double sign, agreement, step, move
    cdef double after_flip = 0.0 if rule.rests else 1.0
    cdef double taken_back = -1.0 if rule.reverts else 0.0
    for index in range(size):
        sign = 1.0 if gradient[index] > 0 else 0.0
        sign = -1.0 if gradient[index] < 0 else sign
        agreement = sign * memory.signs[index]
        step = memory.steps[index]
        step *= rule.eta_plus if agreement > 0 else 1.0
        step *= rule.eta_minus if agreement < 0 else 1.0
        step = min(max(step, rule.min_step), rule.max_step)
        sign *= after_flip if agreement < 0 else 1.0
        move = memory.moves[index] * (taken_back if agreement < 0 else 0.0) - sign * step
        point[index] += move
        memory.steps[index] = step
        memory.signs[index] = <int8_t>sign
        memory.moves[index] = move


cdef avx2_void step_avx2(
    real_t* point, const double* gradient, Py_ssize_t size, Memory memory, Rule rule
) noexcept nogil:
    step_coordinates(point, gradient, size, memory, rule)


cdef baseline_void step_baseline(
    real_t* point, const double* gradient, Py_ssize_t size, Memory memory, Rule rule
) noexcept nogil:
    step_coordinates(point, gradient, size, memory, rule)


def take_step(
    real_t[::1] point,
    const double[::1] gradient,
    double[::1] steps,
    int8_t[::1] signs,
    double[::1] moves,
    Rule rule,
):
    """Move `point` against `gradient`, and update `steps`, `signs` and `moves`."""
    cdef Py_ssize_t size = point.shape[0]
    if not size == gradient.shape[0] == steps.shape[0] == signs.shape[0] == moves.shape[0]:
        raise ValueError("The point, its gradient and the Rprop state differ in size.")
    if size == 0:
        return
    cdef Memory memory = Memory(&steps[0], &signs[0], &moves[0])
    with nogil:
        if use_avx2():
            step_avx2(&point[0], &gradient[0], size, memory, rule)
        else:
            step_baseline(&point[0], &gradient[0], size, memory, rule)
