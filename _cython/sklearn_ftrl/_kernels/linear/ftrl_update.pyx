"""The FTRL-Proximal update on plain arrays; its formulas are in ftrl_update.pxd.

A coordinate's state is z, the adjusted sum of its gradients, and n, the sum of their
squares. The initial accumulator is added on reading, so a new state is all zeros.

McMahan et al. (2013), "Ad click prediction: a view from the trenches".
"""

import numpy as np


def weigh_cells(terms, const double[:, :, ::1] cells, double[:, ::1] weights_out):
    """Derive weights (n_cells, n_lanes) from cells (n_cells, 2, n_lanes) of z and n."""
    cdef Rule rule = read_rule(terms)
    cdef Py_ssize_t cell, n_lanes = cells.shape[2]
    cdef double[::1] roots = np.empty(n_lanes)
    with nogil:
        for cell in range(cells.shape[0]):
            weigh(
                rule, rule.exponent == 0.5, True, n_lanes,
                &cells[cell, 0, 0], &cells[cell, 1, 0], &weights_out[cell, 0], &roots[0],
            )


cdef inline void step_all(
    Rule rule, bint is_sqrt, Py_ssize_t count,
    const double* gradient, double* weights, double* roots, double* z, double* n,
) noexcept nogil:
    cdef Py_ssize_t item
    for item in range(count):
        roots[item] = root_of(n[item], rule, is_sqrt)
    advance(rule, is_sqrt, False, count, 1.0, gradient, weights, roots, z, n)
    weigh(rule, is_sqrt, False, count, z, n, weights, roots)


def step(
    terms,
    const double[::1] gradient,
    double[::1] weights,
    double[::1] z,
    double[::1] n,
):
    """Update `weights`, `z` and `n` in place. All four arrays have one length."""
    cdef Rule rule = read_rule(terms)
    cdef Py_ssize_t count = gradient.shape[0]
    cdef double[::1] roots = np.empty(count)
    if count == 0:
        return
    with nogil:
        if rule.exponent == 0.5:
            step_all(rule, True, count, &gradient[0], &weights[0], &roots[0], &z[0], &n[0])
        else:
            step_all(rule, False, count, &gradient[0], &weights[0], &roots[0], &z[0], &n[0])
