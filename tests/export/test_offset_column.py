"""An offset that travels as columns of X is served with the rest, or refused."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn.compose import make_column_transformer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from sklearn_ftrl import FTRLRegressor, GBDTClassifier, GBDTRegressor, LeafEncoder
from sklearn_ftrl.export import onnx_inputs, register_converters, to_onnx, to_shap
from tests.base.families import for_every_estimator, ignore_convergence, make, problem
from tests.export.support import assert_outputs_match, assert_serves_alike, numbers, run

pytestmark = ignore_convergence

X, Y = numbers(600)
FRAME = pd.DataFrame(X).add_prefix("c").assign(city=(2 * X[:, 0]).round().astype(str))
for_arrays_and_frames = pytest.mark.parametrize(
    ("rows", "mark"), [(X, 4), (FRAME, "c4")], ids=["array", "frame"]
)


@pytest.fixture
def skl2onnx():
    module = pytest.importorskip("skl2onnx", exc_type=ImportError)
    register_converters()
    return module


@for_every_estimator
def test_a_pipeline_passes_the_column_by_a_scaler(name, skl2onnx):
    rows, y = problem(name)
    scaler = make_column_transformer((StandardScaler(), [0, 1]), remainder="passthrough")
    pipeline = make_pipeline(scaler, make(name, offset_column=3)).fit(rows, y)
    options = {"zipmap": False} if "Classifier" in name else None
    onnx_model = skl2onnx.to_onnx(pipeline, rows[:1], options=options)
    assert_outputs_match(pipeline, rows, run(onnx_model, {"X": rows}), 1e-5)


def test_skl2onnx_refuses_an_offset_that_is_no_column(skl2onnx):
    model = GBDTRegressor(n_estimators=2).fit(X, Y, offset=X[:, 4])
    with pytest.raises(ValueError, match="name that in offset_column"):
        skl2onnx.to_onnx(make_pipeline(model), X[:1])


@for_arrays_and_frames
def test_each_class_has_its_own_column(rows, mark):
    marks = [mark, 1, 3]
    model = GBDTClassifier(n_estimators=5, offset_column=marks)
    assert_serves_alike(model.fit(rows, np.digitize(Y, [-0.5, 0.5])), rows)


@for_arrays_and_frames
def test_leaves_do_not_depend_on_the_column(rows, mark):
    encoder = LeafEncoder(GBDTRegressor(n_estimators=5, offset_column=mark))
    encoder.fit_transform(rows, Y + X[:, 4])
    onnx_model = assert_serves_alike(encoder, rows)
    shifted = X * [1, 1, 1, 1, 9] if rows is X else FRAME.assign(c4=9.0)
    assert_outputs_match(
        encoder, rows, run(onnx_model, onnx_inputs(onnx_model, shifted)), 0
    )


def test_leaves_convert_inside_a_pipeline(skl2onnx):
    encoder = LeafEncoder(GBDTRegressor(n_estimators=5, offset_column=4))
    pipeline = make_pipeline(encoder, FTRLRegressor()).fit(X, Y)
    assert_outputs_match(
        pipeline, X, run(skl2onnx.to_onnx(pipeline, X[:1]), {"X": X}), 1e-5
    )


@for_arrays_and_frames
def test_intervals_move_with_the_column(rows, mark):
    model = GBDTRegressor(loss="poisson", offset_column=mark).fit(
        rows, np.exp(X[:, 4]) * Y**2
    )
    onnx_model = to_onnx(model, rows[:1], coverage=0.8)
    _, *ends = run(onnx_model, onnx_inputs(onnx_model, rows))
    assert_allclose(np.hstack(ends), model.predict_interval(rows, 0.8), 1e-5, 1e-5)


@for_arrays_and_frames
def test_a_gap_in_the_column_is_refused_as_in_predict(rows, mark):
    model = GBDTClassifier(n_estimators=2, offset_column=mark).fit(rows, Y > 0)
    gappy = X * [1, 1, 1, 1, np.nan] if rows is X else FRAME.assign(c4=np.nan)
    with pytest.raises(ValueError, match="the offset_column, contains NaN"):
        onnx_inputs(to_onnx(model, rows[:1]), gappy)


def test_shap_is_refused_with_a_remedy():
    with pytest.raises(ValueError, match=r"offset_column.*shap_values"):
        to_shap(GBDTRegressor(n_estimators=2, offset_column=4).fit(X, Y))
