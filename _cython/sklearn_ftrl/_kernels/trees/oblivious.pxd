from sklearn_ftrl._kernels.trees.gain cimport Bounds
from sklearn_ftrl._kernels.trees.histogram cimport Sums
from sklearn_ftrl._kernels.trees.split cimport Choice, Eligible, SplitFinder

cdef struct LayerNode:
    const Sums* sums
    Bounds bounds
    double score


cdef Choice find_layer_split(
    SplitFinder finder, const LayerNode* nodes, Py_ssize_t n_nodes, const Eligible* eligible
) except * nogil
