"""The best split of a node, over all features.

Threads scan disjoint slots for their best score alone. Scores within a relative 1e-12 of
the best are tied; the lowest feature wins, then the lowest bucket, then missing left. Only
the winner is scanned again to find its bucket.
"""

import numpy as np

from cython.parallel cimport prange
from libc.math cimport INFINITY, fabs
from libc.string cimport memcpy, memset

from sklearn_ftrl._kernels.arrays cimport (
    count_less, data_of, largest, share_start, threads_for,
)
from sklearn_ftrl._kernels.binning cimport BinTable
from sklearn_ftrl._kernels.cells cimport (
    Format, gradient_of, gradient_steps, hessian_steps,
)
from sklearn_ftrl._kernels.gain cimport flat_curvature
from sklearn_ftrl._kernels.partition cimport Span
from sklearn_ftrl._kernels.runtime cimport avx2_void, baseline_void, use_avx2
from sklearn_ftrl._kernels.sampling cimport shuffled
from sklearn_ftrl._kernels.scan cimport (
    find_run, form_sides, gather_dense, gather_listed, has_missing, score_candidates,
)


cdef double tie_floor(double best) noexcept nogil:
    """Return the lowest score that ties with `best`."""
    return best - 1e-12 * fabs(best)


cdef bint is_eligible(const Eligible* eligible, Scan* scan, Py_ssize_t slot) noexcept nogil:
    """Return whether a slot may be used, and tell the scan its monotonic constraint."""
    cdef Py_ssize_t feature = scan.table.feature[slot]
    scan.direction = eligible.directions[feature] if eligible.directions != NULL else 0
    if eligible.is_allowed != NULL and not eligible.is_allowed[feature]:
        return False
    if eligible.rank == NULL:
        return True
    return eligible.rank[slot] >= 0 and (
        eligible.n_drawn == eligible.n_ranked
        or shuffled(eligible.rank[slot], eligible.n_ranked, eligible.key)
        < <uint64_t>eligible.n_drawn
    )


cdef void gather(Scan* scan, const Sums* sums, Py_ssize_t slot) noexcept nogil:
    """List the occupied buckets of any slot."""
    cdef Py_ssize_t start
    scan.total = sums.total
    if slot < scan.table.n_dense:
        gather_dense(scan, sums, slot, True)
    else:
        start = count_less(sums.listed_cells, sums.n_listed, scan.table.first_cell[slot])
        gather_listed(scan, sums, slot, find_run(scan.table, sums, slot, start))


cdef inline double best_score(Scan* scan) noexcept nogil:
    cdef double best = -INFINITY
    cdef Span span
    cdef int missing_left
    for missing_left in range(not has_missing(scan), 2):
        span = score_candidates(scan, missing_left)
        best = max(best, largest(scan.scores[missing_left] + span.start, span.stop - span.start))
    return best


cdef struct Reach:
    # Of a run's listed cells: their Hessian, and the most that any split can score.
    double hessian
    double score


cdef inline Reach reach_of(
    const Objective* objective, const Sums* sums, Span run, bint is_single_word
) noexcept nogil:
    """Bound a sparse slot's score by integer sums alone, which spares most of them a scan.

    One side of any split holds listed cells only: a head or a tail of the run, perhaps
    with the last cell, which may be the missing one. The other side holds the rest.
    """
    cdef Format format = objective.format
    cdef Reach reach = Reach(0, 0)
    cdef Py_ssize_t i, output
    cdef int64_t step = 0, running, lowest, highest, hessian
    cdef double g, h, rest_g, least_h
    if is_single_word:
        format.n_outputs, format.n_words, format.is_packed = 1, 1, True
    least_h = objective.l2 + (objective.min_node_weight if format.n_outputs == 1 else 0)
    for output in range(format.n_outputs):
        running = lowest = highest = hessian = 0
        for i in range(run.start, run.stop):
            step = gradient_steps(&format, sums.listed_words + i * format.n_words, output)
            running += step
            lowest, highest = min(lowest, running), max(highest, running)
            hessian += hessian_steps(&format, sums.listed_words + i * format.n_words, output)
        g = (highest - lowest + fabs(<double>step)) * format.gradient_unit[output]
        h = (hessian_steps(&format, sums.total, output) - hessian) * format.hessian_unit
        rest_g = fabs(gradient_of(&format, sums.total, output)) + g
        reach.hessian += hessian * format.hessian_unit
        reach.score += (
            g * g / max(least_h, flat_curvature())
            + rest_g * rest_g / max(h + objective.l2, flat_curvature())
        )
    reach.score = INFINITY if format.is_full else reach.score * (1 + 1e-9)
    return reach


