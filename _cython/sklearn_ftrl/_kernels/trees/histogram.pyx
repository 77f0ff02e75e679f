"""A node's sums of gradients and Hessians, by cell.

Dense slots have all their cells. Sparse slots list only the cells that hold a row, and
never zero's bin, which is the node's total less the rest. So a small node stays small
among a million columns.
"""

from libc.stdlib cimport calloc, free, malloc

from sklearn_ftrl._kernels.base.arrays cimport count_less
from sklearn_ftrl._kernels.trees.cells cimport as_one_word, is_occupied, subtract_cell
from sklearn_ftrl._kernels.base.runtime cimport avx2_void, out_of_memory, use_avx2

cdef enum:
    WINDOW = 32
    CACHE_LINE = 64
    # For aligning the cells, and for `highest_running_score` to read past the last.
    SPARE_BYTES = 3 * CACHE_LINE


cdef inline Py_ssize_t subtract_listed(
    Sums whole, Sums part, Span listed, Format format
) noexcept nogil:
    cdef Py_ssize_t i, position, window = 0, n_emptied = 0, n_words = format.n_words
    cdef const int32_t* cells = whole.listed_cells
    cdef int64_t* words
    cdef int32_t cell
    if listed.start < listed.stop:
        window = count_less(cells, whole.n_listed, part.listed_cells[listed.start])
    for i in range(listed.start, listed.stop):
        # Only the window moves, so searches within it need not wait for one another.
        cell = part.listed_cells[i]
        while window + WINDOW < whole.n_listed and cells[window + WINDOW] <= cell:
            window += WINDOW
        if window + WINDOW < whole.n_listed:
            position = window + count_less(cells + window, WINDOW, cell)
        else:
            position = window + count_less(cells + window, whole.n_listed - window, cell)
        words = whole.listed_words + position * n_words
        # The parent lacks the slots that have too little Hessian ever to split.
        if position < whole.n_listed and cells[position] == cell and is_occupied(&format, words):
            subtract_cell(words, part.listed_words + i * n_words, n_words, words)
            n_emptied += not is_occupied(&format, words)
    return n_emptied


cdef avx2_void subtract_avx2(int64_t* whole, const int64_t* part, Py_ssize_t n) noexcept nogil:
    subtract_cell(whole, part, n, whole)


cdef Py_ssize_t subtract_share(
    Sums* whole, const Sums* part, Span dense_cells, Span listed, const Format* format
) noexcept nogil:
    """Subtract some of a part's dense and listed cells; return how many listed ones empty."""
    cdef Py_ssize_t start = dense_cells.start * format.n_words
    cdef Py_ssize_t size = dense_cells.stop * format.n_words - start
    if use_avx2():
        subtract_avx2(whole.dense + start, part.dense + start, size)
    else:
        subtract_cell(whole.dense + start, part.dense + start, size, whole.dense + start)
    if format.n_words == 1:
        return subtract_listed(whole[0], part[0], listed, as_one_word(format))
    return subtract_listed(whole[0], part[0], listed, format[0])


cdef inline Py_ssize_t keep_occupied(Sums sums, Format format) noexcept nogil:
    cdef Py_ssize_t i, word, size = 0, n_words = format.n_words
    for i in range(sums.n_listed):
        sums.listed_cells[size] = sums.listed_cells[i]
        for word in range(n_words):
            sums.listed_words[size * n_words + word] = sums.listed_words[i * n_words + word]
        size += is_occupied(&format, sums.listed_words + i * n_words)
    return size


cdef void tidy_list(Sums* sums, const Format* format) noexcept nogil:
    """Drop the emptied cells from the list, once they are enough to pay for a pass."""
    if 4 * sums.n_emptied <= sums.n_listed:
        return
    if format.n_words == 1:
        sums.n_listed = keep_occupied(sums[0], as_one_word(format))
    else:
        sums.n_listed = keep_occupied(sums[0], format[0])
    sums.n_emptied = 0


cdef void subtract(Sums* whole, const Sums* part, const Format* format) noexcept nogil:
    """Turn a parent's histogram into that of the sibling of `part`."""
    subtract_cell(whole.total, part.total, whole.n_words, whole.total)
    whole.n_emptied += subtract_share(
        whole, part, Span(0, whole.n_dense_cells), Span(0, part.n_listed), format
    )
    tidy_list(whole, format)


cdef int resize_list(Sums* sums, Py_ssize_t n_listed) except -1 nogil:
    """Make room for a list, losing the present one."""
    sums.n_listed = sums.n_emptied = 0
    if n_listed > sums.capacity or 4 * n_listed + 1024 < sums.capacity:
        free(sums.listed_words)
        sums.capacity = 0
        sums.listed_words = <int64_t*>malloc(n_listed * (8 * sums.n_words + 4) + 1)
        if sums.listed_words == NULL:
            return out_of_memory("No memory for a histogram. Lower max_bins.")
        sums.capacity = n_listed
        sums.listed_cells = <int32_t*>(sums.listed_words + n_listed * sums.n_words)
    sums.n_listed = n_listed
    return 0


cdef void free_sums(Sums* sums) noexcept nogil:
    if sums != NULL:
        free(sums.listed_words)
        free(sums)


cdef class HistogramPool:
    """One thread's spare histograms, which saves allocating them for each tree."""

    def __dealloc__(self):
        while self.spare != NULL:
            free_sums(self.take(self.spare.n_dense_cells, self.spare.n_words))

    cdef Sums* take(self, Py_ssize_t n_dense_cells, Py_ssize_t n_words) except NULL nogil:
        """Return a histogram with any contents: the last one given, as it may be in cache."""
        cdef Sums* sums
        while self.spare != NULL:
            sums = self.spare
            self.spare = sums.next_spare
            if sums.n_dense_cells == n_dense_cells and sums.n_words == n_words:
                return sums
            free_sums(sums)
        sums = <Sums*>calloc(sizeof(Sums) + (n_dense_cells + 1) * n_words * 8 + SPARE_BYTES, 1)
        if sums == NULL:
            out_of_memory("No memory for a histogram. Lower max_bins or the tree size.")
        sums.n_dense_cells, sums.n_words = n_dense_cells, n_words
        sums.dense = <int64_t*>(sums + 1) + n_words
        sums.dense += -<size_t>sums.dense % CACHE_LINE // 8
        sums.total = sums.dense - n_words
        return sums

    cdef void give(self, Sums* sums) noexcept nogil:
        sums.next_spare = self.spare
        self.spare = sums
