"""Offsets, labels, quantiles, intervals, ranks and risks, served by onnxruntime."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from sklearn_ftrl import (
    FieldHasher,
    FTRLClassifier,
    GBDTRanker,
    GBDTRegressor,
    GBDTSurvival,
)
from sklearn_ftrl.export import onnx_inputs, to_onnx
from tests.base.families import (
    QUICK,
    for_every_estimator,
    ignore_convergence,
    make,
    outputs,
    problem,
)
from tests.export.support import assert_serves_alike, numbers, run

pytestmark = ignore_convergence


@for_every_estimator
def test_an_offset_is_an_input(name):
    X, y = problem(name)
    model = make(name).fit(X, y, offset=X[:, 0])
    exported = to_onnx(model, X[:1])
    found = run(exported, onnx_inputs(exported, X, offset=X[:, 1]))[-1]
    expected = getattr(model, "predict_proba", model.predict)(X, offset=X[:, 1])
    assert_allclose(found.reshape(expected.shape), expected, atol=1e-5)
    with pytest.raises(ValueError, match="Pass offset"):
        onnx_inputs(exported, X)


@pytest.mark.parametrize("name", [name for name in QUICK if "Classifier" in name])
def test_several_labels_are_served(name):
    X, _ = numbers()
    model = make(name).fit(X, (X[:, :2] > 0).astype(int))
    assert outputs(model, X).shape == (300, 2)
    assert_serves_alike(model, X)


def test_quantiles_ranks_and_risks_are_served():
    X, y = numbers()
    assert_serves_alike(
        GBDTRegressor(loss="quantile", quantile=[0.52, 0.1, 0.5]).fit(X, y), X
    )
    assert_serves_alike(GBDTRanker().fit(X, y > 0, groups=np.arange(300) // 10), X)
    assert_serves_alike(GBDTSurvival().fit(X, np.c_[X[:, 4] < 1, np.exp(y)]), X)


@pytest.mark.parametrize("loss", ["squared_error", "poisson"])
def test_intervals_are_served(loss):
    X, y = numbers(1000)
    frame = (
        pd.DataFrame(X).rename(columns=str).assign(city=(3 * X[:, 0]).round().astype(str))
    )
    model = GBDTRegressor(loss=loss).fit(frame, abs(y))
    exported = to_onnx(model, frame[:1], coverage=0.8)
    _, *ends = run(exported, onnx_inputs(exported, frame))
    assert_allclose(np.hstack(ends), model.predict_interval(frame, 0.8), atol=1e-5)


def test_a_hasher_inside_a_model_is_refused():
    rows = [{"a": "x"}, {"a": "y"}]
    with pytest.raises(TypeError, match="to_scorer"):
        to_onnx(FTRLClassifier(hasher=FieldHasher()).fit(rows, [0, 1]), rows)
