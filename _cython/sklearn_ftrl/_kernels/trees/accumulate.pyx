"""Filling histograms from a shard's rows: most of a fit's time is spent here.

Bundles of dense slots come in *tiles* of up to 128, stored row by row. A block of a node's rows is
gathered, and then added to four features at a time, whose cells stay in cache; meanwhile
the next block is fetched. Threads take different slots, and share nothing. In a large node,
threads beyond the number of tiles divide the rows, each with a private copy of a tile's cells.
"""

import numpy as np

from cython.parallel cimport prange
from libc.stdint cimport int32_t, int64_t, uint8_t, uint16_t, uint32_t
from libc.stdlib cimport free
from libc.string cimport memcpy, memset

from sklearn_ftrl._kernels.base.arrays cimport (
    Span, add_pair, add_words, bin_t, data_of, share_of, threads_for,
)
from sklearn_ftrl._kernels.trees.binning cimport Bins, BinTable
from sklearn_ftrl._kernels.trees.cells cimport CellFormat, Format
from sklearn_ftrl._kernels.trees.entries cimport EntrySummer
from sklearn_ftrl._kernels.trees.histogram cimport NodeRows, Sums, resize_list
from sklearn_ftrl._kernels.trees.partition cimport Partition, Split, Splits
from sklearn_ftrl._kernels.base.runtime cimport (
    avx2_void, avx512_void, baseline_void, prefetch_far, use_avx2, use_avx512,
)
from sklearn_ftrl._kernels.trees.source cimport Request, Source

cpdef enum:
    MAX_TILE_WIDTH = 128
    # The features of a row that are gathered at a time.
    WINDOW = 32

cdef enum:
    # A block, its words and four features' cells fit a first-level cache of 32 kB.
    BLOCK_ROWS = 512
    # A node's first block cannot be prefetched during other work, so it is kept short.
    FIRST_BLOCK_ROWS = 128
    # Rows that are added between two fetches.
    STRETCH_ROWS = 7
    # Rows that lie at most this far apart, on average, are not gathered.
    CLOSE_DISTANCE = 7
    CLOSE_BLOCK_ROWS = 8192
    # A private copy of a tile's cells pays from this many rows, and one for every two cells.
    MAX_SMALL_WORDS = 4096
    MIN_SHARE_ROWS = 256

cdef struct Bundles:
    # See bundles.py.
    Py_ssize_t n
    const Py_ssize_t* first_slot
    const Py_ssize_t* first_code
    const Py_ssize_t* first_cell
    const int32_t* cells
    const int32_t* usual_cells
    const int64_t* slot_cells  # Each slot's first cell.
    const char** columns

cdef struct Room:
    # Where one thread adds: the dense cells, and the bundles' codes, which are 0 between nodes.
    int64_t* dense
    int64_t* by_code

cdef struct Tile:
    const char* bins  # (n_rows, row_bytes)
    bint is_wide
    Py_ssize_t row_bytes
    # What is gathered of a row: the active features, and at least a window.
    Py_ssize_t last_position
    Py_ssize_t first_byte
    Py_ssize_t last_byte
    Py_ssize_t n_active
    Py_ssize_t positions[MAX_TILE_WIDTH]
    int64_t* cells[MAX_TILE_WIDTH]
    const char* columns[MAX_TILE_WIDTH]  # The same bins, feature by feature.

cdef struct Block:
    NodeRows rows
    const int64_t* held  # The rows' words side by side, if a row has one or two.
    # The rows of the next block that are still to be fetched, and how many in each pass.
    const int32_t* next_row
    const int32_t* last_row
    Py_ssize_t n_per_pass


