"""The gain scan of one feature in one node.

`gather_*` lists the occupied buckets with their running sums. Candidate i sends the first
i of them left, and the missing rows to one side or the other::

    buckets    3    7    9            missing left:   L = prefix[i] + missing
    prefix  0  a  a+b  a+b+c          missing right:  L = prefix[i]

`score_candidates` then gives each the score of L plus that of total - L. Hessians and
counts only grow along the prefix, so the *sound* candidates, whose sides both meet the
least Hessian and count, form one range. The loop over it needs no test and vectorises.
"""

from libc.math cimport INFINITY, fabs
from libc.stdint cimport int32_t, int64_t
from libc.string cimport memcpy, memset

from sklearn_ftrl._kernels.base.arrays cimport Span, add_words
from sklearn_ftrl._kernels.trees.binning cimport BinTable, missing_bin
from sklearn_ftrl._kernels.trees.cells cimport (
    Format, is_occupied, packed_gradient, packed_hessian,
    subtract_cell,
)
from sklearn_ftrl._kernels.trees.gain cimport (
    Bounds, Objective, flat_curvature, has_count, has_weight, is_bounded, solve_side,
)
from sklearn_ftrl._kernels.trees.histogram cimport Sums


cdef struct Scan:
    # One thread's workspace.
    const Objective* objective
    const BinTable* table
    const int64_t* total
    Bounds bounds
    int direction  # The feature's monotonic constraint.
    Py_ssize_t n_occupied
    int32_t* buckets  # (max_cells + 1,), from index 1
    int64_t* prefix  # (max_cells + 1, n_words)
    int64_t* lane  # (max_cells + 1,)
    int32_t* running_gradients  # This and the next serve ceilings: (max_cells + 9,), from 0
    int32_t* running_hessians
    int64_t* missing  # This and the next two: (n_words,)
    int64_t* left
    int64_t* right
    double* scores[2]  # (max_cells + 1,) for missing right and missing left
    double* steps  # (2, n_outputs)
    double* factor  # (n_outputs, n_outputs) for a full Hessian


cdef inline void append_bucket(
    Scan* scan, Py_ssize_t bucket, const int64_t* cell, Py_ssize_t n_words
) noexcept nogil:
    cdef int64_t* previous = scan.prefix + scan.n_occupied * n_words
    cdef Py_ssize_t word
    if is_occupied(&scan.objective.format, cell):
        scan.n_occupied += 1
        scan.buckets[scan.n_occupied] = <int32_t>bucket
        for word in range(n_words):
            previous[n_words + word] = previous[word] + cell[word]


cdef inline void gather_dense(Scan* scan, const Sums* sums, Py_ssize_t slot) noexcept nogil:
    cdef Py_ssize_t bucket, size = 0, n_words = scan.objective.format.n_words
    cdef Py_ssize_t n_buckets = missing_bin(scan.table, slot)
    cdef const int64_t* cells = sums.dense + scan.table.first_cell[slot] * n_words
    cdef int64_t* prefix = scan.prefix
    cdef int32_t* buckets = scan.buckets
    cdef int64_t running = 0
    memcpy(scan.missing, cells + n_buckets * n_words, n_words * sizeof(int64_t))
    scan.n_occupied = 0
    if n_words > 1:
        for bucket in range(n_buckets):
            append_bucket(scan, bucket, cells + bucket * n_words, n_words)
        return
    # Most cells of a small node are empty, and a test for each would be mispredicted.
    for bucket in range(n_buckets):
        running += cells[bucket]
        prefix[size + 1], buckets[size + 1] = running, <int32_t>bucket
        size += cells[bucket] != 0
    scan.n_occupied = size


cdef inline Span find_run(
    const BinTable* table, const Sums* sums, Py_ssize_t slot, Py_ssize_t start
) noexcept nogil:
    """Return the part of the list that belongs to `slot` and begins at `start`."""
    cdef Py_ssize_t stop = start
    cdef int64_t limit = table.first_cell[slot + 1]
    while stop < sums.n_listed and sums.listed_cells[stop] < limit:
        stop += 1
    return Span(start, stop)


