"""Which rows are in which node.

One array lists a shard's rows, and each node owns a span of it. A split divides its span,
keeping both sides in rising order, so that children still read the binned matrix forwards::

    [ 0 1 2 3 4 5 6 7 ]      node 0
    [ 1 4 6 | 0 2 3 5 7 ]    nodes 1 and 2

A partition *follows* the tree's list of splits: given the list, it applies those that it
has not seen. So the same class serves the grower, held-out rows and distant workers.
"""

import numpy as np

from cython.parallel cimport prange
from libc.stdint cimport uint16_t
from libc.stdlib cimport free, realloc
from libc.string cimport memcpy

from sklearn_ftrl._kernels.base.arrays cimport (
    bin_t, count_less, data_of, share_start, threads_for,
)
from sklearn_ftrl._kernels.trees.binning cimport BinTable, missing_bin
from sklearn_ftrl._kernels.base.runtime cimport out_of_memory, use_avx2


cdef extern from "deal.h" nogil:
    ctypedef struct DealtCounts "dealt_counts":
        Py_ssize_t n_dealt
        Py_ssize_t n_left

    void prepare_deal_orders()
    DealtCounts deal_eights(
        const uint8_t* column, int bucket, int also_left, const int32_t* rows, Py_ssize_t n,
        int32_t* out,
    )


prepare_deal_orders()


cdef inline bint goes_left(const Rule* rule, int index) noexcept nogil:
    return (index <= rule.bucket) | (index == rule.also_left)


cdef inline Py_ssize_t deal_by(
    const bin_t* column, Rule rule, const int32_t* rows, Py_ssize_t n, int32_t* out
) noexcept nogil:
    cdef Py_ssize_t i, n_left = 0
    cdef int32_t row
    for i in range(n):
        # Writing to both ends and moving one costs less than a mispredicted branch.
        row = rows[i]
        out[n_left] = out[n - 1 - i + n_left] = row
        n_left += goes_left(&rule, column[row])
    return n_left


cdef Py_ssize_t deal_rows(
    const Rule* rule, const int32_t* rows, Py_ssize_t n, int32_t* out
) noexcept nogil:
    """Copy left rows to the front of `out` and right rows, reversed, to its back."""
    if rule.is_wide:
        return deal_by(<const uint16_t*>rule.column, rule[0], rows, n, out)
    cdef const uint8_t* column = <const uint8_t*>rule.column
    cdef DealtCounts done = DealtCounts(0, 0)
    if use_avx2():
        done = deal_eights(column, rule.bucket, rule.also_left, rows, n, out)
    return done.n_left + deal_by(
        column, rule[0], rows + done.n_dealt, n - done.n_dealt, out + done.n_left
    )


cdef void collect_rows(
    const int32_t* dealt, Py_ssize_t n, Py_ssize_t n_left, int32_t* left, int32_t* right
) noexcept nogil:
    cdef Py_ssize_t i
    memcpy(left, dealt, n_left * sizeof(int32_t))
    for i in range(n - n_left):
        right[i] = dealt[n - 1 - i]