cdef struct Share:
    Sums* sums
    const Eligible* eligible
    Span dense_slots
    Span listed


cdef inline void search_share(SplitFinder finder, Worker* worker, Share share) noexcept nogil:
    cdef Scan* scan = &worker.scan
    cdef Sums* sums = share.sums
    cdef Py_ssize_t slot, n_words = scan.objective.format.n_words
    cdef Span run = Span(0, share.listed.start)
    cdef Reach reach
    for slot in range(share.dense_slots.start, share.dense_slots.stop):
        if is_eligible(share.eligible, scan, slot):
            gather_dense(scan, sums, slot, False)
            finder.enter(worker, slot, best_score(scan))
    while run.stop < share.listed.stop:
        slot = scan.table.slot_of_cell[sums.listed_cells[run.stop]]
        run = find_run(scan.table, sums, slot, run.stop)
        if n_words == 1:
            reach = reach_of(scan.objective, sums, run, True)
        else:
            reach = reach_of(scan.objective, sums, run, False)
        if reach.hessian * (1 + 1e-9) < scan.objective.min_node_weight:
            # Too light to split here, and so in every node below.
            memset(
                sums.listed_words + run.start * n_words, 0,
                (run.stop - run.start) * n_words * sizeof(int64_t),
            )
            worker.n_emptied += run.stop - run.start
        elif reach.score >= worker.best and is_eligible(share.eligible, scan, slot):
            gather_listed(scan, sums, slot, run)
            finder.enter(worker, slot, best_score(scan))


cdef avx2_void search_avx2(SplitFinder finder, Worker* worker, Share share) noexcept nogil:
    search_share(finder, worker, share)


cdef baseline_void search_baseline(
    SplitFinder finder, Worker* worker, Share share
) noexcept nogil:
    search_share(finder, worker, share)


cdef Py_ssize_t run_boundary(
    const BinTable* table, const Sums* sums, Py_ssize_t position
) noexcept nogil:
    """Move a position in the list back to where its slot begins."""
    if position == sums.n_listed:
        return position
    cdef Py_ssize_t slot = table.slot_of_cell[sums.listed_cells[position]]
    return count_less(sums.listed_cells, position, table.first_cell[slot])


cdef void search(
    SplitFinder finder, Sums* sums, Bounds bounds, const Eligible* eligible, Py_ssize_t index,
    Py_ssize_t n_shares,
) noexcept nogil:
    """Scan one thread's share of the dense slots and of the list."""
    cdef const BinTable* table = &finder.bins.table
    cdef Worker* worker = &finder.workers[index]
    cdef Share share = Share(
        sums,
        eligible,
        Span(
            share_start(table.n_dense, index, n_shares),
            share_start(table.n_dense, index + 1, n_shares),
        ),
        Span(
            run_boundary(table, sums, share_start(sums.n_listed, index, n_shares)),
            run_boundary(table, sums, share_start(sums.n_listed, index + 1, n_shares)),
        ),
    )
    worker.best, worker.last_contender, worker.n_emptied = -INFINITY, -1, 0
    worker.scan.total, worker.scan.bounds = sums.total, bounds
    if use_avx2():
        search_avx2(finder, worker, share)
    else:
        search_baseline(finder, worker, share)


