"""An offset that travels inside X, and category statistics that allow for one."""

import io

import numpy as np
import pandas as pd
import polars as pl
import pytest
import scipy.sparse as sp
import sklearn
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import expit
from sklearn.model_selection import GridSearchCV, GroupKFold, cross_val_predict

import sklearn_ftrl as sf
from tests.base.families import for_every_estimator, ignore_convergence, make, problem
from tests.export.support import assert_serves_alike

pytestmark = ignore_convergence

CONTAINERS = {
    "array": (np.asarray, 1),
    "sparse": (sp.csr_matrix, 1),
    "pandas": (lambda X: pd.DataFrame(X).add_prefix("c"), "c1"),
    "polars": (
        lambda X: pl.DataFrame(X).with_columns(kind=pl.Series(["a", "b"] * 150)),
        "column_1",
    ),
}


def raw(model, X, **options):
    return getattr(model, "decision_function", model.predict)(X, **options)


def policies(n_rows=3000):
    rng = np.random.default_rng(0)
    X = pd.DataFrame(
        {"age": rng.normal(size=n_rows), "log_years": np.log(rng.uniform(0.05, 1, n_rows))}
    )
    X["area"] = rng.choice(list("abcdefghijkl"), n_rows)
    return X, rng.poisson(np.exp(X["log_years"] + X["age"] / 2))


@for_every_estimator
@pytest.mark.parametrize("container", CONTAINERS)
def test_the_column_is_an_offset_and_nothing_else(name, container):
    (X, y), (wrap, mark) = problem(name), CONTAINERS[container]
    blank = X * (np.arange(X.shape[1]) != 1)
    given = wrap(X)
    model = make(name, offset_column=mark).fit(given, y)
    expected = raw(
        make(name).fit(wrap(blank), y, offset=X[:, 1]), wrap(blank), offset=X[:, 1]
    )
    assert_array_equal(raw(model, given), expected)
    sf.save(model, file := io.BytesIO())
    assert_array_equal(raw(sf.load(io.BytesIO(file.getvalue())), wrap(X)), expected)
    with pytest.raises(ValueError, match="takes no offset="):
        model.predict(given, offset=0)


@pytest.mark.parametrize("cls", [sf.GBDTRegressor, sf.FTRLRegressor])
def test_totals_balance_through_cross_validation_and_batches(cls):
    X, claims = policies()
    model = cls(loss="poisson", offset_column="log_years")
    assert cross_val_predict(model, X, claims, cv=2).sum() == pytest.approx(
        claims.sum(), rel=0.05
    )
    model.fit_batches(
        [(X[at : at + 1000], claims[at : at + 1000]) for at in (0, 1000, 2000)]
    )
    assert model.predict(X).sum() == pytest.approx(claims.sum(), rel=0.01)
    longer = X.assign(log_years=X["log_years"] + np.log(2))
    assert_allclose(model.predict(longer), 2 * model.predict(X))


@pytest.mark.parametrize("cls", [sf.GBDTClassifier, sf.FTRLClassifier, sf.RpropClassifier])
def test_several_scores_take_a_column_each(cls):
    X = np.random.default_rng(0).normal(size=(600, 4))
    y = (3 * X[:, 1:] + np.random.default_rng(1).gumbel(size=(600, 3))).argmax(axis=1)
    model = cls(offset_column=[1, 2, 3]).fit_batches(
        [(X[:300], y[:300]), (X[300:], y[300:])]
    )
    assert_allclose(raw(model, X) - raw(model, X * [1, 0, 0, 0]), X[:, 1:], atol=1e-12)
    with pytest.raises(ValueError, match="a column for each of the 3 raw scores"):
        cls(offset_column=1).fit(X, y)


def test_a_hashed_stream_and_its_scorer_read_the_offset_from_dicts():
    X, claims = policies(1500)
    rows, options = (
        X.to_dict("records"),
        {"loss": "poisson", "hasher": sf.FieldHasher(crosses="pairs")},
    )
    model = sf.FTRLRegressor(offset_column="log_years", **options).partial_fit(
        rows[:-1], claims[:-1]
    )
    model.partial_fit(rows[-1:], claims[-1:])
    plain = X.drop(columns="log_years")
    expected = sf.FTRLRegressor(**options).partial_fit(plain, claims, offset=X["log_years"])
    expected = expected.predict(plain, offset=X["log_years"])
    assert_array_equal(model.predict(X[X.columns[::-1]]), expected)
    assert_allclose(model.to_scorer()(rows), expected)
    with pytest.raises(ValueError, match="'log_years', the offset_column, contains NaN"):
        model.to_scorer()({"age": 0.5})