cdef inline void fetch_row(
    const char* bins, Py_ssize_t n_bytes, const int64_t* words, Py_ssize_t n_words
) noexcept nogil:
    cdef Py_ssize_t line
    prefetch_far(bins)
    prefetch_far(bins + n_bytes)
    if n_bytes > 64:
        prefetch_far(bins + n_bytes // 2)
    for line in range(0, n_words, 8):
        prefetch_far(words + line)


cdef inline void add_row(
    const bin_t** bins, Py_ssize_t place, int64_t** cells, const int64_t* words,
    Py_ssize_t n_features, Py_ssize_t n_words,
) noexcept nogil:
    cdef int64_t pair[2]
    cdef Py_ssize_t indices[4]
    cdef Py_ssize_t k
    # All is read before anything is written, or the compiler must keep the two in turns.
    pair[0], pair[1] = words[0], words[n_words == 2]
    for k in range(n_features):
        indices[k] = bins[k][place]
    for k in range(n_features):
        if n_words == 1:
            cells[k][indices[k]] += pair[0]
        elif n_words == 2:
            add_pair(cells[k] + 2 * indices[k], pair)
        else:
            add_words(cells[k] + indices[k] * n_words, words, n_words)


cdef inline const int64_t* words_of(Block block, Py_ssize_t i, Py_ssize_t n_words) noexcept nogil:
    if n_words <= 2:
        return block.held + i * n_words
    return block.rows.words + block.rows.rows[i] * n_words


cdef inline void add_features(
    const bin_t* gathered, Py_ssize_t offset, Block* shared, const Tile* tile, Py_ssize_t first,
    Py_ssize_t n_features, Py_ssize_t n_words,
) noexcept nogil:
    """Add a block to the cells of up to four features, and fetch a part of the next."""
    cdef int64_t* cells[4]
    cdef const bin_t* bins[4]
    # Local copies can stay in registers, since no addition could overwrite them.
    cdef Block block = shared[0]
    cdef const char* first_bin = tile.bins + tile.first_byte
    cdef Py_ssize_t row_bytes = tile.row_bytes, n_bytes = tile.last_byte - tile.first_byte
    cdef const int32_t* stop = block.next_row + min(
        block.n_per_pass, block.last_row - block.next_row
    )
    cdef Py_ssize_t i = 0, k, row
    for k in range(n_features):
        cells[k], bins[k] = tile.cells[first + k], gathered + (tile.positions[first + k] - offset)
    while block.next_row < stop:
        row = block.next_row[0]
        block.next_row += 1
        fetch_row(first_bin + row * row_bytes, n_bytes, block.rows.words + row * n_words, n_words)
        if i + STRETCH_ROWS <= block.rows.n_rows:
            for k in range(STRETCH_ROWS):
                add_row(
                    &bins[0], (i + k) * WINDOW, cells, words_of(block, i + k, n_words),
                    n_features, n_words,
                )
            i += STRETCH_ROWS
    for k in range(i, block.rows.n_rows):
        add_row(&bins[0], k * WINDOW, cells, words_of(block, k, n_words), n_features, n_words)
    shared.next_row = stop


cdef inline void add_four_rows(int64_t* cells, const uint8_t* bins, int64_t* words) noexcept nogil:
    """Read four adjacent bins at once, since loads and stores bound the loop."""
    cdef uint32_t packed, shifts = 0x18100800  # Byte i is byte i's shift, in any byte order.
    cdef Py_ssize_t i
    memcpy(&packed, bins, 4)
    for i in range(4):
        cells[(packed >> (<uint8_t*>&shifts)[i]) & 255] += words[i]


cdef inline void add_columns(
    const Tile* tile, Py_ssize_t first, Py_ssize_t n_features, NodeRows block, bint has_gaps
) noexcept nogil:
    cdef int64_t* cells[4]
    cdef const uint8_t* bins[4]
    cdef Py_ssize_t i, k, row, start = 0 if has_gaps else block.rows[0]
    cdef Py_ssize_t n_fours = 0 if has_gaps else block.n_rows // 4
    cdef int64_t word
    cdef int64_t words[4]
    for k in range(n_features):
        cells[k] = tile.cells[first + k]
        bins[k] = <const uint8_t*>tile.columns[first + k] + start
    for i in range(n_fours):
        for k in range(4):
            words[k] = block.words[4 * i + k]
        for k in range(n_features):
            add_four_rows(cells[k], bins[k] + 4 * i, words)
    for i in range(4 * n_fours, block.n_rows):
        # Unlike in `add_row`, there are too few registers to hold all the bins at once.
        row, word = block.rows[i] if has_gaps else i, block.words[i]
        for k in range(n_features):
            cells[k][bins[k][row]] += word


cdef inline void add_close_block(const Tile* tile, NodeRows block, bint has_gaps) noexcept nogil:
    cdef Py_ssize_t first
    for first in range(0, tile.n_active - 3, 4):
        add_columns(tile, first, 4, block, has_gaps)
    if tile.n_active & 2:
        add_columns(tile, tile.n_active & -4, 2, block, has_gaps)
    if tile.n_active & 1:
        add_columns(tile, tile.n_active - 1, 1, block, has_gaps)


cdef inline Py_ssize_t extent(const int32_t* rows, Py_ssize_t n) noexcept nogil:
    return rows[n - 1] - rows[0] + 1 if n else 0


cdef baseline_void add_close_rows(const Tile* tile, NodeRows node) noexcept nogil:
    """Add one-word rows straight from the columns, which are read nearly whole in any case."""
    cdef int64_t held[CLOSE_BLOCK_ROWS]
    cdef Py_ssize_t block, i, n
    cdef const int32_t* rows
    for block in range((node.n_rows + CLOSE_BLOCK_ROWS - 1) // CLOSE_BLOCK_ROWS):
        rows = node.rows + block * CLOSE_BLOCK_ROWS
        n = min(<Py_ssize_t>CLOSE_BLOCK_ROWS, node.rows + node.n_rows - rows)
        if extent(rows, n) == n:
            add_close_block(tile, NodeRows(rows, n, node.words + rows[0], 1), False)
        else:
            for i in range(n):
                held[i] = node.words[rows[i]]
            add_close_block(tile, NodeRows(rows, n, &held[0], 1), True)


cdef inline Py_ssize_t window_stop(const Tile* tile, Py_ssize_t first) noexcept nogil:
    """Return the end of the active features gathered with `first`: all, or a multiple of 4."""
    cdef Py_ssize_t stop = first + 1
    while stop < tile.n_active and tile.positions[stop] < tile.positions[first] + WINDOW:
        stop += 1
    return stop if stop == tile.n_active or stop < first + 4 else stop - (stop - first) % 4


cdef inline void add_block(
    bin_t* gathered, const Tile* tile, Block* block, Py_ssize_t n_words
) noexcept nogil:
    cdef Py_ssize_t i, first = 0, stop, offset, row_bytes = tile.row_bytes
    cdef const int32_t* rows = block.rows.rows
    cdef const char* window
    while first < tile.n_active:
        stop = window_stop(tile, first)
        # A window must not reach into a cache line that has not been fetched.
        offset = min(tile.positions[first], tile.last_position + 1 - WINDOW)
        window = tile.bins + offset * sizeof(bin_t)
        for i in range(block.rows.n_rows):
            # A copy of fixed size is fastest; the tiles are padded, since it reads too far.
            memcpy(gathered + i * WINDOW, window + rows[i] * row_bytes, WINDOW * sizeof(bin_t))
        while first + 4 <= stop:
            add_features(gathered, offset, block, tile, first, 4, n_words)
            first += 4
        if first + 2 <= stop:
            add_features(gathered, offset, block, tile, first, 2, n_words)
        if (stop - first) % 2:
            add_features(gathered, offset, block, tile, stop - 1, 1, n_words)
        first = stop


cdef inline void add_rows(
    bin_t* gathered, const Tile* tile, NodeRows node, Py_ssize_t n_words
) noexcept nogil:
    cdef int64_t held[2 * BLOCK_ROWS]
    cdef Py_ssize_t i, k, n_rows, n_passes = (tile.n_active + 3) // 4
    cdef const int32_t* rows
    # Long rows of words are read in place, so fewer of them fit the cache.
    cdef Py_ssize_t n_at_once = BLOCK_ROWS if n_words <= 2 else 8 + 2 * BLOCK_ROWS // n_words
    cdef Py_ssize_t n_next = min(<Py_ssize_t>FIRST_BLOCK_ROWS, n_at_once, node.n_rows)
    cdef const int32_t* end = node.rows + node.n_rows
    cdef Block block = Block(node, &held[0], node.rows, node.rows + n_next, 0)
    while n_next > 0:
        block.rows.rows, block.rows.n_rows = block.last_row - n_next, n_next
        block.next_row = block.last_row
        n_next = min(2 * n_next, n_at_once, end - block.next_row)
        block.last_row = block.next_row + n_next
        block.n_per_pass = (n_next + n_passes - 1) // n_passes
        rows, n_rows = block.rows.rows, block.rows.n_rows
        for i in range(n_rows if n_words <= 2 else 0):
            for k in range(n_words):
                held[i * n_words + k] = node.words[rows[i] * n_words + k]
        add_block(gathered, tile, &block, n_words)


cdef inline void add_tile(const Tile* tile, NodeRows node) noexcept nogil:
    """Call `add_rows` with constants for the usual cases, so that each is specialised."""
    cdef uint16_t gathered[BLOCK_ROWS * WINDOW]
    if tile.is_wide:
        add_rows(&gathered[0], tile, node, node.n_words)
    elif node.n_words == 1:
        add_rows(<uint8_t*>gathered, tile, node, 1)
    elif node.n_words == 2:
        add_rows(<uint8_t*>gathered, tile, node, 2)
    else:
        add_rows(<uint8_t*>gathered, tile, node, node.n_words)


cdef avx2_void add_tile_avx2(const Tile* tile, NodeRows node) noexcept nogil:
    add_tile(tile, node)


cdef avx512_void add_long_rows_avx512(const Tile* tile, NodeRows node) noexcept nogil:
    cdef uint8_t gathered[BLOCK_ROWS * WINDOW]
    add_rows(&gathered[0], tile, node, node.n_words)


cdef baseline_void add_tile_baseline(const Tile* tile, NodeRows node) noexcept nogil:
    add_tile(tile, node)


cdef inline void fill_usual_cells(
    const Bundles* bundles, Py_ssize_t bundle, int64_t* words, Py_ssize_t n_words, int64_t total
) noexcept nogil:
    cdef Py_ssize_t slot, cell
    cdef int64_t rest
    for slot in range(bundles.first_slot[bundle], bundles.first_slot[bundle + 1]):
        cell = bundles.slot_cells[slot]
        rest = total - words[cell * n_words] - words[(cell + 1) * n_words]
        for cell in range(cell + 2, bundles.slot_cells[slot + 1]):
            rest -= words[cell * n_words]
        words[bundles.usual_cells[slot] * n_words] += rest


cdef inline void spread_codes(
    const Bundles* bundles, Py_ssize_t bundle, Room room, Py_ssize_t n_words
) noexcept nogil:
    """Move each code's sum to its unusual cells, and give each usual cell the rest."""
    cdef Py_ssize_t i, k, code, n_occupied = 0
    cdef Py_ssize_t n_codes = bundles.first_code[bundle + 1] - bundles.first_code[bundle]
    if n_codes == 0:
        return
    cdef Py_ssize_t width = (bundles.first_cell[bundle + 1] - bundles.first_cell[bundle]) // n_codes
    cdef int64_t* sums = room.by_code + bundles.first_code[bundle] * n_words
    cdef const int32_t* cells
    cdef uint8_t occupied[256]
    cdef int64_t word
    for code in range(n_codes):
        occupied[n_occupied] = <uint8_t>code
        # One of the first two words holds a Hessian, to which every row adds.
        n_occupied += (sums[code * n_words] | sums[code * n_words + 1]) != 0
    for i in range(n_occupied):
        code = occupied[i]
        cells = bundles.cells + bundles.first_cell[bundle] + code * width
        for k in range(width):
            add_words(room.dense + cells[k] * n_words, sums + code * n_words, n_words)
    if width < bundles.first_slot[bundle + 1] - bundles.first_slot[bundle]:
        for k in range(n_words):
            word = 0
            for i in range(n_occupied):
                word += sums[occupied[i] * n_words + k]
            fill_usual_cells(bundles, bundle, room.dense + k, n_words, word)
    for i in range(n_occupied):
        memset(sums + occupied[i] * n_words, 0, n_words * sizeof(int64_t))


cdef inline void spread_words(
    const Bundles* bundles, Py_ssize_t bundle, Room room, NodeRows node
) noexcept nogil:
    """Do as `spread_codes` for one word. A small node finds its codes by its rows."""
    cdef Py_ssize_t i, k, code, n_occupied = 0
    cdef Py_ssize_t n_codes = bundles.first_code[bundle + 1] - bundles.first_code[bundle]
    if n_codes == 0:
        return
    cdef Py_ssize_t width = (bundles.first_cell[bundle + 1] - bundles.first_cell[bundle]) // n_codes
    cdef int64_t* sums = room.by_code + bundles.first_code[bundle]
    cdef const uint8_t* codes = <const uint8_t*>bundles.columns[bundle]
    cdef const int32_t* cells
    cdef uint8_t occupied[257]
    cdef int64_t words[257]
    cdef int64_t word, total = 0
    cdef int64_t* dense = room.dense
    for i in range(min(node.n_rows, n_codes)):
        code = codes[node.rows[i]] if node.n_rows < n_codes else i
        word, sums[code] = sums[code], 0
        occupied[n_occupied], words[n_occupied] = <uint8_t>code, word
        n_occupied += word != 0
    for i in range(n_occupied):
        cells, word = bundles.cells + bundles.first_cell[bundle] + occupied[i] * width, words[i]
        total += word
        for k in range(width):
            dense[cells[k]] += word
    if width < bundles.first_slot[bundle + 1] - bundles.first_slot[bundle]:
        fill_usual_cells(bundles, bundle, room.dense, 1, total)


cdef avx2_void spread_avx2(
    const Bundles* bundles, Py_ssize_t bundle, Room room, Py_ssize_t n_words
) noexcept nogil:
    spread_codes(bundles, bundle, room, n_words)


cdef class Accumulator(Source):
    """Gives the grower the histograms of one shard's rows, as a partition holds them."""

    cdef Partition partition
    cdef EntrySummer entry_summer
    cdef CellFormat cell_format
    cdef object binned, word_array, active_array, spare_array, code_array, address_array
    cdef const BinTable* table
    cdef Bundles bundles
    cdef const char* tiles
    cdef Py_ssize_t width, row_bytes, n_words, n_row_shares
    cdef int n_threads
    cdef const int64_t* words
    cdef const uint8_t* is_active
    cdef bint has_entries, has_chosen_slots
    cdef double least_hessian
    cdef int64_t* spares
    cdef int64_t* by_code

    def __init__(self, binned, int n_threads):
        self.binned, self.n_threads = binned, n_threads
        self.table = &(<Bins?>binned.bins).table
        self.tiles = <char*>data_of(binned.tiles)
        self.width = binned.tiles.shape[2]
        self.row_bytes = self.width * binned.tiles.itemsize
        self.n_row_shares = max(1, n_threads // max(1, len(binned.tiles)))
        self.has_entries = len(binned.row_cells) > 0
        first_slots, first_codes, first_cells, cells, usual_cells = binned.bundles
        self.address_array = np.array([<size_t>data_of(each) for each in binned.codes], np.uintp)
        self.bundles = Bundles(
            len(first_slots) - 1, <Py_ssize_t*>data_of(first_slots),
            <Py_ssize_t*>data_of(first_codes), <Py_ssize_t*>data_of(first_cells),
            <int32_t*>data_of(cells), <int32_t*>data_of(usual_cells), self.table.first_cell,
            <const char**>data_of(self.address_array),
        )

    def serve(
        self, Partition partition, words, CellFormat cell_format, is_active, double least_hessian
    ):
        """Take one tree's rows, their words, and a mask of the slots in use or None.

        Sparse slots whose entries have less than `least_hessian` in this shard are not used.
        The cells of dense slots that are not in use may hold anything.
        """
        self.partition, self.word_array, self.active_array = partition, words, is_active
        self.words, self.is_active = <int64_t*>data_of(words), <uint8_t*>data_of(is_active)
        self.cell_format, self.least_hessian = cell_format, least_hessian
        self.has_chosen_slots = False
        if cell_format.n_words != self.n_words:
            self.make_room(cell_format.n_words)

    cdef make_room(self, Py_ssize_t n_words):
        cdef Py_ssize_t n_cells = self.table.first_cell[self.table.n_dense]
        if self.has_entries:
            self.entry_summer = EntrySummer(self.binned, n_words, self.n_threads)
        self.spare_array = np.empty((self.n_row_shares - 1, n_cells, n_words), dtype=np.int64)
        self.code_array = np.zeros(
            (self.n_row_shares, self.bundles.first_code[self.bundles.n], n_words), dtype=np.int64
        )
        self.spares, self.n_words = <int64_t*>data_of(self.spare_array), n_words
        self.by_code = <int64_t*>data_of(self.code_array)

    def sum_nodes(self, splits, list nodes):
        """Return the nodes' histograms as arrays.

        Returns
        -------
        dense : (n_nodes, 1 + n_dense_cells, n_words)
            Each node's total, then its cells.
        listed
            For each node, its sparse slots' occupied cells and their words, or None.
        """
        cdef Splits made = Splits(<Split*>data_of(splits), len(splits))
        cdef Sums sums
        cdef Request request = Request(0, &sums)
        memset(&sums, 0, sizeof(Sums))
        sums.n_dense_cells, sums.n_words = self.table.first_cell[self.table.n_dense], self.n_words
        dense, listed = np.empty((len(nodes), 1 + sums.n_dense_cells, self.n_words), np.int64), []
        try:
            for node, out in zip(nodes, dense):
                request.node, sums.total = node, <int64_t*>data_of(out)
                sums.dense = sums.total + self.n_words
                with nogil:
                    self.fill(made, &request, 1)
                listed.append(copy_list(&sums) if sums.n_listed else None)
        finally:
            free(sums.listed_words)
        return dense, listed

    cdef int smaller_child(self, Splits splits, Py_ssize_t left) except -2 nogil:
        self.partition.apply_new(splits, self.n_threads)
        cdef const Span* spans = self.partition.spans + left
        return spans[0].stop - spans[0].start >= spans[1].stop - spans[1].start

    cdef int fill(self, Splits splits, const Request* requests, Py_ssize_t n) except -1 nogil:
        cdef const Format* format = &self.cell_format.format
        cdef Py_ssize_t i
        cdef Span span
        cdef NodeRows node
        self.partition.apply_new(splits, self.n_threads)
        if self.has_entries and not self.has_chosen_slots:
            self.entry_summer.choose_slots(self.is_active, self.words, format, self.least_hessian)
            self.has_chosen_slots = True
        for i in range(n):
            span = self.partition.spans[requests[i].node]
            node = NodeRows(
                self.partition.rows + span.start, span.stop - span.start, self.words,
                self.n_words,
            )
            self.fill_dense(node, requests[i].sums.dense)
            self.fill_total(node, requests[i].sums)
            if self.has_entries:
                self.entry_summer.fill(node, requests[i].sums)
            else:
                resize_list(requests[i].sums, 0)
        return 0

    cdef void fill_dense(self, NodeRows node, int64_t* dense) noexcept nogil:
        cdef Py_ssize_t task, share, n_bundles = self.bundles.n
        cdef Py_ssize_t n_cells = self.table.first_cell[self.table.n_dense]
        cdef Py_ssize_t size = n_cells * node.n_words
        cdef double work = <double>node.n_rows * n_bundles * (1 + node.n_words)
        # One thread searches a small histogram, and would have to fetch the others' cells.
        work *= 1 if size > MAX_SMALL_WORDS else 0.25
        cdef int n_threads = threads_for(work + 8 * size, self.n_threads)
        if n_threads == 1:
            self.fill_bundles(Span(0, n_bundles), node, Room(dense, self.by_code))
            return
        cdef Py_ssize_t n_shares = max(1, min(
            self.n_row_shares, <Py_ssize_t>n_threads, node.n_rows // (MIN_SHARE_ROWS + n_cells // 2)
        ))
        cdef Py_ssize_t n_ranges = n_threads // n_shares
        cdef Span rows
        cdef int64_t* cells
        for task in prange(n_ranges * n_shares, schedule="static", num_threads=n_threads):
            share = task // n_ranges
            rows = share_of(node.n_rows, share, n_shares)
            cells = self.spares + (share - 1) * size if share else dense
            self.fill_bundles(
                share_of(n_bundles, task % n_ranges, n_ranges),
                NodeRows(node.rows + rows.start, rows.stop - rows.start, node.words, node.n_words),
                Room(
                    cells, self.by_code + share * self.bundles.first_code[n_bundles] * node.n_words
                ),
            )
        if n_shares > 1:
            self.add_spares(dense, size, n_shares - 1)

    cdef void add_spares(self, int64_t* dense, Py_ssize_t size, Py_ssize_t n) noexcept nogil:
        cdef int n_threads = threads_for(5.0 * size * n, self.n_threads)
        cdef Py_ssize_t task, spare
        cdef Span words
        for task in prange(n_threads, schedule="static", num_threads=n_threads):
            words = share_of(size, task, n_threads)
            for spare in range(n):
                add_words(
                    dense + words.start, self.spares + spare * size + words.start,
                    words.stop - words.start,
                )

    cdef void fill_bundles(self, Span bundles, NodeRows node, Room room) noexcept nogil:
        cdef Py_ssize_t stop
        while bundles.start < bundles.stop:
            stop = min(bundles.stop, (bundles.start // self.width + 1) * self.width)
            self.fill_within_tile(Span(bundles.start, stop), node, room)
            bundles.start = stop

    cdef bint is_in_use(self, Py_ssize_t bundle) noexcept nogil:
        cdef Py_ssize_t slot
        for slot in range(self.bundles.first_slot[bundle], self.bundles.first_slot[bundle + 1]):
            if self.is_active == NULL or self.is_active[slot]:
                return True
        return False

    cdef void fill_within_tile(self, Span span, NodeRows node, Room room) noexcept nogil:
        cdef const Bundles* bundles = &self.bundles
        cdef const int64_t* first_cell = self.table.first_cell
        cdef Py_ssize_t bundle, index = span.start // self.width, n_words = node.n_words
        cdef Py_ssize_t first = first_cell[bundles.first_slot[span.start]] * n_words
        cdef Py_ssize_t stop = first_cell[bundles.first_slot[span.stop]] * n_words
        cdef Tile tile
        tile.is_wide, tile.row_bytes, tile.n_active = self.partition.is_wide, self.row_bytes, 0
        tile.bins = self.tiles + index * self.partition.n_binned_rows * self.row_bytes
        memset(room.dense + first, 0, (stop - first) * sizeof(int64_t))
        for bundle in range(span.start, span.stop):
            tile.positions[tile.n_active] = bundle - index * self.width
            tile.columns[tile.n_active] = bundles.columns[bundle]
            tile.cells[tile.n_active] = (
                room.by_code + bundles.first_code[bundle] * n_words
                if bundles.first_code[bundle] < bundles.first_code[bundle + 1]
                else room.dense + first_cell[bundles.first_slot[bundle]] * n_words
            )
            tile.n_active += self.is_in_use(bundle)
        if tile.n_active == 0:
            return
        tile.first_byte = tile.positions[0] << tile.is_wide
        tile.last_position = max(tile.positions[tile.n_active - 1], tile.positions[0] + WINDOW - 1)
        tile.last_byte = tile.last_position << tile.is_wide
        if n_words == 1 and not tile.is_wide and (
            extent(node.rows, node.n_rows) < CLOSE_DISTANCE * node.n_rows
        ):
            add_close_rows(&tile, node)
        elif use_avx512() and n_words >= 8 and not tile.is_wide:
            add_long_rows_avx512(&tile, node)
        elif use_avx2():
            add_tile_avx2(&tile, node)
        else:
            add_tile_baseline(&tile, node)
        for bundle in range(span.start, span.stop):
            if n_words == 1:
                spread_words(bundles, bundle, room, node)
            elif use_avx2():
                spread_avx2(bundles, bundle, room, n_words)
            else:
                spread_codes(bundles, bundle, room, n_words)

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


cdef tuple copy_list(const Sums* sums):
    cells = np.empty(sums.n_listed, dtype=np.int32)
    words = np.empty((sums.n_listed, sums.n_words), dtype=np.int64)
    memcpy(data_of(cells), sums.listed_cells, cells.nbytes)
    memcpy(data_of(words), sums.listed_words, words.nbytes)
    return cells, words