cdef class SplitFinder:
    """Workspaces for scans over the given bins, in cells of the given width."""

    def __init__(self, Bins bins, CellFormat cell_format, rules, int n_threads):
        cdef Py_ssize_t size = bins.table.max_cells + 1, n_words = cell_format.format.n_words
        cdef Py_ssize_t n_outputs = cell_format.format.n_outputs
        cdef Scan* scan
        self.bins, self.n_threads, self.arrays = bins, n_threads, []
        self.objective = Objective(
            format=cell_format.format,
            l1=rules.l1,
            l2=rules.l2,
            min_node_weight=rules.min_node_weight,
            min_count=rules.min_samples_leaf,
            learning_rate=rules.learning_rate,
        )
        self.cell_format = cell_format
        self.workers = <Worker*>self.allocate(n_threads * sizeof(Worker) // 8)
        self.slot_scores = <double*>self.allocate(bins.table.n_slots)
        self.earlier_contender = <Py_ssize_t*>self.allocate(bins.table.n_slots)
        for index in range(n_threads):
            scan = &self.workers[index].scan
            scan.objective, scan.table = &self.objective, &bins.table
            scan.buckets = <int32_t*>self.allocate(size)
            scan.prefix = <int64_t*>self.allocate(size * n_words)
            scan.lane = <int64_t*>self.allocate(size)
            scan.missing = <int64_t*>self.allocate(3 * n_words)
            scan.left, scan.right = scan.missing + n_words, scan.missing + 2 * n_words
            scan.steps = <double*>self.allocate(2 * n_outputs)
            scan.factor = <double*>self.allocate(n_outputs**2 * cell_format.format.is_full)
            for side in range(2):
                scan.scores[side] = <double*>self.allocate(size)
                self.workers[index].layer_scores[side] = <double*>self.allocate(size)

    def switch_to(self, Bins bins, CellFormat cell_format):
        """Take another format if these workspaces suit it; return whether they do."""
        if bins is not self.bins or cell_format.n_words != self.cell_format.n_words:
            return False
        self.cell_format, self.objective.format = cell_format, cell_format.format
        return True

    cdef void* allocate(self, Py_ssize_t n_items) except NULL:
        # Eight spare items keep threads off each other's cache lines.
        self.arrays.append(np.zeros(n_items + 8, dtype=np.int64))
        return data_of(self.arrays[len(self.arrays) - 1])

    cdef void enter(self, Worker* worker, Py_ssize_t slot, double score) noexcept nogil:
        if score > -INFINITY and score >= tie_floor(worker.best):
            self.slot_scores[slot], self.earlier_contender[slot] = score, worker.last_contender
            worker.last_contender, worker.best = slot, max(worker.best, score)

    cdef Py_ssize_t winner(self, int n_workers) noexcept nogil:
        """Return the slot of the lowest feature that ties for the best score, or -1."""
        cdef const int32_t* feature = self.bins.table.feature
        cdef Py_ssize_t index, slot, winner = -1
        cdef double best = -INFINITY
        for index in range(n_workers):
            best = max(best, self.workers[index].best)
        for index in range(n_workers):
            slot = self.workers[index].last_contender
            while slot >= 0:
                if self.slot_scores[slot] >= tie_floor(best):
                    winner = slot if winner < 0 or feature[slot] < feature[winner] else winner
                slot = self.earlier_contender[slot]
        return winner

    cdef Choice choice(
        self, Py_ssize_t slot, Py_ssize_t bucket, bint missing_left, double score
    ) noexcept nogil:
        cdef const BinTable* table = &self.bins.table
        return Choice(
            table.feature[slot], <int32_t>bucket, missing_left,
            table.upper_edge[table.first_cell[slot] + bucket], score,
        )

    cdef Choice find(
        self, Sums* sums, Bounds bounds, const Eligible* eligible, Py_ssize_t* n_emptied
    ) noexcept nogil:
        """Return a node's best valid split, and count the listed cells found useless."""
        cdef const BinTable* table = &self.bins.table
        cdef Py_ssize_t index, n_cells = table.first_cell[table.n_dense] + sums.n_listed
        cdef int n = threads_for(4.0 * n_cells * self.objective.format.n_words, self.n_threads)
        if n == 1:
            search(self, sums, bounds, eligible, 0, 1)
        else:
            for index in prange(n, schedule="static", num_threads=n):
                search(self, sums, bounds, eligible, index, n)
        for index in range(n):
            n_emptied[0] += self.workers[index].n_emptied
        return locate(self, sums, eligible, self.winner(n))

    cdef void sum_left(self, const Sums* sums, Choice choice, int64_t* out) noexcept nogil:
        """Write the sums of a node's rows that a split sends left."""
        cdef Scan* scan = &self.workers[0].scan
        gather(scan, sums, scan.table.slot_of_feature[choice.feature])
        form_sides(
            scan, count_less(scan.buckets + 1, scan.n_occupied, choice.bucket + 1),
            choice.missing_left,
        )
        memcpy(out, scan.left, self.objective.format.n_words * sizeof(int64_t))


cdef Choice locate(
    SplitFinder finder, const Sums* sums, const Eligible* eligible, Py_ssize_t slot
) noexcept nogil:
    """Return the first candidate of the winning slot that ties with its best."""
    cdef Scan* scan = &finder.workers[0].scan
    cdef Choice choice = Choice(-1, 0, True, 0, 0)
    cdef Py_ssize_t i
    cdef int missing_left
    cdef Span span
    if slot < 0:
        return choice
    cdef double floor = tie_floor(finder.slot_scores[slot])
    is_eligible(eligible, scan, slot)
    gather(scan, sums, slot)
    for missing_left in range(not has_missing(scan), 2):
        span = score_candidates(scan, missing_left)
        for i in range(span.start, span.stop):
            if scan.scores[missing_left][i] >= floor:
                if choice.feature < 0 or scan.buckets[i] <= choice.bucket:
                    choice = finder.choice(
                        slot, scan.buckets[i], missing_left, scan.scores[missing_left][i]
                    )
                break
    return choice
