"""A node's sums of gradients and Hessians, by cell.

Dense slots have all their cells. Sparse slots list only the cells that hold a row, and
never zero's bin, which is the node's total less the rest. So a small node stays small
among a million columns.
"""

import numpy as np

from cython.parallel cimport prange
from libc.stdlib cimport calloc, free, malloc
from libc.string cimport memcpy

from sklearn_ftrl._kernels.arrays cimport count_less, data_of, share_start, threads_for
from sklearn_ftrl._kernels.cells cimport is_occupied, subtract_cell


cdef Py_ssize_t subtract_listed(
    Sums* whole, const Sums* part, Py_ssize_t start, Py_ssize_t stop, const Format* format
) noexcept nogil:
    """Subtract some of a part's listed cells; return how many that empties."""
    cdef Py_ssize_t i, leap, position = 0, n_emptied = 0, n_words = format.n_words
    cdef const int32_t* cells = whole.listed_cells
    cdef int64_t* words
    cdef int32_t cell
    for i in range(start, stop):
        # Galloping makes the cost follow the part's length, not the whole's.
        cell, leap = part.listed_cells[i], 8
        while position + leap < whole.n_listed and cells[position + leap] < cell:
            position += leap
            leap *= 2
        position += count_less(cells + position, min(leap, whole.n_listed - position), cell)
        words = whole.listed_words + position * n_words
        # The whole lacks the slots that were found too light ever to split.
        if position < whole.n_listed and cells[position] == cell and is_occupied(format, words):
            subtract_cell(words, part.listed_words + i * n_words, n_words, words)
            n_emptied += not is_occupied(format, words)
    return n_emptied


cdef Py_ssize_t subtract_share(
    Sums* whole, const Sums* part, Py_ssize_t size, Py_ssize_t share, Py_ssize_t n_shares,
    const Format* format,
) noexcept nogil:
    """Subtract a share of the `size` words of the total and dense cells, and of the list."""
    cdef Py_ssize_t start = share_start(size, share, n_shares)
    subtract_cell(
        whole.total + start, part.total + start,
        share_start(size, share + 1, n_shares) - start, whole.total + start,
    )
    return subtract_listed(
        whole, part, share_start(part.n_listed, share, n_shares),
        share_start(part.n_listed, share + 1, n_shares), format,
    )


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
        self.sums.n_listed = self.n_emptied = 0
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

    cdef void subtract(self, Histogram part, const Format* format, int n_threads) noexcept:
        """Turn a parent's histogram into that of the sibling of `part`."""
        cdef Py_ssize_t share, n_emptied = 0, size = (self.n_dense_cells + 1) * self.n_words
        cdef int n = threads_for(size + 20.0 * part.sums.n_listed, n_threads)
        if n == 1:
            n_emptied = subtract_share(&self.sums, &part.sums, size, 0, 1, format)
        else:
            for share in prange(n, nogil=True, schedule="static", num_threads=n):
                n_emptied += subtract_share(&self.sums, &part.sums, size, share, n, format)
        self.n_emptied += n_emptied
        self.tidy(format)

    cdef void tidy(self, const Format* format) noexcept nogil:
        """Drop the emptied cells from the list, once they are enough to pay for a pass."""
        cdef Py_ssize_t i, word, size = 0, n_words = self.n_words
        cdef int64_t* words = self.sums.listed_words
        if 4 * self.n_emptied <= self.sums.n_listed:
            return
        for i in range(self.sums.n_listed):
            self.sums.listed_cells[size] = self.sums.listed_cells[i]
            for word in range(n_words):
                words[size * n_words + word] = words[i * n_words + word]
            size += is_occupied(format, words + i * n_words)
        self.sums.n_listed, self.n_emptied = size, 0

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
