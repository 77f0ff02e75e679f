"""Prediction from fitted trees.

Rows are scored in blocks. A block is first turned into bytes: for each *column*, a feature
and up to 254 of its thresholds, 1 plus the number of thresholds below the value, or 0 if it
is missing. Then each split is swept over the whole block, 32 or 64 rows an instruction::

    node[row] = left + goes_right(byte[row])  where node[row] is the split's node

The splits of an oblivious layer are one sweep without the condition. Node numbers must fit
a byte, so in large trees the rows walk the rest of the way. A few rows only walk, on their
raw values.

Counting thresholds would take half the time, so each column has a *grid* of equal steps. A
value's step tells a few neighbouring thresholds, and only those are searched.
"""

import numpy as np

from cpython.buffer cimport PyBUF_STRIDES, PyBuffer_Release, PyObject_GetBuffer
from cpython.exc cimport PyErr_CheckSignals
from cython.parallel cimport prange, threadid
from libc.math cimport INFINITY
from libc.stdint cimport int8_t, int32_t, int64_t, uint8_t
from libc.string cimport memset

from sklearn_ftrl._kernels.base.arrays cimport data_of, threads_for
from sklearn_ftrl._kernels.trees.leaves cimport add_looked_up
from sklearn_ftrl._kernels.trees.binning cimport SEARCH_LANES, is_missing, narrow_buckets
from sklearn_ftrl._kernels.base.runtime cimport (
    avx2_void, avx512_void, baseline_void, use_avx2, use_avx512,
)

cdef enum:
    BLOCK_ROWS = 256
    # Below this, a block's fixed cost is more than walking.
    MIN_BLOCK_ROWS = 24
    STEPS_PER_EDGE = 8

cdef struct Grid:
    double origin
    double scale
    double last_step
    # A value's bucket is among the `n_candidates` from `first_bucket[step]` on.
    Py_ssize_t n_candidates
    uint8_t* first_bucket

cdef extern from "sweeps.h" nogil:
    ctypedef struct Test "byte_test":
        int32_t column
        int32_t left
        int32_t shift
        int32_t limit

    void sweep_with_masks(
        const Test* tests, const int32_t* swept, Py_ssize_t n, const uint8_t* block,
        int32_t* nodes_out,
    )

cdef struct Trees:
    Py_ssize_t n_outputs
    Py_ssize_t leaf_width
    Py_ssize_t n_columns
    bint zero_as_missing
    const double* bias
    const int64_t* first_node  # By tree.
    const int32_t* feature  # This and the next four: by node.
    const double* threshold
    const uint8_t* missing_left
    const double* value
    const Test* test
    const int64_t* first_sweep  # By tree.
    const int32_t* swept_node  # -1 - node for an oblivious layer.
    const uint8_t* needs_walk  # By tree.
    const int32_t* column_feature
    const int64_t* first_edge  # By column.
    const double* edge
    const Grid* grid  # By column.
    const uint8_t* zero_byte  # By column.
    const int32_t* first_column  # By feature.
    # By column: where its bytes begin if it looks them up by a key, or else -1.
    const int64_t* first_byte
    const uint8_t* byte_of_key

cdef struct Job:
    # Dense rows have `indptr` NULL and strides in bytes.
    const char* values
    bint is_double
    Py_ssize_t row_stride
    Py_ssize_t feature_stride
    const void* indptr
    const void* indices
    bint has_long_indices
    Py_ssize_t first_tree
    Py_ssize_t stop_tree
    double* scores  # (n_rows, n_outputs), added to; or NULL.
    int32_t* leaves  # (n_rows, n_trees), or NULL.


cdef inline double read(const Job* job, Py_ssize_t offset) noexcept nogil:
    if job.is_double:
        return (<const double*>(job.values + offset))[0]
    return (<const float*>(job.values + offset))[0]


cdef inline Py_ssize_t index_at(const Job* job, const void* array, Py_ssize_t i) noexcept nogil:
    return (<const int64_t*>array)[i] if job.has_long_indices else (<const int32_t*>array)[i]