cdef inline void gather_listed(
    Scan* scan, const Sums* sums, Py_ssize_t slot, Span run
) noexcept nogil:
    cdef Py_ssize_t i, bucket, n_words = scan.objective.format.n_words
    cdef Py_ssize_t n_buckets = missing_bin(scan.table, slot)
    cdef Py_ssize_t zero_bin = scan.table.zero_bin[slot]
    cdef int64_t* zeros = scan.left
    memcpy(zeros, sums.total, n_words * sizeof(int64_t))
    for i in range(run.start, run.stop):
        subtract_cell(zeros, sums.listed_words + i * n_words, n_words, zeros)
    memset(scan.missing, 0, n_words * sizeof(int64_t))
    scan.n_occupied = 0
    for i in range(run.start, run.stop):
        bucket = sums.listed_cells[i] - scan.table.first_cell[slot]
        if zero_bin < bucket:
            append_bucket(scan, zero_bin, zeros, n_words)
            zero_bin = n_buckets + 1
        if bucket == n_buckets:
            add_words(scan.missing, sums.listed_words + i * n_words, n_words)
        else:
            append_bucket(scan, bucket, sums.listed_words + i * n_words, n_words)
    if zero_bin == n_buckets:
        add_words(scan.missing, zeros, n_words)
    elif zero_bin < n_buckets:
        append_bucket(scan, zero_bin, zeros, n_words)


cdef inline bint has_missing(const Scan* scan) noexcept nogil:
    return is_occupied(&scan.objective.format, scan.missing)


cdef inline void form_sides(Scan* scan, Py_ssize_t candidate, bint missing_left) noexcept nogil:
    cdef Py_ssize_t word, n_words = scan.objective.format.n_words
    for word in range(n_words):
        scan.left[word] = (
            scan.prefix[candidate * n_words + word] + missing_left * scan.missing[word]
        )
        scan.right[word] = scan.total[word] - scan.left[word]


cdef inline bint is_sound(
    Scan* scan, Py_ssize_t candidate, bint missing_left, const int64_t* side
) noexcept nogil:
    form_sides(scan, candidate, missing_left)
    return has_weight(scan.objective, side) and has_count(scan.objective, side)


cdef inline Py_ssize_t find_change(
    Scan* scan, Span span, bint missing_left, const int64_t* side, bint before
) noexcept nogil:
    """Return the first candidate at which `is_sound` for a side differs from `before`."""
    # In large nodes the change is at one end, which is therefore tried first.
    cdef Py_ssize_t probe = span.stop - 1 if before else span.start
    while span.start < span.stop:
        if is_sound(scan, probe, missing_left, side) == before:
            span.start = probe + 1
        else:
            span.stop = probe
        probe = (span.start + span.stop) // 2
    return span.start


cdef inline Span sound_range(Scan* scan, bint missing_left) noexcept nogil:
    cdef Span span = Span(1, scan.n_occupied + (has_missing(scan) and not missing_left))
    span.start = find_change(scan, span, missing_left, scan.left, False)
    span.stop = find_change(scan, span, missing_left, scan.right, True)
    return span


cdef inline double score_pair(
    double left_g, double left_h, double right_g, double right_h, double l1, double l2,
    bint is_plain,
) noexcept nogil:
    """Add two scores over a common denominator, which saves one of the slow divisions."""
    left_h, right_h = left_h + l2, right_h + l2
    if not is_plain:
        left_g = max(fabs(left_g) - l1, 0.0) if left_h > flat_curvature() else 0.0
        right_g = max(fabs(right_g) - l1, 0.0) if right_h > flat_curvature() else 0.0
        left_h, right_h = max(left_h, flat_curvature()), max(right_h, flat_curvature())
    return (left_g * left_g * right_h + right_g * right_g * left_h) / (left_h * right_h)


