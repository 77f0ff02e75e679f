"""The one split that all nodes of an oblivious layer share.

Each node is scanned as in any tree, and its gains are added up by bucket. A side with too
little Hessian does not rule a candidate out, but scores 0; a node whose sides would break a
monotonic constraint gains nothing. A side with rows, but fewer than ``min_samples_leaf``,
does rule it out, since that limit is exact.
"""

from cython.parallel cimport prange
from libc.math cimport INFINITY
from libc.stdint cimport int64_t
from libc.stdlib cimport free, malloc
from libc.string cimport memset

from sklearn_ftrl._kernels.base.arrays cimport Span, count_less, largest, share_of, threads_for
from sklearn_ftrl._kernels.trees.binning cimport BinTable, missing_bin
from sklearn_ftrl._kernels.trees.cells cimport is_occupied
from sklearn_ftrl._kernels.trees.gain cimport has_count
from sklearn_ftrl._kernels.base.runtime cimport avx2_void, baseline_void, out_of_memory, use_avx2
from sklearn_ftrl._kernels.trees.scan cimport (
    Scan, find_run, gather_dense, gather_listed, has_missing, score_candidates, score_sides,
)
from sklearn_ftrl._kernels.trees.split cimport (
    Worker, draw_for, enter, is_eligible, tie_floor, winner,
)

cdef struct Layer:
    const LayerNode* nodes
    Py_ssize_t n_nodes
    double score  # Of the nodes as they are.
    const Eligible* eligible
    Py_ssize_t* cursors  # Where each node's list has been read to.
    # By direction and bucket: whether some node gets two sides with rows.
    unsigned char* separates[2]


cdef inline bint is_too_few(const Scan* scan, const int64_t* side) noexcept nogil:
    return is_occupied(&scan.objective.format, side) and not has_count(scan.objective, side)


cdef inline double gain_of(
    Scan* scan, Py_ssize_t candidate, double node_score, bint missing_left
) noexcept nogil:
    """Return the node's gain from any one candidate, sound or not."""
    cdef double score = score_sides(scan, candidate, missing_left)
    if is_too_few(scan, scan.left) or is_too_few(scan, scan.right):
        return -INFINITY
    return 0 if score == -INFINITY else score - node_score


cdef inline void score_gains(Scan* scan, double node_score, bint missing_left) noexcept nogil:
    """Fill ``scan.scores[missing_left]`` with the node's gain for every candidate."""
    cdef Span sound = score_candidates(scan, missing_left, -1)
    cdef double* gains = scan.scores[missing_left]
    cdef Py_ssize_t i
    for i in range(scan.n_occupied + 1):
        if sound.start <= i < sound.stop:
            gains[i] = 0 if gains[i] == -INFINITY else gains[i] - node_score
        else:
            gains[i] = gain_of(scan, i, node_score, missing_left)


cdef inline void add_node(
    Worker* worker, const Layer* layer, Py_ssize_t n_buckets, Py_ssize_t drawn, double node_score
) noexcept nogil:
    """Add a gathered node's gains to every bucket, occupied or not, or only to one `drawn`."""
    cdef Scan* scan = &worker.scan
    cdef Py_ssize_t i, bucket, first, stop, n = scan.n_occupied
    cdef bint is_missing = has_missing(scan)
    cdef int side
    cdef const double* gains
    cdef double* sums
    if n == 0:
        return
    scan.buckets[n + 1] = <int>n_buckets
    if drawn < 0:
        score_gains(scan, node_score, True)
    if drawn < 0 and is_missing:
        score_gains(scan, node_score, False)
    for side in range(2):
        gains, sums = scan.scores[side or not is_missing], worker.layer_scores[side]
        if drawn < 0:
            i = 0
            for bucket in range(n_buckets):
                i += bucket == scan.buckets[i + 1]
                sums[bucket] += gains[i]
        else:
            i = count_less(scan.buckets + 1, n, drawn + 1)
            sums[drawn] += gain_of(scan, i, node_score, side or not is_missing)
        first = 0 if is_missing and side else scan.buckets[1]
        stop = n_buckets if is_missing and not side else scan.buckets[n]
        memset(layer.separates[side] + first, 1, stop - first)


