"""Numeric embeddings of a block of rows; see `_network.architecture`. Rows are the last axis."""

from libc.math cimport floor, floorf

from sklearn_ftrl._kernels.base.runtime cimport real_t

cdef enum:
    N_WAVES = 8
    N_MIXES = 3
    # An input's frequencies, its phases, and each mix's weights.
    EMBEDDING_SIZE = (2 + N_MIXES) * N_WAVES


cdef inline real_t off_centre(real_t turns) noexcept nogil:
    if real_t is float:
        return turns - floorf(turns) - <float>0.5
    else:
        return turns - floor(turns) - 0.5


cdef inline void embed(
    const real_t* own, const real_t* inputs, Py_ssize_t n_rows, real_t* mixes
) noexcept nogil:
    """Write one input's (N_MIXES, n_rows) mixes of waves."""
    cdef Py_ssize_t row, k
    cdef real_t place, arch, wave, frequency, phase, first, second, third
    cdef real_t one = 1, two = 2, four = 4
    for row in range(N_MIXES * n_rows):
        mixes[row] = 0
    for k in range(N_WAVES):
        frequency, phase = own[k], own[N_WAVES + k]
        first, second, third = own[2 * N_WAVES + k], own[3 * N_WAVES + k], own[4 * N_WAVES + k]
        for row in range(n_rows):
            place = off_centre(frequency * inputs[row] + phase)
            arch = one - four * place * place
            wave = two * arch * arch - one
            mixes[row] += first * wave
            mixes[n_rows + row] += second * wave
            mixes[2 * n_rows + row] += third * wave


cdef inline void add_embedding_gradient(
    const real_t* own, const real_t* inputs, Py_ssize_t n_rows, const real_t* errors,
    real_t* gradient,
) noexcept nogil:
    """Add to one input's gradient, given the errors of its mixes."""
    cdef Py_ssize_t row, k
    cdef real_t[EMBEDDING_SIZE] sums
    cdef real_t place, arch, wave, by_phase, value, first, second, third
    cdef real_t one = 1, two = 2, four = 4, slope = -32
    for k in range(EMBEDDING_SIZE):
        sums[k] = gradient[k]
    for row in range(n_rows):
        value = inputs[row]
        first, second, third = errors[row], errors[n_rows + row], errors[2 * n_rows + row]
        for k in range(N_WAVES):
            place = off_centre(own[k] * value + own[N_WAVES + k])
            arch = one - four * place * place
            wave = two * arch * arch - one
            by_phase = slope * place * arch * (
                first * own[2 * N_WAVES + k] + second * own[3 * N_WAVES + k]
                + third * own[4 * N_WAVES + k]
            )
            sums[k] += by_phase * value
            sums[N_WAVES + k] += by_phase
            sums[2 * N_WAVES + k] += first * wave
            sums[3 * N_WAVES + k] += second * wave
            sums[4 * N_WAVES + k] += third * wave
    for k in range(EMBEDDING_SIZE):
        gradient[k] = sums[k]
