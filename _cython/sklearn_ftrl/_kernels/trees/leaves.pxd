from libc.stdint cimport int32_t


cdef inline void add_looked_up(
    const double* scores, const int32_t* nodes, const double* values, Py_ssize_t n, double* out
) noexcept nogil:
    cdef Py_ssize_t i, k
    cdef double four[4]
    # All four are read before any is written, which lets the compiler add them at once.
    for i in range(n // 4):
        for k in range(4):
            four[k] = scores[4 * i + k] + values[nodes[4 * i + k]]
        for k in range(4):
            out[4 * i + k] = four[k]
    for i in range(n & -4, n):
        out[i] = scores[i] + values[nodes[i]]
