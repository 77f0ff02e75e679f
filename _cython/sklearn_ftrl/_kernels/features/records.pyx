# distutils: language = c++
"""Hashing dicts one at a time, with no array for a field: the way of requests.

It gives the tokens that `_features/hashing/values.py` gives a column. Strings and numbers are
hashed here, and the `Scheme` reduces any other value to those. Each field has a *rule*: some flags,
and above them its number, from 1, among the fields that are crossed.
"""

import numpy as np

cimport cython
from cpython.exc cimport PyErr_CheckSignals
from libc.float cimport FLT_MAX
from libc.math cimport fabs, floor
from libc.stdint cimport int32_t, int64_t
from libc.string cimport memcpy
from libcpp.algorithm cimport stable_sort

from sklearn_ftrl._kernels.base.arrays cimport data_of
from sklearn_ftrl._kernels.base.runtime cimport bits_of
from sklearn_ftrl._kernels.features.tokens cimport (
    MAY_BE_DATE, MAY_BE_PHRASE, hash_bucket, hash_digits, hash_string, hash_word, join_pair,
)

cpdef enum:
    # What a number adds: its bucket, a token if it is whole, a token in any case, or itself.
    BUCKET = 1
    WHOLE = 2
    EXACT = 4
    RAW = 8
    # A whole number's token is that of its digits; with ID_BUCKETS, both add its bucket too.
    IDS_AS_TEXT = 16
    ID_BUCKETS = 32
    # Text adds its words: in place of its own token, or beside it if it has several.
    WORDS = 64
    PHRASES = 128
    # A date adds its hour and weekday, and ISO 8601 text is a date.
    CALENDAR = 256
    # A value of the other type is a surprise, as is any value of an unknown field.
    HELD_TEXT = 512
    HELD_NUMBERS = 1024
    UNKNOWN = 2048
    SKIPPED = 4096
    CROSSED_SHIFT = 13

cpdef enum:
    INTEGER_SALT = 1
    FLOAT_SALT = 2
    WORD_SALT = 4
    HOUR_SALT = 5
    WEEKDAY_SALT = 6
    RAW_TOKEN = 1
    MISSING_TOKEN = 3


cdef class Record:
    """The features of one row so far. Each call has its own, so threads share nothing."""


cdef inline int push(Record record, uint32_t name, uint32_t token, float value) except -1:
    record.features.push_back(Feature(join_pair(name, token), value))
    return 0


cdef inline int add_number(
    Record record, uint32_t name, long rule, double number, bint is_whole, uint64_t word,
    float weight,
) except -1:
    """`word` is a whole number in two's complement, with the digits that `number` may lack."""
    if rule & RAW:
        record.has_other_type |= rule & HELD_TEXT
        if fabs(number) > FLT_MAX:
            raise OverflowError("float32")
        return push(record, name, RAW_TOKEN, <float>number * weight)
    if is_whole and rule & IDS_AS_TEXT:
        push(record, name, hash_digits(word, number < 0), weight)
        return push(record, name, hash_bucket(number), weight) if rule & ID_BUCKETS else 0
    record.has_other_type |= rule & HELD_TEXT
    if rule & BUCKET:
        push(record, name, hash_bucket(number), weight)
    if is_whole and rule & WHOLE:
        push(record, name, hash_word(word, INTEGER_SALT), weight)
    elif rule & EXACT:
        push(record, name, hash_word(bits_of(number + 0.0), FLOAT_SALT), weight)
    return 0


cdef inline int add_float(
    Record record, uint32_t name, long rule, double number, float weight
) except -1:
    cdef bint is_whole = number == floor(number) and -(2.0**63) <= number < 2.0**64
    cdef uint64_t size = <uint64_t>fabs(number) if is_whole else 0
    return add_number(record, name, rule, number, is_whole, -size if number < 0 else size, weight)


cdef inline int add_integer(Record record, uint32_t name, long rule, item, float weight) except -1:
    cdef double number = item
    cdef uint64_t word
    # Beyond 2**53 a float drops digits, which an id of 64 bits must keep.
    if fabs(number) < 2.0**53 or not -9223372036854775808 <= item <= 18446744073709551615:
        return add_float(record, name, rule, number, weight)
    word = item & 18446744073709551615
    return add_number(record, name, rule, number, True, word, weight)


