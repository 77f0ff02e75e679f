"""Float32 inputs give the same predictions, or an error that names the column."""

import numpy as np
import pytest
import scipy.sparse as sp
from sklearn.datasets import load_wine

from sklearn_ftrl import GBDTRegressor, LeafEncoder, RpropRegressor
from sklearn_ftrl.export import onnx_inputs, to_onnx
from tests.export.support import assert_outputs_match, assert_serves_alike, numbers, run

pd = pytest.importorskip("pandas")
pytestmark = pytest.mark.filterwarnings(
    "error::UserWarning", "ignore::sklearn.exceptions.ConvergenceWarning"
)

HOURS = np.arange(960)
NOISE = np.random.default_rng(0).normal(size=len(HOURS))
Y = HOURS % 24 + NOISE
TREES = GBDTRegressor(n_estimators=20)


def table(column):
    return pd.DataFrame({"noise": NOISE, "c": column})


@pytest.mark.parametrize(
    ("model", "column"),
    [
        (TREES, 1 + HOURS % 24 * 1e-9),
        (TREES, 1.7e9 + HOURS % 24),
        (LeafEncoder(TREES), 20240101 + HOURS % 2),
        (GBDTRegressor(n_estimators=2, categorical_features=["c"]), HOURS % 24 / 10),
        (RpropRegressor(max_iter=2), 1.7e9 + HOURS % 24),
    ],
)
def test_the_model_shows_which_columns_need_float64(model, column):
    X = table(column)
    assert_serves_alike(model.fit(X, Y), X)
    with pytest.raises(ValueError, match=r"columns \['c'\].*float64"):
        to_onnx(model, X[:1].to_numpy(np.float32))


@pytest.mark.parametrize("form", [pd.DataFrame, np.array, sp.csr_matrix])
def test_the_rows_show_a_pair_that_float32_merges(form):
    X = table(np.where(HOURS % 2, HOURS % 400, 1 + HOURS % 4 * 1e-9))
    model = GBDTRegressor(n_estimators=200).fit(X, Y + 9 * (HOURS % 4))
    rows = form(X.astype(np.float32))
    with pytest.raises(ValueError, match=r"columns \['c'\]"):
        to_onnx(model, rows)


def test_new_decimals_midway_between_fitted_ones_are_accepted():
    X, y = load_wine(return_X_y=True)
    rows = np.float32(X[1::2])
    onnx_inputs(to_onnx(GBDTRegressor().fit(X[::2], y[::2]), rows), rows)


def test_a_model_fitted_on_float32_is_served_exactly():
    X = np.float32(np.c_[np.sin(2 * np.pi * HOURS / 24), 1.7e9 + 128 * (HOURS % 24)])
    assert_serves_alike(TREES.fit(X, Y), X)


@pytest.mark.parametrize("scale", [1e-6, 1, 1e8])
def test_ordinary_float64_columns_are_accepted(scale):
    X, y = numbers()
    X = np.c_[X[:, 0].round(1), X[:, 1] + 100, np.exp(X[:, 2]), X[:, 3:]] * scale
    onnx_model = to_onnx(TREES.fit(X, y), np.float32(X))
    assert_outputs_match(
        TREES, X, run(onnx_model, onnx_inputs(onnx_model, np.float32(X))), 1e-6
    )
