"""The hash of doc/hashing.md in plain Python."""

import struct
from collections import Counter
from itertools import product
from math import isfinite, prod

import numpy as np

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
    if isinstance(value, str):
        return [(text(value), 1)]
    (bits,) = struct.unpack("<Q", struct.pack("<d", value + 0.0))
    is_whole = isfinite(value) and value == int(value) and -(2**63) <= value < 2**64
    whole = [(word(int(value), 1), 1)] if is_whole else []
    bucket = [(word(bits >> 52 << 52, 3), 1)]
    exact = whole or [(word(bits, 2), 1)]
    return {"auto": bucket + whole, "buckets": bucket, "exact": exact, "raw": [(1, value)]}[
        numbers
    ]


def hash_record(
    record,
    n_features=2**20,
    crosses=(),
    categorical_features=(),
    numbers="auto",
    missing="skip",
):
    """Return a row as {column: value}."""
    fields = {}
    for name, value in record.items():
        mode = "exact" if name in categorical_features else numbers
        fields[name] = [
            (join(text(name), t), x) for t, x in value_tokens(value, mode, missing)
        ]
    row = Counter()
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
