"""Explanations give an offset's column its own value, and trees never name it."""

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose

from sklearn_ftrl import FieldHasher, FTRLRegressor, GBDTClassifier, GBDTRegressor, explain

pytest.importorskip("matplotlib").use("agg")
plt = pytest.importorskip("matplotlib.pyplot")

RNG = np.random.default_rng(0)
X = RNG.normal(size=(300, 3)) / 2
COUNTS = RNG.poisson(np.exp(X[:, 0] + X[:, 1]))
FRAME = pd.DataFrame(X).add_prefix("x").assign(city=RNG.choice(list("abc"), 300))
TREES = {"n_estimators": 5, "early_stopping": True}
CASES = {
    "trees, array": (GBDTRegressor, TREES, X, 1),
    "trees, sparse": (GBDTRegressor, TREES, sp.csr_matrix(X), 1),
    "trees, frame": (GBDTRegressor, TREES, FRAME, "x1"),
    "linear, array": (FTRLRegressor, {}, X, 1),
    "linear, frame": (FTRLRegressor, {}, FRAME, "x1"),
    "fields": (
        FTRLRegressor,
        {"hasher": FieldHasher(n_features=4096)},
        FRAME.to_dict("records"),
        "x1",
    ),
}


@pytest.fixture(autouse=True)
def close_figures():
    yield
    plt.close("all")


@pytest.fixture(params=CASES, scope="module")
def case(request):
    cls, options, rows, mark = CASES[request.param]
    return cls(loss="poisson", offset_column=mark, **options).fit(rows, COUNTS), rows


def test_an_explanation_adds_up_to_the_prediction(case):
    pytest.importorskip("shap")
    model, rows = case
    raw = explain.explanation(model, rows)
    assert_allclose(raw[:, "x1"].values, X[:, 1])
    assert_allclose(raw[:, "x1"].data, X[:, 1])
    means = explain.explanation(model, rows, scale="response")
    assert_allclose(means.values.sum(axis=1) + means.base_values, model.predict(rows), 1e-6)


def test_a_waterfall_has_a_bar_for_the_column(case):
    model, rows = case
    raw = explain.PredictionDisplay.from_estimator(model, rows, row=7)
    names = [label.split()[0] for label in raw.labels]
    assert raw.contributions[names.index("x1")] == pytest.approx(X[7, 1])
    means = explain.PredictionDisplay.from_estimator(model, rows, row=7, scale="response")
    total = means.expected_value + means.contributions.sum()
    assert total == pytest.approx(model.predict(rows)[7])


def test_importances_on_rows_measure_the_column(case):
    display = explain.ImportanceDisplay.from_estimator(*case)
    centre = X[:, 1].mean() if "change" in display.measure else 0
    size = display.importances[display.names.index("x1")]
    assert size == pytest.approx(abs(X[:, 1] - centre).mean())


@pytest.mark.parametrize("rows", [X, FRAME], ids=["array", "frame"])
def test_trees_and_their_gains_leave_the_column_out(rows):
    model = GBDTRegressor(loss="poisson", offset_column=1, **TREES).fit(rows, COUNTS)
    names = explain.ImportanceDisplay.from_estimator(model).names
    conditions = [b.condition for b in explain.TreeDisplay.from_estimator(model).branches]
    for text in (names, conditions, explain.tree_text(model), explain.tree_table(model)):
        assert "x0" in str(text) and "x1" not in str(text)
    curves = explain.TrainingCurveDisplay.from_estimator(model)
    assert_allclose(curves.validation, -model.validation_score_)


def test_the_columns_of_several_classes_decide_which_is_shown():
    model = GBDTClassifier(n_estimators=3, offset_column=[1, 2, 3])
    model.fit(np.c_[X, X[:, 2] ** 2], np.minimum(COUNTS, 2))
    row = np.array([[0.0, 0, 0, 6]])
    display = explain.PredictionDisplay.from_estimator(model, row, scale="response")
    assert display.measure == "probability of class 2" and display.labels[0] == "x3 = 6"
    total = display.expected_value + display.contributions.sum()
    assert total == pytest.approx(model.predict_proba(row)[0, 2])
