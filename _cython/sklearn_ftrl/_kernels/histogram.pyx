"""A node's sums of gradients and Hessians, by cell.

Dense slots have all their cells. Sparse slots list only the cells that hold a row, and
never zero's bin, which is the node's total less the rest. So a small node stays small
among a million columns.
"""

import numpy as np

from libc.stdlib cimport calloc, free, malloc
from libc.string cimport memcpy

from sklearn_ftrl._kernels.arrays cimport count_less, data_of
from sklearn_ftrl._kernels.cells cimport as_one_word, is_occupied, subtract_cell
from sklearn_ftrl._kernels.runtime cimport avx2_void, use_avx2

cdef enum:
    WINDOW = 32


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


cdef class Histogram:
    """Room for one node's sums, at first all zero."""

    def __cinit__(self, Py_ssize_t n_dense_cells, Py_ssize_t n_words):
        self.n_dense_cells, self.n_words = n_dense_cells, n_words
        self.sums.total = <int64_t*>calloc((n_dense_cells + 1) * n_words, sizeof(int64_t))
        if self.sums.total == NULL:
            raise MemoryError("No memory for a histogram. Lower max_bins or the tree size.")
        self.sums.dense = self.sums.total + n_words

    def __dealloc__(self):
        free(self.sums.total)
        free(self.sums.listed_words)

    cdef int resize_list(self, Py_ssize_t n_listed) except -1:
        """Make room for a list, losing the present one."""
        self.sums.n_listed = self.sums.n_emptied = 0
        if n_listed > self.capacity or 4 * n_listed + 1024 < self.capacity:
            free(self.sums.listed_words)
            self.capacity = 0
            self.sums.listed_words = <int64_t*>malloc(n_listed * (8 * self.n_words + 4) + 1)
            if self.sums.listed_words == NULL:
                raise MemoryError("No memory for a histogram. Lower max_bins.")
            self.capacity = n_listed
            self.sums.listed_cells = <int32_t*>(self.sums.listed_words + n_listed * self.n_words)
        self.sums.n_listed = n_listed
        return 0

    cdef Py_ssize_t n_bytes(self) noexcept:
        return 8 * self.n_words * (self.n_dense_cells + self.capacity) + 4 * self.capacity

    cdef void subtract(self, Histogram part, const Format* format) noexcept nogil:
        """Turn a parent's histogram into that of the sibling of `part`."""
        subtract_cell(self.sums.total, part.sums.total, self.n_words, self.sums.total)
        self.sums.n_emptied += subtract_share(
            &self.sums, &part.sums, Span(0, self.n_dense_cells), Span(0, part.sums.n_listed), format
        )
        tidy_list(&self.sums, format)

    def to_arrays(self):
        """Return copies: the total and dense cells, the listed cells, and their words."""
        dense = np.empty((self.n_dense_cells + 1, self.n_words), dtype=np.int64)
        cells = np.empty(self.sums.n_listed, dtype=np.int32)
        words = np.empty((self.sums.n_listed, self.n_words), dtype=np.int64)
        memcpy(data_of(dense), self.sums.total, dense.nbytes)
        if self.sums.n_listed:
            memcpy(data_of(cells), self.sums.listed_cells, cells.nbytes)
            memcpy(data_of(words), self.sums.listed_words, words.nbytes)
        return dense, cells, words

    def set_arrays(
        self, const int64_t[:, ::1] dense, const int32_t[::1] cells, const int64_t[:, ::1] words
    ):
        """Take the contents that `to_arrays` gives."""
        if (dense.shape[0], dense.shape[1], words.shape[0], words.shape[1]) != (
            self.n_dense_cells + 1, self.n_words, cells.shape[0], self.n_words
        ):
            raise ValueError("The arrays come from a histogram of another shape.")
        memcpy(self.sums.total, &dense[0, 0], 8 * dense.shape[0] * self.n_words)
        self.resize_list(cells.shape[0])
        if cells.shape[0]:
            memcpy(self.sums.listed_cells, &cells[0], 4 * cells.shape[0])
            memcpy(self.sums.listed_words, &words[0, 0], 8 * cells.shape[0] * self.n_words)
