"""Filling histograms from a shard's rows: most of a fit's time is spent here.

Dense slots come in *tiles* of up to 32, stored row by row. A block of a node's rows is
fetched once, and then added to four features at a time, whose cells stay in cache. Threads
take different tiles, and share nothing. Only threads beyond the number of tiles divide the
rows, and each of those has a private copy of one tile's cells.

Sparse slots are added into one table of all cells, in which each thread owns a stripe. A
bit per cell marks what was touched; only that is listed and cleared again.
"""

import numpy as np

from cython.parallel cimport prange
from libc.stdint cimport int32_t, int64_t, uint8_t, uint16_t, uint64_t
from libc.string cimport memcpy, memset

from sklearn_ftrl._kernels.arrays cimport (
    add_pair, add_words, bin_t, count_less, data_of, lowest_bit, share_start, threads_for,
)
from sklearn_ftrl._kernels.binning cimport Bins, BinTable
from sklearn_ftrl._kernels.histogram cimport Histogram, Sums
from sklearn_ftrl._kernels.partition cimport Partition, Span
from sklearn_ftrl._kernels.runtime cimport avx2_void, baseline_void, prefetch, use_avx2


cdef extern from * nogil:
    int count_bits "__builtin_popcountll"(uint64_t bits)

cpdef enum:
    MAX_TILE_WIDTH = 32

cdef enum:
    # Far enough ahead to hide a miss in the last-level cache.
    ROWS_AHEAD = 24
    # A block, its words and four features' cells fit a first-level cache of 32 kB.
    BLOCK_ROWS = 512

cdef struct NodeRows:
    const int32_t* rows
    Py_ssize_t n_rows
    const int64_t* words
    Py_ssize_t n_words

cdef struct Tile:
    const void* bins  # (n_rows, width)
    bint is_wide
    Py_ssize_t width
    Py_ssize_t n_active
    Py_ssize_t positions[MAX_TILE_WIDTH]
    int64_t* cells[MAX_TILE_WIDTH]


cdef inline void add_features(
    const bin_t* block, const int64_t* held, NodeRows rows, const Tile* tile, Py_ssize_t first,
    Py_ssize_t n_features, Py_ssize_t n_words,
) noexcept nogil:
    """Add a gathered block to the cells of up to four features."""
    cdef int64_t* cells[4]
    cdef const bin_t* bins[4]
    cdef int64_t pair[2]
    cdef Py_ssize_t i, k, index
    for k in range(n_features):
        cells[k], bins[k] = tile.cells[first + k], block + tile.positions[first + k]
    for i in range(rows.n_rows):
        if n_words <= 2:
            pair[0], pair[1] = held[i * n_words], held[(i + 1) * n_words - 1]
        for k in range(n_features):
            index = bins[k][i * MAX_TILE_WIDTH]
            if n_words == 1:
                cells[k][index] += pair[0]
            elif n_words == 2:
                add_pair(cells[k] + 2 * index, pair)
            else:
                add_words(cells[k] + index * n_words, rows.words + rows.rows[i] * n_words, n_words)


cdef inline void add_rows(
    const bin_t* bins, const Tile* tile, NodeRows node, Py_ssize_t n_words
) noexcept nogil:
    cdef bin_t block[BLOCK_ROWS * MAX_TILE_WIDTH]
    cdef int64_t held[2 * BLOCK_ROWS]
    cdef Py_ssize_t i, k, row, width = tile.width, n_in_fours = tile.n_active & ~3
    # Long rows of words are read in place, so fewer of them fit the cache.
    cdef Py_ssize_t n_at_once = BLOCK_ROWS if n_words <= 2 else 8 + 2 * BLOCK_ROWS // n_words
    cdef NodeRows rows = node
    while node.n_rows > 0:
        rows.rows, rows.n_rows = node.rows, min(n_at_once, node.n_rows)
        for i in range(rows.n_rows):
            row = node.rows[min(i + ROWS_AHEAD, node.n_rows - 1)]
            prefetch(bins + row * width)
            prefetch(bins + (row + 1) * width - 1)
            for k in range(0, n_words, 8):
                prefetch(node.words + row * n_words + k)
            row = node.rows[i]
            # A fixed size is one move; the tiles are padded for what it reads too much.
            memcpy(&block[i * MAX_TILE_WIDTH], bins + row * width, MAX_TILE_WIDTH * sizeof(bin_t))
            for k in range(n_words if n_words <= 2 else 0):
                held[i * n_words + k] = node.words[row * n_words + k]
        for k in range(0, n_in_fours, 4):
            add_features(&block[0], held, rows, tile, k, 4, n_words)
        for k in range(n_in_fours, tile.n_active):
            add_features(&block[0], held, rows, tile, k, 1, n_words)
        node.rows += rows.n_rows
        node.n_rows -= rows.n_rows


