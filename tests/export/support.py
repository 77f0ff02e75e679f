"""Small data sets, and the comparison of an estimator with onnxruntime."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import is_classifier

from sklearn_ftrl.export import onnx_inputs, to_onnx

onnx = pytest.importorskip("onnx")
onnxruntime = pytest.importorskip("onnxruntime")


def numbers(n_rows=300, seed=0):
    """Return X and a target that depends on its first three columns."""
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n_rows, 5))
    return X, X[:, 0] + X[:, 1] * X[:, 2] + rng.normal(0, 0.1, n_rows)


def run(onnx_model, inputs):
    onnx.checker.check_model(onnx_model, full_check=True)
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    return onnxruntime.InferenceSession(onnx_model.SerializeToString(), options).run(
        None, inputs
    )


def assert_serves_alike(model, X, tol=1e-6, **options):
    """Export on the first row alone, and compare on all."""
    onnx_model = to_onnx(model, X[:1], **options)
    assert_outputs_match(model, X, run(onnx_model, onnx_inputs(onnx_model, X)), tol)
    return onnx_model


def assert_outputs_match(model, X, outputs, tol):
    if is_classifier(model):
        assert_array_equal(outputs[0], model.predict(X))
        assert_allclose(outputs[1], model.predict_proba(X), rtol=tol, atol=tol / 100)
    elif hasattr(model, "predict"):
        expected = model.predict(X).reshape(X.shape[0], -1)
        assert outputs[0].shape == expected.shape
        spread = np.ptp(expected) or abs(expected).max()
        assert_allclose(outputs[0], expected, rtol=1e-15, atol=tol * spread)
    else:
        assert_array_equal(outputs[0], model.transform(X).toarray())
