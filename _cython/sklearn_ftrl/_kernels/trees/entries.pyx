"""Listing the cells of the sparse slots that a node's rows touch, in one of two ways.

*By row*, for small nodes: entries are added into one table of all cells, in which each thread
owns a stripe. A bit per cell marks what was touched; only that is listed and cleared again.

*By column*, for large nodes: each slot's entries are stored in the order of their cells, so
those of the node's rows come out as a finished list. This reads other nodes' entries too, but
in sequence, and it can leave out the slots that the parent has no use for.

Both leave out the slots that a tree may not use, or that have too little Hessian to split.
"""

import numpy as np

from cython.parallel cimport prange
from libc.string cimport memcpy, memset

from sklearn_ftrl._kernels.base.arrays cimport (
    add_words, count_bits, count_less, data_of, lowest_bit, share_of, share_start, threads_for,
)
from sklearn_ftrl._kernels.trees.binning cimport Bins
from sklearn_ftrl._kernels.trees.cells cimport as_one_word, hessian_steps
from sklearn_ftrl._kernels.trees.histogram cimport resize_list
from sklearn_ftrl._kernels.base.runtime cimport prefetch

cdef enum:
    # An entry costs about this many times as much by row as by column.
    ROW_COST = 6
    # Adjacent columns are joined into pieces of about this many entries.
    PIECE_ENTRIES = 1024


cdef inline bint has_steps(
    const int32_t* rows, Span column, const int64_t* words, Format format, int64_t least
) noexcept nogil:
    """Return whether a column's rows have `least` units of Hessian, over all outputs."""
    cdef Py_ssize_t entry, output
    for entry in range(column.start, column.stop):
        for output in range(format.n_outputs):
            least -= hessian_steps(&format, words + rows[entry] * format.n_words, output)
            if least <= 0:
                return True
    return False


cdef bint is_heavy(
    const Entries* entries, Py_ssize_t slot, const int64_t* words, const Format* format,
    int64_t least,
) noexcept nogil:
    cdef Span column = Span(entries.column_starts[slot], entries.column_starts[slot + 1])
    if format.n_words == 1:
        return has_steps(entries.column_rows, column, words, as_one_word(format), least)
    return has_steps(entries.column_rows, column, words, format[0], least)


cdef inline void set_bits(uint64_t* marks, const int64_t* ends) noexcept nogil:
    cdef Py_ssize_t n, start = ends[0], stop = ends[1]
    while start < stop:
        n = min(stop - start, 64 - (start & 63))
        marks[start >> 6] |= (~<uint64_t>0 >> (64 - n)) << (start & 63)
        start += n


cdef inline void add_rows(
    Entries entries, NodeRows node, Py_ssize_t n_words, Span stripe, bint is_alone
) noexcept nogil:
    cdef Py_ssize_t i, entry, row, first, stop, cell, word
    cdef uint64_t bit
    cdef const int64_t* words
    cdef const int32_t* cells
    for i in range(node.n_rows):
        prefetch(entries.row_starts + node.rows[min(i + 8, node.n_rows - 1)])
        row = node.rows[min(i + 4, node.n_rows - 1)]
        prefetch(node.words + row * n_words)
        for entry in range(entries.row_starts[row], entries.row_starts[row + 1], 16):
            prefetch(entries.row_cells + entry)
        row = node.rows[i]
        cells = entries.row_cells + entries.row_starts[row]
        words = node.words + row * n_words
        first, stop = 0, entries.row_starts[row + 1] - entries.row_starts[row]
        if not is_alone:
            first = count_less(cells, stop, 64 * stripe.start)
            stop = count_less(cells, stop, 64 * stripe.stop)
        for entry in range(first, stop):
            cell = cells[entry]
            bit = entries.live_marks[cell >> 6] & <uint64_t>1 << (cell & 63)
            entries.marks[cell >> 6] |= bit
            for word in range(n_words):
                entries.table[cell * n_words + word] += words[word] * (bit != 0)


cdef Py_ssize_t add_stripe(
    Entries entries, NodeRows node, Span stripe, bint is_alone
) noexcept nogil:
    """Add the entries in a span of marks; return the number of cells touched."""
    cdef Py_ssize_t index, n_touched = 0
    if node.n_words == 1:
        add_rows(entries, node, 1, stripe, is_alone)
    else:
        add_rows(entries, node, node.n_words, stripe, is_alone)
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


