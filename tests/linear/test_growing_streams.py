"""Streams of frames whose later batches bring new levels and words."""

import pickle
import tracemalloc

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose, assert_array_equal

from sklearn_ftrl import FTRLClassifier, FTRLClassifierCV, FTRLRegressor


def batch(number, n_rows=400):
    rng = np.random.default_rng(number)
    users, words = (
        rng.integers(300 * (number + 1), size=n_rows),
        rng.integers(50 * (number + 1), size=(n_rows, 4)),
    )
    X = pd.DataFrame(
        {
            "user": [None if user % 17 == 0 else f"u{user}" for user in users],
            "price": rng.normal(size=n_rows),
            "memo": [" ".join(f"w{word}" for word in row) for row in words],
        }
    )
    return X, (users + words[:, 0]) % 3


def peak_bytes(function):
    tracemalloc.start()
    try:
        function()
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize("cls", [FTRLClassifier, FTRLClassifierCV])
def test_storing_a_stream_between_batches_changes_no_bit(cls):
    live, stored = cls(), cls()
    for number in range(12):
        live.partial_fit(*batch(number), classes=[0, 1, 2])
        stored = pickle.loads(
            pickle.dumps(stored.partial_fit(*batch(number), classes=[0, 1, 2]))
        )
    X, y = batch(13)
    assert_array_equal(live.predict_proba(X), stored.predict_proba(X))
    assert_array_equal(live.to_predictor().predict_proba(X), stored.predict_proba(X))
    assert_array_equal(live.coef_, stored.coef_)
    assert_array_equal(live.shap_values(X), stored.shap_values(X))
    names = live.get_feature_names_out()
    assert_array_equal(names, stored.get_feature_names_out())
    users = [name for name in names if name.startswith("user = ")][:-1]
    assert (
        len(names) == live.coef_.shape[1] and len(users) > 1500 and users == sorted(users)
    )
    live, stored = (model.set_params(warm_start=True).fit(X, y) for model in (live, stored))
    assert_array_equal(live.coef_, stored.coef_)


def test_a_refused_batch_adds_no_levels():
    model = FTRLRegressor().partial_fit(*batch(0, 1100)).partial_fit(*batch(1))
    names, (X, y) = model.get_feature_names_out(), batch(2)
    with pytest.raises(ValueError, match="infinity"):
        model.partial_fit(X.assign(price=np.inf), y)
    assert_array_equal(model.get_feature_names_out(), names)


def test_a_new_level_leaves_the_ranks_of_an_ordered_column_in_place():
    X = pd.DataFrame({"grade": pd.Categorical(list("bdf") * 50, ordered=True)})
    model = FTRLRegressor().fit(X, [0, 1, 2] * 50)
    model.partial_fit(pd.DataFrame({"grade": ["a"]}), [1.0])
    assert_allclose(pickle.loads(pickle.dumps(model)).predict(X[:3]), [0, 1, 2], atol=0.1)


def test_a_batch_takes_memory_for_itself_and_not_for_the_known_levels():
    def users(start, n_rows):
        return pd.DataFrame(
            {"user": [f"u{i}" for i in range(start, start + n_rows)]}
        ), np.ones(n_rows)

    model = FTRLRegressor().partial_fit(*users(0, 50_000)).partial_fit(*users(50_000, 10))
    X, y = users(60_000, 10)
    assert peak_bytes(lambda: model.partial_fit(X, y).predict(X)) < 100_000


@pytest.mark.parametrize("size", [1.0, 1000.0])
def test_the_first_rows_take_no_memory_for_the_width_of_the_matrix(size):
    rng = np.random.default_rng(0)
    columns = np.sort(rng.choice(2**22, 5, replace=False))
    X = sp.csr_matrix(
        (size * rng.random(20), np.tile(columns, 4), 5 * np.arange(5)), (4, 2**22)
    )
    model = FTRLRegressor().partial_fit(X, [0, 1, 2, 3])
    assert (
        peak_bytes(
            lambda: [model.partial_fit(X, [0, 1, 2, 3]).predict(X) for _ in range(9)]
        )
        < 2**20
    )
