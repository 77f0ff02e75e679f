"""The survival losses and the concordance.

The rows *at risk* at a time are those that are followed at least until then. Under proportional
hazards, one of them has its event at that time with the chance 1 − exp(−step · exp(score)), where
`step` is the rise of the baseline's cumulative hazard (Prentice and Gloeckler 1978). `cox` gives
each step its likeliest value, so the loss depends on the scores alone. That holds for any number
of tied events, is close to Cox's partial likelihood without ties, and makes a weight of 2 equal a
repeated row.
"""

import numpy as np

from libc.math cimport INFINITY, fabs

from sklearn_ftrl._kernels.base.arrays cimport largest
from sklearn_ftrl._kernels.base.runtime cimport portable_exp, portable_log

# A score further below the highest counts as this, so that no sum of squares overflows.
cdef double LOWEST_SCORE = -300
cdef double STEP_TOLERANCE = 1e-10
cdef int MAX_NEWTON_STEPS = 200

cdef struct Moment:
    # The rows that end at one time. A risk is exp(score).
    Py_ssize_t n
    const double* events
    const double* weights
    const double* risks


cdef inline double log_one_plus(double x) noexcept nogil:
    if x < 1e-4:
        return x * (1 - x * (1.0 / 2 - x * (1.0 / 3)))
    return portable_log(1 + x)


cdef inline double event_slope(double hazard) noexcept nogil:
    """Return hazard / (exp(hazard) − 1): how fast an event's loss falls as its score rises."""
    if hazard < 1e-2:
        return 1 - hazard / 2 + hazard * hazard * (1.0 / 12 - hazard * hazard * (1.0 / 720))
    return min(hazard, 700.0) / (portable_exp(hazard) - 1)


cdef inline double event_curvature(double hazard, double slope) noexcept nogil:
    return slope * (min(hazard, 700.0) + slope - 1)


cdef double likeliest_step(Moment moment, double surviving) noexcept nogil:
    """Solve Σ weight · event_slope(step · risk) = step · surviving, over the events.

    `surviving` is the weighted risk of the rows that outlast the time. The start is the root if
    all the events have one risk, and is otherwise below it. The left side is convex, so Newton's
    method rises to the root without passing it.
    """
    cdef Py_ssize_t i, n_rows = 0
    cdef double weight, hazard, slope, excess, curvature, step, n_events = 0, ending = 0
    for i in range(moment.n):
        if moment.events[i]:
            n_rows += 1
            n_events += moment.weights[i]
            ending += moment.weights[i] * moment.risks[i]
    if n_events == 0:
        return 0
    if surviving == 0:
        return INFINITY
    step = log_one_plus(ending / surviving) * (n_events / ending)
    for _ in range(MAX_NEWTON_STEPS if n_rows > 1 else 0):
        excess, curvature = -step * surviving, step * surviving
        for i in range(moment.n):
            if moment.events[i]:
                weight, hazard = moment.weights[i], step * moment.risks[i]
                slope = event_slope(hazard)
                excess += weight * slope
                curvature += weight * event_curvature(hazard, slope)
        step += step * (excess / curvature)
        if excess <= STEP_TOLERANCE * curvature:
            break
    return step


