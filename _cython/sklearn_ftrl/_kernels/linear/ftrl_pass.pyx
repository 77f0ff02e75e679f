"""One pass of FTRL-Proximal over rows: score each row, then learn from it.

A lane is one output of one setting of the parameters. A feature's cell holds z for every
lane and then n for every lane, and the last cell is the intercept's:

    cells[feature] = z z z z  n n n n

Weights are derived when needed, so with one lane a feature costs 16 bytes and one cache
miss. Rows are read two visits early, which hides that miss. One lane is vectorised along
the row's entries, and several lanes across the lanes. Both add up a score in the same
order, so a setting gives the same bits alone as beside others.

McMahan et al. (2013), "Ad click prediction: a view from the trenches".
"""

import numpy as np

from cython.parallel cimport prange
from libc.stdint cimport int32_t, uint8_t, uint32_t
from libc.string cimport memcpy

from sklearn_ftrl._kernels.base.arrays cimport data_of
from sklearn_ftrl._kernels.linear.ftrl_loss cimport (
    LOGISTIC, MULTILABEL, SOFTMAX, SQUARED, logistic_loss, multilabel_loss, poisson_loss,
    softmax_loss, squared_loss,
)
from sklearn_ftrl._kernels.linear.ftrl_rows cimport (
    Row, RowReader, Source, Table, prefetch_bounds, prefetch_bytes, prefetch_entries, read_row,
)
from sklearn_ftrl._kernels.linear.ftrl_update cimport (
    Rule, advance, clip, doubles_out, read_rule, weigh,
)
from sklearn_ftrl._kernels.base.runtime cimport (
    avx2_void, avx512_void, baseline_void, mix_bits, prefetch, use_avx2, use_avx512,
)


cdef extern from "ftrl_fours.h" nogil:
    ctypedef struct LaneRule "lane_rule":
        double inverse_rate, l1, ridge, initial_accumulator, shrinkage, limit

    ctypedef struct RowEntries "row_entries":
        Py_ssize_t n_entries
        const double* values
        double** cells
        double* z
        double* n
        double* weights
        double* roots

    void score_fours(LaneRule rule, RowEntries row, double** later_cells, double* sums_out)
    void advance_fours(LaneRule rule, RowEntries row, double** later_cells, double residual)


cdef extern from "spinlock.h" nogil:
    void acquire_lock(uint8_t* lock)
    void release_lock(uint8_t* lock)


cdef enum:
    # Partial sums in a score: one vector of doubles.
    N_SUMS = 4
    ROWS_AHEAD = 2
    # A power of two above ROWS_AHEAD.
    RING_SIZE = 4
    N_LOCKS = 1 << 14
    # The recent loss remembers about a twentieth of the rows so far, within these bounds.
    RECENT_SHARE = 20
    MIN_RECENT_ROWS = 2000
    MAX_RECENT_ROWS = 100000

cdef struct Model:
    double* cells
    const int32_t* places  # NULL if every feature has a cell, as always with one lane.
    double* intercept_cell
    const double* start_scores
    Rule rule
    Rule intercept_rule
    int loss
    Py_ssize_t n_outputs
    Py_ssize_t n_settings
    bint fits_intercept
    bint is_shared
    # NULL unless threads lock.
    uint8_t* locks

cdef struct Visits:
    const Py_ssize_t* rows
    const double* targets  # For several labels, (n_visits, n_outputs).
    const double* offsets  # (n_visits, n_outputs), or NULL.
    const double* weights
    const double* fresh_weights
    Py_ssize_t start
    Py_ssize_t stop

# One thread's memory.
cdef struct Scratch:
    Row ring[RING_SIZE]
    double** next_cell  # The first of a later row's cells that has not been fetched.
    double* spare_cell  # With one lane, entries of value 0 in this cell fill a row's last vector.
    # (n_entries, n_lanes)
    double* weights
    double* roots
    # (n_entries,), with one lane; (n_lanes,) with several.
    double* z
    double* n
    # (N_SUMS, n_lanes)
    double* sums
    # (n_lanes,)
    double* intercepts
    double* intercept_roots
    double* scores
    double* residuals
    double* losses
    # Laid out as in `learn`.
    double* tally
    double* fresh_tally
    double* recent_tally


