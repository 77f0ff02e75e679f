"""What a mini-batch adds to a pass: dropout, and Adam's update (Kingma and Ba, 2015)."""

from libc.math cimport sqrtf
from libc.stdint cimport uint32_t

from sklearn_ftrl._kernels.base.runtime cimport real_t


cdef extern from *:
    # An array that no other argument overlaps, which spares the loop a test.
    ctypedef float* floats_out "float *__restrict"

cdef struct Step:
    # The rate, the square roots' correction for their start at 0, and the average's share.
    float rate
    float root_factor
    float newest_share


cdef inline void drop_units(
    uint32_t key, uint32_t limit, real_t* units, Py_ssize_t size
) noexcept nogil:
    """Zero each unit with a chance of limit / 2^32. One key always picks the same units."""
    cdef uint32_t index, luck
    cdef real_t unit
    for index in range(<uint32_t>size if limit else 0):
        luck = (index + key) * 0x9E3779B1U
        luck = (luck ^ (luck >> 15)) * 0x85EBCA6BU
        unit = units[index]
        units[index] = 0 if luck < limit else unit


cdef inline void take_step(
    Step step, Py_ssize_t size, const float* factors, const float* penalties,
    floats_out gradient, floats_out parameters, floats_out means, floats_out squares,
    floats_out average,
) noexcept nogil:
    """Update the parameters and their average, and clear the gradient."""
    cdef Py_ssize_t i
    cdef float slope
    for i in range(size):
        # The constants keep a dead unit's numbers from becoming subnormal, and so very slow.
        slope = gradient[i] + penalties[i] * parameters[i] + <float>1e-18
        means[i] += <float>0.1 * (slope - means[i])
        squares[i] += <float>0.05 * (slope * slope + <float>1e-30 - squares[i])
        parameters[i] -= step.rate * factors[i] * means[i] / (
            step.root_factor * sqrtf(squares[i]) + <float>1e-8
        )
        average[i] += step.newest_share * (parameters[i] - average[i])
        gradient[i] = 0
