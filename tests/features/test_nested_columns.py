"""Lists of tags, vectors and structs."""

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone

from sklearn_ftrl import FTRLRegressor, GBDTRegressor, explain, export, load, save
from tests.features.support import for_every_family, no_warnings, regressor

pytestmark = no_warnings


def products(n_rows=500):
    rng = np.random.default_rng(0)
    vectors, on_sale = rng.normal(size=(n_rows, 3)), rng.random(n_rows) < 0.4
    city, size = (
        rng.choice(["Oslo", "Lima", "Pune"], n_rows).tolist(),
        rng.normal(size=n_rows),
    )
    columns = {
        "tags": [
            [f"t{i % 7}", "new in"][: i % 3] + ["on sale"] * int(s)
            for i, s in enumerate(on_sale)
        ],
        "embedding": vectors.tolist(),
        "maker": [
            {"city": c, "box": {"size": s}}
            for c, s in zip(city, size.tolist(), strict=True)
        ],
        "noise": rng.normal(size=n_rows).tolist(),
    }
    for row, name in enumerate(columns):
        columns[name][row] = None
    return columns, 2 * on_sale + vectors[:, 1] + size + (np.array(city) == "Oslo")


COLUMNS, Y = products()
X = pd.DataFrame(COLUMNS)


@for_every_family
def test_they_are_learned_alike_from_every_library_and_in_batches(family, tmp_path):
    model = regressor(family).fit(X[:400], Y[:400])
    assert model.score(X[400:], Y[400:]) > 0.8
    save(model, tmp_path / "model")
    for table in pa.table(COLUMNS), pl.DataFrame(COLUMNS):
        assert_array_equal(load(tmp_path / "model").predict(table), model.predict(X))
    assert_allclose(
        [model.predict(X[i : i + 1])[0] for i in range(5)], model.predict(X[:5])
    )
    batches = [(X[a:b], Y[a:b]) for a, b in ((0, 2), (2, 200), (200, 400))]
    assert regressor(family).fit_batches(batches).score(X[400:], Y[400:]) > 0.8
    again = clone(model).set_params(**model.params_).fit(X[:400], Y[:400])
    assert_allclose(again.predict(X), model.predict(X))


@pytest.mark.parametrize("family", ["GBDT", "FTRL"])
def test_explanations_speak_of_the_users_columns(family):
    model = regressor(family).fit(X, Y)
    values = model.shap_values(X)
    assert_allclose(values.sum(axis=1) + model.expected_value_, model.predict(X), atol=1e-9)
    assert values.shape == X.shape and abs(values).mean(axis=0).argmin() == 3
    columns = explain.report(model, X).columns.values()
    assert [column.type for column in columns] == ["tags", "vector", "struct", "number"]
    assert sum(column.importance for column in columns) == pytest.approx(1)
    assert {"embedding[1]", "maker.box.size", "maker.city = Oslo"} <= {
        *model.get_feature_names_out()
    }
    explain.PredictionDisplay.from_estimator(model, X, row=5)


def test_a_vector_equals_its_entries_as_columns():
    vectors = np.array(COLUMNS["embedding"][2:])
    table = pl.DataFrame({"embedding": vectors})
    flat = GBDTRegressor(n_estimators=20).fit(vectors, Y[2:]).predict(vectors)
    assert_array_equal(
        GBDTRegressor(n_estimators=20).fit(table, Y[2:]).predict(table), flat
    )


def test_the_order_and_case_of_tags_make_no_difference():
    model = FTRLRegressor().fit(X[["tags"]], Y)
    found = model.predict(
        pd.DataFrame({"tags": [["t1", "on sale"], {"On Sale ", "t1", "other"}]})
    )
    assert found[0] == found[1]


def test_listed_lists_of_numbers_are_tags():
    ids = pd.DataFrame({"ids": [[i % 5, 5 + i % 3] for i in range(90)]})
    model = FTRLRegressor(categorical_features=["ids"]).fit(ids, np.arange(90) % 5)
    assert explain.report(model).columns["ids"].type == "tags"


def test_a_stream_learns_them_from_one_row_at_first():
    model = FTRLRegressor()
    for start, stop in (0, 1), (1, 2), (2, 3), (3, 20), (20, 400):
        model.partial_fit(X[start:stop], Y[start:stop])
    assert model.score(X[400:], Y[400:]) > 0.8


@pytest.mark.parametrize(
    ("name", "cell", "words"),
    [
        ("embedding", [1.0, 2.0], "length 3"),
        ("embedding", ["a", "b", "c"], "more than numbers"),
        ("embedding", "[1, 2, 3]", "held lists"),
        ("tags", "on sale", "held lists"),
        ("tags", [["a"]], "within lists"),
        ("maker", {"City": "Oslo"}, "only others"),
        ("noise", [1.0], "now holds lists"),
    ],
)
def test_a_changed_column_is_refused_by_name(name, cell, words):
    model = GBDTRegressor(n_estimators=2).fit(X, Y)
    with pytest.raises(ValueError, match=f"'{name}'.*{words}"):
        model.predict(X[9:10].assign(**{name: [cell]}))


def test_what_cannot_be_done_is_refused_by_name():
    with pytest.raises(ValueError, match=r"'series'.*several lengths"):
        GBDTRegressor().fit(pd.DataFrame({"series": [[0.5], [0.5, 1.5]]}), [0, 1])
    with pytest.raises(ValueError, match=r"'embedding'"):
        GBDTRegressor(monotonic_cst={"embedding": 1}).fit(X, Y)
    pytest.importorskip("onnx")
    with pytest.raises(ValueError, match=r"'tags' holds lists"):
        export.to_onnx(GBDTRegressor(n_estimators=2).fit(X, Y), X)