cdef inline double value_at(const Job* job, Py_ssize_t row, Py_ssize_t feature) noexcept nogil:
    if job.indptr == NULL:
        return read(job, row * job.row_stride + feature * job.feature_stride)
    cdef Py_ssize_t middle, low = index_at(job, job.indptr, row)
    cdef Py_ssize_t high = index_at(job, job.indptr, row + 1)
    while low < high:
        middle = (low + high) // 2
        if index_at(job, job.indices, middle) == feature:
            return read(job, middle * job.feature_stride)
        if index_at(job, job.indices, middle) < feature:
            low = middle + 1
        else:
            high = middle
    return 0


cdef inline void emit(
    const Trees* trees, const Job* job, Py_ssize_t tree, Py_ssize_t start, Py_ssize_t n_rows,
    const int32_t* nodes,
) noexcept nogil:
    cdef Py_ssize_t i, k, width = trees.leaf_width, n_outputs = trees.n_outputs
    cdef Py_ssize_t n_trees = job.stop_tree - job.first_tree
    cdef const double* values = trees.value + trees.first_node[tree] * width
    cdef double* out
    if job.scores == NULL:
        for i in range(n_rows):
            job.leaves[(start + i) * n_trees + tree - job.first_tree] = nodes[i]
        return
    out = job.scores + start * n_outputs
    if n_outputs == 1:
        add_looked_up(out, nodes, values, n_rows, out)
    elif width == 1:
        out += tree % n_outputs
        for i in range(n_rows):
            out[i * n_outputs] += values[nodes[i]]
    else:
        for i in range(n_rows):
            for k in range(width):
                out[i * width + k] += values[nodes[i] * width + k]


cdef void walk_row(const Trees* trees, const Job* job, Py_ssize_t row) noexcept nogil:
    cdef Py_ssize_t tree, at
    cdef int32_t node
    cdef double value
    for tree in range(job.first_tree, job.stop_tree):
        node, at = 0, trees.first_node[tree]
        while trees.test[at].left:
            value = value_at(job, row, trees.feature[at])
            node = trees.test[at].left + (
                not trees.missing_left[at] if is_missing(value, trees.zero_as_missing)
                else value > trees.threshold[at]
            )
            at = trees.first_node[tree] + node
        emit(trees, job, tree, row, 1, &node)


cdef inline int32_t step_of(Grid grid, double value) noexcept nogil:
    """Return a step that never falls as the value rises; NaN is in step 0."""
    cdef double step = (value - grid.origin) * grid.scale
    step = step if step > 0 else 0.0
    return <int32_t>(step if step < grid.last_step else grid.last_step)


cdef Grid make_grid(const double* edges, Py_ssize_t n, uint8_t* table) noexcept nogil:
    cdef Py_ssize_t step, first, stop = 0, n_steps = STEPS_PER_EDGE * n
    # A last edge of infinity only sets the missing values apart.
    cdef double span = edges[n - 1 - (n > 1 and edges[n - 1] == INFINITY)] - edges[0]
    cdef Grid grid = Grid(edges[0], n_steps / span if span > 0 else 0, n_steps - 1, 1, table)
    for step in range(n_steps):
        first = table[step] = stop
        while stop < n and step_of(grid, edges[stop]) <= step:
            stop += 1
        grid.n_candidates = max(grid.n_candidates, stop - first + 1)
    for step in range(n_steps):
        table[step] = min(<Py_ssize_t>table[step], n + 1 - grid.n_candidates)
    return grid


cdef inline void to_bytes(
    const Trees* trees, Py_ssize_t column, const double* values, Py_ssize_t n_lanes,
    uint8_t* out,
) noexcept nogil:
    cdef Py_ssize_t buckets[SEARCH_LANES]
    cdef Py_ssize_t lane, first = trees.first_edge[column]
    cdef bint zero_as_missing = trees.zero_as_missing
    cdef Grid grid = trees.grid[column]
    for lane in range(n_lanes):
        buckets[lane] = grid.first_bucket[step_of(grid, values[lane])]
    narrow_buckets(trees.edge + first, grid.n_candidates, values, n_lanes, buckets)
    for lane in range(n_lanes):
        out[lane] = <uint8_t>(buckets[lane] + 1) * (not is_missing(values[lane], zero_as_missing))


