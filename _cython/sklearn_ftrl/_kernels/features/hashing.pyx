"""Feature hashing: values to 32-bit tokens.

A token is odd, so that 0 can mean "no value". Strings are hashed where they lie, in
Arrow buffers or Python objects. doc/reference/hashing.md specifies the hash, which must never
change: saved models depend on it.

Arrow data arrives by the C stream interface, which needs no Arrow library:
https://arrow.apache.org/docs/format/CStreamInterface.html
"""

import numpy as np

from cpython.buffer cimport PyBUF_RECORDS_RO, PyBuffer_Release, PyObject_GetBuffer
from cpython.object cimport PyObject
from cpython.pycapsule cimport PyCapsule_GetPointer
from libc.stdint cimport int32_t, int64_t, uint8_t, uint32_t, uint64_t
from libc.string cimport memcpy, strcmp

from sklearn_ftrl._kernels.base.runtime cimport avx2_void, index_t, prefetch, use_avx2
from sklearn_ftrl._kernels.features.tokens cimport (
    BUCKET_SALT, MAY_BE_DATE, MAY_BE_PHRASE, hash_digits, hash_hinted, hash_string, hash_word,
    join_pair,
)

SALT_OF_BUCKETS, DATE_HINT, PHRASE_HINT = BUCKET_SALT, MAY_BE_DATE, MAY_BE_PHRASE

cdef enum:
    PREFETCH_OBJECTS = 16
    VIEW_BYTES = 16
    MAX_INLINE_BYTES = 12


def hash_words(const uint64_t[::1] words, uint64_t salt):
    """Return a token for each 64-bit word."""
    tokens = np.empty(words.shape[0], np.uint32)
    cdef uint32_t[::1] out = tokens
    cdef Py_ssize_t i
    with nogil:
        for i in range(words.shape[0]):
            out[i] = hash_word(words[i], salt)
    return tokens


def hash_as_text(const uint64_t[::1] words, const uint8_t[::1] is_negative):
    """Return the tokens of whole numbers' decimal text."""
    tokens = np.empty(words.shape[0], np.uint32)
    cdef uint32_t[::1] out = tokens
    cdef Py_ssize_t i
    with nogil:
        for i in range(words.shape[0]):
            out[i] = hash_digits(words[i], is_negative[i])
    return tokens


cdef inline void join_tokens(
    const uint32_t* first, const uint32_t* second, Py_ssize_t n, uint32_t* out
) noexcept nogil:
    cdef Py_ssize_t i
    cdef uint32_t token
    for i in range(n):
        token = join_pair(first[i], second[i])
        out[i] = token if (first[i] != 0) & (second[i] != 0) else 0


cdef avx2_void join_avx2(
    const uint32_t* first, const uint32_t* second, Py_ssize_t n, uint32_t* out
) noexcept nogil:
    join_tokens(first, second, n, out)


def join(const uint32_t[::1] first, const uint32_t[::1] second):
    """Return a token for each ordered pair of tokens, or 0 where either is 0."""
    if first.shape[0] != second.shape[0]:
        raise ValueError("The tokens differ in number.")
    tokens = np.empty(first.shape[0], np.uint32)
    cdef uint32_t[::1] out = tokens
    if out.shape[0] == 0:
        return tokens
    with nogil:
        if use_avx2():
            join_avx2(&first[0], &second[0], out.shape[0], &out[0])
        else:
            join_tokens(&first[0], &second[0], out.shape[0], &out[0])
    return tokens


cdef inline void join_each(uint32_t first, uint32_t* tokens, Py_ssize_t n) noexcept nogil:
    cdef Py_ssize_t i
    cdef uint32_t token
    for i in range(n):
        token = join_pair(first, tokens[i])
        tokens[i] = token if tokens[i] != 0 else 0


cdef avx2_void join_each_avx2(uint32_t first, uint32_t* tokens, Py_ssize_t n) noexcept nogil:
    join_each(first, tokens, n)


def join_in_place(uint32_t first, uint32_t[::1] tokens):
    """Do as `join` does, with the same first token throughout."""
    if tokens.shape[0] == 0:
        return
    with nogil:
        if use_avx2():
            join_each_avx2(first, &tokens[0], tokens.shape[0])
        else:
            join_each(first, &tokens[0], tokens.shape[0])


