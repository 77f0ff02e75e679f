from sklearn_ftrl._kernels.trees.histogram cimport Sums
from sklearn_ftrl._kernels.trees.partition cimport Splits

cdef struct Request:
    Py_ssize_t node
    Sums* sums


cdef class Source:
    cdef int smaller_child(self, Splits splits, Py_ssize_t left) except -2 nogil
    cdef int fill(self, Splits splits, const Request* requests, Py_ssize_t n) except -1 nogil
