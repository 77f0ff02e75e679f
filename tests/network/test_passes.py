"""The kernels against NumPy."""

from dataclasses import replace

import numpy as np
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import expit, log_softmax

from sklearn_ftrl._base.moments import measure
from sklearn_ftrl._network.architecture import ACTIVATIONS, Architecture
from sklearn_ftrl._network.model import Network
from sklearn_ftrl._network.passes import (
    LOSSES,
    Batch,
    NetworkLoss,
    compute_outputs,
    sum_loss,
)
from sklearn_ftrl._network.scaling import InputScaling, TargetScaling
from tests.network.problems import FUNCTIONS, mixed_columns


def make_case(loss, activation, hidden, n_outputs, n_rows=300, dtype=np.float64):
    rng = np.random.default_rng(0)
    X, rows = mixed_columns(n_rows), np.arange(n_rows)
    weights = rng.dirichlet(np.ones(n_rows))
    scaling = InputScaling.from_moments(measure(X, rows, weights))
    assert 0 < scaling.n_dense < len(scaling.columns)
    architecture = Architecture((len(scaling.columns), *hidden, n_outputs), activation)
    targets = rng.normal(size=(n_rows, n_outputs))
    if loss == "log_loss":
        targets = rng.integers(max(2, n_outputs), size=(n_rows, 1)).astype(float)
    offsets = np.empty(0)
    if loss == "label_loss":
        targets, offsets = (targets > 0).astype(float), rng.normal(size=targets.shape)
    batch = Batch(scaling.standardise(X, rows, dtype), targets, weights, offsets)
    constants = np.linspace(0.3, 1.5 if loss == "huber" else 0.8, n_outputs)
    inputs = (X[:, scaling.columns] - scaling.centres) / scaling.scales
    parameters = rng.normal(0, 0.4, architecture.n_parameters)
    return (architecture, parameters, batch, NetworkLoss(loss, constants)), inputs


def sum_loss_and_gradient(architecture, parameters, batch, loss, n_threads):
    gradient = np.zeros(len(parameters))
    return sum_loss(architecture, parameters, batch, loss, n_threads, gradient), gradient


def reference_outputs(architecture, parameters, units):
    *hidden, (output_weights, output_biases) = architecture.layers(parameters)
    for weights, biases in hidden:
        units = FUNCTIONS[architecture.activation](units @ weights + biases)
    return units @ output_weights + output_biases


def reference_loss(outputs, batch, loss):
    if loss.name == "log_loss":
        if outputs.shape[1] == 1:
            logs = np.log(expit(np.c_[-outputs, outputs]))
        else:
            logs = log_softmax(outputs, axis=1)
        return -batch.weights @ np.take_along_axis(logs, batch.targets.astype(int), 1)[:, 0]
    if loss.name == "label_loss":
        margins = (outputs + batch.offsets) * (1 - 2 * batch.targets)
        return batch.weights @ np.logaddexp(0, margins).sum(axis=1)
    r, c = batch.targets - outputs, loss.constants
    losses = {
        "squared_error": r**2 / 2,
        "absolute_error": abs(r),
        "huber": np.where(abs(r) < c, r**2 / 2, c * (abs(r) - c / 2)) / np.minimum(c, 1),
        "quantile": np.maximum(c * r, (c - 1) * r),
    }
    return batch.weights @ losses[loss.name].sum(axis=1)


@pytest.mark.parametrize(("hidden", "n_outputs"), [((), 1), ((4, 1, 3), 3), ((9,), 1)])
@pytest.mark.parametrize("activation", ACTIVATIONS)
@pytest.mark.parametrize("loss", LOSSES)
def test_gradients_match_finite_differences(
    loss, activation, hidden, n_outputs, simd_level
):
    case, inputs = make_case(loss, activation, hidden, n_outputs, n_rows=150)
    architecture, parameters, batch, loss = case

    def numpy_loss(at):
        return reference_loss(reference_outputs(architecture, at, inputs), batch, loss)

    value, gradient = sum_loss_and_gradient(*case, 1)
    assert value == sum_loss(*case, 1) == pytest.approx(numpy_loss(parameters), rel=1e-12)
    differences = [
        (numpy_loss(parameters + nudge) - numpy_loss(parameters - nudge)) / 2e-7
        for nudge in 1e-7 * np.eye(len(parameters))
    ]
    assert_allclose(gradient, differences, atol=1e-7)


@pytest.mark.parametrize("activation", ACTIVATIONS)
@pytest.mark.parametrize("n_rows", [127, 128, 129, 5001])
def test_passes_agree_across_threads_and_precisions(activation, n_rows, simd_level):
    case, inputs = make_case("log_loss", activation, (33, 17), 3, n_rows)
    narrow, _ = make_case("log_loss", activation, (33, 17), 3, n_rows, np.float32)
    architecture, parameters, batch, _ = case
    expected = reference_outputs(architecture, parameters, inputs)
    value, gradient = sum_loss_and_gradient(*narrow, 1)
    assert_allclose(gradient, sum_loss_and_gradient(*case, 1)[1], atol=2e-5)
    for n_threads in (2, 3, 7):
        outputs = compute_outputs(architecture, parameters, batch.inputs, n_threads)
        assert_allclose(outputs, expected, atol=1e-11)
        threaded_value, threaded_gradient = sum_loss_and_gradient(*narrow, n_threads)
        assert threaded_value == value
        assert_array_equal(threaded_gradient, gradient)


@pytest.mark.parametrize("seed", range(5))
def test_merged_moments_are_those_of_all_rows(seed):
    rng = np.random.default_rng(seed)
    X, weights, rows = mixed_columns(200, seed), rng.exponential(size=200), np.arange(200)
    cut = rng.integers(0, 200)
    moments = measure(X, rows[:cut], weights[:cut]).merge(
        measure(sp.csr_matrix(X), rows[cut:], weights[cut:])
    )
    means = np.average(X, axis=0, weights=weights)
    spreads = np.sqrt(np.average((X - means) ** 2, axis=0, weights=weights))
    assert_allclose(moments.shares * moments.means, means, atol=1e-12)
    assert_allclose(moments.spreads(moments.shares, "X"), spreads, atol=1e-12)


def test_a_stored_network_with_wrong_shapes_or_indices_is_refused():
    scaling = InputScaling(3, np.array([2, 0], np.int32), np.zeros(2), np.ones(2), 1, 1.5)
    architecture = Architecture((2, 1), "relu")
    network = Network(architecture, np.ones(3), scaling, TargetScaling.identity(1))
    assert_array_equal(network.predict(np.array([[1.0, 10.0, 100.0]]), 1), [[102]])
    for valid, damage in [
        (scaling, {"columns": np.array([3, 0], np.int32)}),
        (scaling, {"n_dense": 3}),
        (scaling, {"scales": np.ones(1)}),
        (architecture, {"widths": (2, 0)}),
        (network, {"parameters": np.ones(2)}),
        (network, {"target_scaling": TargetScaling.identity(2)}),
    ]:
        with pytest.raises(ValueError, match=r"network|layer|do not agree"):
            replace(valid, **damage)