cdef inline double score_slot(Worker* worker, const Layer* layer, Py_ssize_t slot) noexcept nogil:
    """Leave the layer's score for each candidate in `layer_scores`; return the best."""
    cdef Scan* scan = &worker.scan
    cdef Py_ssize_t index, bucket, n_buckets = missing_bin(scan.table, slot)
    cdef Py_ssize_t first_occupied = n_buckets
    cdef const LayerNode* node
    cdef double best = -INFINITY, draw = draw_for(layer.eligible, slot)
    # A cut after the last bucket would only part the missing values from the others.
    cdef Py_ssize_t drawn = -1 if draw < 0 else <Py_ssize_t>(draw * (n_buckets - 1))
    cdef Span run
    cdef int side
    for side in range(2):
        memset(worker.layer_scores[side], 0, n_buckets * sizeof(double))
        memset(layer.separates[side], 0, n_buckets)
    for index in range(layer.n_nodes):
        node = &layer.nodes[index]
        scan.total, scan.bounds = node.sums.total, node.bounds
        if slot < scan.table.n_dense:
            gather_dense(scan, node.sums, slot)
        else:
            run = find_run(scan.table, node.sums, slot - 1, layer.cursors[index])
            run = find_run(scan.table, node.sums, slot, run.stop)
            layer.cursors[index] = run.stop
            if run.start == run.stop:
                if not scan.table.zero_as_missing:
                    first_occupied = min(first_occupied, scan.table.zero_bin[slot])
                continue
            gather_listed(scan, node.sums, slot, run)
        if scan.n_occupied:
            first_occupied = min(first_occupied, scan.buckets[1])
        add_node(worker, layer, n_buckets, drawn, node.score)
    # A later bucket that no node occupies ties with the one before it, and so never wins.
    for side in range(2):
        for bucket in range(n_buckets):
            worker.layer_scores[side][bucket] += (
                layer.score if layer.separates[side][bucket] and bucket >= first_occupied
                and (drawn < 0 or bucket == drawn) else -INFINITY
            )
        best = max(best, largest(worker.layer_scores[side], n_buckets))
    return best


cdef inline void search_slots(Worker* worker, const Layer* layer, Span slots) noexcept nogil:
    cdef Py_ssize_t index, slot
    cdef const Sums* sums
    for index in range(layer.n_nodes):
        sums = layer.nodes[index].sums
        layer.cursors[index] = count_less(
            sums.listed_cells, sums.n_listed, worker.scan.table.first_cell[slots.start]
        )
    worker.best, worker.last_contender = -INFINITY, -1
    for slot in range(slots.start, slots.stop):
        if is_eligible(layer.eligible, &worker.scan, slot):
            enter(worker, slot, score_slot(worker, layer, slot))


cdef avx2_void search_avx2(Worker* worker, const Layer* layer, Span slots) noexcept nogil:
    search_slots(worker, layer, slots)


cdef baseline_void search_baseline(Worker* worker, const Layer* layer, Span slots) noexcept nogil:
    search_slots(worker, layer, slots)


cdef void search(
    SplitFinder finder, Py_ssize_t thread, Layer layer, Span slots, Py_ssize_t* workspace
) noexcept nogil:
    layer.cursors = workspace
    layer.separates[0] = <unsigned char*>(workspace + layer.n_nodes)
    layer.separates[1] = layer.separates[0] + finder.bins.table.max_cells
    if use_avx2():
        search_avx2(&finder.workers[thread], &layer, slots)
    else:
        search_baseline(&finder.workers[thread], &layer, slots)


cdef Choice find_layer_split(
    SplitFinder finder, const LayerNode* nodes, Py_ssize_t n_nodes, const Eligible* eligible
) except * nogil:
    """Return the best split for the given nodes, which all hold rows."""
    cdef const BinTable* table = &finder.bins.table
    cdef Py_ssize_t index, bucket, slot, n_slots = table.n_slots
    cdef int side, n = threads_for(8.0 * table.first_cell[n_slots] * n_nodes, finder.n_threads)
    cdef Py_ssize_t size = n_nodes + table.max_cells
    cdef Py_ssize_t* workspaces = <Py_ssize_t*>malloc(n * size * sizeof(Py_ssize_t))
    if workspaces == NULL:
        out_of_memory("No memory to search a layer. Lower max_depth.")
    cdef Layer layer
    layer.nodes, layer.n_nodes, layer.eligible, layer.score = nodes, n_nodes, eligible, 0
    for index in range(n_nodes):
        layer.score += nodes[index].score
    for index in prange(n, schedule="static", num_threads=n):
        search(finder, index, layer, share_of(n_slots, index, n), workspaces + index * size)
    slot = winner(finder.workers, n)
    if slot >= 0:
        search(finder, 0, layer, Span(slot, slot + 1), workspaces)
    free(workspaces)
    if slot >= 0:
        for bucket in range(missing_bin(table, slot)):
            for side in range(1, -1, -1):
                if finder.workers[0].layer_scores[side][bucket] >= tie_floor(
                    finder.workers.slot_scores[slot]
                ):
                    return finder.choice(
                        slot, bucket, side, finder.workers[0].layer_scores[side][bucket]
                    )
    return Choice(-1, 0, True, 0, 0)
