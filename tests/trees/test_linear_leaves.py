"""Leaves that are linear in some columns."""

import json

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import softmax

from sklearn_ftrl import (
    GBDTClassifier,
    GBDTRanker,
    GBDTRegressor,
    explain,
    export,
    load,
    save,
)
from sklearn_ftrl._kernels.trees.loss import LossKind, row_derivatives
from sklearn_ftrl.convert import from_lightgbm


def doses(n_rows=1200):
    rng = np.random.default_rng(0)
    X = pd.DataFrame(
        {"arm": rng.choice(["a", "b"], n_rows), "dose": rng.uniform(0, 10, n_rows)}
    )
    return X, np.where(X["arm"] == "a", 2.0, -1.0), rng.normal(size=n_rows)


X, SLOPE, NOISE = doses()
Y, FAR = SLOPE * X["dose"].to_numpy() + NOISE, X.assign(dose=X["dose"] + 10)


def regressor(**parameters):
    return GBDTRegressor(**{"linear_features": ["dose"], "n_estimators": 40, **parameters})


def test_derivatives_equal_numpy():
    rng = np.random.default_rng(0)
    scores, labels = rng.normal(size=(3, 700)), rng.integers(3, size=(1, 700))
    found = row_derivatives(LossKind.SOFTMAX, 0.0, scores, 1.0 * labels, True)
    p = softmax(scores, axis=0)
    pairs = -p[[1, 2, 2]] * p[[0, 0, 1]]
    assert_allclose(
        found, np.vstack([p - (labels == [[0], [1], [2]]), p * (1 - p), pairs]), atol=1e-12
    )


def test_one_full_step_is_least_squares_in_each_leaf():
    model = regressor(
        n_estimators=1, learning_rate=1, l2_regularization=1e-9, max_leaf_nodes=2
    )
    found = model.fit(X, Y).predict(FAR)
    for rows in SLOPE > 0, SLOPE < 0:
        line = np.polyfit(X["dose"][rows], Y[rows], 1)
        assert_allclose(found[rows], np.polyval(line, FAR["dose"][rows]), atol=1e-5)


@pytest.mark.parametrize(
    "parameters",
    [
        {},
        {"loss": "huber"},
        {"loss": "absolute_error"},
        {"loss": "quantile", "quantile": 0.8},
        {"loss": "quantile", "quantile": [0.2, 0.8]},
        {"loss": lambda y, scores: (scores - y, np.ones(len(y)))},
        {"n_models": 2, "scoring": "r2"},
    ],
)
def test_lines_go_on_beyond_the_training_range(parameters):
    parameters = {
        "early_stopping": True,
        "n_estimators": 200,
        "n_iter_no_change": 10,
        **parameters,
    }
    found = regressor(**parameters).fit(X, Y).predict(FAR).reshape(len(Y), -1).mean(axis=1)
    assert np.mean(abs(found - SLOPE * FAR["dose"])) < 3


