# The hash of doc/reference/hashing.md, inlined into each kernel. It must never change.

from cpython.unicode cimport PyUnicode_AsUTF8AndSize
from libc.stdint cimport int64_t, uint8_t, uint32_t, uint64_t

from sklearn_ftrl._kernels.base.runtime cimport bits_of, mix_bits

cdef enum:
    # A sign, and the digits of 2**64.
    MAX_ID_BYTES = 21
    BUCKET_SALT = 3
    # Hints that text may be more than a label. They are even, so no token equals them.
    MAY_BE_DATE = 2
    MAY_BE_PHRASE = 4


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


cdef inline uint32_t hash_bucket(double number) noexcept nogil:
    """Hash a number's sign and exponent. Adding 0 turns -0.0 into 0.0."""
    return hash_word(bits_of(number + 0.0) >> 52 << 52, BUCKET_SALT)


cdef inline uint32_t find_hint(const uint8_t* text, int64_t length) noexcept nogil:
    """Return the bucket of the whole number that text spells, or else a hint, or 0."""
    cdef bint is_negative = length > 1 and text[0] == c"-" and text[1] != c"0"
    cdef bint fits = True, has_gap = False
    cdef int64_t i = is_negative
    cdef uint64_t size = 0, limit = 1ULL << 63 if is_negative else ~0ULL
    while i < length and c"0" <= text[i] <= c"9":
        fits &= i < 18 or size <= (limit - (text[i] - c"0")) // 10
        size = 10 * size + (text[i] - c"0")
        i += 1
    if i > is_negative and fits and (
        i == length
        or (not is_negative and i + 2 == length and text[i] == c"." and text[i + 1] == c"0")
    ):
        return hash_bucket(-<double>size if is_negative else <double>size)
    if i == 4 and length >= 10 and text[4] == c"-" and text[7] == c"-":
        return MAY_BE_DATE
    # In UTF-8, the scripts that are written without spaces have bytes from 0xE0 on.
    for i in range(length):
        has_gap |= (text[i] <= c" ") | (text[i] >= 0xE0)
    return MAY_BE_PHRASE * has_gap


cdef inline bint is_label(const uint8_t* text, int64_t length) noexcept nogil:
    """Recognise most text that is no number, date or phrase, eight bytes at a time.

    A loop over digits would mispredict on every hexadecimal id. Each sum below carries into a
    byte's top bit if that byte is above a limit.
    """
    cdef uint64_t word, low, letters = 0, gaps = 0, tops = 0x8080808080808080ULL
    cdef int64_t i = 0
    if length < 4 or (length >= 10 and text[4] == c"-"):
        return False
    while i < length:
        word = load_four(text + min(i, length - 4)) | load_four(text + min(i + 4, length - 4)) << 32
        low = word & ~tops
        letters |= (low + 0x4646464646464646ULL) | word  # Above "9".
        gaps |= ~((low + 0x5F5F5F5F5F5F5F5FULL) | word)  # Up to " ".
        gaps |= word & word << 1 & word << 2  # From 0xE0 on.
        i += 8
    return (letters & tops != 0) & (gaps & tops == 0)


cdef inline uint32_t hash_hinted(
    const uint8_t* text, int64_t length, bint as_id, uint32_t* hint_out
) noexcept nogil:
    """Do as `hash_value` does, and give `hint_out` what `find_hint` returns."""
    hint_out[0] = 0
    if is_label(text, length):
        return hash_text(text, length)
    hint_out[0] = find_hint(text, length)
    # Digits with nothing to drop are hashed as they stand.
    if hint_out[0] & 1 and text[0] != c"0" and text[max(length - 2, 0)] != c".":
        return hash_text(text, length)
    return hash_value(text, length, as_id)


cdef inline uint32_t hash_string(object string, bint as_id, uint32_t* hint_out) except 0:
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
    if hint_out == NULL:
        return hash_value(<const uint8_t*>text, length, as_id)
    return hash_hinted(<const uint8_t*>text, length, as_id, hint_out)
