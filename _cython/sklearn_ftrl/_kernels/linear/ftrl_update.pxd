# The FTRL-Proximal update, inlined into every kernel that uses it. `is_sqrt` and
# `per_lane` are constants at each call, so the compiler drops the tests on them.

from libc.float cimport DBL_MIN
from libc.math cimport sqrt

from sklearn_ftrl._kernels.base.arrays cimport data_of
from sklearn_ftrl._kernels.base.runtime cimport portable_exp, portable_log


cdef extern from *:
    # An array that no other argument overlaps, which spares each loop a test.
    ctypedef double* doubles_out "double *__restrict"


cdef struct Rule:
    # One value per lane.
    const double* inverse_rate
    const double* l1
    const double* ridge
    # The same for all lanes.
    double exponent
    double initial_accumulator
    double shrinkage
    # Caps weights and gradients, so that a diverging model stays finite and is reported.
    # Were it a constant, gcc would compare and blend instead of taking a minimum.
    double limit


cdef inline Rule read_rule(terms) except *:
    """Point into an `_linear.state.Terms`, which the caller must keep alive."""
    table, exponent, initial_accumulator, shrinkage = terms
    cdef const double* first = <double*>data_of(table)
    cdef Py_ssize_t n_lanes = table.shape[1]
    return Rule(
        first, first + n_lanes, first + 2 * n_lanes, exponent, initial_accumulator, shrinkage, 1e100
    )


cdef inline double clip(double value, double limit) noexcept nogil:
    """Return the nearest number within the limits; NaN becomes `limit`."""
    value = value if value < limit else limit
    return value if value > -limit else -limit


cdef inline double root_of(double n, Rule rule, bint is_sqrt) noexcept nogil:
    """Return (n₀ + n)^q, taking 0⁰ as 1."""
    cdef double root
    n += rule.initial_accumulator
    if is_sqrt:
        return sqrt(n)
    root = clip(portable_exp(rule.exponent * portable_log(n)), 1e150)
    return root if n >= DBL_MIN else <double>(rule.exponent == 0)


cdef inline void weigh(
    Rule rule, bint is_sqrt, bint per_lane, Py_ssize_t count,
    const double* z, const double* n, doubles_out weights_out, doubles_out roots_out,
) noexcept nogil:
    """Derive `count` weights, w = −S(z, l1) / D, and keep their roots for `advance`.

    Item i follows the rule of lane i if `per_lane`, and otherwise that of lane 0.
    """
    cdef Py_ssize_t item, lane
    cdef double root, curvature, weight
    for item in range(count):
        lane = item if per_lane else 0
        root = root_of(n[item], rule, is_sqrt)
        curvature = root * rule.inverse_rate[lane] + rule.ridge[lane]
        weight = clip((clip(z[item], rule.l1[lane]) - z[item]) / curvature, rule.limit)
        # Adding 0 turns −0 into 0.
        weights_out[item] = weight + 0.0 if curvature > 0 else 0.0
        roots_out[item] = root


cdef inline void advance(
    Rule rule, bint is_sqrt, bint per_lane, Py_ssize_t count,
    double factor, const double* direction, const double* weights, const double* roots,
    doubles_out z, doubles_out n,
) noexcept nogil:
    """Add the gradient ``factor * direction`` to `count` coordinates."""
    cdef Py_ssize_t item, lane
    cdef double gradient, growth
    for item in range(count):
        lane = item if per_lane else 0
        gradient = clip(factor * direction[item], rule.limit)
        n[item] += gradient * gradient
        growth = (root_of(n[item], rule, is_sqrt) - roots[item]) * rule.inverse_rate[lane]
        z[item] += gradient + weights[item] * (2 * rule.shrinkage - growth)
