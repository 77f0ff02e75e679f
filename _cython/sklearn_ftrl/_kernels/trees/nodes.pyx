"""Passes over a tree's nodes, in which `left` is 0 for a leaf and children follow parents."""

import numpy as np

from libc.stdint cimport int32_t, uint8_t


def sum_leaves(const int32_t[::1] left, by_leaf):
    """Return, for each node, the sum of a quantity over the leaves below it."""
    sums = np.array(by_leaf, dtype=np.float64)
    cdef double[::1] out = sums
    cdef Py_ssize_t node
    for node in reversed(range(left.shape[0])):
        if left[node]:
            out[node] = out[left[node]] + out[left[node] + 1]
    return sums


def route_unseen_gaps(tree, const uint8_t[::1] has_missing, *, bint by_layer):
    """Send missing values to the heavier child, where a feature had none to learn from.

    A tie goes to the lower value, which does not depend on which child is the left. With
    `by_layer`, a whole layer takes one route, so that an oblivious tree stays oblivious.
    """
    cdef const int32_t[::1] left = tree.left, feature = tree.feature
    cdef const double[::1] weight = tree.weight
    cdef const double[:, ::1] value = tree.value
    cdef uint8_t[::1] missing_left_out = tree.missing_left
    cdef Py_ssize_t node, first = 0, stop = 1, n_children
    cdef double excess, rise
    while first < left.shape[0]:
        excess, rise, n_children = 0, 0, 0
        for node in range(first, stop):
            if left[node]:
                excess += weight[left[node]] - weight[left[node] + 1]
                rise += value[left[node] + 1, 0] - value[left[node], 0]
                n_children += 2
        for node in range(first, stop):
            if left[node] and not has_missing[feature[node]]:
                missing_left_out[node] = excess > 0 if excess else rise >= 0
        first, stop = stop, stop + (n_children if by_layer else 1)
