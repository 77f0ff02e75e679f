"""Where a grower gets its histograms: from one shard in memory, or from many elsewhere.

Each request comes with all the splits made so far, so a source needs no other word of them.
"""

import numpy as np

from libc.stdint cimport int32_t, int64_t
from libc.string cimport memcpy

from sklearn_ftrl._kernels.base.arrays cimport data_of
from sklearn_ftrl._kernels.trees.histogram cimport resize_list


cdef class Source:
    cdef int smaller_child(self, Splits splits, Py_ssize_t left) except -2 nogil:
        """Return 0 if node `left` has fewer rows than its sibling, else 1; -1 if not known."""
        return -1

    cdef int fill(self, Splits splits, const Request* requests, Py_ssize_t n) except -1 nogil:
        """Overwrite each request's histogram with the sums of its node."""
        with gil:
            raise NotImplementedError


cdef class FunctionSource(Source):
    """Calls ``sum_nodes(splits, nodes)``, which answers as `Accumulator.sum_nodes` does."""

    cdef object sum_nodes

    def __init__(self, sum_nodes):
        self.sum_nodes = sum_nodes

    cdef int fill(self, Splits splits, const Request* requests, Py_ssize_t n) except -1 nogil:
        with gil:
            return self.ask(splits, requests, n)

    cdef int ask(self, Splits splits, const Request* requests, Py_ssize_t n) except -1:
        array = np.empty((splits.n, 4), dtype=np.int32)
        if splits.n:
            memcpy(data_of(array), splits.items, array.nbytes)
        dense, listed = self.sum_nodes(array, [requests[i].node for i in range(n)])
        for i in range(n):
            cells, words = listed[i] or (np.empty(0, np.int32), dense[i, :0])
            copy_sums(dense[i], cells, words, requests[i].sums)
        return 0


cdef copy_sums(
    const int64_t[:, ::1] dense, const int32_t[::1] cells, const int64_t[:, ::1] words, Sums* out
):
    if (dense.shape[0], dense.shape[1], words.shape[0], words.shape[1]) != (
        out.n_dense_cells + 1, out.n_words, cells.shape[0], out.n_words
    ):
        raise ValueError("The arrays come from a histogram of another shape.")
    memcpy(out.total, &dense[0, 0], 8 * dense.shape[0] * out.n_words)
    resize_list(out, cells.shape[0])
    if cells.shape[0]:
        memcpy(out.listed_cells, &cells[0], 4 * cells.shape[0])
        memcpy(out.listed_words, &words[0, 0], 8 * cells.shape[0] * out.n_words)