def hash_objects(objects, bint as_ids=False):
    """Return the tokens and hints of a 1-D object array's strings, and 0 for its other items."""
    tokens, hints = np.zeros(len(objects), np.uint32), np.zeros(len(objects), np.uint32)
    cdef uint32_t[::1] out = tokens, hints_out = hints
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
                out[i] = hash_string(<object>item_at(&view, i), as_ids, &hints_out[i])
    finally:
        PyBuffer_Release(&view)
    return tokens, hints


cdef inline PyObject* item_at(const Py_buffer* view, Py_ssize_t i) noexcept:
    cdef PyObject* item
    memcpy(&item, <char*>view.buf + i * view.strides[0], sizeof(item))
    return item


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

cdef struct Output:
    bint as_ids
    uint32_t* tokens
    uint32_t* hints

LAYOUTS = {b"u": OFFSETS_32, b"U": OFFSETS_64, b"vu": VIEWS}


def hash_arrow_strings(capsule, Py_ssize_t n_items, bint as_ids=False):
    """Return the tokens and hints of a stream of ``n_items`` Arrow strings; nulls give 0."""
    cdef ArrowStream* stream = <ArrowStream*>PyCapsule_GetPointer(
        capsule, "arrow_array_stream"
    )
    cdef Layout layout = read_layout(stream)
    cdef ArrowArray chunk
    cdef Py_ssize_t n_read = 0
    tokens, hints = np.zeros(n_items, np.uint32), np.zeros(n_items, np.uint32)
    cdef uint32_t[::1] out = tokens, hints_out = hints
    while stream.get_next(stream, &chunk) == 0 and chunk.release != NULL:
        if 0 < chunk.length <= n_items - n_read:
            with nogil:
                hash_chunk(&chunk, layout, Output(as_ids, &out[n_read], &hints_out[n_read]))
        n_read += chunk.length
        chunk.release(&chunk)
    if n_read != n_items:
        raise ValueError(f"An Arrow stream of {n_items} strings gave {n_read}.")
    return tokens, hints


cdef Layout read_layout(ArrowStream* stream) except *:
    cdef ArrowSchema schema
    if stream.release == NULL or stream.get_schema(stream, &schema) != 0:
        raise ValueError("The Arrow stream cannot be read.")
    cdef bytes code = schema.format
    schema.release(&schema)
    if code not in LAYOUTS:
        raise TypeError(f"Expected Arrow strings, got format {code!r}.")
    return LAYOUTS[code]


cdef void hash_chunk(const ArrowArray* chunk, Layout layout, Output out) noexcept nogil:
    cdef const uint8_t* is_valid = chunk.buffers[0] if chunk.null_count != 0 else NULL
    cdef Py_ssize_t i, first = chunk.offset, n = chunk.length
    if layout == OFFSETS_32:
        hash_slices(chunk.buffers[2], <const int32_t*>chunk.buffers[1] + first, n, out)
    elif layout == OFFSETS_64:
        hash_slices(chunk.buffers[2], <const int64_t*>chunk.buffers[1] + first, n, out)
    else:
        for i in range(n):
            # Unlike its offsets, the view of a null may point anywhere.
            if is_valid == NULL or bit_at(is_valid, first + i):
                hash_view(chunk.buffers, first + i, out, i)
    if is_valid != NULL:
        for i in range(n):
            out.tokens[i] *= bit_at(is_valid, first + i)
            out.hints[i] *= bit_at(is_valid, first + i)


cdef inline uint32_t bit_at(const uint8_t* bits, Py_ssize_t i) noexcept nogil:
    return bits[i >> 3] >> (i & 7) & 1


cdef inline void hash_item(
    const uint8_t* text, int64_t length, Output out, Py_ssize_t i
) noexcept nogil:
    out.tokens[i] = hash_hinted(text, length, out.as_ids, &out.hints[i])


cdef inline void hash_slices(
    const uint8_t* text, const index_t* offsets, Py_ssize_t n, Output out
) noexcept nogil:
    cdef Py_ssize_t i
    for i in range(n):
        hash_item(text + offsets[i], offsets[i + 1] - offsets[i], out, i)


cdef inline void hash_view(
    const uint8_t** buffers, Py_ssize_t place, Output out, Py_ssize_t i
) noexcept nogil:
    """A view is a length, then the text itself or else its prefix, buffer and offset."""
    cdef const int32_t* view = <const int32_t*>(buffers[1] + VIEW_BYTES * place)
    if view[0] <= MAX_INLINE_BYTES:
        hash_item(<const uint8_t*>(view + 1), view[0], out, i)
    else:
        hash_item(buffers[2 + view[2]] + view[3], view[0], out, i)
