"""Known answers, real data and matrix forms that many tests use."""

import json
from functools import cache
from pathlib import Path

import numpy as np
import pytest
import scipy.sparse as sp

from benchmarks import suite

VECTORS = json.loads((Path(__file__).parent / "data" / "vectors.json").read_text())


def known_cases(*kinds):
    """Parametrise ``case`` over the known answers of the given kinds."""
    cases = [case for case in VECTORS["cases"] if case["kind"] in kinds]
    return pytest.mark.parametrize("case", cases, ids=[case["id"] for case in cases])


def assert_matches(actual, expected, tol):
    """Compare floats by the rule of vectors.json."""
    actual, expected = np.asarray(actual, float), np.asarray(expected, float)
    assert actual.shape == expected.shape
    assert (abs(actual - expected) <= tol * np.maximum(1, abs(expected))).all(), actual


@cache
def real_task(name):
    """Return a split of a real data set, or skip if the sets are not there."""
    if not suite.OPEN_SUITE.is_dir():
        pytest.skip("the real data sets are not in ../shared/data")
    return suite.task(name)


def _with_int64_indices(X):
    X = sp.csr_array(X)
    X.indices, X.indptr = X.indices.astype(np.int64), X.indptr.astype(np.int64)
    return X


def _with_stored_zeros(X):
    n_rows, n_columns = X.shape
    indices = np.tile(np.arange(n_columns), n_rows)
    return sp.csr_matrix((X.ravel(), indices, np.arange(n_rows + 1) * n_columns), X.shape)


def _unsorted_with_duplicates(X):
    """Store each entry as two halves, in falling column order."""
    mirrored = sp.csr_matrix(X[:, ::-1])
    data = np.repeat(mirrored.data / 2, 2)
    indices = np.repeat(X.shape[1] - 1 - mirrored.indices, 2)
    return sp.csr_matrix((data, indices, 2 * mirrored.indptr), X.shape)


# Ways to hold one dense matrix, which must all give one model.
MATRIX_FORMS = {
    "fortran": np.asfortranarray,
    "strided": lambda X: np.repeat(X, 2, axis=1)[:, ::2],
    "csr_matrix": sp.csr_matrix,
    "csc_array": sp.csc_array,
    "coo_array": sp.coo_array,
    "int64_indices": _with_int64_indices,
    "stored_zeros": _with_stored_zeros,
    "unsorted_duplicates": _unsorted_with_duplicates,
}


def callback_on_round_end(function):
    """Return a callback that is `function(fitted_estimator)`; skip where there are none."""

    class Callback(pytest.importorskip("sklearn.callback").FitCallback):
        def setup(self, estimator, context): ...
        def teardown(self, estimator, context): ...
        def on_fit_task_begin(self, estimator, context): ...

        def on_fit_task_end(self, estimator, context, *, fitted_estimator):
            return function(fitted_estimator)

    return Callback()


def raw_scores(model, X):
    """Return any estimator's scores before its link."""
    scores = model._scores(X, None)
    return scores[:, 0] if scores.shape[1] == 1 else scores