cdef inline void bin_dense_block(
    const Trees* trees, const Job* job, Py_ssize_t start, Py_ssize_t n_rows, uint8_t* block
) noexcept nogil:
    cdef double values[BLOCK_ROWS]
    cdef int32_t keys[BLOCK_ROWS]
    cdef Py_ssize_t column, i, offset, feature = -1
    cdef const uint8_t* table
    cdef uint8_t* out
    for i in range(n_rows, BLOCK_ROWS):
        values[i] = 0
    for column in range(trees.n_columns):
        out = block + column * BLOCK_ROWS
        if feature != trees.column_feature[column]:
            feature = trees.column_feature[column]
            offset = start * job.row_stride + feature * job.feature_stride
            for i in range(n_rows):
                values[i] = read(job, offset + i * job.row_stride)
            for i in range(n_rows if trees.first_byte[column] >= 0 else 0):
                keys[i] = <int32_t>values[i]
        if trees.first_byte[column] >= 0:
            table = trees.byte_of_key + trees.first_byte[column]
            for i in range(n_rows):
                out[i] = table[keys[i]]
        else:
            for i in range(0, n_rows, 8):
                to_bytes(trees, column, values + i, SEARCH_LANES, out + i)


cdef inline void bin_sparse_block(
    const Trees* trees, const Job* job, Py_ssize_t start, Py_ssize_t n_rows, uint8_t* block
) noexcept nogil:
    cdef Py_ssize_t column, i, entry, feature
    cdef double value
    for column in range(trees.n_columns):
        memset(block + column * BLOCK_ROWS, trees.zero_byte[column], BLOCK_ROWS)
    for i in range(n_rows):
        for entry in range(
            index_at(job, job.indptr, start + i), index_at(job, job.indptr, start + i + 1)
        ):
            feature = index_at(job, job.indices, entry)
            for column in range(trees.first_column[feature], trees.first_column[feature + 1]):
                value = read(job, entry * job.feature_stride)
                to_bytes(trees, column, &value, 1, block + column * BLOCK_ROWS + i)


cdef inline uint8_t goes_right(uint8_t byte, uint8_t shift, int8_t limit) noexcept nogil:
    return <int8_t>(byte + shift) > limit


cdef inline void sweep_tree(
    const Trees* trees, Py_ssize_t tree, const uint8_t* block, int32_t* nodes_out
) noexcept nogil:
    cdef uint8_t nodes[BLOCK_ROWS]
    cdef uint8_t here, left, shift, child
    cdef int8_t limit
    cdef const uint8_t* column
    cdef Py_ssize_t i, sweep, node
    cdef const Test* tests = trees.test + trees.first_node[tree]
    cdef Test test
    memset(nodes, 0, BLOCK_ROWS)
    for sweep in range(trees.first_sweep[tree], trees.first_sweep[tree + 1]):
        node = trees.swept_node[sweep]
        test = tests[node if node >= 0 else -1 - node]
        column = block + <Py_ssize_t>test.column * BLOCK_ROWS
        here, left = <uint8_t>node, <uint8_t>test.left
        shift, limit = <uint8_t>test.shift, <int8_t>test.limit
        if node >= 0:
            for i in range(BLOCK_ROWS):
                child = left + goes_right(column[i], shift, limit)
                # A child's number exceeds its parent's, so a maximum replaces a branch.
                nodes[i] = max(nodes[i], <uint8_t>(child & -<uint8_t>(nodes[i] == here)))
        else:
            for i in range(BLOCK_ROWS):
                nodes[i] = 2 * nodes[i] + 1 + goes_right(column[i], shift, limit)
    for i in range(BLOCK_ROWS):
        nodes_out[i] = nodes[i]


cdef inline void walk_block(
    const Test* tests, const uint8_t* block, Py_ssize_t n_rows, int32_t* nodes
) noexcept nogil:
    """Move all unfinished rows one step at a time, so that their loads overlap."""
    cdef int32_t rows[BLOCK_ROWS]
    cdef Py_ssize_t i, row, n_moved, n_left = 0
    cdef const Test* test
    for row in range(n_rows):
        rows[n_left] = <int32_t>row
        n_left += tests[nodes[row]].left != 0
    while n_left:
        n_moved, n_left = n_left, 0
        for i in range(n_moved):
            row = rows[i]
            test = &tests[nodes[row]]
            nodes[row] = test.left + goes_right(
                block[<Py_ssize_t>test.column * BLOCK_ROWS + row], <uint8_t>test.shift,
                <int8_t>test.limit,
            )
            rows[n_left] = <int32_t>row
            n_left += tests[nodes[row]].left != 0


