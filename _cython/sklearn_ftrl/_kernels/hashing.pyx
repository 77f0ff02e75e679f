"""Feature hashing: values to 32-bit tokens, and tokens to sorted sparse rows.

A token is odd, so that 0 can mean "no value". Strings are hashed where they lie, in
Arrow buffers or Python objects. doc/hashing.md specifies the hash, which must never
change: saved models depend on it.

Arrow data arrives by the C stream interface, which needs no Arrow library:
https://arrow.apache.org/docs/format/CStreamInterface.html
"""

import numpy as np

from cpython.buffer cimport PyBUF_RECORDS_RO, PyBuffer_Release, PyObject_GetBuffer
from cpython.exc cimport PyErr_CheckSignals
from cpython.object cimport PyObject
from cpython.pycapsule cimport PyCapsule_GetPointer
from cpython.unicode cimport PyUnicode_AsUTF8AndSize
from libc.stdint cimport int32_t, int64_t, uint8_t, uint32_t, uint64_t
from libc.stdlib cimport qsort
from libc.string cimport memcpy, strcmp

from sklearn_ftrl._kernels.runtime cimport (
    avx2_void, baseline_void, mix_bits, prefetch, use_avx2,
)

cdef enum:
    # Rows are ranked this many entries at a time, all held in vector registers.
    LANES = 32
    # Ranking is quadratic, so longer rows are sorted.
    MAX_RANKED = 8 * LANES
    BLOCK_ROWS = 4096
    PREFETCH_OBJECTS = 16
    VIEW_BYTES = 16
    MAX_INLINE_BYTES = 12


cdef inline uint64_t salted(uint64_t salt) noexcept nogil:
    return salt * 0x9E3779B97F4A7C15ULL


cdef inline uint32_t token_of(uint64_t state) noexcept nogil:
    return <uint32_t>(state >> 32) | 1


cdef inline uint64_t load_four(const uint8_t* p) noexcept nogil:
    """Read little-endian on any machine; compilers make this one load."""
    return p[0] | <uint32_t>p[1] << 8 | <uint32_t>p[2] << 16 | <uint32_t>p[3] << 24


