"""Put training rows in an order that depends on their content alone.

A learner that reads the pooled rows cannot tell a weight of 2 from a repeated row, a
weight of 0 from a dropped row, or one order of the rows from another.
"""

from typing import NamedTuple

import numpy as np
import scipy.sparse as sp

from sklearn_ftrl._base.matrices import Matrix
from sklearn_ftrl._kernels.base import pooling

# A kernel call takes about this many entries, so that Ctrl-C is answered soon.
BLOCK_ENTRIES = 2**22


class PooledRows(NamedTuple):
    """The distinct (row, target) pairs of positive weight, in hash order."""

    rows: np.ndarray  # (n_pairs,) intp: where each pair first occurs.
    weights: np.ndarray  # (n_pairs,) float64: the total weight of its occurrences.


def pool_rows(
    X: Matrix, y: np.ndarray, weights: np.ndarray | None, seed: int
) -> PooledRows:
    """Drop zero weights, pool equal (row, target) pairs and order them by a seeded hash.

    ``y`` holds numbers, in shape (n_rows,) or (n_rows, n_outputs). Pairs count as equal
    when their 64-bit hashes are: among ten million distinct rows, the chance that any two
    are confused is three in a million.
    """
    hashes = hash_pairs(X, y, seed)
    rows = np.argsort(hashes)
    pooled_weights = np.ones(len(rows)) if weights is None else weights[rows]
    n_pairs = pooling.merge_equal(hashes, rows, pooled_weights)
    return PooledRows(rows[:n_pairs], pooled_weights[:n_pairs])


def hash_pairs(X: Matrix, y: np.ndarray, seed: int) -> np.ndarray:
    """Return a seeded 64-bit hash of each (row, target) pair."""
    n_rows = X.shape[0]
    y = y.reshape(n_rows, -1)
    hashes = np.empty(n_rows, dtype=np.uint64)
    block_rows = max(1, BLOCK_ENTRIES * n_rows // (X.size + y.size))
    for start in range(0, n_rows, block_rows):
        stop = start + block_rows
        targets = np.ascontiguousarray(y[start:stop], dtype=np.float64)
        out = hashes[start:stop]
        if sp.issparse(X):
            indptr = X.indptr[start : stop + 1]
            pooling.hash_sparse(indptr, X.indices, X.data, targets, seed, out)
        else:
            pooling.hash_dense(X[start:stop], targets, seed, out)
    return hashes
