"""Series and panels: which rows are held out, trends, and bands for later dates."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone

from sklearn_ftrl import GBDTRegressor, export, load, save
from sklearn_ftrl._base.hold_out import HoldOut
from tests.features.support import for_every_family, no_warnings, regressor

pytestmark = no_warnings


def panel(n_shops=12, n_days=100, growth=0.0):
    """Return a panel that is stored shop by shop."""
    rng = np.random.default_rng(0)
    shop, day = np.divmod(np.arange(n_shops * n_days), n_days)
    X = pd.DataFrame(
        {
            "shop": [f"s{code}" for code in shop],
            "day": pd.Timestamp("2024-01-01") + pd.to_timedelta(day, "D"),
        }
    )
    return X, rng.lognormal(4, 0.7, n_shops)[shop] * (1 + growth * day) * rng.normal(
        1, 0.03, len(day)
    )


def series(y):
    return pd.DataFrame({"day": pd.date_range("2020-01-01", periods=len(y))})


def test_the_latest_dates_are_held_out_whole():
    times, rule = (
        np.array([3, 1, 3, -np.inf, 2, 2, 1, 0, 0, 1]),
        HoldOut(0.3, "last", 0, False, by_date=True),
    )
    assert_array_equal(
        rule.mask(0 * np.arange(10), None, np.arange(10) // 2, times), times == 3
    )


@for_every_family
@pytest.mark.parametrize("in_batches", [False, True])
def test_last_means_the_latest_dates_in_any_order(family, in_batches):
    X, y = panel()
    X["founded"] = pd.Timestamp("1990-01-01") + pd.to_timedelta(
        np.arange(1200) * 7919 % 1000, "D"
    )
    order = np.random.default_rng(0).permutation(len(y))
    X, y = (
        X.iloc[order],
        np.where(X["day"] > X["day"].quantile(0.8), 100, 0)[order] + y[order] / 1e3,
    )
    model = regressor(family, early_stopping=True, validation_split="last")
    model.fit_batches(
        [(X[:500], y[:500]), (X[500:], y[500:])]
    ) if in_batches else model.fit(X, y)
    assert model._history.held_out.count == 240 and model.predict(X).max() < 5


@pytest.mark.parametrize(
    "order", [["shop", "day"], ["day", "shop"], ["day", "luck"]], ids=str
)
def test_a_panel_is_recognised_in_either_order_and_not_when_shuffled(order):
    X, y = panel()
    luck = np.random.default_rng(0).random(len(y))
    for by, split in (order, "last"), ("luck", "random"):
        rows = X.assign(luck=luck).sort_values(by).index
        model = GBDTRegressor(early_stopping=True, n_estimators=2).fit(X.loc[rows], y[rows])
        assert model.params_["validation_split"] == split


def test_a_panels_trend_goes_on_with_its_bands(tmp_path):
    X, y = panel(n_days=240, growth=0.004)
    is_past = (X["day"] < "2024-07-20").to_numpy()
    model, future, truth = (
        GBDTRegressor().fit(X[is_past], y[is_past]),
        X[~is_past],
        y[~is_past],
    )
    found, bands = model.predict(future), model.predict_interval(future)
    assert abs(found / truth - 1).mean() < 0.035 and list(
        model.params_["linear_features"]
    ) == ["day"]
    assert np.mean((bands[:, 0] <= truth) & (truth <= bands[:, 1])) > 0.85
    again = clone(model).set_params(**model.params_).fit(X[is_past], y[is_past])
    assert_array_equal(again.predict(future), found)
    save(model, tmp_path / "model")
    assert_array_equal(load(tmp_path / "model").predict_interval(future), bands)
    runtime, graph = (
        pytest.importorskip("onnxruntime"),
        export.to_onnx(model, X, coverage=0.9),
    )
    outputs = runtime.InferenceSession(graph.SerializeToString()).run(
        None, export.onnx_inputs(graph, future)
    )
    assert_allclose(np.hstack(outputs), np.column_stack([found, bands]), rtol=1e-5)


def test_growth_compounds_and_is_damped():
    y = np.exp(np.arange(330) / 150) * np.random.default_rng(0).normal(1, 0.02, 330)
    model = GBDTRegressor().fit(series(y)[:300], y[:300])
    assert abs(model.predict(series(y)[300:]) / y[300:] - 1).mean() < 0.04
    assert model.predict(pd.DataFrame({"day": [pd.Timestamp("2040-01-01")]})) < 10 * y[300]


def test_a_random_walk_gets_no_trend_and_bands_that_widen():
    walks = 100 + np.random.default_rng(0).normal(size=(6, 340)).cumsum(axis=1)
    models = [GBDTRegressor().fit(series(y)[:300], y[:300]) for y in walks]
    assert not any(model.params_["linear_features"] for model in models)
    widths = [
        np.ptp(model.predict_interval(series(walks[0])[300:]), axis=1) for model in models
    ]
    first, last = np.mean(widths, axis=0)[[0, -1]]
    assert last > 1.5 * first
