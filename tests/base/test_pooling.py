from collections import Counter

import numpy as np
import pytest
import scipy.sparse as sp

from sklearn_ftrl._base import pooling
from sklearn_ftrl._base.matrices import to_canonical_csr
from sklearn_ftrl._base.pooling import pool_rows
from tests.support import MATRIX_FORMS


@pytest.fixture
def repeats():
    random = np.random.default_rng(0)
    return random.integers(-1, 2, (600, 4)) / 2, random.integers(0, 3, 600)


def contents(X, y, pooled):
    pairs = np.column_stack([X, y])[pooled.rows]
    return list(zip(map(tuple, pairs), pooled.weights, strict=True))


@pytest.mark.parametrize("n_outputs", [1, 2])
def test_each_distinct_pair_holds_its_count(repeats, n_outputs):
    X, y = repeats
    y = y if n_outputs == 1 else np.column_stack([y, y[::-1]])
    pooled = pool_rows(X, y, None, 0)
    counts = Counter(map(tuple, np.column_stack([X, y])))
    assert sorted(contents(X, y, pooled)) == sorted(counts.items())


@pytest.mark.parametrize("form", [*MATRIX_FORMS.values(), np.float32, lambda X: -(0 - X)])
def test_the_container_does_not_matter(repeats, form, monkeypatch):
    X, y = repeats
    expected = pool_rows(X, y, None, 0)
    monkeypatch.setattr(pooling, "BLOCK_ENTRIES", 100)
    other = to_canonical_csr(form(X)) if sp.issparse(form(X)) else form(X)
    np.testing.assert_array_equal(pool_rows(other, y, None, 0), expected)


def test_row_order_does_not_reach_the_last_bit_of_a_weight(repeats):
    X, y = repeats
    weights = np.random.default_rng(1).random(len(y))
    forwards = contents(X, y, pool_rows(X, y, weights, 0))
    X, y, weights = X[::-1], y[::-1], weights[::-1]
    assert contents(X, y, pool_rows(X, y, weights, 0)) == forwards


def test_weights_are_repeats(repeats):
    X, y = repeats
    counts = np.random.default_rng(1).integers(0, 3, len(y))
    weighted = contents(X, y, pool_rows(X, y, counts.astype(float), 0))
    X, y = X.repeat(counts, axis=0), y.repeat(counts)
    assert contents(X, y, pool_rows(X, y, None, 0)) == weighted


def test_the_seed_changes_the_order_alone(repeats):
    first, second = (pool_rows(*repeats, None, seed).rows.tolist() for seed in (0, 1))
    assert first != second
    assert sorted(first) == sorted(second)
