"""Where a threshold may lie between two values of a column."""

from libc.math cimport fabs


cdef inline double rounding_error(double value) noexcept nogil:
    """Return how far float64 arithmetic may have moved a value: 1,024 to 2,048 of its last bits.

    The limit keeps whole numbers apart, however large they are.
    """
    return min(fabs(value) * (1.0 / 4398046511104.0), 0.25)  # 2**-42


cdef inline bint is_same_but_for_rounding(double value, double higher) noexcept nogil:
    return higher - value <= rounding_error(value)


cdef inline double threshold_between(double value, double higher) noexcept nogil:
    """Return the middle, or the lower value if nothing lies between."""
    cdef double middle = value / 2 + higher / 2
    return middle if value <= middle < higher else value