cdef inline int add_moment(
    Record record, uint32_t name, long rule, double seconds, float weight
) except -1:
    """The hour and weekday are those of UTC. Day 0 was a Thursday."""
    cdef double hours = floor(seconds / 3600), days = floor(hours / 24)
    cdef double weekday = days + 3 - 7 * floor((days + 3) / 7)
    if rule & CALENDAR:
        push(record, name, hash_word(<uint64_t>(hours - 24 * days), HOUR_SALT), weight)
        push(record, name, hash_word(<uint64_t>weekday, WEEKDAY_SALT), weight)
    return add_float(record, name, WHOLE | EXACT, seconds, weight)


cdef inline Span add_pairings(Record record, Span first, Span second) except *:
    """Append every pairing of two runs of features, whose values multiply."""
    cdef Py_ssize_t i, j, start = record.features.size()
    cdef Feature one, other
    for i in range(first.start, first.stop):
        for j in range(second.start, second.stop):
            one, other = record.features[i], record.features[j]
            push(record, one.token, other.token, one.value * other.value)
    return Span(start, record.features.size())


cdef bint comes_first(const Feature& a, const Feature& b) noexcept nogil:
    return a.token < b.token


@cython.final
cdef class RecordHasher:
    """A `Scheme`, compiled."""

    def __init__(self, scheme):
        self.scheme, self.n_columns = scheme, scheme.n_features
        self.marks_missing, self.crosses_all = scheme.missing == "token", scheme.crosses_all
        self.rules, self.usual_rule = scheme.rules()
        crossed = list(dict.fromkeys([name for names in scheme.crosses for name in names]))
        for place, name in enumerate(crossed, 1):
            self.rules[name] = self.rules.get(name, self.usual_rule) | place << CROSSED_SHIFT
        # One look-up then gives a known field's token too.
        self.rules = {
            name: <int64_t>rule << 32 | hash_string(name, False, NULL)
            for name, rule in self.rules.items()
        }
        self.n_crossed_fields = len(crossed)
        self.crosses = [[crossed.index(name) for name in names] for names in scheme.crosses]

    cdef Record new_record(self):
        cdef Record record = Record.__new__(Record)
        record.features.reserve(64)
        record.spans.assign(self.n_crossed_fields, Span(0, 0))
        record.paired_names, record.surprises = [], []
        return record

    cdef int add(self, Record record, fields) except -1:
        """Add a mapping's fields, and their crosses with each other and with earlier fields."""
        cdef Py_ssize_t start, first_new = record.features.size()
        cdef long rule
        cdef int64_t both
        cdef uint32_t token
        cdef dict cells = fields if type(fields) is dict else self.scheme.as_dict(fields)
        for name, cell in cells.items():
            if not isinstance(name, str):
                raise TypeError(f"The keys of X's dicts must be strings, got {name!r}.")
            found, start = self.rules.get(name), record.features.size()
            both = <int64_t>self.usual_rule << 32 if found is None else found
            rule = both >> 32
            if rule & UNKNOWN:
                record.surprises.append((name, cell))
            if rule & (UNKNOWN | SKIPPED):
                continue
            token = hash_string(name, False, NULL) if found is None else <uint32_t>both
            record.has_other_type = record.hint = 0
            try:
                self.add_cell(record, token, rule, cell)
            except (OverflowError, ValueError) as error:
                raise self.scheme.name_error(name, error) from None
            if self.crosses_all:
                record.paired_names.append(name)
                record.spans.push_back(Span(start, record.features.size()))
            elif rule >> CROSSED_SHIFT:
                record.spans[(rule >> CROSSED_SHIFT) - 1] = Span(start, record.features.size())
            if record.has_other_type:
                record.surprises.append((name, cell))
            # These words lie outside the field's span, so they are not crossed.
            if record.hint == MAY_BE_PHRASE and rule & PHRASES and isinstance(cell, str):
                for word in self.scheme.words_of_phrase(cell):
                    push(record, token, hash_word(word, WORD_SALT), 1)
        return self.add_crosses(record, first_new)

    cdef int add_cell(self, Record record, uint32_t name, long rule, cell) except -1:
        if type(cell) is str and not rule & WORDS:
            return self.add_text(record, name, rule, cell, 1)
        if cell is None or isinstance(cell, (str, float, int)):
            return self.add_item(record, name, rule, cell, 1)
        for item, weight in self.scheme.weighted_items(cell):
            self.add_item(record, name, rule, item, weight)
        return 0

    cdef int add_item(self, Record record, uint32_t name, long rule, item, float weight) except -1:
        if isinstance(item, str):
            if not rule & WORDS:
                return self.add_text(record, name, rule, item, weight)
            for word in self.scheme.words_of(item):
                push(record, name, hash_word(word, WORD_SALT), weight)
            return 0
        if item is None or (isinstance(item, float) and <double>item != <double>item):
            return push(record, name, MISSING_TOKEN, weight) if self.marks_missing else 0
        if isinstance(item, float):
            return add_float(record, name, rule, item, weight)
        if isinstance(item, int):
            return add_integer(record, name, rule, item, weight)
        level, is_moment = self.scheme.plain(item)
        if is_moment:
            return add_moment(record, name, rule, level, weight)
        return self.add_item(record, name, rule, level, weight)

    cdef int add_text(self, Record record, uint32_t name, long rule, text, float weight) except -1:
        cdef uint32_t token = hash_string(text, rule & IDS_AS_TEXT, &record.hint)
        cdef bint is_id = record.hint & 1 and rule & IDS_AS_TEXT
        if record.hint == MAY_BE_DATE and rule & CALENDAR:
            seconds = self.scheme.seconds_of(text)
            if seconds is not None:
                return add_moment(record, name, rule, seconds, weight)
        record.has_other_type |= rule & HELD_NUMBERS and not is_id
        push(record, name, token, weight)
        return push(record, name, record.hint, weight) if is_id and rule & ID_BUCKETS else 0

    cdef int add_crosses(self, Record record, Py_ssize_t first_new) except -1:
        cdef Py_ssize_t i, j, start
        cdef Span span
        cdef bint is_new
        for i in range(len(record.paired_names)):
            for j in range(i if record.spans[i].start >= first_new else 0):
                if record.paired_names[i] < record.paired_names[j]:
                    add_pairings(record, record.spans[i], record.spans[j])
                else:
                    add_pairings(record, record.spans[j], record.spans[i])
        for i in range(<Py_ssize_t>self.crosses.size()):
            span, start = record.spans[self.crosses[i][0]], record.features.size()
            is_new = span.start >= first_new
            for j in range(1, <Py_ssize_t>self.crosses[i].size()):
                is_new |= record.spans[self.crosses[i][j]].start >= first_new
                span = add_pairings(record, span, record.spans[self.crosses[i][j]])
            # A cross of three has made pairs on the way, which are no features.
            record.features.erase(
                record.features.begin() + start,
                record.features.begin() + (span.start if is_new else span.stop),
            )
        return 0

    def hash_all(self, records):
        """Return the tokens and values of all the dicts, and where each one's begin."""
        cdef vector[Feature] features
        cdef Record record
        cdef Py_ssize_t row
        offsets = np.zeros(len(records) + 1, np.int64)
        cdef int64_t* stops = <int64_t*>data_of(offsets) + 1
        for row in range(len(offsets) - 1):
            record = self.new_record()
            self.add(record, records[row])
            features.insert(features.end(), record.features.begin(), record.features.end())
            stops[row] = features.size()
            PyErr_CheckSignals()
        both = np.empty((features.size(), 2), np.uint32)
        if features.size():
            memcpy(data_of(both), features.data(), both.nbytes)
        return both[:, :1].copy(), both[:, 1:].copy().view(np.float32), offsets

    def hash_one(self, fields):
        """Return a dict's entries in canonical CSR, or None if it is in any way unusual."""
        cdef Record record = self.new_record()
        self.add(record, fields)
        if record.surprises:
            return None
        cdef Py_ssize_t i, n = 0
        cdef Feature* features = record.features.data()
        for i in range(<Py_ssize_t>record.features.size()):
            features[i].token = features[i].token * self.n_columns >> 32
        # Entries that share a column add up in their order, as they do in a batch.
        stable_sort(record.features.begin(), record.features.end(), comes_first)
        for i in range(<Py_ssize_t>record.features.size()):
            if n and features[i].token == features[n - 1].token:
                features[n - 1].value += features[i].value
            else:
                features[n], n = features[i], n + 1
        columns, values = np.empty(n, np.int32), np.empty(n, np.float32)
        cdef int32_t* columns_out = <int32_t*>data_of(columns)
        cdef float* values_out = <float*>data_of(values)
        for i in range(n):
            columns_out[i], values_out[i] = features[i].token, features[i].value
            if not fabs(values_out[i]) <= FLT_MAX:
                return None
        return columns, values
