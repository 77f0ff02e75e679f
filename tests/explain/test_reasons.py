"""Each row's strongest reasons, and the waterfall's order."""

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose
from sklearn.datasets import make_friedman1

from sklearn_ftrl import FTRLRegressor, GBDTClassifier, GBDTRegressor, explain

X, Y = make_friedman1(300, 6, random_state=0)


@pytest.mark.parametrize("model", [GBDTRegressor(n_estimators=20), FTRLRegressor()])
@pytest.mark.parametrize("form", [np.asarray, sp.csr_matrix, pd.DataFrame])
def test_reasons_are_the_largest_shapley_values(model, form):
    table, values = explain.reasons(model.fit(X, Y), form(X), top=2), model.shap_values(X)
    best = np.argsort(-abs(values), axis=1)[:, :2].ravel()
    assert table["rank"].tolist() == [1, 2] * len(X)
    assert table["column"].tolist() == [f"x{column}" for column in best]
    assert table["value"].tolist() == X[table["row"], best].tolist()
    assert_allclose(table["effect"], values[table["row"], best])


def test_levels_and_gaps_are_shown_as_they_came():
    frame = pd.DataFrame({"city": ["Oslo", None] * 30, "idle": 1.0})
    table = explain.reasons(GBDTRegressor().fit(frame, [1, 5] * 30), frame[:2])
    assert table["value"].tolist() == ["Oslo", None]


@pytest.mark.parametrize("limits", [[14], [11, 17]])
def test_effects_and_bars_lead_to_the_probability_largest_first(limits):
    figure = pytest.importorskip("matplotlib.figure").Figure()
    model = GBDTClassifier(n_estimators=60).fit(X, np.digitize(Y, limits))
    table, chances = explain.reasons(model, X, top=6), model.predict_proba(X)
    for row in range(3):
        bars = explain.PredictionDisplay.from_estimator(
            model, X, row=row, scale="response", ax=figure.add_subplot()
        )
        assert_allclose(bars.contributions, table["effect"][table["row"] == row])
        assert (np.diff(abs(bars.contributions)) <= 0).all()
        chance = chances[row, 1] if len(limits) == 1 else chances[row].max()
        assert bars.expected_value + bars.contributions.sum() == pytest.approx(chance)