cdef inline Py_ssize_t add_columns(
    Entries entries, NodeRows node, Py_ssize_t n_words, const Span* pieces, Span share
) noexcept nogil:
    """List some pieces' cells in the scratch, from their first cell on; return their number."""
    cdef int32_t picked[PIECE_ENTRIES]
    cdef Py_ssize_t index, start, i, entry, n_picked
    cdef Py_ssize_t first = entries.column_cells[pieces[share.start].start], last = first - 1
    cdef int32_t cell, last_cell = -1
    for index in range(share.start, share.stop):
        start = pieces[index].start
        while start < pieces[index].stop:
            n_picked = 0
            for i in range(min(<Py_ssize_t>PIECE_ENTRIES, pieces[index].stop - start)):
                picked[n_picked] = <int32_t>i
                n_picked += entries.is_in_node[entries.column_rows[start + i]]
            for i in range(n_picked):
                entry = start + picked[i]
                cell = entries.column_cells[entry]
                last += cell != last_cell
                entries.found_cells[last] = last_cell = cell
                add_words(
                    entries.table + last * n_words,
                    node.words + entries.column_rows[entry] * n_words, n_words,
                )
            start += PIECE_ENTRIES
    return last + 1 - first


cdef Py_ssize_t add_share(
    Entries entries, NodeRows node, const Span* pieces, Span share
) noexcept nogil:
    if node.n_words == 1:
        return add_columns(entries, node, 1, pieces, share)
    return add_columns(entries, node, node.n_words, pieces, share)


cdef void move_share(
    Entries entries, Span first_piece, Py_ssize_t n_words, Span listed, Sums* sums
) noexcept nogil:
    cdef Py_ssize_t first = entries.column_cells[first_piece.start], n = listed.stop - listed.start
    cdef int64_t* words = entries.table + first * n_words
    if n == 0:
        return
    memcpy(sums.listed_cells + listed.start, entries.found_cells + first, n * sizeof(int32_t))
    memcpy(sums.listed_words + listed.start * n_words, words, n * n_words * sizeof(int64_t))
    memset(words, 0, n * n_words * sizeof(int64_t))