cdef inline void add_tile(const Tile* tile, NodeRows node) noexcept nogil:
    """Call `add_rows` with constants for the usual cases, for each to be compiled apart."""
    if tile.is_wide:
        add_rows(<const uint16_t*>tile.bins, tile, node, node.n_words)
    elif node.n_words == 1:
        add_rows(<const uint8_t*>tile.bins, tile, node, 1)
    elif node.n_words == 2:
        add_rows(<const uint8_t*>tile.bins, tile, node, 2)
    else:
        add_rows(<const uint8_t*>tile.bins, tile, node, node.n_words)


cdef avx2_void add_tile_avx2(const Tile* tile, NodeRows node) noexcept nogil:
    add_tile(tile, node)


cdef baseline_void add_tile_baseline(const Tile* tile, NodeRows node) noexcept nogil:
    add_tile(tile, node)


cdef struct Entries:
    const int64_t* starts  # By row.
    const int32_t* cells
    int64_t* table  # All zero between nodes, and so are the marks.
    uint64_t* marks


cdef inline void add_entries(
    Entries entries, NodeRows node, Py_ssize_t n_words, Span stripe, bint is_alone
) noexcept nogil:
    cdef Py_ssize_t i, entry, row, first, stop, cell
    cdef const int32_t* cells
    for i in range(node.n_rows):
        prefetch(entries.starts + node.rows[min(i + 8, node.n_rows - 1)])
        row = node.rows[min(i + 4, node.n_rows - 1)]
        prefetch(node.words + row * n_words)
        for entry in range(entries.starts[row], entries.starts[row + 1], 16):
            prefetch(entries.cells + entry)
        row = node.rows[i]
        cells = entries.cells + entries.starts[row]
        first, stop = 0, entries.starts[row + 1] - entries.starts[row]
        if not is_alone:
            first = count_less(cells, stop, 64 * stripe.start)
            stop = count_less(cells, stop, 64 * stripe.stop)
        for entry in range(first, stop):
            cell = cells[entry]
            add_words(entries.table + cell * n_words, node.words + row * n_words, n_words)
            entries.marks[cell >> 6] |= <uint64_t>1 << (cell & 63)


cdef Py_ssize_t add_stripe(
    Entries entries, NodeRows node, Span stripe, bint is_alone
) noexcept nogil:
    """Add the entries in a span of marks; return the number of cells touched."""
    cdef Py_ssize_t index, n_touched = 0
    if node.n_words == 1:
        add_entries(entries, node, 1, stripe, is_alone)
    else:
        add_entries(entries, node, node.n_words, stripe, is_alone)
    for index in range(stripe.start, stripe.stop):
        if entries.marks[index]:
            n_touched += count_bits(entries.marks[index])
    return n_touched


cdef void list_stripe(
    Entries entries, Span stripe, Py_ssize_t n_words, int32_t* cells_out, int64_t* words_out
) noexcept nogil:
    cdef Py_ssize_t index, cell, word
    cdef uint64_t marks
    for index in range(stripe.start, stripe.stop):
        marks, entries.marks[index] = entries.marks[index], 0
        while marks:
            cell = 64 * index + lowest_bit(marks)
            marks &= marks - 1
            cells_out[0] = <int32_t>cell
            for word in range(n_words):
                words_out[word] = entries.table[cell * n_words + word]
                entries.table[cell * n_words + word] = 0
            cells_out += 1
            words_out += n_words


