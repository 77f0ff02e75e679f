"""The hash of doc/reference/hashing.md in plain Python."""

import datetime as dt
import re
import struct
from collections import Counter
from itertools import product
from math import isfinite, prod

import numpy as np

from sklearn_ftrl._features.kinds.tokens import Tokens, has_several_words

MASK = 2**64 - 1
GOLDEN = 0x9E3779B97F4A7C15


def mix(x):
    x = (x ^ x >> 30) * 0xBF58476D1CE4E5B9 & MASK
    x = (x ^ x >> 27) * 0x94D049BB133111EB & MASK
    return x ^ x >> 31


def token(state):
    return state >> 32 | 1


def text(string):
    raw = string.encode()
    state = (len(raw) + 4) * GOLDEN & MASK
    for start in range(0, len(raw), 8):
        state = mix(state ^ int.from_bytes(raw[start : start + 8], "little"))
    return token(state)


def word(bits, salt):
    return token(mix(bits + salt * GOLDEN & MASK))


def join(first, second):
    return token(mix(first << 32 | second))


def value_tokens(value, numbers, missing):
    """Return (token, amount) pairs."""
    if isinstance(value, list):
        return [pair for item in value for pair in value_tokens(item, numbers, missing)]
    if value is None or value != value:
        return [(3, 1)] if missing == "token" else []
    if isinstance(value, dt.datetime):
        seconds = value.replace(tzinfo=dt.timezone.utc).timestamp()
        parts = (
            [] if numbers == "exact" else [word(value.hour, 5), word(value.weekday(), 6)]
        )
        moment = word(int(seconds), 1) if seconds % 1 == 0 else word(bits_of(seconds), 2)
        return [(one, 1) for one in (moment, *parts)]
    if isinstance(value, str):
        if not (
            numbers in ("auto", "exact")
            and re.fullmatch(r"[0-9]+(\.0)?|-[1-9][0-9]*", value)
        ):
            return [(text(value), 1)]
        value = int(value.removesuffix(".0"))
        if not -(2**63) <= value < 2**64:
            return [(text(str(value)), 1)]
    is_whole = isfinite(value) and value == int(value) and -(2**63) <= value < 2**64
    whole = [(text(str(int(value))), 1)] if is_whole else []
    bucket = [(word(bits_of(value) >> 52 << 52, 3), 1)]
    exact = whole or [(word(bits_of(value), 2), 1)]
    return {"auto": bucket + whole, "buckets": bucket, "exact": exact, "raw": [(1, value)]}[
        numbers
    ]


def bits_of(number):
    return struct.unpack("<Q", struct.pack("<d", number + 0.0))[0]


def hash_record(
    record,
    n_features=2**20,
    crosses=(),
    categorical_features=(),
    numbers="auto",
    missing="skip",
):
    """Return a row as {column: value}."""
    fields, row = {}, Counter()
    for name, value in record.items():
        mode = "exact" if name in categorical_features else numbers
        fields[name] = [
            (join(text(name), t), x) for t, x in value_tokens(value, mode, missing)
        ]
        if isinstance(value, str) and mode != "exact" and has_several_words(value):
            for number in Tokens.of([value]).tokens.tolist():
                row[join(text(name), word(number, 4)) * n_features >> 32] += 1
    for names in [(name,) for name in fields] + [sorted(cross) for cross in crosses]:
        for pairs in product(*(fields.get(name, []) for name in names)):
            joined = pairs[0][0]
            for other, _ in pairs[1:]:
                joined = join(joined, other)
            row[joined * n_features >> 32] += prod(amount for _, amount in pairs)
    return {column: value for column, value in row.items() if value}


def assert_hashes(matrix, records, **parameters):
    """Check a matrix against the reference, and that it is canonical float32 CSR."""
    assert (matrix.format, matrix.dtype) == ("csr", np.float32)
    assert matrix.shape == (len(records), parameters.get("n_features", 2**20))
    for row, record in enumerate(records):
        span = slice(*matrix.indptr[row : row + 2])
        entries = list(zip(matrix.indices[span], matrix.data[span], strict=True))
        assert entries == sorted(hash_record(record, **parameters).items()), record