def test_a_log_link_an_offset_and_classes():
    exposure = np.log(1 + np.arange(len(Y)) % 5)
    counts = np.random.default_rng(0).poisson(np.exp(2 + exposure + SLOPE * X["dose"] / 10))
    model = regressor(loss="poisson").fit(X, counts, offset=exposure)
    assert (
        np.mean(abs(np.log(model.predict(FAR, offset=0)) - 2 - SLOPE * FAR["dose"] / 10))
        < 0.25
    )
    for labels in Y > 5, np.digitize(Y, [-3, 5]):
        model = GBDTClassifier(linear_features=["dose"], n_estimators=30).fit(X, labels)
        total = model.shap_values(FAR).sum(axis=1) + model.expected_value_
        assert model.score(X, labels) > 0.88
        assert_allclose(total, model.decision_function(FAR), atol=1e-8)
    ranker = GBDTRanker(linear_features=["dose"], n_estimators=10)
    assert (
        np.corrcoef(ranker.fit(X, labels, groups=np.arange(len(Y)) // 20).predict(X), Y)[
            0, 1
        ]
        > 0.8
    )


def test_a_reach_damps_the_line():
    model = regressor(linear_features={"dose": 5}, n_estimators=80).fit(
        X, SLOPE * X["dose"]
    )
    found = model.predict(pd.DataFrame({"arm": "a", "dose": [15, 1e9, np.nan, np.inf]}))
    assert_allclose(found[:2], [25, 30], atol=0.3)
    assert np.isfinite(found).all()


def test_one_model_from_any_threads_weights_batches_and_warm_starts():
    matrix, counts = (
        np.column_stack([SLOPE > 0, X["dose"].round(1)]),
        1 + np.arange(len(Y)) % 2,
    )
    parameters = {"linear_features": [1], "max_leaf_nodes": 6, "min_node_weight": 20}
    expected = regressor(**parameters).fit(matrix, Y, counts).predict(matrix)
    others = [
        regressor(**parameters, n_jobs=3).fit(sp.csr_matrix(matrix), Y, counts),
        regressor(**parameters).fit(matrix.repeat(counts, 0), Y.repeat(counts)),
        regressor(**parameters).fit_batches(
            [(matrix[r], Y[r], counts[r]) for r in (slice(500), slice(500, None))]
        ),
        regressor(**parameters, n_estimators=10, warm_start=True)
        .fit(matrix, Y, counts)
        .set_params(n_estimators=40)
        .fit(matrix, Y, counts),
    ]
    for other in others:
        assert_allclose(other.predict(matrix), expected, atol=1e-9)


def test_storage_stages_explanations_and_new_leaves(tmp_path):
    model = regressor().fit(X, Y)
    save(model, tmp_path / "model")
    assert_array_equal(load(tmp_path / "model").predict(FAR), model.predict(FAR))
    assert_allclose([*model.staged_predict(FAR)][-1], model.predict(FAR))
    values = model.shap_values(X)
    assert_allclose(values.sum(axis=1) + model.expected_value_, model.predict(X), atol=1e-9)
    assert model.expected_value_ == pytest.approx(Y.mean(), abs=0.5)
    # Exact Shapley values of the product of two independent columns.
    moved, extra = X["dose"] - X["dose"].mean(), SLOPE - SLOPE.mean()
    assert np.mean(abs(values[:, 1] - moved * (SLOPE.mean() + extra / 2))) < 0.4
    assert model.feature_importances_.min() > 0.02 and "arm" in explain.tree_text(model)
    assert model.refit_leaves(X, -Y).score(FAR, -SLOPE * FAR["dose"]) > 0.95


def test_onnx_agrees():
    runtime = pytest.importorskip("onnxruntime")
    model = regressor(linear_features={"dose": 20}).fit(X, np.column_stack([Y, NOISE]))
    rows = FAR.assign(dose=FAR["dose"].where(NOISE < 1))
    graph = export.to_onnx(model, X)
    session = runtime.InferenceSession(graph.SerializeToString())
    assert_allclose(
        session.run(None, export.onnx_inputs(graph, rows))[0],
        model.predict(rows),
        atol=1e-4,
    )


@pytest.mark.parametrize(
    ("parameters", "words"),
    [
        ({"linear_features": ["arm"]}, "'arm' is in linear_features"),
        ({"linear_features": ["Dose"]}, "no such column"),
        ({"linear_features": True}, "linear_features must be"),
        ({"linear_features": {"dose": 0}}, "Each reach"),
        ({"monotonic_cst": {"dose": 1}}, "need monotonic_cst=None"),
        ({"l1_regularization": 1}, "need l1_regularization=0"),
    ],
)
def test_what_cannot_be_linear_is_refused(parameters, words):
    with pytest.raises(ValueError, match=words):
        regressor(**parameters).fit(X, Y)


@pytest.mark.parametrize("n_classes", [0, 2, 3])
def test_lightgbms_linear_trees_are_imported(n_classes, tmp_path):
    lightgbm = pytest.importorskip("lightgbm")
    table = X.assign(
        arm=X["arm"].astype("category"), noise=np.where(NOISE < 1, NOISE, np.nan)
    )
    kind = lightgbm.LGBMClassifier if n_classes else lightgbm.LGBMRegressor
    y = np.digitize(Y, [-3, 5][: n_classes - 1]) if n_classes else Y
    peer = kind(linear_tree=True, n_estimators=8, verbose=-1).fit(table, y)
    rows = table.assign(dose=FAR["dose"].where(NOISE > -1))
    (tmp_path / "model.json").write_text(json.dumps(peer.booster_.dump_model()))
    for source in peer, tmp_path / "model.json":
        model = from_lightgbm(source, table)
        found = (model.decision_function if n_classes else model.predict)(rows)
        assert_allclose(found, peer.predict(rows, raw_score=True), atol=1e-9)
        assert_allclose(
            model.shap_values(rows).sum(axis=1) + model.expected_value_, found, atol=1e-8
        )
