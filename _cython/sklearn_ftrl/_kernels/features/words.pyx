"""Splitting text into words, and hashing the words and the pairs of adjacent words.

A word's token is the sum of its characters' codes, each times a factor for its place, modulo
a prime. That needs no bit operations, so an ONNX graph can compute it too. Stored models
depend on the tokens, which must never change; `_features/words.py` has the tables.
"""

import numpy as np

from libc.stdint cimport int32_t, int64_t

cdef enum:
    SEPARATOR = 0
    ACCENT = -1
    WHOLE_WORD = -2

# Columns of the result.
cdef enum:
    TOKEN
    START
    STOP

cdef int64_t PRIME = 2147483647


cdef Py_ssize_t add_words(
    str text, const int32_t[::1] codes, const int64_t[::1] factors, int32_t[:, ::1] out
) noexcept:
    """Write a row for each word of the text; return their number."""
    cdef Py_ssize_t index = 0, n_words = 0, place = 0
    cdef int64_t code
    cdef bint is_in_word = False
    cdef Py_UCS4 character
    for character in text:
        code = codes[<Py_ssize_t>character] if character < codes.shape[0] else WHOLE_WORD
        if code == WHOLE_WORD or (code != SEPARATOR and not is_in_word):
            out[n_words, TOKEN], out[n_words, START], place = 0, index, 0
            n_words += 1
        index += 1
        is_in_word = code > 0 or code == ACCENT
        if code == WHOLE_WORD:
            code = <int64_t>character
        if code != SEPARATOR:
            out[n_words - 1, STOP] = index
        if code > 0:
            out[n_words - 1, TOKEN] = (
                out[n_words - 1, TOKEN] + code * factors[place % factors.shape[0]]
            ) % PRIME
            place += 1
    return n_words


def tokenise(texts, const int32_t[::1] codes, const int64_t[::1] factors, int64_t pair_factor):
    """Return each text's words, followed by its pairs of adjacent words.

    Parameters
    ----------
    texts : sequence of str
    codes : (n_listed_characters,)
        For each code point, the code of a letter, or what else it is. Later ones are words.
    factors : (n_places,)
        Below the prime; longer words use them again.

    Returns
    -------
    indptr : (n_texts + 1,) int64
    entries : (n_tokens, 3) int32
        The token, and where its text starts and stops.
    """
    indptr = np.zeros(len(texts) + 1, np.int64)
    entries = np.empty((1024, 3), np.int32)
    cdef int64_t[::1] ends = indptr
    cdef int32_t[:, ::1] out = entries
    cdef Py_ssize_t row, word, n_words, first, stop = 0
    cdef str text
    for row, text in enumerate(texts):
        if stop + 2 * len(text) >= out.shape[0]:
            entries = np.resize(entries, (2 * (stop + 2 * len(text)), 3))
            out = entries
        first = stop
        n_words = add_words(text, codes, factors, out[first:])
        stop += n_words
        for word in range(first, first + n_words - 1):
            out[stop, TOKEN] = (
                (out[word, TOKEN] + <int64_t>1) * pair_factor + out[word + 1, TOKEN]
            ) % PRIME
            out[stop, START], out[stop, STOP] = out[word, START], out[word + 1, STOP]
            stop += 1
        ends[row + 1] = stop
    return indptr, entries[:stop]