cdef class Partition:
    """The rows of each node of a growing tree.

    Parameters
    ----------
    binned : BinnedRows
    scratch : (n_rows,) int32
        Overwritten by `follow`.
    """

    def __init__(self, binned, scratch, int n_threads):
        self.scratch_array, self.n_threads = scratch, n_threads
        self.scratch = <int32_t*>data_of(scratch)
        self.reserve(1)
        self.count_array = np.zeros(n_threads + 1, dtype=np.intp)
        self.left_counts = <Py_ssize_t*>data_of(self.count_array)
        self.rebin(binned)

    def __dealloc__(self):
        free(self.spans)

    cdef int reserve(self, Py_ssize_t n_nodes) except -1 nogil:
        if n_nodes <= self.n_spans:
            return 0
        cdef void* larger = realloc(self.spans, 2 * n_nodes * sizeof(Span))
        if larger == NULL:
            return out_of_memory("No memory for a tree's nodes. Lower the tree size.")
        self.spans, self.n_spans = <Span*>larger, 2 * n_nodes
        return 0

    def rebin(self, binned):
        """Read later splits from other bins. Earlier splits must have been followed."""
        self.binned, self.bins = binned, binned.bins
        self.n_binned_rows = binned.columns.shape[1]
        self.is_wide = binned.columns.itemsize == 2
        self.columns = <char*>data_of(binned.columns)
        self.column_starts = <int64_t*>data_of(binned.column_starts)
        self.column_rows = <int32_t*>data_of(binned.column_rows)
        self.column_cells = <int32_t*>data_of(binned.column_cells)
        self.flag_array = np.zeros(self.n_binned_rows, dtype=np.uint8)
        self.flags = <uint8_t*>data_of(self.flag_array)

    def restart(self, rows, node_sizes=None):
        """Put the given rising rows, an array that is reordered from now on, in the root.

        With `node_sizes`, the rows are grouped by node, in a tree of that many nodes.
        """
        self.row_array = rows
        self.rows = <int32_t*>data_of(rows)
        self.spans[0], self.n_applied = Span(0, len(rows)), 0
        if node_sizes is not None:
            stops = np.cumsum(node_sizes, dtype=np.intp)
            spans = np.column_stack([stops - node_sizes, stops])
            self.reserve(len(spans))
            memcpy(self.spans, data_of(spans), spans.nbytes)
            self.n_applied = len(node_sizes) // 2

    def follow(self, splits):
        """Apply the rows of `splits`, an (n_splits, 4) int32 array, that are new."""
        cdef Splits made = Splits(<Split*>data_of(splits), len(splits))
        with nogil:
            self.apply_new(made, self.n_threads)

    cdef int apply_new(self, Splits splits, int n_threads) except -1 nogil:
        self.reserve(2 * splits.n + 1)
        while self.n_applied < splits.n:
            self.apply(splits.items[self.n_applied], 2 * self.n_applied + 1, n_threads)
            self.n_applied += 1
        return 0

    cdef void apply(self, Split split, Py_ssize_t left, int n_threads) noexcept nogil:
        cdef const BinTable* table = &self.bins.table
        cdef Py_ssize_t middle, slot = table.slot_of_feature[split.feature]
        cdef Span span = self.spans[split.node]
        cdef Rule by_flag, rule = Rule(NULL, self.is_wide, split.bucket, -1)
        if split.missing_left:
            rule.also_left = <int>missing_bin(table, slot)
        if span.start == span.stop:
            middle = span.start
        elif slot < table.n_dense:
            rule.column = self.columns + slot * self.n_binned_rows * (1 + self.is_wide)
            middle = self.divide(span, &rule, n_threads)
        else:
            # A column of flags stands in for the sparse one: 1 means "not with the zeros".
            by_flag = Rule(self.flags, False, -1, not goes_left(&rule, table.zero_bin[slot]))
            self.flag_exceptions(slot, rule, True)
            middle = self.divide(span, &by_flag, n_threads)
            self.flag_exceptions(slot, rule, False)
        self.spans[left], self.spans[left + 1] = Span(span.start, middle), Span(middle, span.stop)

    cdef void flag_exceptions(self, Py_ssize_t slot, Rule rule, bint flag) noexcept nogil:
        cdef bint zero_goes_left = goes_left(&rule, self.bins.table.zero_bin[slot])
        cdef Py_ssize_t entry, first_cell = self.bins.table.first_cell[slot]
        cdef const int32_t* rows = self.column_rows
        cdef const int32_t* cells = self.column_cells
        cdef uint8_t* flags = self.flags
        for entry in range(self.column_starts[slot], self.column_starts[slot + 1]):
            flags[rows[entry]] = flag and (
                goes_left(&rule, <int>(cells[entry] - first_cell)) != zero_goes_left
            )

    cdef Py_ssize_t divide(self, Span span, const Rule* rule, int n_threads) noexcept nogil:
        """Reorder a span, left rows first; return where the right ones begin."""
        cdef Py_ssize_t share, start, size, n = span.stop - span.start
        cdef int n_shares = threads_for(2.0 * n, n_threads)
        cdef int32_t* rows = self.rows + span.start
        cdef int32_t* dealt = self.scratch + span.start
        cdef Py_ssize_t* n_left_before = self.left_counts
        if n_shares == 1:
            size = deal_rows(rule, rows, n, dealt)
            collect_rows(dealt, n, size, rows, rows + size)
            return span.start + size
        for share in prange(n_shares, schedule="static", num_threads=n_shares):
            start = share_start(n, share, n_shares)
            size = share_start(n, share + 1, n_shares) - start
            n_left_before[share + 1] = deal_rows(rule, rows + start, size, dealt + start)
        for share in range(n_shares):
            n_left_before[share + 1] += n_left_before[share]
        for share in prange(n_shares, schedule="static", num_threads=n_shares):
            start = share_start(n, share, n_shares)
            collect_rows(
                dealt + start, share_start(n, share + 1, n_shares) - start,
                n_left_before[share + 1] - n_left_before[share], rows + n_left_before[share],
                rows + n_left_before[n_shares] + start - n_left_before[share],
            )
        return span.start + n_left_before[n_shares]

    def leaf_sizes(self, splits):
        """Return the number of rows that end in each node; `splits` were all followed."""
        sizes = np.empty(2 * self.n_applied + 1, dtype=np.intp)
        cdef Py_ssize_t* out = <Py_ssize_t*>data_of(sizes)
        cdef const Split* split = <Split*>data_of(splits)
        cdef Py_ssize_t i
        for i in range(2 * self.n_applied + 1):
            out[i] = self.spans[i].stop - self.spans[i].start
        for i in range(self.n_applied):
            out[split[i].node] = 0
        return sizes

    def label_rows(self, splits, int32_t[::1] node_of_row_out):
        """Write the leaf of each of this partition's rows; `splits` were all followed."""
        if len(self.row_array) == 0:
            return
        cdef const Py_ssize_t[::1] leaves = self.leaf_sizes(splits).nonzero()[0]
        cdef Py_ssize_t block, index, i, size, stop, n_rows = node_of_row_out.shape[0]
        cdef const int32_t* rows
        cdef int n_threads = threads_for(2.0 * n_rows, self.n_threads)
        # Going by ranges of rows keeps the scattered writes in one thread's cache.
        cdef Py_ssize_t n_blocks = max(n_threads, n_rows // max(32768, 64 * leaves.shape[0]))
        for block in prange(n_blocks, nogil=True, schedule="static", num_threads=n_threads):
            stop = share_start(n_rows, block + 1, n_blocks)
            for index in range(leaves.shape[0]):
                rows = self.rows + self.spans[leaves[index]].start
                size = self.spans[leaves[index]].stop - self.spans[leaves[index]].start
                for i in range(
                    count_less(rows, size, share_start(n_rows, block, n_blocks)),
                    count_less(rows, size, stop),
                ):
                    node_of_row_out[rows[i]] = <int32_t>leaves[index]


def number_rows(int32_t[::1] rows_out, int n_threads):
    """Write 0, 1, 2 and so on."""
    cdef Py_ssize_t row
    n_threads = threads_for(0.5 * rows_out.shape[0], n_threads)
    for row in prange(rows_out.shape[0], nogil=True, schedule="static", num_threads=n_threads):
        rows_out[row] = <int32_t>row
