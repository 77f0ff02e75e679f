"""A stream is not fixed for good by its first rows."""

import pickle
from itertools import pairwise

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from numpy.testing import assert_array_equal

from sklearn_ftrl import FTRLRegressor, load, save
from sklearn_ftrl._features import growth
from sklearn_ftrl._features.kinds import text, words
from sklearn_ftrl._linear import stream_tables
from tests.features.support import memos


def stream(X, y, cuts):
    model = FTRLRegressor()
    for start, stop in pairwise([0, *cuts, len(y)]):
        model.partial_fit(X[start:stop], y[start:stop])
    return model


def waking_rows(constant=0.0):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(5000, 3))
    X[:, 2] = np.where(np.arange(5000) < 2000, constant, rng.uniform(0, 1000, 5000))
    return X, X[:, 0] + X[:, 2] / 300 + 0.1 * rng.normal(size=5000)


@pytest.mark.parametrize("constant", [0.0, -1.0])
def test_a_column_that_wakes_up_is_learned_alike_in_any_batches(constant):
    X, y = waking_rows(constant)
    model = stream(X, y, range(100, 5000, 100))
    assert model.score(X[4000:], y[4000:]) > 0.95
    for other in stream(X, y, []), stream(sp.csr_matrix(X), y, [1, 1024, 2001, 2002]):
        assert_array_equal(other.coef_, model.coef_)
    in_order = FTRLRegressor(shuffle=False, max_iter=1).fit(X, y)
    assert in_order.score(X[4000:], y[4000:]) > 0.95


def test_a_column_may_wake_up_after_fit_and_save(tmp_path):
    X, y = waking_rows()
    save(
        FTRLRegressor().fit(X[:1500], y[:1500]).partial_fit(X[1500:1800], y[1500:1800]),
        tmp_path / "m",
    )
    assert (
        load(tmp_path / "m").partial_fit(X[1800:], y[1800:]).score(X[4000:], y[4000:]) > 0.9
    )


def columns_of_each_kind(n_rows):
    rng = np.random.default_rng(0)
    memo, label = memos(n_rows)
    amounts = 2000 + 500 * label + rng.normal(0, 30, n_rows).round(2)
    days = pd.Timestamp("2023-01-02") + pd.to_timedelta(
        7 * rng.integers(90, size=n_rows) + 5 * label, "D"
    )
    return label, {
        "text": memo["memo"],
        "numbers": amounts,
        "small numbers": amounts / 1e6,
        "money": [f"${amount:,.2f}" for amount in amounts],
        "digits": [f"{amount * 10:.0f}" for amount in amounts],
        "dates": days.strftime("%d/%m/%Y"),
        "tags": [["a", f"t{one}"] for one in label],
    }


@pytest.mark.parametrize("kind", columns_of_each_kind(2)[1])
def test_a_short_first_batch_decides_nothing(kind, tmp_path):
    y, columns = columns_of_each_kind(900)
    X = pd.DataFrame({"column": columns[kind], "shop": "a"})
    save(stream(X[:6], y[:6], [1, 2, 3]), tmp_path / "model")
    model = (
        load(tmp_path / "model")
        .partial_fit(X[6:40], y[6:40])
        .partial_fit(X[40:800], y[40:800])
    )
    assert model.score(X[800:], y[800:]) > 0.5


@pytest.mark.parametrize("kind", columns_of_each_kind(2)[1])
def test_a_blank_column_may_become_anything_and_the_others_keep_their_weights(kind):
    label, columns = columns_of_each_kind(3000)
    other = np.random.default_rng(1).normal(size=3000)
    X, y = pd.DataFrame({"column": columns[kind], "other": other}), label + other
    model = FTRLRegressor().partial_fit(X[:1500].assign(column=None), y[:1500])
    model.partial_fit(X[1500:1510], y[1500:1510])
    assert model.score(X[2800:], y[2800:]) > 0.5
    assert model.partial_fit(X[1510:2800], y[1510:2800]).score(X[2800:], y[2800:]) > 0.86


def test_an_ambiguous_column_is_refused_once_it_has_had_time_to_settle():
    X = pd.DataFrame({"paid": [f"{1 + i % 12}/{1 + i // 12}/2023" for i in range(120)]})
    model = FTRLRegressor().partial_fit(X[:50], np.arange(50))
    before = pickle.dumps(model)
    with pytest.raises(ValueError, match="'paid' has two readings"):
        model.partial_fit(X[50:], np.arange(70))
    assert pickle.dumps(model) == before


def test_a_full_table_of_words_drops_the_rare_ones(monkeypatch):
    for module in words, text, growth, stream_tables:
        monkeypatch.setattr(module, "MAX_TOKENS", 2000)
    (early, y), (late, late_y) = memos(2000), memos(2000, ("scam", "ham"), seed=1)
    model = stream(pd.concat([early, late]), np.append(y, late_y), range(200, 4000, 200))
    assert len(model.coef_.ravel()) <= 2000
    assert min(model.score(early, y), model.score(late, late_y)) > 0.5
