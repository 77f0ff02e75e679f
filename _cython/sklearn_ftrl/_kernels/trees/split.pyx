"""The best split of a node, over all features.

Threads take disjoint slots, and scan those whose ceiling could still beat the best score so
far. Scores within a relative 1e-12 of the best are tied; the lowest feature wins, then the
lowest bucket, then missing left. Only the winner is scanned again to find its bucket.
"""

import numpy as np

from cython.parallel cimport prange
from libc.float cimport DBL_MAX
from libc.math cimport INFINITY, fabs
from libc.string cimport memcpy, memset

from sklearn_ftrl._kernels.base.arrays cimport (
    Span, count_less, data_of, largest, share_start, threads_for,
)
from sklearn_ftrl._kernels.trees.binning cimport BinTable, missing_bin
from sklearn_ftrl._kernels.trees.ceiling cimport (
    Steps, Survey, dense_ceiling, indicator_ceilings, listed_ceiling, steps_of, survey_run,
)
from sklearn_ftrl._kernels.trees.cells cimport Format, subtract_cell
from sklearn_ftrl._kernels.trees.histogram cimport subtract_share, tidy_list
from sklearn_ftrl._kernels.base.runtime cimport (
    avx2_void, avx512_void, baseline_void, use_avx2, use_avx512,
)
from sklearn_ftrl._kernels.trees.sampling cimport shuffled, subkey
from sklearn_ftrl._kernels.trees.scan cimport (
    find_run, form_sides, gather_dense, gather_listed, has_missing, score_candidates,
)


cdef enum:
    # Besides its cells, a slot costs a search as much as this many.
    SLOT_COST = 32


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


cdef double draw_for(const Eligible* eligible, Py_ssize_t slot) noexcept nogil:
    """Return where among a slot's candidates, from 0 to 1, a random threshold lies, or else -1."""
    if not eligible.draws_thresholds:
        return -1
    return (subkey(~eligible.key, eligible.rank[slot]) >> 11) * 2.0**-53


cdef void gather(Scan* scan, const Sums* sums, Py_ssize_t slot) noexcept nogil:
    """List the occupied buckets of any slot."""
    cdef Py_ssize_t start
    scan.total = sums.total
    if slot < scan.table.n_dense:
        gather_dense(scan, sums, slot)
    else:
        start = count_less(sums.listed_cells, sums.n_listed, scan.table.first_cell[slot])
        gather_listed(scan, sums, slot, find_run(scan.table, sums, slot, start))


cdef void enter(Worker* worker, Py_ssize_t slot, double score) noexcept nogil:
    if score > -INFINITY and score >= tie_floor(worker.best):
        worker.slot_scores[slot], worker.earlier_contender[slot] = score, worker.last_contender
        worker.last_contender, worker.best = slot, max(worker.best, score)


cdef Py_ssize_t winner(const Worker* workers, int n_workers) noexcept nogil:
    """Return the slot of the lowest feature that ties for the best score, or -1."""
    cdef const int32_t* feature = workers.scan.table.feature
    cdef Py_ssize_t index, slot, first = -1
    cdef double best = -INFINITY
    for index in range(n_workers):
        best = max(best, workers[index].best)
    for index in range(n_workers):
        slot = workers[index].last_contender
        while slot >= 0:
            if workers.slot_scores[slot] >= tie_floor(best):
                first = slot if first < 0 or feature[slot] < feature[first] else first
            slot = workers.earlier_contender[slot]
    return first


cdef inline double best_score(Scan* scan, double draw) noexcept nogil:
    cdef double best = -INFINITY
    cdef Span span
    cdef int missing_left
    for missing_left in range(not has_missing(scan), 2):
        span = score_candidates(scan, missing_left, draw)
        best = max(best, largest(scan.scores[missing_left] + span.start, span.stop - span.start))
    return best


cdef struct Share:
    Sums* sums
    const Eligible* eligible
    Span dense_slots
    Span listed


cdef inline bint has_chance(const Worker* worker, double ceiling) noexcept nogil:
    return ceiling > -INFINITY and ceiling >= worker.best


cdef inline void scan_dense(Worker* worker, Share share, Py_ssize_t slot) noexcept nogil:
    is_eligible(share.eligible, &worker.scan, slot)
    gather_dense(&worker.scan, share.sums, slot)
    enter(worker, slot, best_score(&worker.scan, draw_for(share.eligible, slot)))