cdef class EntrySummer:
    """Fills the lists of histograms from binned rows, in cells of `n_words`."""

    def __init__(self, binned, Py_ssize_t n_words, int n_threads):
        self.table, self.arrays = &(<Bins?>binned.bins).table, [binned]
        cdef Py_ssize_t n_cells = self.table.first_cell[self.table.n_slots]
        cdef Py_ssize_t n_rows = binned.columns.shape[1]
        self.entries_per_row = len(binned.row_cells) / <double>n_rows
        self.n_marks, self.n_threads = n_cells // 64 + 1, n_threads
        self.entries = Entries(
            row_starts=<int64_t*>data_of(binned.row_starts),
            row_cells=<int32_t*>data_of(binned.row_cells),
            column_starts=<int64_t*>data_of(binned.column_starts),
            column_rows=<int32_t*>data_of(binned.column_rows),
            column_cells=<int32_t*>data_of(binned.column_cells),
            live_marks=<uint64_t*>self.allocate(self.n_marks * sizeof(uint64_t)),
            table=<int64_t*>self.allocate(n_cells * n_words * sizeof(int64_t)),
            marks=<uint64_t*>self.allocate(self.n_marks * sizeof(uint64_t)),
            is_in_node=<uint8_t*>self.allocate(n_rows),
            found_cells=<int32_t*>self.allocate(n_cells * sizeof(int32_t)),
        )
        self.is_live = <uint8_t*>self.allocate(self.table.n_slots)
        self.pieces = <Span*>self.allocate(self.table.n_slots * sizeof(Span))
        self.listed_before = <Py_ssize_t*>self.allocate((n_threads + 1) * sizeof(Py_ssize_t))

    cdef void* allocate(self, Py_ssize_t n_bytes) except NULL:
        array = np.zeros(n_bytes // 8 + 1, dtype=np.int64)
        self.arrays.append(array)
        return data_of(array)

    cdef void choose_slots(
        self, const uint8_t* is_active, const int64_t* words, const Format* format,
        double least_hessian,
    ) noexcept nogil:
        """Use the slots under a mask, or NULL, whose entries have enough Hessian in all."""
        cdef const BinTable* table = self.table
        cdef Py_ssize_t slot
        cdef int64_t least = <int64_t>min(least_hessian / format.hessian_unit * (1 - 1e-9), 2.0**62)
        cdef int n = threads_for(30.0 * table.n_slots, self.n_threads)
        for slot in prange(table.n_dense, table.n_slots, schedule="static", num_threads=n):
            self.is_live[slot] = (is_active == NULL or is_active[slot]) and is_heavy(
                &self.entries, slot, words, format, least
            )
        memset(self.entries.live_marks, 0, self.n_marks * sizeof(uint64_t))
        for slot in range(table.n_dense, table.n_slots):
            if self.is_live[slot]:
                set_bits(self.entries.live_marks, table.first_cell + slot)

    cdef int fill(self, NodeRows node, Sums* sums) except -1 nogil:
        cdef Py_ssize_t n_pieces = self.choose_pieces(
            sums.parent, ROW_COST * node.n_rows * self.entries_per_row
        )
        if n_pieces < 0:
            return self.fill_by_row(node, sums)
        if n_pieces == 0:
            return resize_list(sums, 0)
        self.flag_rows(node, True)
        self.fill_by_column(node, n_pieces, sums)
        self.flag_rows(node, False)
        return 0

    cdef int count_up(self, Py_ssize_t n_shares, Sums* sums) except -1 nogil:
        """Turn each thread's number of cells into its offset in the list, and size the list."""
        cdef Py_ssize_t share
        for share in range(n_shares):
            self.listed_before[share + 1] += self.listed_before[share]
        return resize_list(sums, self.listed_before[n_shares])

    cdef int fill_by_row(self, NodeRows node, Sums* sums) except -1 nogil:
        cdef Py_ssize_t stripe
        cdef Py_ssize_t* before = self.listed_before
        # Every stripe reads every row, so a stripe needs several entries a row to pay.
        cdef int n = threads_for(
            4 * node.n_rows * self.entries_per_row + self.n_marks,
            <int>min(1 + self.entries_per_row / 16, <double>self.n_threads),
        )
        if n == 1:
            resize_list(sums, add_stripe(self.entries, node, Span(0, self.n_marks), True))
            list_stripe(
                self.entries, Span(0, self.n_marks), node.n_words, sums.listed_cells,
                sums.listed_words,
            )
            return 0
        for stripe in prange(n, schedule="static", num_threads=n):
            before[stripe + 1] = add_stripe(
                self.entries, node, share_of(self.n_marks, stripe, n), False
            )
        self.count_up(n, sums)
        for stripe in prange(n, schedule="static", num_threads=n):
            list_stripe(
                self.entries, share_of(self.n_marks, stripe, n), node.n_words,
                sums.listed_cells + before[stripe],
                sums.listed_words + before[stripe] * node.n_words,
            )
        return 0

    cdef Py_ssize_t choose_pieces(self, const Sums* sums, double most_entries) noexcept nogil:
        """List the entries of the slots in use, here and in any parent; -1 if too many."""
        cdef const BinTable* table = self.table
        cdef Py_ssize_t slot = table.n_dense - 1, position = 0, n_pieces = 0, n_entries = 0
        cdef double share_seen
        cdef Span column
        cdef Span* last = NULL
        while (slot + 1 < table.n_slots) if sums == NULL else (position < sums.n_listed):
            if sums == NULL:
                slot += 1
            else:
                slot = table.slot_of_cell[sums.listed_cells[position]]
                position += count_less(
                    sums.listed_cells + position,
                    min(table.max_cells, sums.n_listed - position), table.first_cell[slot + 1],
                )
            column = Span(self.entries.column_starts[slot], self.entries.column_starts[slot + 1])
            if not self.is_live[slot]:
                continue
            n_entries += column.stop - column.start
            # The start of a long list is enough to tell that the whole would be too much.
            share_seen = 1 if sums == NULL else min(1.0, 0.1 + <double>position / sums.n_listed)
            if n_entries > share_seen * most_entries:
                return -1
            if n_pieces and last.stop == column.start and last.stop - last.start < PIECE_ENTRIES:
                last.stop = column.stop
            else:
                last = self.pieces + n_pieces
                last[0] = column
                n_pieces += 1
        return n_pieces

    cdef void flag_rows(self, NodeRows node, bint flag) noexcept nogil:
        cdef Py_ssize_t i
        cdef uint8_t* flags = self.entries.is_in_node
        cdef int n = threads_for(node.n_rows, self.n_threads)
        if n == 1:
            for i in range(node.n_rows):
                flags[node.rows[i]] = flag
        else:
            for i in prange(node.n_rows, schedule="static", num_threads=n):
                flags[node.rows[i]] = flag

    cdef int fill_by_column(
        self, NodeRows node, Py_ssize_t n_pieces, Sums* sums
    ) except -1 nogil:
        cdef Py_ssize_t share, n_entries = 0
        cdef Py_ssize_t* before = self.listed_before
        for share in range(n_pieces):
            n_entries += self.pieces[share].stop - self.pieces[share].start
        cdef int n = <int>min(threads_for(2.0 * n_entries, self.n_threads), n_pieces)
        for share in prange(n, schedule="static", num_threads=n):
            before[share + 1] = add_share(
                self.entries, node, self.pieces, share_of(n_pieces, share, n)
            )
        self.count_up(n, sums)
        for share in prange(n, schedule="static", num_threads=n):
            move_share(
                self.entries, self.pieces[share_start(n_pieces, share, n)], node.n_words,
                Span(before[share], before[share + 1]), sums,
            )
        return 0
