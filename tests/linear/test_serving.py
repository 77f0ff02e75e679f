"""A model in service: its size, its recent loss, and changes to its rate."""

import copy
import io
import pickle

import numpy as np
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.metrics import log_loss

from sklearn_ftrl import FTRLClassifier, FTRLClassifierCV, load, save
from sklearn_ftrl._linear import state
from tests.linear.support import build, data, every_model


def scattered(n_classes, n_rows=600, n_used=2000):
    rng = np.random.default_rng(0)
    y, used = np.arange(n_rows) % n_classes, rng.choice(2**20, n_used, replace=False)
    columns = np.c_[used[y], rng.choice(used, (n_rows, 9))].ravel()
    entries = np.ones(len(columns)), (np.arange(n_rows).repeat(10), columns)
    return sp.csr_array(entries, (n_rows, 2**20)), y


@pytest.mark.parametrize(
    ("cls", "n_classes", "n_lanes"), [(FTRLClassifier, 2, 1), (FTRLClassifierCV, 3, 24)]
)
def test_a_file_holds_only_the_columns_in_use_and_loses_nothing(cls, n_classes, n_lanes):
    X, y = scattered(n_classes, 1100)
    model = cls().partial_fit(X, y, np.unique(y))
    save(model, file := io.BytesIO())
    limit = len(np.unique(X.indices)) * (16 * n_lanes + 4) + 9000
    assert len(file.getvalue()) < limit and len(pickle.dumps(model)) < limit
    loaded = load(io.BytesIO(file.getvalue()))
    assert_array_equal(loaded.coef_, model.coef_)
    assert_array_equal(loaded.predict_uncertainty(X), model.predict_uncertainty(X))
    assert_array_equal(loaded.partial_fit(X, y).coef_, model.partial_fit(X, y).coef_)


def test_the_memory_of_many_classes_follows_the_columns_in_use():
    X, y = scattered(300)
    model = FTRLClassifier(max_iter=3).fit(X, y)
    assert model._model.state.cells.nbytes < 1.1 * 16 * 300 * 2000
    assert model.score(X, y) > 0.9


@pytest.mark.parametrize("name", ["multiclass", "grid", "multiclass_grid"])
@pytest.mark.parametrize("form", [np.asarray, sp.csr_array])
def test_an_indexed_table_learns_what_a_full_one_does(name, form, monkeypatch, simd_level):
    X, y = data(name, n_rows=1200)
    X[:30, 10:] = X[:, 3] = 0
    X = form(X)

    def train():
        fitted, stream = build(name, early_stopping=True, max_iter=2).fit(X, y), build(name)
        for rows in np.split(np.arange(1200), [1, 2, 20, 21, 1100]):
            stream.partial_fit(X[rows], y[rows], np.unique(y))
        models = (
            fitted,
            stream,
            copy.deepcopy(stream).sparsify().densify(),
            stream.to_predictor(),
        )
        return stream._model.state.places, [model.predict_proba(X) for model in models]

    _, expected = train()
    monkeypatch.setattr(state, "MAX_FULL_TABLE_BYTES", 0)
    monkeypatch.setattr(state, "CLAIM_ENTRIES", 100)
    places, found = train()
    assert places is not None
    assert_array_equal(found, expected)


@pytest.mark.parametrize("name", ["binary", "multiclass", "squared_error"])
@pytest.mark.parametrize(
    "change", [{"learning_rate": 0.3}, {"beta": 2.0}, {"learning_rate_power": -0.25}]
)
def test_a_new_rate_keeps_the_weights(name, change):
    X, y = data(name)
    model = build(
        name, learning_rate=0.1, l1_regularization=3.0, l2_regularization=1.0
    ).fit(X, y)
    weights, intercepts = model.coef_, model.intercept_
    model.set_params(**change).partial_fit(X[:1], y[:1], sample_weight=[0])
    assert_allclose(model.coef_, weights, atol=1e-12)
    assert_allclose(model.intercept_, intercepts, atol=1e-12)
    assert model.learning_rate_ == change.get("learning_rate", 0.1)


@every_model
def test_rows_are_counted_once_however_many_passes_there_are(name):
    X, y = data(name, n_rows=100)
    model = build(name).fit(X, y, np.arange(100) % 4)
    assert model.n_samples_seen_ == 75
    assert model.partial_fit(X[:7], y[:7]).n_samples_seen_ == 82


def test_the_last_batch_has_its_own_loss():
    X, y = data("binary")
    model = FTRLClassifier().fit(X, y)
    expected = log_loss(1 - y[:1], model.predict_proba(X[:1]), labels=[0, 1])
    assert model.partial_fit(X[:1], 1 - y[:1]).last_batch_loss_ == pytest.approx(expected)


def test_a_search_drops_a_stale_winner_whatever_the_batches(simd_level):
    rng = np.random.default_rng(0)
    X = np.eye(20)[rng.integers(20, size=106_000)]
    # After a long time of noise, on which the lower rate wins, half the columns foretell the label.
    is_late = np.arange(len(X)) >= 100_000
    y = rng.random(len(X)) < np.where(is_late, 0.3 + 0.4 * X[:, :10].sum(axis=1), 0.5)
    search = FTRLClassifierCV(learning_rate=[0.02, 5.0], l2_regularization=0)
    assert search.partial_fit(X[~is_late], y[~is_late], [False, True]).best_index_ == 0
    assert search.partial_fit(X[is_late], y[is_late]).best_index_ == 1
    lifetime = [search.get_candidate(index).progressive_loss_ for index in (0, 1)]
    assert lifetime[0] < lifetime[1]
    at_once = FTRLClassifierCV(**search.get_params()).partial_fit(X, y, [False, True])
    assert_array_equal(at_once.candidate_scores_, search.candidate_scores_)