def cox(timeline, const double[::1] scores):
    """Return the loss, the unweighted (2, n_rows) derivatives, and the log cumulative hazards.

    The hazards are those of a score of 0, at each distinct time of the `Timeline`. The last is
    infinite if every row at risk then has its event, which says nothing about the scores.
    """
    cdef const Py_ssize_t[::1] order = timeline.order, starts = timeline.starts
    cdef const double[::1] events = timeline.events, weights = timeline.weights
    cdef Py_ssize_t i, time, first, stop, n_times = starts.shape[0] - 1, n = order.shape[0]
    if scores.shape[0] != n:
        raise ValueError("The timeline needs a score for each row.")
    derivatives, hazards = np.empty((2, n)), np.empty(n_times)
    cdef double[:, ::1] out = derivatives
    cdef double[::1] risks = np.empty(n), surviving = np.empty(n_times), hazards_out = hazards
    cdef double highest = largest(&scores[0], n)
    cdef double step, own, slope, curvature, step_curvature, ending
    # `squares` sums what the steps take from a Hessian by following the scores.
    cdef double running = 0, hazard = 0, squares = 0, loss = 0
    with nogil:
        for i in range(n):
            risks[i] = max(scores[order[i]] - highest, LOWEST_SCORE)
        for i in range(n):
            risks[i] = portable_exp(risks[i])
        for time in range(n_times - 1, -1, -1):
            ending = 0
            for i in range(starts[time], starts[time + 1]):
                ending += weights[i] * risks[i] * events[i]
                running += weights[i] * risks[i] * (1 - events[i])
            surviving[time] = running
            running += ending
        for time in range(n_times):
            first, stop = starts[time], starts[time + 1]
            step = likeliest_step(
                Moment(stop - first, &events[first], &weights[first], &risks[first]),
                surviving[time],
            )
            hazards_out[time] = hazard + step
            if 0 < step < INFINITY:
                step_curvature = step * surviving[time]
                loss += step_curvature
                for i in range(first, stop):
                    if events[i]:
                        own = step * risks[i]
                        slope = out[0, order[i]] = event_slope(own)
                        curvature = out[1, order[i]] = event_curvature(own, slope)
                        step_curvature += weights[i] * curvature
                        loss += weights[i] * log_one_plus(slope / own)
            else:
                step, step_curvature = 0, 1
            # An event has outlasted the earlier times, and a censored row this one too.
            for i in range(first, stop):
                if events[i]:
                    slope = out[0, order[i]] if step else 0
                    curvature = out[1, order[i]] if step else 0
                    out[0, order[i]] = risks[i] * hazard - slope
                    out[1, order[i]] = max(
                        risks[i] * (hazard - risks[i] * squares)
                        + curvature * (1 - curvature / step_curvature),
                        0.0,
                    )
            hazard += step
            squares += step * (step / step_curvature)
            for i in range(first, stop):
                if not events[i]:
                    out[0, order[i]] = risks[i] * hazard
                    out[1, order[i]] = max(risks[i] * (hazard - risks[i] * squares), 0.0)
    with np.errstate(divide="ignore"):
        return loss, derivatives, np.log(hazards) - highest


def failure_time_derivatives(const double[:, :] bounds, const double[::1] scores, double scale):
    """Return the unweighted (2, n_rows) derivatives of `failure_time_loss`."""
    if bounds.shape[0] != scores.shape[0] or bounds.shape[1] != 2:
        raise ValueError("Each score needs two bounds.")
    derivatives = np.empty((2, scores.shape[0]))
    cdef double[:, ::1] out = derivatives
    cdef double before, after, inverse = 1 / scale
    cdef Py_ssize_t i
    with nogil:
        for i in range(scores.shape[0]):
            # The chances of an event before the lower bound, and after the upper one.
            before = 1 / (1 + portable_exp(-(bounds[i, 0] + scores[i]) * inverse))
            after = 1 / (1 + portable_exp((bounds[i, 1] + scores[i]) * inverse))
            out[0, i] = (before - after) * inverse
            out[1, i] = (before * (1 - before) + after * (1 - after)) * inverse * inverse
    return derivatives


cdef inline double softplus(double x) noexcept nogil:
    return max(x, 0.0) + portable_log(1 + portable_exp(-fabs(x)))


def failure_time_loss(
    const double[:, :] bounds, const double[::1] scores, double scale, const double[::1] weights
):
    """Return the weighted sum of −log(chance of an event between a row's bounds).

    `bounds` is (n_rows, 2), in log time. A censored row's upper bound is infinite. The log time
    is −score + scale · logistic noise.
    """
    if not bounds.shape[0] == weights.shape[0] == scores.shape[0] or bounds.shape[1] != 2:
        raise ValueError("Each score needs two bounds and a weight.")
    cdef double width, loss, total = 0
    cdef Py_ssize_t i
    with nogil:
        for i in range(scores.shape[0]):
            loss = softplus((bounds[i, 0] + scores[i]) / scale)
            if bounds[i, 1] < INFINITY:
                # The logarithms of adjacent times can round to one number.
                width = max(bounds[i, 1] - bounds[i, 0], 1e-16) / scale
                loss += softplus(-(bounds[i, 1] + scores[i]) / scale)
                loss += log_one_plus(event_slope(width) / width)
            total += weights[i] * loss
    return total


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
