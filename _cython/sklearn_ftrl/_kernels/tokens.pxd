# The hash of doc/hashing.md, inlined into every kernel that uses it. It must never change.

from cpython.unicode cimport PyUnicode_AsUTF8AndSize
from libc.stdint cimport int64_t, uint8_t, uint32_t, uint64_t

from sklearn_ftrl._kernels.runtime cimport mix_bits

cdef enum:
    # A sign, and the digits of 2**64.
    MAX_ID_BYTES = 21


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


cdef inline uint32_t hash_word(uint64_t word, uint64_t salt) noexcept nogil:
    return token_of(mix_bits(word + salted(salt)))


cdef inline uint32_t join_pair(uint32_t first, uint32_t second) noexcept nogil:
    return token_of(mix_bits(<uint64_t>first << 32 | second))


cdef inline uint32_t hash_digits(uint64_t word, bint is_negative) noexcept nogil:
    """Hash a whole number, given in two's complement, as its decimal text."""
    cdef uint8_t text[MAX_ID_BYTES]
    cdef Py_ssize_t start = MAX_ID_BYTES
    word = -word if is_negative else word
    while word or start == MAX_ID_BYTES:
        start -= 1
        text[start], word = <uint8_t>(c"0" + word % 10), word // 10
    if is_negative:
        start -= 1
        text[start] = c"-"
    return hash_text(text + start, MAX_ID_BYTES - start)


cdef inline uint32_t hash_value(const uint8_t* text, int64_t length, bint as_id) noexcept nogil:
    """Hash text. An id of digits loses what a reader of numbers would drop: 007.0 is 7."""
    if not as_id:
        return hash_text(text, length)
    cdef int64_t i = 0, stop
    while i < length and c"0" <= text[i] <= c"9":
        i += 1
    stop = i
    if i + 2 == length and text[i] == c"." and text[i + 1] == c"0":
        i = length
    if i < length or stop == 0:
        return hash_text(text, length)
    i = 0
    while i + 1 < stop and text[i] == c"0":
        i += 1
    return hash_text(text + i, stop - i)


cdef inline uint32_t hash_string(object string, bint as_id) except 0:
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
    return hash_value(<const uint8_t*>text, length, as_id)
