"""Explanations in the customer's terms: shap's object, the response scale, levels and fields."""

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose

from sklearn_ftrl import (
    FieldHasher,
    FTRLClassifier,
    FTRLRegressor,
    GBDTClassifier,
    GBDTRegressor,
    explain,
)

shap = pytest.importorskip("shap")
pytest.importorskip("matplotlib").use("agg")
plt = pytest.importorskip("matplotlib.pyplot")

RNG = np.random.default_rng(0)
CITY = RNG.integers(30, size=600)
X = pd.DataFrame(
    {
        "age": RNG.normal(40, 9, 600),
        "city": [f"${c} town$" if c else None for c in CITY],
        "job": pd.Categorical(RNG.integers(12, size=600)),
    }
)
SIGNAL = (
    (X["age"].to_numpy() - 40) / 9
    + np.sin(CITY)
    + (CITY + X["job"].cat.codes.to_numpy()) % 2
)
MODELS = {
    "trees": lambda: GBDTClassifier(n_estimators=20).fit(X, SIGNAL > 0),
    "classes": lambda: GBDTClassifier(n_estimators=20).fit(X, np.digitize(SIGNAL, [0, 1])),
    "labels": lambda: FTRLClassifier().fit(X, np.c_[SIGNAL > 0, SIGNAL > 1]),
    "counts": lambda: GBDTRegressor(n_estimators=20, loss="poisson").fit(X, abs(SIGNAL)),
    "linear": lambda: FTRLRegressor().fit(X, SIGNAL),
    "fields": lambda: FTRLClassifier(hasher=FieldHasher(crosses="pairs")).fit(
        X, SIGNAL > 0
    ),
}


@pytest.fixture(autouse=True)
def close_figures():
    yield
    plt.close("all")


def response(model):
    found = getattr(model, "predict_proba", model.predict)(X)
    return found[:, 1] if model._target.n_classes == 2 else found


def texts(display):
    return [text.get_text() for text in display.ax_.texts]


@pytest.mark.parametrize("name", MODELS)
def test_an_explanation_adds_up_on_both_scales_and_draws(name):
    model = MODELS[name]()
    raw, found = (
        explain.explanation(model, X),
        explain.explanation(model, X, scale="response"),
    )
    assert_allclose(raw.values, model.shap_values(X))
    assert_allclose(
        found.values.sum(axis=1) + found.base_values, response(model), atol=1e-9
    )
    assert found.feature_names == list(X) and "missing" in found.display_data[:, 1]
    one = found[:80] if found.values.ndim == 2 else found[:80, :, 1]
    shap.plots.beeswarm(one, show=False)
    shap.plots.scatter(one[:, "city"], show=False)
    plt.figure()
    shap.plots.waterfall(one[0], show=False)

    display = explain.PredictionDisplay.from_estimator(
        model, X, row=5, scale="response", max_display=2
    )
    assert display.expected_value + display.contributions.sum() == pytest.approx(
        response(model)[5].max()
    )


def test_a_waterfall_reads_in_percent_or_in_factors():
    chances = explain.PredictionDisplay.from_estimator(
        MODELS["trees"](), X, scale="response"
    )
    assert texts(chances)[-1] == f"{response(MODELS['trees']())[0]:.1%}"
    assert chances.measure == "probability of class True" and texts(chances)[1].endswith(
        "points"
    )
    model = MODELS["counts"]()
    factors = texts(explain.PredictionDisplay.from_estimator(model, X, scale="response"))[
        1:-1
    ]
    assert sorted(factors) == sorted(
        f"×{f:.2f}" for f in np.exp(model.shap_values(X[:1])[0])
    )


def test_sparse_rows_and_dicts_are_explained_by_name():
    matrix = sp.random(50, 7, 0.3, "csr", random_state=0)
    found = explain.explanation(FTRLRegressor().fit(matrix, SIGNAL[:50]), matrix)
    assert_allclose(found.data, matrix.toarray())
    model, rows = MODELS["fields"](), X.to_dict("records")
    assert set(explain.ImportanceDisplay.from_estimator(model, rows).names) == set(X)
    assert (
        f"job = {rows[3]['job']}"
        in explain.PredictionDisplay.from_estimator(model, rows, row=3).labels
    )


def test_splits_read_as_levels_and_mark_only_gaps_that_training_had():
    model = GBDTRegressor(n_estimators=10).fit(X, SIGNAL)
    text = "\n".join(explain.tree_text(model, tree) for tree in range(10))
    assert "city in {" in text and "city × job in {" in text and " more}" in text
    assert "effect" not in text and " or missing" not in text
    model.fit(X.assign(age=X["age"].mask(CITY < 3)), SIGNAL)
    assert " or missing" in explain.tree_text(model)


@pytest.mark.parametrize(
    ("model", "y", "label"),
    [
        (GBDTRegressor(loss="quantile", n_estimators=3), SIGNAL, "pinball loss"),
        (FTRLClassifier(), SIGNAL > 0, "log loss"),
        (FTRLClassifier(scoring="roc_auc"), SIGNAL > 0, "roc_auc"),
    ],
)
def test_a_curves_axis_names_its_loss(model, y, label):
    model.set_params(early_stopping=True).fit(X, y)
    assert explain.TrainingCurveDisplay.from_estimator(model).ax_.get_ylabel() == label