cdef inline void add_packed_scores(
    Scan* scan, Py_ssize_t output, Span span, bint missing_left, bint is_plain
) noexcept nogil:
    cdef const Format* format = &scan.objective.format
    cdef double g_unit = format.gradient_unit[output], h_unit = format.hessian_unit
    cdef double l1 = scan.objective.l1, l2 = scan.objective.l2
    cdef int64_t left, right, total = scan.total[output]
    cdef int64_t missing = missing_left * scan.missing[output]
    cdef double* scores = scan.scores[missing_left]
    cdef int64_t* lane = scan.prefix
    cdef Py_ssize_t i, n_words = format.n_words
    if n_words > 1:
        lane = scan.lane
        for i in range(span.start, span.stop):
            lane[i] = scan.prefix[i * n_words + output]
    for i in range(span.start, span.stop):
        left = lane[i] + missing
        right = total - left
        scores[i] += score_pair(
            packed_gradient(left) * g_unit, packed_hessian(left) * h_unit,
            packed_gradient(right) * g_unit, packed_hessian(right) * h_unit, l1, l2, is_plain,
        )


cdef inline void add_wide_scores(
    Scan* scan, Py_ssize_t output, Span span, bint missing_left
) noexcept nogil:
    cdef const Format* format = &scan.objective.format
    cdef double g_unit = format.gradient_unit[output], h_unit = format.hessian_unit
    cdef const int64_t* total = scan.total + 2 * output
    cdef const int64_t* missing = scan.missing + 2 * output
    cdef const int64_t* prefix = scan.prefix + 2 * output
    cdef int64_t g, h
    cdef Py_ssize_t i
    for i in range(span.start, span.stop):
        g = prefix[i * format.n_words] + missing_left * missing[0]
        h = prefix[i * format.n_words + 1] + missing_left * missing[1]
        scan.scores[missing_left][i] += score_pair(
            g * g_unit, h * h_unit, (total[0] - g) * g_unit, (total[1] - h) * h_unit,
            scan.objective.l1, scan.objective.l2, False,
        )


cdef inline double score_sides(Scan* scan, Py_ssize_t candidate, bint missing_left) noexcept nogil:
    """Score any one candidate; minus infinity if it breaks a monotonic constraint."""
    cdef double* right_steps = scan.steps + scan.objective.format.n_outputs
    form_sides(scan, candidate, missing_left)
    cdef double score = (
        solve_side(scan.objective, scan.left, scan.bounds, scan.steps, scan.factor)
        + solve_side(scan.objective, scan.right, scan.bounds, right_steps, scan.factor)
    )
    return -INFINITY if scan.direction * (right_steps[0] - scan.steps[0]) < 0 else score


cdef inline Span score_candidates(Scan* scan, bint missing_left, double draw) noexcept nogil:
    """Fill ``scan.scores[missing_left]`` over the range of sound candidates; return that.

    A `draw` from 0 to 1 narrows the range to the one candidate that lies so far along it.
    """
    cdef const Format* format = &scan.objective.format
    cdef Span span = sound_range(scan, missing_left)
    cdef Py_ssize_t i
    if draw >= 0 and span.start < span.stop:
        span.start += <Py_ssize_t>(draw * (span.stop - span.start))
        span.stop = span.start + 1
    if format.is_full or scan.direction != 0 or is_bounded(scan.bounds):
        for i in range(span.start, span.stop):
            scan.scores[missing_left][i] = score_sides(scan, i, missing_left)
    elif span.start < span.stop:
        memset(
            scan.scores[missing_left] + span.start, 0, (span.stop - span.start) * sizeof(double)
        )
        for i in range(format.n_outputs):
            if format.is_packed and scan.objective.l1 == 0 and scan.objective.l2 > flat_curvature():
                add_packed_scores(scan, i, span, missing_left, True)
            elif format.is_packed:
                add_packed_scores(scan, i, span, missing_left, False)
            else:
                add_wide_scores(scan, i, span, missing_left)
    return span
