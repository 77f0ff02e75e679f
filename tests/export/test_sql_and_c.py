"""Queries and C source, run by the real engines and compilers."""

import sqlite3
from functools import cache

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import is_classifier

import sklearn_ftrl as sf
from benchmarks import suite
from sklearn_ftrl.export import to_c, to_sql
from tests.export import engines

CITY = """it's "city" */ ??/ é"""
LEVELS = ["Oslo", "O'Hare", 'a"b\\', "Zürich", "*/ --", "x; DROP TABLE t"]


def shops(n_rows, seed):
    """Every seed has shops that the others lack."""
    rng = np.random.default_rng(seed)
    shop, city = rng.integers(0, 90 + seed, n_rows), rng.integers(0, 6, n_rows)
    brand, hours = rng.integers(0, 12, n_rows), rng.integers(0, 24 * 900, n_rows)
    X = pd.DataFrame({
        "price": rng.normal(size=n_rows),
        "int": rng.integers(-2, 3, n_rows),
        "is open": rng.random(n_rows) < 0.5,
        CITY: np.array(LEVELS, object)[city],
        "shop": [f"S{k}" for k in shop],
        "brand": pd.Categorical(brand),
        "when": pd.Timestamp("2021-01-01") + pd.to_timedelta(hours, "h"),
        "exposure": rng.normal(0, 0.3, n_rows),
    })  # fmt: skip
    y = X["price"] * X["int"] + np.sin(shop) * (brand % 3) + city % 2 + (hours % 24 > 12)
    y = y + X["is open"] + rng.normal(0, 0.3, n_rows)
    for name in ("price", CITY, "shop", "when"):
        X.loc[rng.random(n_rows) < 0.05, name] = None
    if seed:
        X.loc[:3, CITY] = [" oslo ", "O'HARE", "Paris", "Osl"]
    return X, y.to_numpy()


def three(y):
    return np.array(["it's low", "mid", "top"])[np.digitize(y, [1, 2])]


FEW = {"n_estimators": 15}
BRIEF = {"max_iter": 3, "alpha": 1.0}
MODELS = {
    "trees": (sf.GBDTRegressor(n_estimators=45, grow_policy="mixed"), None),
    "classes": (sf.GBDTClassifier(**FEW), three),
    "tree per class": (
        sf.GBDTClassifier(**FEW, multiclass_strategy="tree_per_class"),
        three,
    ),
    "crosses": (sf.GBDTClassifier(**FEW, numeric_crosses=True), lambda y: y > 1),
    "labels": (sf.GBDTClassifier(**FEW), lambda y: 1 * (y[:, None] > [0, 1, 2])),
    "offset": (sf.GBDTRegressor(**FEW, loss="poisson", offset_column="exposure"), abs),
    "quantiles": (sf.GBDTRegressor(**FEW, loss="quantile", quantile=[0.9, 0.1]), None),
    "lines": (
        sf.GBDTRegressor(**FEW, linear_features=["price"], zero_as_missing=True),
        None,
    ),
    "deep": (sf.GBDTRegressor(n_estimators=2, max_leaf_nodes=900), None),
    "ftrl": (sf.FTRLClassifier(), three),
    "ftrl counts": (sf.FTRLRegressor(loss="poisson", offset_column="exposure"), abs),
}
NETWORKS = {
    "tanh": (sf.RpropClassifier(**BRIEF, activation="tanh"), three),
    "adam": (sf.RpropRegressor(**BRIEF, solver="adam", numeric_embeddings=True), None),
    "blend": (sf.BlendClassifier(), lambda y: y > 1),
}
pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")


@cache
def fitted(name):
    (model, to_target), (X, y) = (
        (MODELS | NETWORKS)[name],
        shops(300 if name == "blend" else 2500, 0),
    )
    return model.fit(X, to_target(y) if to_target else y)


@pytest.fixture(
    scope="module",
    params=["duckdb", "sqlite", pytest.param("postgresql", marks=pytest.mark.slow)],
)
def engine(request):
    if request.param == "postgresql":
        with engines.postgresql() as run:
            yield request.param, run
    else:
        yield request.param, getattr(engines, f"run_{request.param}")


