"""Losses and NDCG of rows that are ranked within queries.

`Queries.order` lists the rows query by query, in an order that depends on their content alone.
It settles ties of scores, so the order in which rows were given never reaches the model.

Both losses add ``weight · log(1 + exp(worse score − better score))`` over pairs of unequal grade.
LambdaMART (Burges 2010) weighs a pair by the change in NDCG if its rows swapped places, which is
0 unless one is above the cut-off. The pairwise loss pairs each row with its next few in the list.
So neither costs the square of a query's length.
"""

import numpy as np

from cython.parallel cimport prange, threadid
from libc.math cimport fabs

from sklearn_ftrl._kernels.base.arrays cimport data_of, lane_sum, largest, threads_for
from sklearn_ftrl._kernels.base.runtime cimport (
    avx2_void, baseline_void, portable_exp, portable_log, use_avx2,
)

cpdef enum:
    # A row's partners on each side. Queries of up to twice as many rows get every pair.
    N_PARTNERS = 32

cdef enum Task:
    LAMBDAS
    PAIRS
    PAIR_LOSS
    NDCG

cdef enum:
    N_ARRAYS = 8

cdef struct Job:
    Task task
    const Py_ssize_t* order
    const Py_ssize_t* starts
    # In the order of `order`: gains over the query's ideal DCG, and weights over its mean.
    const double* gains
    const double* shares
    const double* discounts  # By place, down to the cut-off.
    Py_ssize_t cutoff
    # By row.
    const double* scores
    double* gradients
    double* hessians

cdef struct Query:
    Py_ssize_t n
    const double* gains
    const double* shares
    double* scores
    double* strengths  # exp(score), over the highest.
    double* discounts  # 0 below the cut-off.
    double* gradients
    double* hessians
    # One row's terms with each of its partners.
    double* slopes
    double* curvatures
    Py_ssize_t* top


cdef inline Py_ssize_t find_top(Query query, Py_ssize_t cutoff) noexcept nogil:
    """List the rows of the highest scores, the first being the best; return their number."""
    cdef Py_ssize_t i, place, n_top = 0
    for i in range(query.n):
        if n_top == cutoff and query.scores[i] <= query.scores[query.top[n_top - 1]]:
            continue
        n_top += n_top < cutoff
        place = n_top - 1
        while place and query.scores[query.top[place - 1]] < query.scores[i]:
            query.top[place] = query.top[place - 1]
            place -= 1
        query.top[place] = i
    return n_top


cdef inline void add_pairs(
    Query query, Py_ssize_t i, Py_ssize_t start, Py_ssize_t stop, bint by_ndcg, double factor
) noexcept nogil:
    """Add the derivatives of the pairs of row i with a run of rows."""
    cdef double gain = query.gains[i], strength = query.strengths[i], share = query.shares[i]
    cdef double discount = query.discounts[i] if by_ndcg else 0
    cdef double weight, inverse, wins, loses, slope, curvature
    cdef Py_ssize_t j
    for j in range(start, stop):
        if by_ndcg:  # A pair above the cut-off counts once, at its higher row.
            weight = fabs(gain - query.gains[j]) * max(discount - query.discounts[j], 0.0)
        else:
            weight = factor if gain != query.gains[j] else 0.0
        inverse = 1 / (strength + query.strengths[j])
        wins, loses = strength * inverse, query.strengths[j] * inverse
        query.slopes[j] = weight * (-loses if gain > query.gains[j] else wins)
        query.curvatures[j] = weight * wins * loses
    for j in range(start, stop):
        slope, curvature = query.slopes[j], query.curvatures[j]
        query.gradients[j] -= slope * share
        query.hessians[j] += curvature * share
        query.slopes[j], query.curvatures[j] = slope * query.shares[j], curvature * query.shares[j]
    query.gradients[i] += lane_sum(query.slopes + start, stop - start)
    query.hessians[i] += lane_sum(query.curvatures + start, stop - start)


cdef inline double pair_loss(
    Query query, Py_ssize_t i, Py_ssize_t start, Py_ssize_t stop
) noexcept nogil:
    cdef double margin, loss
    cdef Py_ssize_t j
    for j in range(start, stop):
        margin = query.scores[i] - query.scores[j]
        margin = -margin if query.gains[i] > query.gains[j] else margin
        loss = max(margin, 0.0) + portable_log(1 + portable_exp(-fabs(margin)))
        query.slopes[j] = query.shares[j] * loss if query.gains[i] != query.gains[j] else 0.0
    return query.shares[i] * lane_sum(query.slopes + start, stop - start)