cdef inline void search_dense(Worker* worker, Share share, Steps steps) noexcept nogil:
    cdef Scan* scan = &worker.scan
    # A slot's ceiling is stored in the place of its score, until it is scanned.
    cdef double* ceilings = worker.slot_scores
    cdef const Eligible* eligible = share.eligible
    cdef Py_ssize_t first = share.dense_slots.start, stop = share.dense_slots.stop
    cdef Py_ssize_t likeliest = first, slot = first, run_stop
    cdef bint has_runs = scan.objective.format.n_words == 1 and not eligible.draws_thresholds
    cdef bint takes_all = eligible.rank == NULL and eligible.is_allowed == NULL
    while slot < stop:
        run_stop = min(worker.indicator_stops[slot], stop) if has_runs else slot
        if run_stop > slot:
            indicator_ceilings(scan, steps, share.sums, Span(slot, run_stop), ceilings)
            while slot < run_stop and not takes_all:
                if not is_eligible(eligible, scan, slot):
                    ceilings[slot] = -INFINITY
                slot += 1
            slot = run_stop
            continue
        ceilings[slot] = -INFINITY
        if is_eligible(eligible, scan, slot):
            # Scoring one threshold costs less than a ceiling over all of them.
            ceilings[slot] = INFINITY if eligible.draws_thresholds else dense_ceiling(
                scan, steps, share.sums, slot
            )
        slot += 1
    cdef double highest = largest(ceilings + first, stop - first)
    if highest == -INFINITY:
        return
    while ceilings[likeliest] < highest:
        likeliest += 1
    # Scan the slot of the highest ceiling first: its score rules most others out.
    scan_dense(worker, share, likeliest)
    cdef double least = max(worker.best, -DBL_MAX)
    for slot in range(first, stop):
        if ceilings[slot] >= least and slot != likeliest:
            scan_dense(worker, share, slot)
            least = max(worker.best, -DBL_MAX)


cdef inline void search_listed(Worker* worker, Share share, Steps steps) noexcept nogil:
    cdef Scan* scan = &worker.scan
    cdef Sums* sums = share.sums
    cdef Py_ssize_t slot, n_words = scan.objective.format.n_words
    cdef Span run = Span(0, share.listed.start)
    cdef Survey survey
    while run.stop < share.listed.stop:
        slot = scan.table.slot_of_cell[sums.listed_cells[run.stop]]
        survey = survey_run(scan, sums, slot, run.stop)
        run = survey.run
        if survey.hessian * (1 + 1e-9) < scan.objective.min_node_weight:
            # Too little Hessian to split here, and so in every node below.
            memset(
                sums.listed_words + run.start * n_words, 0,
                (run.stop - run.start) * n_words * sizeof(int64_t),
            )
            worker.n_emptied += run.stop - run.start
        elif is_eligible(share.eligible, scan, slot) and has_chance(
            worker, listed_ceiling(scan, steps, sums, slot, survey, worker.best)
        ):
            gather_listed(scan, sums, slot, run)
            enter(worker, slot, best_score(scan, draw_for(share.eligible, slot)))


cdef inline void search_share(Worker* worker, Share share, bint has_avx2) noexcept nogil:
    cdef Steps steps = steps_of(worker.scan.objective, has_avx2)
    search_dense(worker, share, steps)
    search_listed(worker, share, steps)


cdef avx512_void search_avx512(Worker* worker, Share share) noexcept nogil:
    search_share(worker, share, True)


cdef avx2_void search_avx2(Worker* worker, Share share) noexcept nogil:
    search_share(worker, share, True)


cdef baseline_void search_baseline(Worker* worker, Share share) noexcept nogil:
    search_share(worker, share, False)


cdef Py_ssize_t slot_boundary(
    const BinTable* table, Py_ssize_t share, Py_ssize_t n_shares
) noexcept nogil:
    """Return the dense slot at which a share of their cost begins."""
    cdef Py_ssize_t middle, low = 0, high = table.n_dense
    cdef Py_ssize_t cost = share_start(table.first_cell[high] + SLOT_COST * high, share, n_shares)
    while low < high:
        middle = (low + high) // 2
        if table.first_cell[middle] + SLOT_COST * middle < cost:
            low = middle + 1
        else:
            high = middle
    return low


