from libc.stdint cimport int32_t, int64_t, uint64_t

cdef struct Format:
    Py_ssize_t n_outputs
    Py_ssize_t n_words
    bint is_packed
    bint is_full
    bint has_count
    # The units: what the integer 1 stands for.
    const double* gradient_unit
    double hessian_unit
    double count_unit


cdef class CellFormat:
    cdef Format format
    cdef readonly object gradient_units


cdef inline Format as_one_word(const Format* format) noexcept nogil:
    """Restate the usual format in constants, so that the compiler specialises a loop."""
    cdef Format known = format[0]
    known.n_outputs, known.n_words, known.is_packed = 1, 1, True
    return known


cdef inline int32_t packed_gradient(int64_t word) noexcept nogil:
    return <int32_t>(<uint64_t>word >> 32)


cdef inline int32_t packed_hessian(int64_t word) noexcept nogil:
    return <int32_t>word


cdef inline int64_t pack(int64_t gradient, int64_t hessian) noexcept nogil:
    return <int64_t>(<uint64_t>gradient << 32) + hessian


cdef inline int64_t gradient_steps(
    const Format* format, const int64_t* cell, Py_ssize_t output
) noexcept nogil:
    return packed_gradient(cell[output]) if format.is_packed else cell[2 * output]


cdef inline int64_t hessian_steps(
    const Format* format, const int64_t* cell, Py_ssize_t output
) noexcept nogil:
    return packed_hessian(cell[output]) if format.is_packed else cell[2 * output + 1]


cdef inline double gradient_of(
    const Format* format, const int64_t* cell, Py_ssize_t output
) noexcept nogil:
    return gradient_steps(format, cell, output) * format.gradient_unit[output]


cdef inline double hessian_of(
    const Format* format, const int64_t* cell, Py_ssize_t output
) noexcept nogil:
    return hessian_steps(format, cell, output) * format.hessian_unit


cdef inline double trace_of(const Format* format, const int64_t* cell) noexcept nogil:
    cdef Py_ssize_t output
    cdef double steps = 0
    for output in range(format.n_outputs):
        steps += hessian_steps(format, cell, output)
    return steps * format.hessian_unit


cdef inline bint is_occupied(const Format* format, const int64_t* cell) noexcept nogil:
    return cell[not format.is_packed] != 0


cdef inline void subtract_cell(
    const int64_t* whole, const int64_t* part, Py_ssize_t n_words, int64_t* rest_out
) noexcept nogil:
    cdef Py_ssize_t word
    for word in range(n_words):
        rest_out[word] = whole[word] - part[word]
