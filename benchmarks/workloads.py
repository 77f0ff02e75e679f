"""Generated workloads on which speed is measured.

Each function returns ``(X, y)``. ``seed`` draws the rows; the rule that links
``X`` to ``y`` is fixed, so another seed gives a test set for the same problem.
"""

import numpy as np
import scipy.sparse as sp
from scipy.special import expit
from sklearn.datasets import make_classification
from sklearn.feature_extraction.text import TfidfTransformer

_RULE_SEED = 20_240_229


def _interactions(X: np.ndarray, rule: np.random.Generator) -> np.ndarray:
    """Return a standardised sum of gated pairwise products of the first columns."""
    score = np.zeros(len(X), dtype=np.float32)
    for _ in range(40):
        a, b, gate = rule.choice(min(X.shape[1], 40), 3, replace=False)
        is_open = X[:, gate] > rule.normal(0.3, 0.5)
        score += rule.normal() * np.tanh(X[:, a] * X[:, b] - 0.3) * is_open
    return (score - score.mean()) / score.std()


def dense(
    n_rows: int, n_columns: int, n_classes: int = 2, seed: int = 0
) -> tuple[np.ndarray, np.ndarray]:
    """Return float32 measurements, every fourth column skewed, with noisy classes."""
    rows, rule = np.random.default_rng(seed), np.random.default_rng(_RULE_SEED)
    X = rows.standard_normal((n_rows, n_columns), dtype=np.float32)
    X[:, 1::4] = np.exp(X[:, 1::4])
    scores = np.column_stack([1.5 * _interactions(X, rule) for _ in range(n_classes)])
    return X, np.argmax(scores + rows.gumbel(size=scores.shape), axis=1)


def text(
    n_rows: int, n_columns: int = 100_000, words: int = 80, seed: int = 0
) -> tuple[sp.csr_matrix, np.ndarray]:
    """Return a float32 matrix like tf-idf, with word frequencies on Zipf's law."""
    rows, rule = np.random.default_rng(seed), np.random.default_rng(_RULE_SEED)
    ranks = (n_columns ** rows.random(n_rows * words)).astype(np.int32) - 1
    X = _fixed_width_csr(rule.permutation(n_columns)[ranks], words, n_columns)
    score = X @ (rule.normal(size=n_columns) * (rule.random(n_columns) < 0.3))
    X.data *= np.repeat(rows.uniform(0.8, 1.2, n_rows), np.diff(X.indptr))
    return X, _draw_labels(3 * (score - score.mean()) / score.std(), rows)


def reviews(n_rows: int, seed: int = 0) -> tuple[sp.csr_matrix, np.ndarray]:
    """Return the tf-idf of long texts, in which a tenth of the words lean slightly to a class."""
    rows, rule = np.random.default_rng(seed), np.random.default_rng(_RULE_SEED)
    n_words = 40_000
    y = rows.integers(2, size=n_rows)
    text_of_word = np.arange(n_rows).repeat(
        rows.lognormal(5.2, 0.7, n_rows).astype(int) + 10
    )
    leanings = rule.normal(0, 0.35, n_words) * (rule.random(n_words) < 0.1)
    leanings[:40] = 0  # The commonest words tell nothing.
    words = np.zeros_like(text_of_word)
    for label in (0, 1):
        rates = np.exp((2 * label - 1) * leanings) / (np.arange(n_words) + 2.0) ** 1.1
        places = np.flatnonzero(y[text_of_word] == label)
        words[places] = rows.choice(n_words, len(places), p=rates / rates.sum())
    counts = sp.csr_matrix((np.ones(len(words)), (text_of_word, words)), (n_rows, n_words))
    return TfidfTransformer().fit_transform(counts).astype(np.float32), y


def thirty_classes(n_rows: int, seed: int = 0) -> tuple[np.ndarray, np.ndarray]:
    """Return one of two halves of the same thirty clusters: seed 0 the first, 1 the second."""
    X, y = make_classification(
        2 * n_rows, 40, n_informative=20, n_classes=30, n_clusters_per_class=1, class_sep=2,
        random_state=0,
    )  # fmt: skip
    return X[seed::2], y[seed::2]


def clicks(
    n_rows: int, n_fields: int = 39, bits: int = 22, seed: int = 0
) -> tuple[sp.csr_matrix, np.ndarray]:
    """Return a hashed one-hot click log: fields of 4 to 2 million skewed values."""
    rows, rule = np.random.default_rng(seed), np.random.default_rng(_RULE_SEED)
    columns = np.empty((n_rows, n_fields), dtype=np.int32)
    for field, n_values in enumerate(np.geomspace(4, 2e6, n_fields)):
        key = (n_values ** rows.random(n_rows)).astype(np.uint64) + np.uint64(field << 32)
        columns[:, field] = (key * np.uint64(0x9E3779B97F4A7C15)) >> np.uint64(64 - bits)
    X = _fixed_width_csr(columns.ravel(), n_fields, 1 << bits)
    score = X @ rule.normal(0, 0.3, 1 << bits)
    return X, _draw_labels(score - score.mean() - 1.5, rows)


def _fixed_width_csr(columns: np.ndarray, width: int, n_columns: int) -> sp.csr_matrix:
    """Count ``width`` consecutive column numbers per row into a canonical matrix."""
    indptr = np.arange(0, len(columns) + 1, width)
    ones = np.ones(len(columns), dtype=np.float32)
    X = sp.csr_matrix((ones, columns, indptr), shape=(len(indptr) - 1, n_columns))
    X.sum_duplicates()
    return X


def _draw_labels(log_odds: np.ndarray, rows: np.random.Generator) -> np.ndarray:
    return (rows.random(len(log_odds)) < expit(log_odds)).astype(np.int64)
