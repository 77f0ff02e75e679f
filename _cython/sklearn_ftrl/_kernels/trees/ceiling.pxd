"""Cheap upper bounds on a feature's best score, which spare most features an exact scan.

A *ceiling* leaves out l1, count limits and monotonic constraints, which only lower scores.
It decides what is scanned and never what is chosen, so its rounding cannot reach a model.
"""

from libc.math cimport INFINITY, fabs
from libc.stdint cimport INT32_MAX, int32_t, int64_t

from sklearn_ftrl._kernels.base.arrays cimport Span
from sklearn_ftrl._kernels.trees.binning cimport missing_bin
from sklearn_ftrl._kernels.trees.cells cimport (
    Format, gradient_of, gradient_steps, hessian_steps, packed_gradient, packed_hessian,
)
from sklearn_ftrl._kernels.trees.gain cimport Objective, flat_curvature
from sklearn_ftrl._kernels.trees.histogram cimport Sums
from sklearn_ftrl._kernels.trees.scan cimport Scan


cdef extern from "ceiling.h" nogil:
    ctypedef struct Halves "halves":
        int32_t gradient
        int32_t hessian

    float highest_score(
        const int32_t* gradients, const int32_t* hessians, Py_ssize_t n, Halves start,
        Halves total, int32_t least, float l2,
    )
    void two_bucket_scores(
        const int64_t* cells, Py_ssize_t n, Halves total, int32_t least, float l2, double unit,
        double* out,
    )
    float highest_running_score(
        const int64_t* cells, Py_ssize_t n, int64_t start, Halves total, int32_t least, float l2
    )


cdef enum:
    FLOAT_LANES = 8

cdef struct Steps:
    # The objective's constants, in the units of one packed word.
    int32_t least_hessian
    float l2
    double score_unit
    bint has_avx2

cdef struct Survey:
    # Of a sparse slot in one node.
    Span run
    double hessian  # Of the listed cells.
    # If a cell is one word: their sum, and that of their gradients' magnitudes.
    int64_t word
    int64_t magnitude


cdef inline Steps steps_of(const Objective* objective, bint has_avx2) noexcept nogil:
    cdef double g_unit = objective.format.gradient_unit[0], h_unit = objective.format.hessian_unit
    # Capping l2 keeps floats in range, and only raises a ceiling. The factor covers rounding.
    return Steps(
        <int32_t>max(1.0, min(objective.min_node_weight / h_unit, <double>INT32_MAX)),
        <float>min(objective.l2 / h_unit, 1e15),
        g_unit / h_unit * g_unit * (1 + 2e-6),
        has_avx2,
    )


cdef inline Halves halves_of(int64_t word) noexcept nogil:
    return Halves(packed_gradient(word), packed_hessian(word))


cdef inline double to_ceiling(float best, Steps steps) noexcept nogil:
    # The constant covers scores so small that the exact scan rounds them coarsely.
    return -INFINITY if best < 0 else best * steps.score_unit + 1e-250


cdef inline double running_ceiling(
    Scan* scan, Steps steps, Py_ssize_t n, int64_t start, int64_t missing
) noexcept nogil:
    """Bound the splits whose left side is `start`, a running sum, and perhaps `missing`."""
    cdef Py_ssize_t i
    cdef int side
    cdef float best = -1
    cdef int32_t g = scan.running_gradients[n - 1], h = scan.running_hessians[n - 1]
    # Repeats of the last candidate fill the last vector.
    for i in range(FLOAT_LANES):
        scan.running_gradients[n + i] = g
    for i in range(FLOAT_LANES):
        scan.running_hessians[n + i] = h
    for side in range(1 + (missing != 0)):
        best = max(best, highest_score(
            scan.running_gradients, scan.running_hessians, (n + FLOAT_LANES - 1) & -FLOAT_LANES,
            halves_of(start + side * missing), halves_of(scan.total[0]), steps.least_hessian,
            steps.l2,
        ))
    return to_ceiling(best, steps)


cdef inline double dense_ceiling(
    Scan* scan, Steps steps, const Sums* sums, Py_ssize_t slot
) noexcept nogil:
    cdef Py_ssize_t i, n_buckets = missing_bin(scan.table, slot)
    cdef int32_t* gradients = scan.running_gradients
    cdef int32_t* hessians = scan.running_hessians
    cdef int64_t running = 0
    cdef const int64_t* cells = sums.dense + scan.table.first_cell[slot]
    cdef int64_t missing = cells[n_buckets]
    cdef Halves total = halves_of(scan.total[0])
    cdef float best = -1
    if scan.objective.format.n_words > 1:
        return INFINITY
    if steps.has_avx2:
        for i in range(1 + (missing != 0)):
            best = max(best, highest_running_score(
                cells, n_buckets, i * missing, total, steps.least_hessian, steps.l2
            ))
        return to_ceiling(best, steps)
    for i in range(n_buckets):
        running += cells[i]
        gradients[i + 1], hessians[i + 1] = packed_gradient(running), packed_hessian(running)
    return running_ceiling(scan, steps, n_buckets + 1, 0, missing)


