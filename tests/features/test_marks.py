"""The parameters that mark columns, in every family, container and way of fitting."""

import pickle

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone

from tests.features.support import (
    for_every_family,
    hourly,
    memos,
    no_warnings,
    orders,
    regressor,
)

pytestmark = no_warnings

for_every_way = pytest.mark.parametrize(
    ("family", "way"),
    [
        ("FTRL", "fit"),
        ("FTRL", "fit_batches"),
        ("FTRL", "partial_fit"),
        ("Rprop", "fit"),
        ("Rprop", "fit_batches"),
    ],
)


def train(model, way, X, y):
    if way == "fit":
        return model.fit(X, y)
    batches = [
        (X[start : start + 300], y[start : start + 300]) for start in range(0, len(y), 300)
    ]
    if way == "fit_batches":
        return model.fit_batches(batches)
    for batch in batches:
        model.partial_fit(*batch)
    return model


def sales(n_rows=1800, seed=0):
    """Return a price, a shop's number, a rare refund with gaps, a rare flag, and a target."""
    rng = np.random.default_rng(seed)
    price, shop = rng.normal(500, 20, n_rows), rng.integers(6, size=n_rows)
    refund = rng.uniform(0, 4000, n_rows) * (rng.random(n_rows) < 0.2)
    flag = 1.0 * (rng.random(n_rows) < 0.2)
    y = (price - 500) / 20 + 2 * (shop % 2) + refund / 1000 + 2 * flag
    X = np.column_stack([price, shop, refund, flag])
    X[(refund == 0) & (rng.random(n_rows) < 0.05), 2] = np.nan
    return X, y + rng.normal(0, 0.1, n_rows)


@for_every_way
def test_a_marked_matrix_gives_one_model_whether_dense_or_sparse(family, way):
    (X, y), (new, truth) = sales(), sales(seed=1)
    dense, sparse = (
        train(regressor(family, categorical_features=[1]), way, form(X), y)
        for form in (np.asarray, sp.csr_array)
    )
    # Each of the four columns holds over a tenth of the variance.
    assert sparse.score(sp.csr_array(new), truth) > 0.95
    assert "x1 = 5" in sparse.get_feature_names_out()
    for form in (np.asarray, sp.csc_matrix):
        assert_array_equal(sparse.predict(form(new)), dense.predict(new))
    assert_array_equal(pickle.loads(pickle.dumps(sparse)).predict(new), dense.predict(new))


@for_every_way
def test_a_frames_marked_numbers_are_levels(family, way):
    X, y = sales()
    X = pd.DataFrame(X, columns=["price", "shop", "refund", "flag"])
    marked = train(regressor(family, categorical_features=["shop"]), way, X, y)
    typed = train(regressor(family), way, X.astype({"shop": "category"}), y)
    assert_array_equal(marked.predict(X), typed.predict(X))
    assert marked.score(X, y) > 0.95


@pytest.mark.parametrize("family", ["FTRL", "Rprop"])
def test_wide_numbers_beside_a_marked_column_stay_sparse(family):
    X, y = sales(300)
    wide = sp.hstack([sp.csr_array(X), sp.eye(300, 50_000)], "csr")
    features = regressor(family, categorical_features=[1]).fit(wide, y)._features
    assert features.transform(wide).nnz < 6 * len(y)


@pytest.mark.parametrize("family", ["FTRL", "Rprop"])
@pytest.mark.parametrize("form", [np.asarray, sp.csr_array])
def test_infinity_beside_a_marked_column_is_refused_by_its_position(family, form):
    X, y = sales(300)
    model = regressor(family, categorical_features=[1]).fit(form(X), y)
    X[7, 3] = np.inf
    with pytest.raises(ValueError, match="Column 3 holds infinity"):
        model.predict(form(X))
    with pytest.raises(ValueError, match="Column 3 holds infinity"):
        model.fit(form(X), y)


def test_the_weights_of_a_marked_sparse_matrix_are_in_its_own_units():
    X, y = sales()
    model = regressor("FTRL", categorical_features=[1]).fit(sp.csr_array(X), y)
    weights = dict(zip(model.get_feature_names_out(), model.coef_, strict=True))
    assert_allclose(
        [weights[name] for name in ("x0", "x2", "x3")], [0.05, 0.001, 2], rtol=0.05
    )


@for_every_way
@pytest.mark.parametrize("is_frame", [True, False])
def test_listed_dates_and_text_get_their_features(family, way, is_frame):
    (X, y), (memo, labels) = hourly(50), memos(1200)
    X = X.assign(
        memo=memo["memo"].str.split().str[0] + " " + np.array(["no", "yes"])[labels]
    )
    date, text = ("when", "memo") if is_frame else (0, 1)
    X, y = X if is_frame else X.to_numpy(object), y + 2 * labels
    model = regressor(family, date_features={date: ["weekday"]}, text_features=[text])
    names = " ".join(train(model, way, X, y).get_feature_names_out())
    assert "weekday(" in names and "hour" not in names and "count('yes' in" in names
    # The words alone would explain 0.46 of the variance, and with the weekday 0.66.
    assert model.score(X, y) > 0.55


@for_every_way
def test_none_turns_dates_and_text_off(family, way):
    model = regressor(family, date_features=None, text_features=None)
    names = " ".join(train(model, way, *orders(600)).get_feature_names_out())
    assert "(when)" not in names and " in memo" not in names


@for_every_family
@pytest.mark.parametrize("way", ["fit", "fit_batches"])
def test_the_chosen_parameters_repeat_a_fit(family, way):
    X, y = orders(900)
    model = train(regressor(family, categorical_features=["member"]), way, X, y)
    assert model.params_["text_features"] == ["memo"]
    assert "hour" in model.params_["date_features"]["when"]
    again = train(clone(model).set_params(**model.params_), way, X, y)
    assert_array_equal(again.predict(X), model.predict(X))


@for_every_way
def test_the_chosen_parameters_repeat_a_fit_of_a_marked_sparse_matrix(family, way):
    X, y = sales(900)
    X = sp.csr_array(X)
    model = train(regressor(family, categorical_features=[1]), way, X, y)
    again = train(clone(model).set_params(**model.params_), way, X, y)
    assert_array_equal(again.predict(X), model.predict(X))
