# distutils: language = c++
"""A linear model's raw scores for dicts, hashed and weighed in one call.

The columns that have a weight lie in an open-addressed table, at most half full. They are hashes
already, so a column's first slot is its low bits.
"""

import numpy as np

from libc.math cimport isfinite
from libc.stdint cimport int32_t
from libcpp.vector cimport vector

from sklearn_ftrl._kernels.base.arrays cimport Span, data_of
from sklearn_ftrl._kernels.features.records cimport Record, RecordHasher
from sklearn_ftrl._kernels.base.runtime cimport prefetch

cdef struct Slot:
    int32_t column  # -1 if the slot is free.
    int32_t row  # Of the weights.


cdef class RecordScorer:
    """Takes distinct columns, their (n_columns, n_outputs) weights, and the intercepts."""

    cdef RecordHasher hasher
    cdef object complain
    cdef vector[Slot] slots
    cdef Py_ssize_t mask
    cdef const double[:, ::1] weights
    cdef const double[::1] intercepts

    def __init__(
        self, RecordHasher hasher, complain, const int32_t[::1] columns, weights, intercepts
    ):
        cdef Py_ssize_t row
        self.hasher, self.complain = hasher, complain
        self.weights, self.intercepts = weights, intercepts
        self.mask = (<object>1 << (2 * columns.size).bit_length()) - 1
        self.slots.assign(self.mask + 1, Slot(-1, 0))
        for row in range(columns.shape[0]):
            self.find(columns[row])[0] = Slot(columns[row], <int32_t>row)

    cdef inline Slot* find(self, int32_t column) noexcept:
        cdef Py_ssize_t place = column & self.mask
        while self.slots[place].column != column and self.slots[place].column >= 0:
            place = (place + 1) & self.mask
        return &self.slots[place]

    cdef int add_scores(self, Record record, fields, double* scores) except -1:
        """Add some fields to a record, and what they are worth to its scores."""
        cdef Py_ssize_t i, k, first = record.features.size()
        cdef const Slot* slot
        self.hasher.add(record, fields)
        if record.surprises:
            surprises, record.surprises = record.surprises, []
            self.complain(surprises)
        for i in range(first, <Py_ssize_t>record.features.size()):
            prefetch(&self.slots[self.column_of(record, i) & self.mask])
        for i in range(first, <Py_ssize_t>record.features.size()):
            slot = self.find(self.column_of(record, i))
            for k in range(self.intercepts.shape[0] if slot.column >= 0 else 0):
                scores[k] += record.features[i].value * self.weights[slot.row, k]
        for k in range(self.intercepts.shape[0]):
            if not isfinite(scores[k]):
                raise ValueError("The row holds values so large that its score overflows.")
        return 0

    cdef inline int32_t column_of(self, Record record, Py_ssize_t i) noexcept:
        return record.features[i].token * self.hasher.n_columns >> 32

    def score_one(self, fields):
        """Return the raw score of a model that has one output."""
        cdef double score = self.intercepts[0]
        if self.intercepts.shape[0] != 1:
            raise ValueError("The model has several outputs.")
        self.add_scores(self.hasher.new_record(), fields, &score)
        return score

    def score_all(self, list rows, dict shared):
        """Return (n_rows, n_outputs) raw scores. A row's own field replaces a shared one."""
        cdef Py_ssize_t row, k, n_rows = len(rows), n_outputs = self.intercepts.shape[0]
        cdef Record record = self.hasher.new_record()
        # The shared fields' scores wait in a last row.
        scores = np.empty((n_rows + 1, n_outputs))
        cdef double* out = <double*>data_of(scores)
        cdef double* start = out + n_rows * n_outputs
        for k in range(n_outputs):
            start[k] = self.intercepts[k]
        self.add_scores(record, shared, start)
        cdef vector[Span] spans = record.spans
        cdef Py_ssize_t n_features = record.features.size(), n_names = len(record.paired_names)
        for row in range(n_rows):
            fields = rows[row]
            if type(fields) is not dict:
                fields = self.hasher.scheme.as_dict(fields)
            if shared and overlaps(fields, shared):
                scores[row] = self.score_all([shared | fields], {})[0]
                continue
            for k in range(n_outputs):
                out[row * n_outputs + k] = start[k]
            self.add_scores(record, fields, out + row * n_outputs)
            record.features.resize(n_features)
            record.spans = spans
            del record.paired_names[n_names:]
        return scores[:n_rows]


cdef bint overlaps(dict fields, dict shared) except -1:
    for name in fields:
        if name in shared:
            return True
    return False