cdef int64_t cell_boundary(
    const BinTable* table, const Sums* sums, Py_ssize_t share, Py_ssize_t n_shares
) noexcept nogil:
    """Return the first cell of the slot in which a share of the list begins."""
    cdef Py_ssize_t position = share_start(sums.n_listed, share, n_shares)
    if share == 0:
        return 0
    if position == sums.n_listed:
        return table.first_cell[table.n_slots]
    return table.first_cell[table.slot_of_cell[sums.listed_cells[position]]]


cdef void search_slots(
    SplitFinder finder, Search* searches, Py_ssize_t n_searches, bint subtracts, Py_ssize_t thread,
    Py_ssize_t n_threads,
) noexcept nogil:
    """Do one thread's part. It has the same slots in both siblings, so it waits for no other."""
    cdef const BinTable* table = &finder.bins.table
    cdef Span dense = Span(
        slot_boundary(table, thread, n_threads), slot_boundary(table, thread + 1, n_threads)
    )
    cdef Sums* sums = searches[n_searches - 1].sums
    cdef int64_t first_cell = cell_boundary(table, sums, thread, n_threads)
    cdef int64_t stop_cell = cell_boundary(table, sums, thread + 1, n_threads)
    cdef Py_ssize_t index, n_emptied = 0
    cdef Worker* worker
    cdef Share share
    for index in range(n_searches):
        sums, worker = searches[index].sums, &finder.workers[index * finder.n_threads + thread]
        share = Share(sums, &searches[index].eligible, dense, Span(
            count_less(sums.listed_cells, sums.n_listed, first_cell),
            count_less(sums.listed_cells, sums.n_listed, stop_cell),
        ))
        worker.best, worker.last_contender, worker.n_emptied = -INFINITY, -1, n_emptied
        worker.scan.total, worker.scan.bounds = sums.total, searches[index].bounds
        if subtracts and index == 0:
            n_emptied = subtract_share(
                searches[1].sums, sums,
                Span(table.first_cell[dense.start], table.first_cell[dense.stop]), share.listed,
                &finder.objective.format,
            )
        if searches[index].is_wanted and use_avx512():
            search_avx512(worker, share)
        elif searches[index].is_wanted and use_avx2():
            search_avx2(worker, share)
        elif searches[index].is_wanted:
            search_baseline(worker, share)