def test_a_bad_or_changed_column_is_refused():
    X, claims = policies(100)
    with pytest.raises(
        ValueError, match="'area', the offset_column, must hold real numbers"
    ):
        sf.GBDTRegressor(offset_column="area").fit(X, claims)
    with pytest.raises(ValueError, match="offset_column names 'years'"):
        sf.GBDTRegressor(offset_column="years").fit(X, claims)
    model = sf.FTRLRegressor(offset_column="log_years").fit(X, claims)
    with pytest.raises(ValueError, match="offset_column has changed"):
        model.set_params(offset_column="age").partial_fit(X, claims)


@pytest.mark.parametrize("loss", ["poisson", "squared_error", "log_loss"])
def test_category_statistics_allow_for_the_offset(loss):
    """Each shop has its own size, which the offset knows, and its own risk, which it does not."""
    rng = np.random.default_rng(0)
    size, risk, shop = (
        1.5 * rng.normal(size=80),
        0.5 * rng.normal(size=80),
        rng.integers(80, size=8000),
    )
    X = pd.DataFrame({"shop": pd.Categorical(shop), "size": size[shop]})
    scores = size[shop] + risk[shop] - 0.5
    if loss == "log_loss":
        model = sf.GBDTClassifier(offset_column="size").fit(
            X, rng.random(8000) < expit(scores)
        )
        own = model.decision_function(X.assign(size=0.0))
    else:
        y = rng.poisson(np.exp(scores)) if loss == "poisson" else rng.normal(scores)
        own = (
            sf.GBDTRegressor(loss=loss, offset_column="size")
            .fit(X, y)
            .predict(X.assign(size=0.0))
        )
        own = np.log(own) if loss == "poisson" else own
    assert np.corrcoef(own, risk[shop])[0, 1] > 0.8


def test_routed_groups_reach_the_fit_without_a_request():
    rng, patient = np.random.default_rng(0), np.repeat(np.arange(200), 5)
    X, y = (
        rng.normal(size=(200, 3))[patient] + rng.normal(0, 0.05, (1000, 3)),
        (rng.random(200) < 0.5)[patient],
    )
    with sklearn.config_context(enable_metadata_routing=True):
        search = GridSearchCV(sf.GBDTClassifier(), {"max_bins": [255]}, cv=GroupKFold(2))
        search.fit(X, y, groups=patient)
    assert_array_equal(
        raw(search, X), raw(sf.GBDTClassifier().fit(X, y, groups=patient), X)
    )


@pytest.mark.parametrize("cls", [sf.GBDTClassifier, sf.FTRLClassifier])
@pytest.mark.parametrize("container", CONTAINERS)
def test_exports_and_explanations_include_the_column(cls, container):
    (X, y), (wrap, mark) = problem(cls.__name__), CONTAINERS[container]
    model, rows = cls(offset_column=mark).fit(wrap(X), y), wrap(X)
    values = model.shap_values(rows)
    values = values.toarray() if sp.issparse(values) else values
    assert_allclose(values[:, 1], X[:, 1])
    assert_allclose(values.sum(axis=1) + model.expected_value_, raw(model, rows), atol=1e-9)
    assert_serves_alike(model, rows)


@pytest.mark.parametrize("cls", [sf.GBDTRanker, sf.GBDTSurvival])
def test_rankers_and_survival_models_take_the_column(cls):
    X, claims = policies(600)
    is_ranker = cls is sf.GBDTRanker
    y = np.minimum(claims, 3) if is_ranker else np.c_[claims > 0, 1 + np.arange(600) % 50]
    options, blank = {"groups": np.arange(600) // 10}, X.assign(log_years=0.0)
    model = cls(n_estimators=5, offset_column="log_years").fit(X, y, **options)
    plain = cls(n_estimators=5).fit(blank, y, offset=X["log_years"], **options)
    assert_array_equal(model.predict(X), plain.predict(blank, offset=X["log_years"]))