cdef inline double visit_partners(Query query, bint is_loss) noexcept nogil:
    """Pair each row with the next ones, going round the list; a row's pairs weigh 1 in all."""
    cdef bint has_all = query.n <= 2 * N_PARTNERS
    cdef double total = 0, factor = 1.0 / max(1, min(query.n - 1, 2 * N_PARTNERS))
    cdef Py_ssize_t i, stop, n_wrapped
    for i in range(query.n):
        stop = query.n if has_all else min(query.n, i + 1 + N_PARTNERS)
        n_wrapped = 0 if has_all else i + 1 + N_PARTNERS - stop
        if is_loss:
            total += pair_loss(query, i, i + 1, stop) + pair_loss(query, i, 0, n_wrapped)
        else:
            add_pairs(query, i, i + 1, stop, False, factor)
            add_pairs(query, i, 0, n_wrapped, False, factor)
    return total * factor


cdef inline double measure_ndcg(Query query, const Job* job) noexcept nogil:
    """Rows of equal score share their places, so each counts with the mean of their gains."""
    cdef Py_ssize_t i, place, n_tied
    cdef double score, mean_gain = 0, total = 0
    for place in range(find_top(query, job.cutoff)):
        score = query.scores[query.top[place]]
        if place == 0 or score != query.scores[query.top[place - 1]]:
            n_tied = 0
            for i in range(query.n):
                query.slopes[i] = query.gains[i] if query.scores[i] == score else 0.0
                n_tied += query.scores[i] == score
            mean_gain = lane_sum(query.slopes, query.n) / n_tied
        total += mean_gain * job.discounts[place]
    return total


cdef inline void run_query(
    const Job* job, Py_ssize_t index, double* memory, double* total_out
) noexcept nogil:
    cdef Py_ssize_t i, n_top, first = job.starts[index], n = job.starts[index + 1] - first
    cdef const Py_ssize_t* rows = job.order + first
    cdef Query query = Query(
        n, job.gains + first, job.shares + first, memory, memory + n, memory + 2 * n,
        memory + 3 * n, memory + 4 * n, memory + 5 * n, memory + 6 * n,
        <Py_ssize_t*>(memory + 7 * n),
    )
    for i in range(n):
        query.scores[i] = job.scores[rows[i]]
    if job.task == NDCG or job.task == PAIR_LOSS:
        total_out[0] = measure_ndcg(query, job) if job.task == NDCG else visit_partners(query, True)
        return
    cdef double highest = largest(query.scores, n)
    for i in range(n):
        query.strengths[i] = portable_exp(query.scores[i] - highest)
        query.discounts[i] = query.gradients[i] = query.hessians[i] = 0
    if job.task == PAIRS:
        visit_partners(query, False)
    else:
        n_top = find_top(query, job.cutoff)
        for i in range(n_top):
            query.discounts[query.top[i]] = job.discounts[i]
        for i in range(n_top):
            add_pairs(query, query.top[i], 0, n, True, 0)
    for i in range(n):
        job.gradients[rows[i]], job.hessians[rows[i]] = query.gradients[i], query.hessians[i]


cdef avx2_void run_avx2(
    const Job* job, Py_ssize_t index, double* memory, double* total_out
) noexcept nogil:
    run_query(job, index, memory, total_out)


cdef baseline_void run_baseline(
    const Job* job, Py_ssize_t index, double* memory, double* total_out
) noexcept nogil:
    run_query(job, index, memory, total_out)


cdef run(Task task, queries, const double[::1] scores, derivatives, int n_threads):
    """Return a total for each query, or fill `derivatives`."""
    cdef double* out = <double*>data_of(derivatives)
    cdef Job job = Job(
        task, <Py_ssize_t*>data_of(queries.order), <Py_ssize_t*>data_of(queries.starts),
        <double*>data_of(queries.gains), <double*>data_of(queries.shares),
        <double*>data_of(queries.discounts), len(queries.discounts), &scores[0],
        out, out,
    )
    if out != NULL:
        job.hessians += scores.shape[0]
    if len(queries.order) != scores.shape[0]:
        raise ValueError("The queries need a score for each row.")
    n_threads = threads_for(50.0 * scores.shape[0], n_threads)
    cdef double[:, ::1] memory = np.empty((n_threads, N_ARRAYS * queries.longest + 8))
    totals = np.zeros(len(queries.starts) - 1)
    cdef double[::1] totals_out = totals
    cdef Py_ssize_t index
    for index in prange(
        totals_out.shape[0], nogil=True, schedule="guided", num_threads=n_threads
    ):
        if use_avx2():
            run_avx2(&job, index, &memory[threadid(), 0], &totals_out[index])
        else:
            run_baseline(&job, index, &memory[threadid(), 0], &totals_out[index])
    return totals


def derivatives(queries, scores, bint by_ndcg, int n_threads):
    """Return (2, n_rows) gradients and Hessians, which the rows' weights must still multiply."""
    result = np.empty((2, len(scores)))
    run(LAMBDAS if by_ndcg else PAIRS, queries, scores, result, n_threads)
    return result


def pair_losses(queries, scores, int n_threads):
    """Return each query's pairwise loss, which its mean weight must still multiply."""
    return run(PAIR_LOSS, queries, scores, None, n_threads)


def ndcg(queries, scores, int n_threads):
    """Return each query's NDCG, which is 0 if it has no relevant row."""
    return run(NDCG, queries, scores, None, n_threads)