cdef class SplitFinder:
    """Workspaces for scans over the given bins, in cells of the given width."""

    def __init__(self, Bins bins, CellFormat cell_format, options, int n_threads):
        cdef Py_ssize_t size = bins.table.max_cells + 1, n_words = cell_format.format.n_words
        cdef Py_ssize_t n_outputs = cell_format.format.n_outputs
        cdef Scan* scan
        self.bins, self.n_threads, self.arrays = bins, n_threads, []
        self.objective = Objective(
            format=cell_format.format,
            l1=options.l1,
            l2=options.l2,
            min_node_weight=options.min_node_weight,
            min_count=options.min_samples_leaf,
            learning_rate=options.learning_rate,
        )
        self.cell_format = cell_format
        self.workers = <Worker*>self.allocate(2 * n_threads * sizeof(Worker) // 8)
        cdef Py_ssize_t* stops = <Py_ssize_t*>self.allocate(bins.table.n_dense + 1)
        cdef Py_ssize_t slot
        stops[bins.table.n_dense] = bins.table.n_dense
        for slot in reversed(range(bins.table.n_dense)):
            stops[slot] = stops[slot + 1] if missing_bin(&bins.table, slot) == 2 else slot
        for index in range(n_threads):
            self.workers[index].indicator_stops = stops
            scan = &self.workers[index].scan
            scan.objective, scan.table = &self.objective, &bins.table
            scan.buckets = <int32_t*>self.allocate(size)
            scan.prefix = <int64_t*>self.allocate(size * n_words)
            scan.lane = <int64_t*>self.allocate(size)
            scan.running_gradients = <int32_t*>self.allocate(size)
            scan.running_hessians = <int32_t*>self.allocate(size)
            scan.missing = <int64_t*>self.allocate(3 * n_words)
            scan.left, scan.right = scan.missing + n_words, scan.missing + 2 * n_words
            scan.steps = <double*>self.allocate(2 * n_outputs)
            scan.factor = <double*>self.allocate(n_outputs**2 * cell_format.format.is_full)
            for side in range(2):
                scan.scores[side] = <double*>self.allocate(size)
                self.workers[index].layer_scores[side] = <double*>self.allocate(size)
            # Siblings take turns, so they can share a thread's workspace.
            self.workers[n_threads + index] = self.workers[index]
        for index in range(2 * n_threads):
            if index % n_threads == 0:
                slot_scores = <double*>self.allocate(bins.table.n_slots)
                earlier_contender = <Py_ssize_t*>self.allocate(bins.table.n_slots)
            self.workers[index].slot_scores = slot_scores
            self.workers[index].earlier_contender = earlier_contender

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

    cdef Choice choice(
        self, Py_ssize_t slot, Py_ssize_t bucket, bint missing_left, double score
    ) noexcept nogil:
        cdef const BinTable* table = &self.bins.table
        return Choice(
            table.feature[slot], <int32_t>bucket, missing_left,
            table.upper_edge[table.first_cell[slot] + bucket], score,
        )

    cdef void find(self, Search* searches, Py_ssize_t n_searches, bint subtracts) noexcept nogil:
        """Find the best valid split of one node or of two siblings.

        With `subtracts`, the second holds its parent's sums, and the first's are subtracted.
        """
        cdef const BinTable* table = &self.bins.table
        cdef const Format* format = &self.objective.format
        cdef Sums* last = searches[n_searches - 1].sums
        cdef Py_ssize_t index, thread, n_cells = table.first_cell[table.n_dense] + last.n_listed
        cdef int n = threads_for(4.0 * n_cells * format.n_words * n_searches, self.n_threads)
        cdef Worker* workers
        if subtracts:
            subtract_cell(last.total, searches[0].sums.total, format.n_words, last.total)
        if n == 1:
            search_slots(self, searches, n_searches, subtracts, 0, 1)
        else:
            for thread in prange(n, schedule="static", num_threads=n):
                search_slots(self, searches, n_searches, subtracts, thread, n)
        for index in range(n_searches):
            workers = self.workers + index * self.n_threads
            searches[index].choice = locate(self, workers, &searches[index], winner(workers, n))
            for thread in range(n):
                searches[index].sums.n_emptied += workers[thread].n_emptied
            tidy_list(searches[index].sums, format)

    cdef void sum_left(self, const Sums* sums, Choice choice, int64_t* out) noexcept nogil:
        """Write the sums of a node's rows that a split sends left."""
        cdef Scan* scan = &self.workers[0].scan
        cdef Py_ssize_t bucket, slot = scan.table.slot_of_feature[choice.feature]
        cdef const int64_t* cells = (
            sums.dense + scan.table.first_cell[min(slot, scan.table.n_dense)]
        )
        cdef int64_t word
        if slot < scan.table.n_dense and sums.n_words == 1:
            word = choice.missing_left * cells[missing_bin(scan.table, slot)]
            for bucket in range(choice.bucket + 1):
                word += cells[bucket]
            out[0] = word
            return
        gather(scan, sums, slot)
        form_sides(
            scan, count_less(scan.buckets + 1, scan.n_occupied, choice.bucket + 1),
            choice.missing_left,
        )
        memcpy(out, scan.left, self.objective.format.n_words * sizeof(int64_t))


cdef Choice locate(
    SplitFinder finder, Worker* worker, const Search* search, Py_ssize_t slot
) noexcept nogil:
    """Return the first candidate of the winning slot that ties with its best."""
    cdef Scan* scan = &worker.scan
    cdef Choice choice = Choice(-1, 0, True, 0, 0)
    cdef Py_ssize_t i
    cdef int missing_left
    cdef Span span
    if slot < 0:
        return choice
    cdef double floor = tie_floor(worker.slot_scores[slot])
    is_eligible(&search.eligible, scan, slot)
    gather(scan, search.sums, slot)
    for missing_left in range(not has_missing(scan), 2):
        span = score_candidates(scan, missing_left, draw_for(&search.eligible, slot))
        for i in range(span.start, span.stop):
            if scan.scores[missing_left][i] >= floor:
                if choice.feature < 0 or scan.buckets[i] <= choice.bucket:
                    choice = finder.choice(
                        slot, scan.buckets[i], missing_left, scan.scores[missing_left][i]
                    )
                break
    return choice
