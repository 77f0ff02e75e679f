"""Exported models on numbers give, in onnxruntime, what the estimators give."""

import sys

import numpy as np
import pytest
import scipy.sparse as sp
from numpy.testing import assert_array_equal
from sklearn.exceptions import NotFittedError
from sklearn.pipeline import make_pipeline

from sklearn_ftrl import (
    FieldHasher,
    FTRLClassifier,
    FTRLClassifierCV,
    FTRLRegressor,
    GBDTClassifier,
    GBDTRegressor,
    LeafEncoder,
    RpropClassifier,
    RpropRegressor,
)
from sklearn_ftrl.export import onnx_inputs, to_onnx
from tests.export.support import assert_serves_alike, numbers, run

pytestmark = pytest.mark.filterwarnings(
    "error:.*float32", "ignore::sklearn.exceptions.ConvergenceWarning"
)

X, Y = numbers()
THIRDS = np.digitize(Y, [-0.5, 0.5])


def with_oddities(X, seed):
    rng, X = np.random.default_rng(seed), X.copy()
    for value in (np.nan, np.inf, -np.inf, 0.0, -0.0, 5e-324):
        X[rng.random(X.shape) < 0.05] = value
    return X


@pytest.mark.parametrize("zero_as_missing", [False, True])
@pytest.mark.parametrize("policy", ["leafwise", "depthwise", "oblivious"])
@pytest.mark.parametrize("has_seen_oddities", [False, True])
def test_trees_route_missing_infinite_and_zero_values(
    policy, zero_as_missing, has_seen_oddities
):
    model = GBDTRegressor(
        n_estimators=15, grow_policy=policy, max_depth=4, zero_as_missing=zero_as_missing
    )
    model.fit(with_oddities(X, 0) if has_seen_oddities else X, Y)
    assert_serves_alike(model, with_oddities(X, 1))


@pytest.mark.parametrize("strategy", ["tree_per_class", "diagonal_hessian", "full_hessian"])
def test_every_multiclass_strategy_exports(strategy):
    model = GBDTClassifier(n_estimators=10, multiclass_strategy=strategy)
    assert_serves_alike(model.fit(X, THIRDS), X)


@pytest.mark.parametrize(
    ("loss", "y"),
    [
        ("poisson", np.exp(Y / 2)),
        ("gamma", np.exp(Y / 2)),
        ("quantile", Y),
        ("squared_error", np.c_[Y, X[:, 3]]),
        ("squared_error", Y + 1e9),
        ("squared_error", Y * 1e60),
        ("squared_error", Y * 1e-60),
        ("squared_error", np.full_like(Y, 3)),
        (lambda y, scores: (scores - y, np.ones_like(y)), Y),
    ],
)
def test_tree_regressors_export_at_any_link_and_scale(loss, y):
    assert_serves_alike(GBDTRegressor(n_estimators=10, loss=loss).fit(X, y), X)


@pytest.mark.parametrize("dtype", [np.int64, np.float64])
def test_adjacent_dates_written_as_integers_stay_separated(dtype):
    days = np.repeat([[20240104], [20240105]], 50, axis=0).astype(dtype)
    assert len(np.unique(days.astype(np.float32))) == 1
    y = np.repeat([0, 1], 50)
    onnx_model = to_onnx(GBDTClassifier(n_estimators=5).fit(days, y), days)
    assert_array_equal(run(onnx_model, onnx_inputs(onnx_model, days))[0], y)


def test_a_value_on_a_threshold_goes_left_and_the_next_float_right():
    model = GBDTRegressor(n_estimators=3).fit(X[:, :1], Y)
    edges = model._model.forest.threshold[model._model.forest.left > 0]
    assert_serves_alike(model, np.r_[edges, np.nextafter(edges, np.inf)][:, None])


