"""A fitted model's predictions, compact forms and use of memory."""

import pickle
import tracemalloc
from dataclasses import replace

import numpy as np
import pytest
import scipy.sparse as sp

from benchmarks.workloads import clicks
from sklearn_ftrl import FTRLClassifier
from tests.linear.support import (
    assert_same_model,
    build,
    data,
    every_model,
    problem,
    stream,
)
from tests.support import raw_scores


def widen(X, n_columns=2**16):
    X = sp.csr_array(X)
    return sp.csr_array((X.data, X.indices * 1000, X.indptr), (X.shape[0], n_columns))


def peak_bytes(call):
    tracemalloc.start()
    try:
        call()
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


@every_model
def test_scores_follow_from_coef_and_intercept(name):
    X, y = data(name)
    model = stream(build(name), X, y)
    scores = X @ model.coef_.T + model.intercept_
    np.testing.assert_allclose(raw_scores(model, X), scores.squeeze(), atol=1e-12)
    assert not build(name, fit_intercept=False).fit(X, y).intercept_.any()


@every_model
def test_sparsify_is_small_and_loses_nothing(name):
    X, y = data(name)
    X = widen(X)
    whole, model = stream(build(name), X, y), stream(build(name), X, y).sparsify()
    assert len(pickle.dumps(model)) < 20_000
    np.testing.assert_array_equal(model.coef_.toarray(), np.atleast_2d(whole.coef_))
    unseen = sp.csr_array(([1.0, 1.0], [5, X.shape[1] - 1], [0, 2]))
    for rows in (X, X[:2].toarray(), unseen):
        np.testing.assert_array_equal(raw_scores(model, rows), raw_scores(whole, rows))
        np.testing.assert_array_equal(
            model.predict_uncertainty(rows), whole.predict_uncertainty(rows)
        )
    assert_same_model(model.densify(), whole)


@pytest.mark.parametrize("name", ["binary", "grid", "poisson"])
@pytest.mark.parametrize("l1", [0.5, 3.0, 1e9])
def test_a_predictor_holds_the_non_zero_weights_alone(name, l1):
    X, y = clicks(5000, n_fields=12, bits=16)
    model = stream(build(name, l1_regularization=l1), X, y)
    predictor = model.to_predictor()
    assert len(pickle.dumps(predictor)) < 3000 + 24 * np.count_nonzero(model.coef_)
    np.testing.assert_array_equal(raw_scores(predictor, X), raw_scores(model, X))
    for refused in (predictor.partial_fit, lambda X, y: predictor.predict_uncertainty(X)):
        with pytest.raises(ValueError, match="to_predictor"):
            refused(X, y)
    assert model.partial_fit(X, y).coef_.shape[-1] == X.shape[1]


def test_uncertainty_is_higher_for_rarer_features():
    X = np.eye(4)[[0] * 200 + [1] * 20 + [2] * 2]
    model = FTRLClassifier().fit(X, np.arange(len(X)) % 2)
    assert (np.diff(model.predict_uncertainty(np.eye(4))) > 0).all()


def test_log_probabilities_do_not_underflow():
    for kind in ("binary", "multiclass"):
        X, y = problem(kind)
        model = FTRLClassifier().fit(X, y)
        np.testing.assert_allclose(
            np.exp(model.predict_log_proba(X)), model.predict_proba(X)
        )
        assert -np.inf < model.predict_log_proba(X * 1e4).min() < -1000


def test_empty_rows_get_the_intercept():
    X, y = sp.csr_array((400, 5)), np.arange(400) % 4 == 0
    model = FTRLClassifier().fit(X, y)
    np.testing.assert_allclose(model.predict_proba(X)[:, 1], 0.25, atol=0.03)


@pytest.mark.parametrize("name", ["binary", "grid"])
@pytest.mark.memory
def test_a_small_call_allocates_nothing_per_column(name):
    X, y = clicks(20, bits=20)
    model = stream(build(name), X, y)
    for call in (model.predict_proba, model.predict_uncertainty):
        assert peak_bytes(lambda call=call: call(X)) < 2**17
    # A quarter of a byte for each column. The first rows are kept, and learned again.
    assert peak_bytes(lambda: model.partial_fit(X, y)) < 2**18


@pytest.mark.parametrize("shuffle", [True, False])
@pytest.mark.memory
def test_a_fit_needs_under_forty_bytes_a_row(shuffle):
    X, y = clicks(500_000, n_fields=2, bits=12)
    X.data *= np.random.default_rng(0).uniform(1, 2, X.nnz).astype(np.float32)
    X, y = X[np.r_[0, : len(y)]], np.r_[y[0], y]
    model = FTRLClassifier(max_iter=2, shuffle=shuffle)
    assert peak_bytes(lambda: model.fit(X, y)) < 40 * len(y)


@pytest.mark.parametrize(
    "damage",
    [
        {"n_features": 22},
        {"loss": "softmax"},
        {"start_scores": np.zeros(2)},
        {"fresh_tally": np.zeros(1)},
        {"cells": np.zeros((22, 2, 1), np.float32)},
        {"columns": np.arange(1, 22)},
        {"columns": np.arange(21)[::-1]},
    ],
)
def test_a_state_whose_arrays_do_not_fit_is_refused(damage):
    state = FTRLClassifier().fit(*problem("binary"))._model.state
    with pytest.raises(ValueError, match="do not fit"):
        replace(state, **damage)