cdef inline uint32_t hash_text(const uint8_t* text, int64_t length) noexcept nogil:
    cdef uint64_t word, state = salted(length + 4)
    while length >= 8:
        state = mix_bits(state ^ (load_four(text) | load_four(text + 4) << 32))
        text += 8
        length -= 8
    if length == 0:
        return token_of(state)
    # Overlapping reads fetch the last bytes without a loop or a step past the end.
    if length >= 4:
        word = load_four(text) | load_four(text + length - 4) << (8 * (length - 4))
    else:
        word = text[0] | text[length // 2] << (8 * (length // 2))
        word |= text[length - 1] << (8 * (length - 1))
    return token_of(mix_bits(state ^ word))


def hash_words(const uint64_t[::1] words, uint64_t salt):
    """Return a token for each 64-bit word."""
    tokens = np.empty(words.shape[0], np.uint32)
    cdef uint32_t[::1] out = tokens
    cdef Py_ssize_t i
    with nogil:
        for i in range(words.shape[0]):
            out[i] = token_of(mix_bits(words[i] + salted(salt)))
    return tokens


def join(const uint32_t[:] first, const uint32_t[:] second, uint32_t[:] out):
    """Write a token for each ordered pair of tokens, or 0 where either is 0."""
    cdef Py_ssize_t i
    cdef uint32_t token
    if not first.shape[0] == second.shape[0] == out.shape[0]:
        raise ValueError("The tokens differ in number.")
    with nogil:
        for i in range(out.shape[0]):
            token = token_of(mix_bits(<uint64_t>first[i] << 32 | second[i]))
            out[i] = token * ((first[i] != 0) & (second[i] != 0))


def hash_objects(objects):
    """Return the tokens of a 1-D object array's strings, and 0 for its other items."""
    tokens = np.zeros(len(objects), np.uint32)
    cdef uint32_t[::1] out = tokens
    cdef Py_buffer view
    cdef Py_ssize_t i
    PyObject_GetBuffer(objects, &view, PyBUF_RECORDS_RO)
    try:
        if view.ndim != 1 or strcmp(view.format, "O") != 0:
            raise TypeError("Expected a 1-D array of objects.")
        for i in range(out.shape[0]):
            if i + PREFETCH_OBJECTS < out.shape[0]:
                prefetch(item_at(&view, i + PREFETCH_OBJECTS))
            if item_at(&view, i) != NULL and isinstance(<object>item_at(&view, i), str):
                out[i] = hash_string(<object>item_at(&view, i))
    finally:
        PyBuffer_Release(&view)
    return tokens


cdef inline PyObject* item_at(const Py_buffer* view, Py_ssize_t i) noexcept:
    cdef PyObject* item
    memcpy(&item, <char*>view.buf + i * view.strides[0], sizeof(item))
    return item


cdef uint32_t hash_string(object string) except 0:
    cdef Py_ssize_t length
    cdef const char* text
    cdef bytes raw
    try:
        text = PyUnicode_AsUTF8AndSize(string, &length)
    except UnicodeEncodeError:
        # Bytes that were not UTF-8 get back their own value.
        try:
            raw = str.encode(string, "utf-8", "surrogateescape")
        except UnicodeEncodeError:
            raw = str.encode(string, "utf-8", "surrogatepass")
        text, length = raw, len(raw)
    return hash_text(<const uint8_t*>text, length)


cdef struct ArrowSchema:
    const char* format
    const char* name
    const char* metadata
    int64_t flags
    int64_t n_children
    ArrowSchema** children
    ArrowSchema* dictionary
    void (*release)(ArrowSchema*) noexcept
    void* private_data

cdef struct ArrowArray:
    int64_t length
    int64_t null_count
    int64_t offset
    int64_t n_buffers
    int64_t n_children
    const uint8_t** buffers
    ArrowArray** children
    ArrowArray* dictionary
    void (*release)(ArrowArray*) noexcept
    void* private_data

cdef struct ArrowStream:
    int (*get_schema)(ArrowStream*, ArrowSchema*) noexcept
    int (*get_next)(ArrowStream*, ArrowArray*) noexcept
    const char* (*get_last_error)(ArrowStream*) noexcept
    void (*release)(ArrowStream*) noexcept
    void* private_data

cdef enum Layout:
    OFFSETS_32
    OFFSETS_64
    VIEWS

LAYOUTS = {b"u": OFFSETS_32, b"U": OFFSETS_64, b"vu": VIEWS}


def hash_arrow_strings(capsule, Py_ssize_t n_items):
    """Return the tokens of a stream of ``n_items`` Arrow strings; nulls give 0."""
    cdef ArrowStream* stream = <ArrowStream*>PyCapsule_GetPointer(
        capsule, "arrow_array_stream"
    )
    cdef Layout layout = read_layout(stream)
    cdef ArrowArray chunk
    cdef Py_ssize_t n_read = 0
    tokens = np.zeros(n_items, np.uint32)
    cdef uint32_t[::1] out = tokens
    while stream.get_next(stream, &chunk) == 0 and chunk.release != NULL:
        if 0 < chunk.length <= n_items - n_read:
            with nogil:
                hash_chunk(&chunk, layout, &out[n_read])
        n_read += chunk.length
        chunk.release(&chunk)
    if n_read != n_items:
        raise ValueError(f"An Arrow stream of {n_items} strings gave {n_read}.")
    return tokens


cdef Layout read_layout(ArrowStream* stream) except *:
    cdef ArrowSchema schema
    if stream.release == NULL or stream.get_schema(stream, &schema) != 0:
        raise ValueError("The Arrow stream cannot be read.")
    cdef bytes code = schema.format
    schema.release(&schema)
    if code not in LAYOUTS:
        raise TypeError(f"Expected Arrow strings, got format {code!r}.")
    return LAYOUTS[code]


cdef void hash_chunk(const ArrowArray* chunk, Layout layout, uint32_t* out) noexcept nogil:
    cdef const uint8_t* is_valid = chunk.buffers[0]
    cdef const int32_t* narrow = <const int32_t*>chunk.buffers[1]
    cdef const int64_t* wide = <const int64_t*>chunk.buffers[1]
    cdef const int32_t* view
    cdef const uint8_t* text
    cdef int64_t i, length
    for i in range(chunk.offset, chunk.offset + chunk.length):
        if is_valid != NULL and not is_valid[i >> 3] >> (i & 7) & 1:
            continue
        if layout == OFFSETS_32:
            text, length = chunk.buffers[2] + narrow[i], narrow[i + 1] - narrow[i]
        elif layout == OFFSETS_64:
            text, length = chunk.buffers[2] + wide[i], wide[i + 1] - wide[i]
        else:
            # A length, then the text itself or else its prefix, buffer and offset.
            view = <const int32_t*>(chunk.buffers[1] + VIEW_BYTES * i)
            text, length = <const uint8_t*>(view + 1), view[0]
            if length > MAX_INLINE_BYTES:
                text = chunk.buffers[2 + view[2]] + view[3]
        out[i - chunk.offset] = hash_text(text, length)


cdef struct Bag:
    const uint32_t* tokens
    const float* values  # One per token; NULL if all are 1.
    const int64_t* offsets  # Each row's first item; NULL if each row has one.
    Py_ssize_t width  # Tokens per item.

cdef struct Entry:
    int32_t column
    float value

cdef struct Assembly:
    const Bag* bags
    Py_ssize_t n_bags
    uint64_t n_columns
    int64_t* indptr
    int32_t* indices
    float* data


cdef inline Py_ssize_t gather_row(
    const Assembly* job, Py_ssize_t row, int32_t* columns, float* values
) noexcept nogil:
    """Write a row's entries in any order; return their number."""
    cdef Py_ssize_t b, i, start, stop, n = 0
    cdef const Bag* bag
    for b in range(job.n_bags):
        bag = &job.bags[b]
        start, stop = row, row + 1
        if bag.offsets != NULL:
            start, stop = bag.offsets[row], bag.offsets[row + 1]
        for i in range(start * bag.width, stop * bag.width):
            # Writing first and counting after spares a branch on missing values.
            columns[n] = (bag.tokens[i] * job.n_columns) >> 32
            values[n] = 1 if bag.values == NULL else bag.values[i]
            n += bag.tokens[i] != 0
    return n


cdef inline void sort_by_rank(
    const int32_t* columns, const float* values, Py_ssize_t n, Entry* out
) noexcept nogil:
    """Send each entry to the slot numbered by how many are smaller: no branches.

    Equal columns meet in one slot, and leave slots of value 0 behind it.
    """
    cdef int32_t ranks[LANES]
    cdef Py_ssize_t block, i, lane, first
    for i in range(n):
        out[i].value = 0
    for block in range((n + LANES - 1) // LANES):
        first = block * LANES
        for lane in range(LANES):
            ranks[lane] = 0
        for i in range(n):
            for lane in range(LANES):
                ranks[lane] += columns[i] < columns[first + lane]
        for lane in range(min(<Py_ssize_t>LANES, n - first)):
            out[ranks[lane]].column = columns[first + lane]
            out[ranks[lane]].value += values[first + lane]


cdef int compare_entries(const void* left, const void* right) noexcept nogil:
    """Order by column, then by value, so that no sum depends on the C library."""
    cdef Entry a = (<const Entry*>left)[0], b = (<const Entry*>right)[0]
    if a.column != b.column:
        return a.column - b.column
    return (a.value > b.value) - (a.value < b.value)


cdef inline void sort_long_row(
    const int32_t* columns, const float* values, Py_ssize_t n, Entry* out
) noexcept nogil:
    """Do as `sort_by_rank` does, in n log n steps."""
    cdef Py_ssize_t i
    for i in range(n):
        out[i] = Entry(columns[i], values[i])
    qsort(out, n, sizeof(Entry), compare_entries)
    for i in range(1, n):
        if out[i].column == out[i - 1].column:
            out[i].value += out[i - 1].value
            out[i - 1].value = 0


cdef inline void assemble_rows(
    const Assembly* job, Py_ssize_t first, Py_ssize_t stop, Entry* scratch
) noexcept nogil:
    cdef Py_ssize_t row, i, n, n_kept
    cdef int32_t* columns
    cdef float* values
    for row in range(first, stop):
        columns, values = job.indices + job.indptr[row], job.data + job.indptr[row]
        n = gather_row(job, row, columns, values)
        if n <= MAX_RANKED:
            sort_by_rank(columns, values, n, scratch)
        else:
            sort_long_row(columns, values, n, scratch)
        n_kept = 0
        for i in range(n):
            columns[n_kept], values[n_kept] = scratch[i].column, scratch[i].value
            n_kept += scratch[i].value != 0
        job.indptr[row + 1] = job.indptr[row] + n_kept


cdef avx2_void assemble_avx2(
    const Assembly* job, Py_ssize_t first, Py_ssize_t stop, Entry* scratch
) noexcept nogil:
    assemble_rows(job, first, stop, scratch)


cdef baseline_void assemble_baseline(
    const Assembly* job, Py_ssize_t first, Py_ssize_t stop, Entry* scratch
) noexcept nogil:
    assemble_rows(job, first, stop, scratch)


cdef Bag borrow_bag(
    const uint32_t[:, ::1] tokens, const float[:, ::1] values, const int64_t[::1] offsets
) noexcept:
    cdef Bag bag = Bag(&tokens[0, 0], NULL, NULL, tokens.shape[1])
    if values is not None:
        bag.values = &values[0, 0]
    if offsets is not None:
        bag.offsets = &offsets[0]
    return bag


def assemble(list bags, Py_ssize_t n_rows, int32_t n_columns):
    """Return the data, indices and indptr of canonical CSR without stored zeros.

    Each bag has ``tokens``, ``values``, ``offsets`` and ``longest_row``, is not empty,
    and has been checked to hold ``n_rows`` rows.
    """
    cdef uint8_t[::1] memory = np.empty((len(bags) + 1) * sizeof(Bag), np.uint8)
    cdef Bag* borrowed = <Bag*>&memory[0]
    cdef Py_ssize_t b, first, stop, n_entries = 0, longest = 1
    for b, bag in enumerate(bags):
        borrowed[b] = borrow_bag(bag.tokens, bag.values, bag.offsets)
        n_entries += np.count_nonzero(bag.tokens)
        longest += bag.longest_row
    # Ranking reads whole blocks of lanes, past the end of the last row.
    data = np.zeros(n_entries + LANES, np.float32)
    indices = np.zeros(n_entries + LANES, np.int32)
    indptr = np.zeros(n_rows + 1, np.int64)
    cdef float[::1] data_out = data
    cdef int32_t[::1] indices_out = indices
    cdef int64_t[::1] indptr_out = indptr, scratch = np.zeros(longest, np.int64)
    cdef Assembly job = Assembly(
        borrowed, len(bags), n_columns, &indptr_out[0], &indices_out[0], &data_out[0]
    )
    for first in range(0, n_rows, BLOCK_ROWS):
        with nogil:
            stop = min(first + BLOCK_ROWS, n_rows)
            if use_avx2():
                assemble_avx2(&job, first, stop, <Entry*>&scratch[0])
            else:
                assemble_baseline(&job, first, stop, <Entry*>&scratch[0])
        PyErr_CheckSignals()
    return data[: indptr[n_rows]], indices[: indptr[n_rows]], indptr
