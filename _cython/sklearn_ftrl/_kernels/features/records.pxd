cimport cython
from libc.stdint cimport uint32_t, uint64_t
from libcpp.vector cimport vector

from sklearn_ftrl._kernels.base.arrays cimport Span

cdef struct Feature:
    uint32_t token
    float value


cdef class Record:
    cdef vector[Feature] features
    # Where the fields that take part in crosses have their features.
    cdef vector[Span] spans
    cdef list paired_names
    # Each is a name and its value.
    cdef list surprises
    # Of the field that is being added.
    cdef bint has_other_type
    cdef uint32_t hint


@cython.final
cdef class RecordHasher:
    cdef object scheme
    cdef dict rules
    cdef long usual_rule
    cdef bint marks_missing, crosses_all
    cdef uint64_t n_columns
    cdef Py_ssize_t n_crossed_fields
    cdef vector[vector[Py_ssize_t]] crosses

    cdef Record new_record(self)
    cdef int add(self, Record record, fields) except -1
    cdef int add_cell(self, Record record, uint32_t name, long rule, cell) except -1
    cdef int add_item(self, Record record, uint32_t name, long rule, item, float weight) except -1
    cdef int add_text(self, Record record, uint32_t name, long rule, text, float weight) except -1
    cdef int add_crosses(self, Record record, Py_ssize_t first_new) except -1
