from libc.stdint cimport int8_t, int32_t, int64_t, uint8_t, uint64_t

from sklearn_ftrl._kernels.trees.binning cimport Bins
from sklearn_ftrl._kernels.trees.cells cimport CellFormat
from sklearn_ftrl._kernels.trees.gain cimport Bounds, Objective
from sklearn_ftrl._kernels.trees.histogram cimport Sums
from sklearn_ftrl._kernels.trees.scan cimport Scan

cdef struct Choice:
    int32_t feature  # -1 if no split is valid.
    int32_t bucket
    bint missing_left
    double threshold
    double score  # Of both sides together.

cdef struct Eligible:
    # Which features a search may use.
    const int32_t* rank  # By slot: the place among the tree's features, or -1. May be NULL.
    Py_ssize_t n_ranked
    Py_ssize_t n_drawn
    uint64_t key
    const uint8_t* is_allowed  # By feature, or NULL.
    const int8_t* directions  # By feature, or NULL.
    bint draws_thresholds  # Whether each feature offers one random threshold. It needs `rank`.

cdef struct Search:
    Sums* sums
    Bounds bounds
    Eligible eligible
    bint is_wanted
    Choice choice  # The answer.

cdef struct Worker:
    # One thread's part in one search.
    Scan scan
    # By dense slot: the first from there on that has not just two buckets.
    const Py_ssize_t* indicator_stops
    # By slot, and shared by the workers of a search.
    double* slot_scores
    Py_ssize_t* earlier_contender
    # The slots that came within the tie tolerance of this thread's best, as a linked list.
    double best
    Py_ssize_t last_contender
    Py_ssize_t n_emptied
    double* layer_scores[2]  # (max_cells + 1,), for oblivious trees.
    char padding[64]  # Keeps threads off each other's cache lines.


cdef class SplitFinder:
    cdef readonly Bins bins
    cdef CellFormat cell_format
    cdef Objective objective
    cdef int n_threads
    cdef Worker* workers  # (2, n_threads), for two siblings.
    cdef list arrays

    cdef void* allocate(self, Py_ssize_t n_items) except NULL
    cdef Choice choice(
        self, Py_ssize_t slot, Py_ssize_t bucket, bint missing_left, double score
    ) noexcept nogil
    cdef void find(self, Search* searches, Py_ssize_t n_searches, bint subtracts) noexcept nogil
    cdef void sum_left(self, const Sums* sums, Choice choice, int64_t* out) noexcept nogil


cdef bint is_eligible(const Eligible* eligible, Scan* scan, Py_ssize_t slot) noexcept nogil
cdef double draw_for(const Eligible* eligible, Py_ssize_t slot) noexcept nogil
cdef void gather(Scan* scan, const Sums* sums, Py_ssize_t slot) noexcept nogil
cdef void enter(Worker* worker, Py_ssize_t slot, double score) noexcept nogil
cdef Py_ssize_t winner(const Worker* workers, int n_workers) noexcept nogil
cdef double tie_floor(double best) noexcept nogil