cdef inline void score_block(
    const Trees* trees, const Job* job, Py_ssize_t start, Py_ssize_t n_rows, uint8_t* block,
    bint has_avx512,
) noexcept nogil:
    cdef int32_t nodes[BLOCK_ROWS]
    cdef Py_ssize_t tree, first
    if job.indptr == NULL:
        bin_dense_block(trees, job, start, n_rows, block)
    else:
        bin_sparse_block(trees, job, start, n_rows, block)
    for tree in range(job.first_tree, job.stop_tree):
        if has_avx512:
            first = trees.first_sweep[tree]
            sweep_with_masks(
                trees.test + trees.first_node[tree], trees.swept_node + first,
                trees.first_sweep[tree + 1] - first, block, nodes,
            )
        else:
            sweep_tree(trees, tree, block, nodes)
        if trees.needs_walk[tree]:
            walk_block(trees.test + trees.first_node[tree], block, n_rows, nodes)
        emit(trees, job, tree, start, n_rows, nodes)


cdef avx512_void score_avx512(
    const Trees* trees, const Job* job, Py_ssize_t start, Py_ssize_t n_rows, uint8_t* block
) noexcept nogil:
    score_block(trees, job, start, n_rows, block, True)


cdef avx2_void score_avx2(
    const Trees* trees, const Job* job, Py_ssize_t start, Py_ssize_t n_rows, uint8_t* block
) noexcept nogil:
    score_block(trees, job, start, n_rows, block, False)


cdef baseline_void score_baseline(
    const Trees* trees, const Job* job, Py_ssize_t start, Py_ssize_t n_rows, uint8_t* block
) noexcept nogil:
    score_block(trees, job, start, n_rows, block, False)