cdef inline void indicator_ceilings(
    const Scan* scan, Steps steps, const Sums* sums, Span slots, double* ceilings
) noexcept nogil:
    """Bound adjacent slots of two buckets and one-word cells, several an instruction."""
    two_bucket_scores(
        sums.dense + scan.table.first_cell[slots.start], slots.stop - slots.start,
        halves_of(scan.total[0]), steps.least_hessian, steps.l2, steps.score_unit,
        ceilings + slots.start,
    )


cdef inline Survey survey_run(
    Scan* scan, const Sums* sums, Py_ssize_t slot, Py_ssize_t start
) noexcept nogil:
    """Find and sum a slot's listed cells."""
    cdef const Format* format = &scan.objective.format
    cdef const int32_t* cells = sums.listed_cells + start
    cdef const int64_t* words = sums.listed_words + start * format.n_words
    cdef Py_ssize_t n = 0, most = sums.n_listed - start, output
    cdef int64_t running = 0, magnitude = 0, limit = scan.table.first_cell[slot + 1]
    cdef double hessian = 0
    if format.n_words == 1:
        while n < most and cells[n] < limit:
            running += words[n]
            magnitude += max(packed_gradient(words[n]), -packed_gradient(words[n]))
            n += 1
        hessian = packed_hessian(running)
    else:
        while n < most and cells[n] < limit:
            for output in range(format.n_outputs):
                hessian += hessian_steps(format, words + n * format.n_words, output)
            n += 1
    return Survey(Span(start, start + n), hessian * format.hessian_unit, running, magnitude)


cdef inline double listed_ceiling(
    Scan* scan, Steps steps, const Sums* sums, Py_ssize_t slot, Survey survey, double best
) noexcept nogil:
    """Bound a sparse slot, loosely if that shows already that it cannot reach `best`."""
    if scan.objective.format.n_words > 1:
        return range_ceiling(scan.objective, sums, survey.run)
    # One side has only listed cells, and the other at least the rest of the Hessian.
    cdef double gradient = (survey.magnitude + fabs(packed_gradient(survey.word))) / 2
    cdef double rest = fabs(packed_gradient(scan.total[0])) + gradient
    cdef double own_h = <double>steps.least_hessian + steps.l2
    cdef double rest_h = max(own_h, <double>packed_hessian(scan.total[0] - survey.word) + steps.l2)
    if (gradient * gradient * rest_h + rest * rest * own_h) * steps.score_unit < (
        (best - 1e-250) * own_h * rest_h
    ):
        return -INFINITY
    cdef Span run = survey.run
    cdef Py_ssize_t i
    cdef int64_t running = 0
    for i in range(run.stop - run.start):
        running += sums.listed_words[run.start + i]
        scan.running_gradients[i + 1] = packed_gradient(running)
        scan.running_hessians[i + 1] = packed_hessian(running)
    cdef Py_ssize_t first_cell = scan.table.first_cell[slot]
    cdef bint lists_missing = sums.listed_cells[run.stop - 1] + 1 == scan.table.first_cell[slot + 1]
    cdef int64_t missing = lists_missing * sums.listed_words[run.stop - 1]
    cdef Py_ssize_t n = 1 + run.stop - run.start - lists_missing
    cdef double ceiling = running_ceiling(scan, steps, n, sums.total[0] - survey.word, missing)
    if sums.listed_cells[run.start] - first_cell < scan.table.zero_bin[slot]:
        # Some splits have the zeros on their right.
        ceiling = max(ceiling, running_ceiling(scan, steps, n, 0, missing))
    return ceiling


cdef inline double range_ceiling(
    const Objective* objective, const Sums* sums, Span run
) noexcept nogil:
    """Bound a run of any cells, loosely, by the range of its running gradients.

    One side of any split holds listed cells only: a head or a tail of the run, perhaps
    with the last cell, which may be the missing one. The other side holds the rest.
    """
    cdef const Format* format = &objective.format
    cdef Py_ssize_t i, output
    cdef int64_t step = 0, running, lowest, highest, hessian
    cdef double g, h, rest_g, ceiling = 0
    cdef double least_h = objective.l2 + (objective.min_node_weight if format.n_outputs == 1 else 0)
    if format.is_full:
        return INFINITY
    for output in range(format.n_outputs):
        running = lowest = highest = hessian = 0
        for i in range(run.start, run.stop):
            step = gradient_steps(format, sums.listed_words + i * format.n_words, output)
            running += step
            lowest, highest = min(lowest, running), max(highest, running)
            hessian += hessian_steps(format, sums.listed_words + i * format.n_words, output)
        g = (highest - lowest + fabs(<double>step)) * format.gradient_unit[output]
        h = (hessian_steps(format, sums.total, output) - hessian) * format.hessian_unit
        rest_g = fabs(gradient_of(format, sums.total, output)) + g
        ceiling += (
            g * g / max(least_h, flat_curvature())
            + rest_g * rest_g / max(h + objective.l2, flat_curvature())
        )
    return ceiling * (1 + 1e-9)