cdef inline void fetch_ahead(Scratch* scratch, Py_ssize_t count) noexcept nogil:
    """Start to fetch some cells of a later row. Many at once would stall the processor."""
    cdef Py_ssize_t entry
    for entry in range(count):
        prefetch(scratch.next_cell[entry])
    scratch.next_cell += count


cdef inline LaneRule first_lane(Rule rule) noexcept nogil:
    return LaneRule(
        rule.inverse_rate[0], rule.l1[0], rule.ridge[0],
        rule.initial_accumulator, rule.shrinkage, rule.limit,
    )


cdef inline RowEntries padded(const Row* row, const Scratch* scratch) noexcept nogil:
    return RowEntries(
        (row.n_entries + N_SUMS - 1) & -N_SUMS, row.values, row.cells,
        scratch.z, scratch.n, scratch.weights, scratch.roots,
    )


cdef inline void sum_along_row(
    const Model* model, bint is_sqrt, RowEntries row, Scratch* scratch
) noexcept nogil:
    """Gather the row's cells, derive their weights and fill `scratch.sums`."""
    cdef Py_ssize_t entry, group
    cdef double[N_SUMS] sums = [0, 0, 0, 0]
    if is_sqrt and use_avx2():
        score_fours(first_lane(model.rule), row, scratch.next_cell, scratch.sums)
        scratch.next_cell += row.n_entries // 2
        return
    for entry in range(row.n_entries):
        row.z[entry], row.n[entry] = row.cells[entry][0], row.cells[entry][1]
    fetch_ahead(scratch, row.n_entries // 2)
    weigh(model.rule, is_sqrt, False, row.n_entries, row.z, row.n, row.weights, row.roots)
    for group in range(row.n_entries // N_SUMS):
        for entry in range(N_SUMS):
            sums[entry] += row.values[group * N_SUMS + entry] * row.weights[group * N_SUMS + entry]
    memcpy(scratch.sums, sums, sizeof(sums))


cdef inline void advance_along_row(
    const Model* model, bint is_sqrt, RowEntries row, Scratch* scratch
) noexcept nogil:
    cdef Py_ssize_t entry
    if is_sqrt and use_avx2():
        advance_fours(first_lane(model.rule), row, scratch.next_cell, scratch.residuals[0])
        scratch.next_cell += row.n_entries // 2
        return
    advance(
        model.rule, is_sqrt, False, row.n_entries, scratch.residuals[0], row.values,
        row.weights, row.roots, row.z, row.n,
    )
    for entry in range(row.n_entries):
        row.cells[entry][0], row.cells[entry][1] = row.z[entry], row.n[entry]


cdef inline void add_multiple(
    double factor, const double* terms, Py_ssize_t count, doubles_out sums
) noexcept nogil:
    cdef Py_ssize_t item
    for item in range(count):
        sums[item] += factor * terms[item]


cdef inline void sum_across_lanes(
    const Model* model, bint is_sqrt, Py_ssize_t n_lanes, const Row* row, Scratch* scratch
) noexcept nogil:
    cdef Py_ssize_t entry, lane
    cdef double* weights
    cdef double* sums
    for lane in range(N_SUMS * n_lanes):
        scratch.sums[lane] = 0
    for entry in range(row.n_entries):
        weights = scratch.weights + entry * n_lanes
        weigh(
            model.rule, is_sqrt, True, n_lanes, row.cells[entry],
            row.cells[entry] + n_lanes, weights, scratch.roots + entry * n_lanes,
        )
        sums = scratch.sums + (entry & (N_SUMS - 1)) * n_lanes
        add_multiple(row.values[entry], weights, n_lanes, sums)
        fetch_ahead(scratch, 1)


cdef inline void advance_cell(
    const Model* model, Rule rule, bint is_sqrt, Py_ssize_t n_lanes, double value,
    double* cell, double* weights, double* roots, Scratch* scratch,
) noexcept nogil:
    """Update every lane of one feature, given the weights and roots that scored the row."""
    cdef uint8_t* lock = NULL
    cdef size_t size = n_lanes * sizeof(double)
    cdef double* z = cell
    cdef double* n = cell + n_lanes
    if model.is_shared:
        if model.locks != NULL:
            lock = &model.locks[mix_bits(<size_t>cell) % N_LOCKS]
            acquire_lock(lock)
        # Another thread may have moved the cell since, and may do so now: work on a copy.
        z, n = <double*>memcpy(scratch.z, z, size), <double*>memcpy(scratch.n, n, size)
        weigh(rule, is_sqrt, True, n_lanes, z, n, weights, roots)
    advance(rule, is_sqrt, True, n_lanes, value, scratch.residuals, weights, roots, z, n)
    if model.is_shared:
        memcpy(cell, z, size)
        memcpy(cell + n_lanes, n, size)
        if lock != NULL:
            release_lock(lock)


cdef inline void score_row(
    const Model* model, bint is_sqrt, Py_ssize_t n_lanes, const Row* row, Scratch* scratch
) noexcept nogil:
    cdef Py_ssize_t lane
    cdef double total
    cdef const double* sums = scratch.sums
    weigh(
        model.intercept_rule, is_sqrt, True, n_lanes, model.intercept_cell,
        model.intercept_cell + n_lanes, scratch.intercepts, scratch.intercept_roots,
    )
    if n_lanes == 1:
        sum_along_row(model, is_sqrt, padded(row, scratch), scratch)
    else:
        sum_across_lanes(model, is_sqrt, n_lanes, row, scratch)
    for lane in range(n_lanes):
        total = (sums[lane] + sums[n_lanes + lane]) + (
            sums[2 * n_lanes + lane] + sums[3 * n_lanes + lane]
        )
        total += scratch.intercepts[lane] + model.start_scores[lane]
        scratch.scores[lane] = clip(total, model.rule.limit)


cdef inline void measure_loss(
    const Model* model, Py_ssize_t n_settings, Visits visits, Py_ssize_t visit, Scratch* scratch
) noexcept nogil:
    cdef double* scores = scratch.scores
    cdef double target = visits.targets[visit]
    cdef Py_ssize_t lane, first = visit * model.n_outputs
    for lane in range(model.n_outputs * n_settings if visits.offsets != NULL else 0):
        scores[lane] += visits.offsets[first + lane // n_settings]
    if model.loss == LOGISTIC:
        logistic_loss(target, n_settings, scores, scratch.residuals, scratch.losses)
    elif model.loss == SOFTMAX:
        softmax_loss(
            <Py_ssize_t>target, model.n_outputs, n_settings, scores,
            scratch.residuals, scratch.losses,
        )
    elif model.loss == MULTILABEL:
        multilabel_loss(
            visits.targets + first, model.n_outputs, n_settings, scores,
            scratch.residuals, scratch.losses,
        )
    elif model.loss == SQUARED:
        squared_loss(target, n_settings, scores, scratch.residuals, scratch.losses)
    else:
        poisson_loss(target, n_settings, scores, scratch.residuals, scratch.losses)


cdef inline void learn_row(
    const Model* model, bint is_sqrt, Py_ssize_t n_lanes, double row_weight, const Row* row,
    Scratch* scratch,
) noexcept nogil:
    cdef Py_ssize_t entry, lane
    for lane in range(n_lanes):
        scratch.residuals[lane] *= row_weight
    if n_lanes == 1 and model.locks == NULL:
        advance_along_row(model, is_sqrt, padded(row, scratch), scratch)
    else:
        for entry in range(row.n_entries):
            advance_cell(
                model, model.rule, is_sqrt, n_lanes, row.values[entry], row.cells[entry],
                scratch.weights + entry * n_lanes, scratch.roots + entry * n_lanes, scratch,
            )
    if model.fits_intercept:
        advance_cell(
            model, model.intercept_rule, is_sqrt, n_lanes, 1.0, model.intercept_cell,
            scratch.intercepts, scratch.intercept_roots, scratch,
        )


cdef inline void read_ahead(
    const Model* model, Py_ssize_t n_lanes, const Source* source, const Py_ssize_t* rows,
    Py_ssize_t visit, Py_ssize_t stop, Scratch* scratch,
) noexcept nogil:
    """Read one row, and prefetch for later ones: offsets first, then entries."""
    cdef Py_ssize_t entry, cell_bytes = 2 * n_lanes * sizeof(double)
    cdef Row* row = &scratch.ring[visit & (RING_SIZE - 1)]
    cdef Table table = Table(model.cells, 2 * n_lanes, NULL)
    if n_lanes > 1:
        table.places = model.places
    if visit >= stop:
        row.n_entries = 0
        return
    prefetch_bounds(source, rows[min(visit + 3 * ROWS_AHEAD, stop - 1)])
    prefetch_entries(source, rows[min(visit + ROWS_AHEAD, stop - 1)])
    read_row(source, rows[visit], table, row)
    for entry in range(N_SUMS if n_lanes == 1 else 0):
        row.values[row.n_entries + entry], row.cells[row.n_entries + entry] = 0, scratch.spare_cell
    if cell_bytes > 64 and source.index_size:
        for entry in range(row.n_entries):
            prefetch_bytes(<const char*>row.cells[entry] + 64, min(cell_bytes, 512) - 64)


cdef inline void add_to_tally(
    double weight, const double* losses, Py_ssize_t n_settings, double* tally
) noexcept nogil:
    if weight > 0:
        add_multiple(weight, losses, n_settings, tally)
        tally[n_settings] += weight


cdef inline void add_to_recent(
    double weight, const double* losses, Py_ssize_t n_settings, double* tally
) noexcept nogil:
    """Do as `add_to_tally` does, after fading the sums; a last entry counts the rows."""
    cdef Py_ssize_t item
    cdef double n_rows = tally[n_settings + 1]
    cdef double memory = min(max(n_rows / RECENT_SHARE, MIN_RECENT_ROWS), MAX_RECENT_ROWS)
    for item in range(n_settings + 1 if n_rows >= memory else 0):
        tally[item] *= 1 - 1 / memory
    add_to_tally(weight, losses, n_settings, tally)
    tally[n_settings + 1] += 1


cdef inline void visit_rows(
    const Model* model, bint is_sqrt, Py_ssize_t n_lanes, Py_ssize_t n_settings,
    const Source* source, Visits visits, Scratch* scratch,
) noexcept nogil:
    cdef Py_ssize_t visit
    cdef Row* row
    cdef Row* ahead
    for visit in range(visits.start - ROWS_AHEAD, visits.stop):
        read_ahead(
            model, n_lanes, source, visits.rows, visit + ROWS_AHEAD, visits.stop, scratch
        )
        if visit < visits.start:
            continue
        row = &scratch.ring[visit & (RING_SIZE - 1)]
        ahead = &scratch.ring[(visit + ROWS_AHEAD) & (RING_SIZE - 1)]
        scratch.next_cell = ahead.cells
        score_row(model, is_sqrt, n_lanes, row, scratch)
        measure_loss(model, n_settings, visits, visit, scratch)
        if visits.weights[visit] > 0:
            learn_row(model, is_sqrt, n_lanes, visits.weights[visit], row, scratch)
        if source.index_size:
            fetch_ahead(scratch, ahead.cells + ahead.n_entries - scratch.next_cell)
        add_to_tally(visits.weights[visit], scratch.losses, n_settings, scratch.tally)
        add_to_tally(
            visits.fresh_weights[visit], scratch.losses, n_settings, scratch.fresh_tally
        )
        if n_settings > 1 and visits.fresh_weights[visit] > 0:
            add_to_recent(
                visits.fresh_weights[visit], scratch.losses, n_settings, scratch.recent_tally
            )


cdef inline void specialise(
    Model model, Source source, Visits visits, Scratch scratch
) noexcept nogil:
    """Specialise the loop for the usual power and numbers of lanes."""
    cdef Py_ssize_t n_settings = model.n_settings, n_lanes = model.n_outputs * n_settings
    if model.rule.exponent == 0.5 and n_lanes == 1:
        visit_rows(&model, True, 1, 1, &source, visits, &scratch)
    elif model.rule.exponent == 0.5 and n_lanes % 4 == 0 and not model.is_shared:
        # The same number, in a form that shows the compiler that no lanes are left over.
        n_lanes = 4 * (<uint32_t>(n_lanes // 4 - 1) + <Py_ssize_t>1)
        visit_rows(&model, True, n_lanes, n_settings, &source, visits, &scratch)
    elif model.rule.exponent == 0.5:
        visit_rows(&model, True, n_lanes, n_settings, &source, visits, &scratch)
    else:
        visit_rows(&model, False, n_lanes, n_settings, &source, visits, &scratch)


cdef avx512_void visit_eight_lanes(
    Model model, Source source, Visits visits, Scratch scratch
) noexcept nogil:
    """Each half of a cell is one vector."""
    model.is_shared = False
    visit_rows(&model, True, 8, model.n_settings, &source, visits, &scratch)


cdef avx2_void visit_avx2(
    Model model, Source source, Visits visits, Scratch scratch
) noexcept nogil:
    specialise(model, source, visits, scratch)


cdef baseline_void visit_baseline(
    Model model, Source source, Visits visits, Scratch scratch
) noexcept nogil:
    specialise(model, source, visits, scratch)


cdef inline double* carve(double* memory, Py_ssize_t* used, Py_ssize_t size) noexcept nogil:
    """Take the next `size` doubles, in whole cache lines."""
    cdef double* piece = memory + used[0] if memory != NULL else NULL
    used[0] += (size + 7) // 8 * 8
    return piece


cdef Py_ssize_t lay_out(
    double* memory, Py_ssize_t row_length, Py_ssize_t n_lanes, Scratch* out
) noexcept nogil:
    """Divide `memory` among the scratch arrays; return how many doubles they need."""
    cdef Py_ssize_t slot, used = 0, n_entries = row_length + N_SUMS
    if memory != NULL:
        memory += -<size_t>memory % 64 // sizeof(double)
    for slot in range(RING_SIZE):
        out.ring[slot].values = carve(memory, &used, n_entries)
        out.ring[slot].cells = <double**>carve(memory, &used, n_entries)
    out.weights = carve(memory, &used, n_entries * n_lanes)
    out.roots = carve(memory, &used, n_entries * n_lanes)
    out.spare_cell = carve(memory, &used, 2)
    out.z = carve(memory, &used, max(n_entries, n_lanes))
    out.n = carve(memory, &used, max(n_entries, n_lanes))
    out.sums = carve(memory, &used, N_SUMS * n_lanes)
    out.intercepts = carve(memory, &used, n_lanes)
    out.intercept_roots = carve(memory, &used, n_lanes)
    out.scores = carve(memory, &used, n_lanes)
    out.residuals = carve(memory, &used, n_lanes)
    out.losses = carve(memory, &used, n_lanes)
    return used + 8


cdef void run_thread(
    const Model* model, const Source* source, Visits visits, Py_ssize_t thread,
    Py_ssize_t n_threads, double* memory, double* tallies,
) noexcept nogil:
    cdef Scratch scratch
    lay_out(memory, source.row_length, model.n_outputs * model.n_settings, &scratch)
    scratch.tally, scratch.fresh_tally = tallies, tallies + model.n_settings + 2
    scratch.recent_tally = tallies + 2 * (model.n_settings + 2)
    visits.start = visits.stop * thread // n_threads
    visits.stop = visits.stop * (thread + 1) // n_threads
    cdef bint is_usual_grid = model.n_outputs * model.n_settings == 8 and model.rule.exponent == 0.5
    if use_avx512() and is_usual_grid and not model.is_shared:
        visit_eight_lanes(model[0], source[0], visits, scratch)
    elif use_avx2():
        visit_avx2(model[0], source[0], visits, scratch)
    else:
        visit_baseline(model[0], source[0], visits, scratch)


cdef Model read_model(state) except *:
    """Point into a state, which keeps its arrays alive."""
    cdef Model model
    cdef double[:, :, ::1] cells = state.cells
    terms, intercept_terms = state.terms
    model.rule, model.intercept_rule = read_rule(terms), read_rule(intercept_terms)
    model.cells, model.intercept_cell = &cells[0, 0, 0], &cells[cells.shape[0] - 1, 0, 0]
    model.places = <int32_t*>data_of(state.places)
    model.start_scores = <double*>data_of(state.lane_start_scores)
    model.loss = state.loss_code
    model.n_outputs, model.n_settings = state.n_outputs, state.n_settings
    model.fits_intercept = state.rule.fit_intercept
    model.is_shared, model.locks = False, NULL
    return model


cdef Visits read_visits(visits) except *:
    cdef const Py_ssize_t[::1] rows = visits.rows
    cdef const double* offsets = <double*>data_of(visits.offsets if visits.offsets.size else None)
    return Visits(
        &rows[0], <double*>data_of(visits.targets), offsets,
        <double*>data_of(visits.weights), <double*>data_of(visits.fresh_weights), 0, rows.shape[0],
    )


def learn(state, RowReader reader, visits, tallies, int n_threads, bint use_locking):
    """Make one or more visits, updating the state's cells and the tallies in place.

    Parameters
    ----------
    state : _linear.state.State
        It must hold a cell for every column that is learned.
    visits : _linear.visits.Visits
        A visit of weight 0 is scored but not learned from.
    tallies : three arrays
        Each setting's weighted sum of losses, then the sum of the weights: by the visits'
        `weights`, by their `fresh_weights`, and by those of the recent ones.
    """
    cdef Model model = read_model(state)
    cdef Visits all_visits = read_visits(visits)
    cdef Scratch unused
    cdef Py_ssize_t thread, n_lanes = model.n_outputs * model.n_settings
    cdef Py_ssize_t size = lay_out(NULL, reader.source.row_length, n_lanes, &unused)
    cdef double[:, ::1] memory = np.zeros((n_threads, size))
    cdef uint8_t[::1] locks
    model.is_shared = n_threads > 1
    if model.is_shared and use_locking:
        locks = np.zeros(N_LOCKS, dtype=np.uint8)
        model.locks = &locks[0]
    # The spare rows keep threads off one another's cache lines. The first thread goes on
    # from the totals so far, so that one thread's sums do not depend on the batching.
    by_thread = np.zeros((n_threads, 8, model.n_settings + 2))
    for tally, start in zip(tallies, by_thread[0]):
        start[: len(tally)] = tally
    cdef double[:, :, ::1] sums = by_thread
    for thread in prange(n_threads, nogil=True, num_threads=n_threads):
        run_thread(
            &model, &reader.source, all_visits, thread, n_threads, &memory[thread, 0],
            &sums[thread, 0, 0],
        )
    for tally, total in zip(tallies, np.add.reduce(by_thread)):
        tally[:] = total[: len(tally)]


def learn_one(state, columns, values, double target):
    """Do as `learn` does for one new row of weight 1; return its loss by setting.

    `columns` (int32) and `values` (float32) are its entries in canonical CSR.
    """
    cdef Model model = read_model(state)
    cdef Py_ssize_t k, row = 0, n = len(columns), n_settings = model.n_settings
    cdef int32_t[2] indptr = [0, n]
    cdef double weight = 1
    cdef Source source = Source(
        <char*>data_of(values), 4, <char*>&indptr[0], <char*>data_of(columns), 4, 0, 0, n
    )
    cdef Scratch unused
    cdef Py_ssize_t size = lay_out(NULL, n, model.n_outputs * n_settings, &unused)
    memory = np.zeros(size + 3 * (n_settings + 2))
    cdef double* tallies = <double*>data_of(memory) + size
    cdef double* fresh = <double*>data_of(state.fresh_tally)
    cdef double* recent = <double*>data_of(state.recent_tally)
    memcpy(tallies + n_settings + 2, fresh, (n_settings + 1) * sizeof(double))
    memcpy(tallies + 2 * (n_settings + 2), recent, (n_settings + 2) * sizeof(double))
    run_thread(
        &model, &source, Visits(&row, &target, NULL, &weight, &weight, 0, 1), 0, 1,
        tallies - size, tallies,
    )
    memcpy(fresh, tallies + n_settings + 2, (n_settings + 1) * sizeof(double))
    memcpy(recent, tallies + 2 * (n_settings + 2), (n_settings + 2) * sizeof(double))
    return [tallies[k] for k in range(n_settings)]