cdef class Accumulator:
    """Gives the grower the histograms of one shard's rows, as a partition holds them."""

    cdef Partition partition
    cdef object binned, word_array, active_array, table_array, mark_array, spare_array
    cdef const BinTable* table
    cdef const char* tiles
    cdef Py_ssize_t n_tiles, width, n_words, n_row_shares
    cdef int n_threads
    cdef double entries_per_row
    cdef const int64_t* words
    cdef const uint8_t* is_active
    cdef int64_t* spares
    cdef Entries entries
    cdef Py_ssize_t[::1] listed_before

    def __init__(self, binned, int n_threads):
        self.binned, self.n_threads = binned, n_threads
        self.table = &(<Bins?>binned.bins).table
        self.tiles = <char*>data_of(binned.tiles)
        self.n_tiles, n_rows, self.width = binned.tiles.shape
        self.n_row_shares = max(1, n_threads // max(1, self.n_tiles))
        self.entries_per_row = len(binned.entry_cells) / n_rows
        self.entries.starts = <int64_t*>data_of(binned.entry_starts)
        self.entries.cells = <int32_t*>data_of(binned.entry_cells)
        self.listed_before = np.zeros(n_threads + 1, dtype=np.intp)

    def serve(self, Partition partition, words, is_active):
        """Take one tree's rows, their words, and a mask of the slots in use or None."""
        cdef const int64_t* first_cell = self.table.first_cell
        self.partition, self.word_array, self.active_array = partition, words, is_active
        self.words, self.is_active = <int64_t*>data_of(words), <uint8_t*>data_of(is_active)
        if words.shape[1] == self.n_words:
            return
        n_words = words.shape[1]
        n_cells = first_cell[self.table.n_slots] if self.entries_per_row else 0
        self.table_array = np.zeros((n_cells, n_words), dtype=np.int64)
        self.mark_array = np.zeros(n_cells // 64 + 1, dtype=np.uint64)
        self.spare_array = np.empty(
            (self.n_row_shares - 1, first_cell[self.table.n_dense], n_words), dtype=np.int64
        )
        self.entries.table = <int64_t*>data_of(self.table_array)
        self.entries.marks = <uint64_t*>data_of(self.mark_array)
        self.spares, self.n_words = <int64_t*>data_of(self.spare_array), n_words

    def smaller_child(self, splits, Py_ssize_t left):
        """Return 0 if node `left` has fewer rows than its sibling, and 1 otherwise."""
        self.partition.follow(splits)
        cdef const Span* spans = self.partition.spans + left
        return int(spans[0].stop - spans[0].start >= spans[1].stop - spans[1].start)

    def fill(self, splits, list nodes, list histograms):
        """Overwrite each histogram with the sums of its node."""
        cdef Histogram histogram
        cdef Span span
        cdef NodeRows node
        self.partition.follow(splits)
        for index, histogram in zip(nodes, histograms):
            span = self.partition.spans[<Py_ssize_t>index]
            node = NodeRows(
                self.partition.rows + span.start, span.stop - span.start, self.words,
                self.n_words,
            )
            with nogil:
                self.fill_dense(node, histogram.sums.dense)
                self.fill_total(node, &histogram.sums)
            if self.entries_per_row:
                self.fill_list(node, histogram)
            else:
                histogram.resize_list(0)

    cdef void fill_dense(self, NodeRows node, int64_t* dense) noexcept nogil:
        cdef Py_ssize_t task, share, start, stop
        cdef Py_ssize_t size = self.table.first_cell[self.table.n_dense] * node.n_words
        cdef double work = <double>node.n_rows * self.table.n_dense * (1 + node.n_words) / 2
        cdef int n_threads = threads_for(work + size / 4, self.n_threads)
        cdef Py_ssize_t n_shares = min(self.n_row_shares, threads_for(work - size, n_threads))
        if n_threads == 1:
            for task in range(self.n_tiles):
                self.fill_tile(task, node, dense)
            return
        for task in prange(self.n_tiles * n_shares, schedule="static", num_threads=n_threads):
            share = task // self.n_tiles
            start = share_start(node.n_rows, share, n_shares)
            stop = share_start(node.n_rows, share + 1, n_shares)
            self.fill_tile(
                task % self.n_tiles,
                NodeRows(node.rows + start, stop - start, node.words, node.n_words),
                self.spares + (share - 1) * size if share else dense,
            )
        if n_shares > 1:
            self.add_spares(dense, size, n_shares - 1)

    cdef void add_spares(self, int64_t* dense, Py_ssize_t size, Py_ssize_t n) noexcept nogil:
        cdef int n_threads = threads_for(2.0 * size * n, self.n_threads)
        cdef Py_ssize_t task, spare, start, stop
        for task in prange(n_threads, schedule="static", num_threads=n_threads):
            start = share_start(size, task, n_threads)
            stop = share_start(size, task + 1, n_threads)
            for spare in range(n):
                add_words(dense + start, self.spares + spare * size + start, stop - start)

    cdef void fill_tile(self, Py_ssize_t index, NodeRows node, int64_t* dense) noexcept nogil:
        cdef const int64_t* first_cell = self.table.first_cell
        cdef Py_ssize_t slot, first = index * self.width
        cdef Py_ssize_t stop = min(first + self.width, self.table.n_dense)
        cdef Tile tile
        tile.is_wide, tile.width, tile.n_active = self.partition.is_wide, self.width, 0
        tile.bins = self.tiles + first * self.partition.n_binned_rows * (1 + tile.is_wide)
        memset(
            dense + first_cell[first] * node.n_words, 0,
            (first_cell[stop] - first_cell[first]) * node.n_words * sizeof(int64_t),
        )
        for slot in range(first, stop):
            if self.is_active == NULL or self.is_active[slot]:
                tile.positions[tile.n_active] = slot - first
                tile.cells[tile.n_active] = dense + first_cell[slot] * node.n_words
                tile.n_active += 1
        if tile.n_active and use_avx2():
            add_tile_avx2(&tile, node)
        elif tile.n_active:
            add_tile_baseline(&tile, node)

    cdef void fill_total(self, NodeRows node, Sums* sums) noexcept nogil:
        """Add up any one dense slot, which holds every row, or else the rows themselves."""
        cdef Py_ssize_t i, slot, n_words = node.n_words
        memset(sums.total, 0, n_words * sizeof(int64_t))
        for slot in range(self.table.n_dense):
            if self.is_active == NULL or self.is_active[slot]:
                for i in range(self.table.first_cell[slot], self.table.first_cell[slot + 1]):
                    add_words(sums.total, sums.dense + i * n_words, n_words)
                return
        for i in range(node.n_rows):
            add_words(sums.total, node.words + node.rows[i] * n_words, n_words)

    cdef int fill_list(self, NodeRows node, Histogram histogram) except -1:
        cdef Py_ssize_t stripe, n_marks = len(self.mark_array)
        cdef Py_ssize_t* before = &self.listed_before[0]
        # Every stripe reads every row, so a stripe needs several entries a row to pay.
        cdef int n_stripes = threads_for(
            4 * node.n_rows * self.entries_per_row + n_marks,
            <int>min(1 + self.entries_per_row / 16, <double>self.n_threads),
        )
        if n_stripes == 1:
            histogram.resize_list(add_stripe(self.entries, node, Span(0, n_marks), True))
            list_stripe(
                self.entries, Span(0, n_marks), node.n_words, histogram.sums.listed_cells,
                histogram.sums.listed_words,
            )
            return 0
        for stripe in prange(n_stripes, nogil=True, schedule="static", num_threads=n_stripes):
            before[stripe + 1] = add_stripe(
                self.entries, node, stripe_of(n_marks, stripe, n_stripes), False
            )
        for stripe in range(n_stripes):
            before[stripe + 1] += before[stripe]
        histogram.resize_list(before[n_stripes])
        for stripe in prange(n_stripes, nogil=True, schedule="static", num_threads=n_stripes):
            list_stripe(
                self.entries, stripe_of(n_marks, stripe, n_stripes), node.n_words,
                histogram.sums.listed_cells + before[stripe],
                histogram.sums.listed_words + before[stripe] * node.n_words,
            )
        return 0


cdef inline Span stripe_of(Py_ssize_t n_marks, Py_ssize_t stripe, int n_stripes) noexcept nogil:
    return Span(
        share_start(n_marks, stripe, n_stripes), share_start(n_marks, stripe + 1, n_stripes)
    )
