"""Cox's partial likelihood and the concordance, in running sums over rows sorted by time.

The rows *at risk* at a time are those that are followed at least until then. Tied events all
face the same rows at risk (Breslow 1974), so a weight of 2 equals a repeated row.
"""

import numpy as np

from sklearn_ftrl._kernels.arrays cimport largest
from sklearn_ftrl._kernels.runtime cimport portable_exp, portable_log

# A score further below the highest counts as this, so that no sum of squares overflows.
cdef double LOWEST_SCORE = -300


def cox(timeline, const double[::1] scores):
    """Return the loss, the unweighted (2, n_rows) derivatives, and the log cumulative hazards.

    The hazards are those of a score of 0, at each distinct time of the `Timeline`.
    """
    cdef const Py_ssize_t[::1] order = timeline.order, starts = timeline.starts
    cdef const double[::1] events = timeline.events, weights = timeline.weights
    cdef Py_ssize_t i, time, n_times = starts.shape[0] - 1, n = order.shape[0]
    if scores.shape[0] != n:
        raise ValueError("The timeline needs a score for each row.")
    derivatives, hazards = np.empty((2, n)), np.empty(n_times)
    cdef double[:, ::1] out = derivatives
    cdef double[::1] risks = np.empty(n), at_risk = np.empty(n_times), hazards_out = hazards
    cdef double highest = largest(&scores[0], n)
    cdef double n_events, running = 0, hazard = 0, squares = 0, loss = 0
    with nogil:
        for i in range(n):
            risks[i] = max(scores[order[i]] - highest, LOWEST_SCORE)
            loss -= weights[i] * events[i] * risks[i]
        for i in range(n):
            risks[i] = portable_exp(risks[i])
        for time in range(n_times - 1, -1, -1):
            for i in range(starts[time], starts[time + 1]):
                running += weights[i] * risks[i]
            at_risk[time] = running
        for time in range(n_times):
            n_events = 0
            for i in range(starts[time], starts[time + 1]):
                n_events += weights[i] * events[i]
            if n_events > 0:
                loss += n_events * portable_log(at_risk[time])
                hazard += n_events / at_risk[time]
                squares += n_events / at_risk[time] / at_risk[time]
            hazards_out[time] = hazard
            for i in range(starts[time], starts[time + 1]):
                out[0, order[i]] = risks[i] * hazard - events[i]
                out[1, order[i]] = max(risks[i] * (hazard - risks[i] * squares), 0.0)
    with np.errstate(divide="ignore"):
        return loss, derivatives, np.log(hazards) - highest


cdef inline void add_at(double[::1] tree, Py_ssize_t rank, double weight) noexcept nogil:
    rank += 1
    while rank < tree.shape[0]:
        tree[rank] += weight
        rank += rank & -rank


cdef inline double sum_below(double[::1] tree, Py_ssize_t rank) noexcept nogil:
    cdef double total = 0
    while rank:
        total += tree[rank]
        rank -= rank & -rank
    return total


def count_concordant(timeline, const Py_ssize_t[::1] ranks):
    """Return the weight of the comparable pairs that are in order, and that of them all.

    An event is comparable with every row that outlasts it, or is censored at its time. `ranks`
    numbers the distinct risks from 0, and a tie counts half. A Fenwick tree holds those rows.
    """
    cdef const Py_ssize_t[::1] order = timeline.order, starts = timeline.starts
    cdef const double[::1] events = timeline.events, weights = timeline.weights
    cdef double[::1] tree = np.zeros(order.shape[0] + 1)
    cdef Py_ssize_t i, time, rank
    cdef double concordant = 0, comparable = 0
    with nogil:
        for time in range(starts.shape[0] - 2, -1, -1):
            for i in range(starts[time], starts[time + 1]):
                if not events[i]:
                    add_at(tree, ranks[order[i]], weights[i])
            for i in range(starts[time], starts[time + 1]):
                if events[i]:
                    rank = ranks[order[i]]
                    concordant += weights[i] * (sum_below(tree, rank) + sum_below(tree, rank + 1))
                    comparable += weights[i] * sum_below(tree, order.shape[0])
            for i in range(starts[time], starts[time + 1]):
                if events[i]:
                    add_at(tree, ranks[order[i]], weights[i])
    return concordant / 2, comparable