cdef class Predictor:
    """Runs a forest, given the `SweepTables` that were made from it."""

    cdef Trees trees
    cdef tuple arrays
    cdef uint8_t[::1] grids, grid_tables
    cdef Py_ssize_t n_features, n_trees
    cdef bint can_walk

    def __init__(self, forest, tables):
        self.arrays = (tables, *[
            np.ascontiguousarray(array) for array in (
                forest.bias, forest.first_node, forest.feature, forest.threshold,
                forest.missing_left, forest.value,
            )
        ])
        self.n_features, self.n_trees = tables.n_inputs, forest.n_trees
        self.can_walk = not len(tables.byte_of_key)
        self.make_grids(tables.first_edge, tables.edges)
        self.trees = Trees(
            n_outputs=len(forest.bias),
            leaf_width=forest.value.shape[1],
            n_columns=len(tables.column_feature),
            zero_as_missing=forest.zero_as_missing,
            bias=<double*>data_of(self.arrays[1]),
            first_node=<int64_t*>data_of(self.arrays[2]),
            feature=<int32_t*>data_of(self.arrays[3]),
            threshold=<double*>data_of(self.arrays[4]),
            missing_left=<uint8_t*>data_of(self.arrays[5]),
            value=<double*>data_of(self.arrays[6]),
            test=<Test*>data_of(tables.tests),
            first_sweep=<int64_t*>data_of(tables.first_sweep),
            swept_node=<int32_t*>data_of(tables.swept_node),
            needs_walk=<uint8_t*>data_of(tables.needs_walk),
            column_feature=<int32_t*>data_of(tables.column_feature),
            first_edge=<int64_t*>data_of(tables.first_edge),
            edge=<double*>data_of(tables.edges),
            grid=<Grid*>&self.grids[0],
            zero_byte=<uint8_t*>data_of(tables.zero_bytes),
            first_column=<int32_t*>data_of(tables.first_column),
            first_byte=<int64_t*>data_of(tables.first_byte),
            byte_of_key=<uint8_t*>data_of(tables.byte_of_key),
        )

    cdef make_grids(self, const int64_t[::1] first_edge, const double[::1] edges):
        cdef Py_ssize_t column, first
        self.grids = np.empty(first_edge.shape[0] * sizeof(Grid), np.uint8)
        self.grid_tables = np.empty(STEPS_PER_EDGE * edges.shape[0], np.uint8)
        for column in range(first_edge.shape[0] - 1):
            first = first_edge[column]
            (<Grid*>&self.grids[0])[column] = make_grid(
                &edges[first], first_edge[column + 1] - first,
                &self.grid_tables[STEPS_PER_EDGE * first],
            )

    def scores(self, X, int n_threads):
        """Return the (n_rows, n_outputs) raw scores."""
        cdef Py_ssize_t row, k, n_rows = X.shape[0], n_outputs = self.trees.n_outputs
        scores = np.empty((n_rows, n_outputs))
        cdef double* out = <double*>data_of(scores)
        for row in range(n_rows):
            for k in range(n_outputs):
                out[row * n_outputs + k] = self.trees.bias[k]
        self.run(X, 0, self.n_trees, out, NULL, n_threads)
        return scores

    def add_scores(self, X, first_tree, stop_tree, double[:, ::1] scores_out, int n_threads):
        """Add the values of a range of trees to (n_rows, n_outputs) scores."""
        self.run(X, first_tree, stop_tree, &scores_out[0, 0], NULL, n_threads)

    def leaves(self, X, int n_threads):
        """Return the (n_rows, n_trees) nodes in which the rows end."""
        leaves = np.empty((X.shape[0], self.n_trees), dtype=np.int32)
        self.run(X, 0, self.n_trees, NULL, <int32_t*>data_of(leaves), n_threads)
        return leaves

    cdef run(
        self, X, Py_ssize_t first_tree, Py_ssize_t stop_tree, double* scores, int32_t* leaves,
        int n_threads,
    ):
        cdef Py_ssize_t row, n_rows = X.shape[0]
        if X.shape[1] != self.n_features:
            raise ValueError(f"The trees need {self.n_features} features, got {X.shape[1]}.")
        cdef Job job = describe(X)
        job.first_tree, job.stop_tree = first_tree, stop_tree
        job.scores, job.leaves = scores, leaves
        if n_rows >= MIN_BLOCK_ROWS or not self.can_walk:
            return self.run_blocks(&job, n_rows, n_threads)
        with nogil:
            for row in range(n_rows):
                walk_row(&self.trees, &job, row)

    cdef run_blocks(self, const Job* job, Py_ssize_t n_rows, int n_threads):
        cdef Py_ssize_t n_trees = job.stop_tree - job.first_tree
        cdef double work = BLOCK_ROWS * 8.0 * (n_trees + self.trees.n_columns)
        cdef Py_ssize_t index, first, stop, n, n_blocks = (n_rows + BLOCK_ROWS - 1) // BLOCK_ROWS
        n_threads = <int>min(n_blocks, threads_for(work * n_blocks, n_threads))
        # A fraction of a second between checks for Ctrl-C.
        cdef Py_ssize_t n_at_once = n_threads * <Py_ssize_t>(1 + 1e8 / (1 + work))
        cdef uint8_t[:, ::1] blocks = np.zeros(
            (n_threads, (self.trees.n_columns + 1) * BLOCK_ROWS), dtype=np.uint8
        )
        for first in range(0, n_blocks, n_at_once):
            PyErr_CheckSignals()
            stop = min(first + n_at_once, n_blocks)
            for index in prange(
                first, stop, nogil=True, schedule="static", num_threads=n_threads
            ):
                n = min(<Py_ssize_t>BLOCK_ROWS, n_rows - index * BLOCK_ROWS)
                if use_avx512():
                    score_avx512(&self.trees, job, index * BLOCK_ROWS, n, &blocks[threadid(), 0])
                elif use_avx2():
                    score_avx2(&self.trees, job, index * BLOCK_ROWS, n, &blocks[threadid(), 0])
                else:
                    score_baseline(&self.trees, job, index * BLOCK_ROWS, n, &blocks[threadid(), 0])


cdef Job describe(X) except *:
    """Point a job at a checked matrix, which the caller keeps alive."""
    cdef Job job
    cdef Py_buffer view
    memset(&job, 0, sizeof(Job))
    if isinstance(X, np.ndarray):
        PyObject_GetBuffer(X, &view, PyBUF_STRIDES)
        job.values, job.is_double = <char*>view.buf, view.itemsize == 8
        job.row_stride, job.feature_stride = view.strides[0], view.strides[1]
        PyBuffer_Release(&view)
    else:
        job.values, job.feature_stride = <char*>data_of(X.data), X.data.itemsize
        job.is_double, job.has_long_indices = X.data.itemsize == 8, X.indices.itemsize == 8
        job.indptr, job.indices = data_of(X.indptr), data_of(X.indices)
    return job