def assert_query_agrees(model, X, engine):
    dialect, run = engine
    query = to_sql(model, table=engines.TABLE, dialect=dialect, keep=["row's id"])
    found = run(query, X.assign(**{"row's id": np.arange(len(X))})).sort_values("row's id")
    predicted, expected = (
        found.filter(like="prediction"),
        model.predict(X).reshape(len(X), -1),
    )
    if is_classifier(model):
        names = [f"probability_{label}" for label in model.classes_]
        assert_allclose(found[names], model.predict_proba(X), rtol=0, atol=1e-9)
        assert_array_equal(predicted.replace({"t": True, "f": False}), expected)
    else:
        assert_allclose(predicted, expected, rtol=1e-9, atol=1e-9)


@pytest.mark.parametrize("name", MODELS)
def test_a_query_predicts_as_the_model_does(name, engine):
    assert_query_agrees(fitted(name), shops(300, 9)[0], engine)


@pytest.mark.slow
@pytest.mark.parametrize("name", ["adult", "flight_delays"])
def test_a_default_model_stays_within_the_engines_limits(name, engine):
    if not suite.OPEN_SUITE.is_dir():
        pytest.skip("It needs the real data sets.")
    task = suite.task(name)
    assert_query_agrees(sf.GBDTClassifier().fit(task.X, task.y), task.X_test[:1000], engine)


def test_the_calendar_keeps_the_fitted_zone():
    X, y = shops(2000, 0)
    X["when"] = X["when"].dt.tz_localize("UTC").dt.tz_convert("America/New_York")
    model = sf.GBDTRegressor(**FEW, date_features=["when"]).fit(X, y)
    assert_query_agrees(model, X, ("duckdb", engines.run_duckdb))


@pytest.mark.parametrize("compiler", ["gcc", pytest.param("clang", marks=pytest.mark.slow)])
@pytest.mark.parametrize("name", MODELS | NETWORKS)
def test_c_compiles_cleanly_and_predicts_as_the_model_does(name, compiler, tmp_path):
    model, (X, _) = fitted(name), shops(200, 9)
    outputs, places = engines.run_c(to_c(model), X, tmp_path, compiler)
    expected = model.predict_proba(X) if is_classifier(model) else model.predict(X)
    assert_allclose(outputs, expected.reshape(len(X), -1), rtol=1e-9, atol=1e-9)
    if is_classifier(model) and name != "labels":
        assert_array_equal(model.classes_[places], model.predict(X))


@pytest.mark.parametrize("make", [sf.GBDTRegressor, sf.FTRLRegressor])
@pytest.mark.parametrize("slope", [0, 1])
def test_a_matrix_is_an_array_in_c_and_has_numbered_columns_in_sql(make, slope, tmp_path):
    X = np.random.default_rng(0).normal(size=(30, 3))
    model, frame = make().fit(X, slope * X[:, 1]), pd.DataFrame(X).add_prefix("x")
    query = to_sql(model, table=engines.TABLE, dialect="sqlite")
    for found in (
        engines.run_sqlite(query, frame),
        engines.run_c(to_c(model), frame, tmp_path)[0],
    ):
        assert_allclose(np.ravel(found), model.predict(X), atol=1e-9)


def test_sqlite_reads_no_absent_column_or_stray_text_as_zero():
    X, query = (
        shops(9, 0)[0],
        to_sql(fitted("trees"), table=engines.TABLE, dialect="sqlite"),
    )
    for rows in X.drop(columns="price"), X.assign(price="$12"):
        with pytest.raises((pd.errors.DatabaseError, sqlite3.Error)):
            engines.run_sqlite(query, rows)


def test_numbers_and_truths_may_be_stored_as_text(engine):
    rows = np.arange(200)
    X = pd.DataFrame(
        {"zip": [f"{k:04}" for k in rows % 5], "paid": (rows % 2 > 0).astype(str)}
    )
    assert_query_agrees(sf.GBDTRegressor(**FEW).fit(X, rows % 10), X, engine)


def test_what_has_no_form_is_refused_by_name():
    X, y = shops(200, 0)
    X["note"] = [
        f"the {'good' if value > 1 else 'bad'} one {k}" for k, value in enumerate(y)
    ]
    worded = sf.GBDTRegressor(**FEW, text_features=["note"]).fit(X, y)
    with pytest.raises(ValueError, match="'note' holds free text, which C"):
        to_c(worded)
    with pytest.raises(ValueError, match="offset_column"):
        to_c(sf.GBDTRegressor(**FEW).fit(X[["price"]], y, offset=y))
    with pytest.raises(TypeError, match="Use to_c"):
        to_sql(fitted("tanh"), table="t", dialect="sqlite")