@pytest.mark.parametrize(
    "form", [np.float32, sp.csr_matrix, lambda X: X.round().astype(int)]
)
@pytest.mark.parametrize(
    "model",
    [
        GBDTClassifier(n_estimators=5),
        FTRLClassifier(),
        RpropClassifier(max_iter=10),
        LeafEncoder(GBDTClassifier(n_estimators=5)),
    ],
    ids=lambda model: type(model).__name__,
)
def test_every_family_takes_every_form_of_matrix(model, form):
    assert_serves_alike(model.fit(form(X), THIRDS), form(X))


@pytest.mark.parametrize(
    "labels",
    [["a", "é"], [False, True], [-1.0, 7.0], np.array([3, 200], np.uint8)],
    ids=str,
)
def test_labels_come_back_as_text_or_integers(labels):
    assert_serves_alike(FTRLClassifier().fit(X, np.array(labels)[(Y > 0) * 1]), X)


@pytest.mark.parametrize("form", ["densify", "sparsify", "to_predictor"])
@pytest.mark.parametrize(
    ("model", "y"),
    [
        (FTRLClassifier(l1_regularization=20.0), Y > 0),
        (FTRLClassifier(l1_regularization=1e9), THIRDS),
        (FTRLClassifierCV(), THIRDS),
        (FTRLRegressor(), Y),
        (FTRLRegressor(loss="poisson"), np.exp(Y / 2)),
    ],
)
def test_ftrl_exports_in_float64(model, y, form):
    assert_serves_alike(getattr(model.fit(X, y), form)(), X, tol=1e-12)


def test_a_wide_ftrl_model_stores_only_its_weights():
    wide = sp.hstack([X, sp.csr_matrix((len(X), 2**16))]).tocsr()
    onnx_model = assert_serves_alike(FTRLRegressor().fit(wide, Y), wide[:5], tol=1e-12)
    assert onnx_model.ByteSize() < 2000


@pytest.mark.parametrize("activation", ["identity", "relu", "tanh", "logistic"])
@pytest.mark.parametrize("hidden", [(), (6, 4)])
def test_networks_export_in_float64(activation, hidden):
    # A constant column, one far from zero, and a sparse one.
    awkward = np.c_[np.ones(len(X)), X[:, 0] + 1e12, X[:, 1:], X[:, 3] > 1.5]
    options = {"hidden_layer_sizes": hidden, "activation": activation, "max_iter": 10}
    for model, y in [(RpropRegressor, np.c_[Y, 1e6 * Y]), (RpropClassifier, Y > 0)]:
        assert_serves_alike(model(**options).fit(awkward, y), awkward, tol=1e-11)


def test_a_network_of_constant_columns_exports():
    assert_serves_alike(RpropRegressor(max_iter=5).fit(np.ones_like(X), Y), X)


def test_what_has_no_onnx_form_is_refused_by_name():
    with pytest.raises(TypeError, match="FieldHasher cannot be exported"):
        to_onnx(FieldHasher().fit(X), X)
    with pytest.raises(TypeError, match=r"Pipeline.*register_converters"):
        to_onnx(make_pipeline(FTRLRegressor()).fit(X, Y), X)
    with pytest.raises(NotFittedError):
        to_onnx(GBDTRegressor(), X)
    with pytest.raises(TypeError, match=r"what to_onnx or onnx\.load returns, got str"):
        onnx_inputs("model.onnx", X)


def test_a_sample_or_rows_that_do_not_fit_are_refused():
    model = FTRLRegressor().fit(X, Y)
    with pytest.raises(ValueError, match="X has 2 features"):
        to_onnx(model, X[:, :2])
    with pytest.raises(ValueError, match="X has 2 features"):
        onnx_inputs(to_onnx(model, X), X[:, :2])
    with pytest.raises(ValueError, match="would round"):
        onnx_inputs(to_onnx(model, np.float32(X)), X)


def test_a_missing_extra_names_its_install_command(monkeypatch):
    monkeypatch.setitem(sys.modules, "onnx", None)
    with pytest.raises(ImportError, match=r'pip install "\.\[onnx\]"'):
        to_onnx(FTRLRegressor().fit(X, Y), X)
