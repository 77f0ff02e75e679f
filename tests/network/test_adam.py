"""Numeric embeddings and Adam, against NumPy and through the estimators."""

import numpy as np
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.datasets import make_friedman1
from sklearn.utils.estimator_checks import parametrize_with_checks

from sklearn_ftrl import RpropClassifier, RpropRegressor
from sklearn_ftrl._kernels.network.network import run_steps
from sklearn_ftrl._network.architecture import Architecture
from sklearn_ftrl._network.passes import Batch, NetworkLoss, sum_loss
from sklearn_ftrl._network.scaling import Inputs
from tests.export.support import assert_serves_alike

ADAM = {"solver": "adam", "numeric_embeddings": True}
SHAPE, LOSS = (
    Architecture((4, 6, 5, 2), "tanh", 3),
    NetworkLoss("squared_error", np.zeros(2)),
)


def problem(n_rows, dtype):
    rng = np.random.default_rng(0)
    none = np.zeros(n_rows + 1, np.int64), np.empty(0, np.int32), np.empty(0, dtype)
    inputs = Inputs(rng.normal(size=(n_rows, 4)).astype(dtype), *none)
    batch = Batch(inputs, rng.normal(size=(n_rows, 2)), np.full(n_rows, 1 / 128))
    return rng.normal(0, 0.3, SHAPE.n_parameters), batch


def reference_loss(parameters, batch, rows=slice(None)):
    X, own = batch.inputs.dense[rows], SHAPE.embeddings(parameters)
    places = (X[:, :3, None] * own[:, 0] + own[:, 1]) % 1 - 0.5
    mixes = np.einsum("rjk,jmk->rjm", 2 * (1 - 4 * places**2) ** 2 - 1, own[:, 2:])
    units = np.hstack([X, mixes.reshape(len(X), -1)])
    for index, (weights, biases) in enumerate(SHAPE.layers(parameters)):
        units = (np.tanh(units) if index else units) @ weights + biases
    return batch.weights[rows] @ np.square(units - batch.targets[rows]).sum(axis=1) / 2


def reference_gradient(parameters, *rows):
    return np.array([
        (reference_loss(parameters + h, *rows) - reference_loss(parameters - h, *rows)) / 2e-7
        for h in 1e-7 * np.eye(len(parameters))
    ])  # fmt: skip


@pytest.mark.usefixtures("simd_level")
@pytest.mark.parametrize("n_threads", [1, 3])
def test_the_gradient_of_embeddings(n_threads):
    parameters, batch = problem(300, np.float64)
    gradient = np.zeros(len(parameters))
    loss = sum_loss(SHAPE, parameters, batch, LOSS, n_threads, gradient)
    assert loss == pytest.approx(reference_loss(parameters, batch))
    assert_allclose(gradient, reference_gradient(parameters, batch), atol=1e-6)


def take_steps(parameters, batch, steps, dropout=0.0):
    state = np.zeros((7, len(parameters)), np.float32)
    state[0], state[5], state[6] = parameters, 2, 0.1
    rows = batch.inputs, batch.targets_for_kernel(LOSS)
    run_steps(state, SHAPE.for_kernel(), *rows, np.array(steps, np.float32), dropout, 7)
    return state


@pytest.mark.usefixtures("simd_level")
def test_steps_follow_adams_rule():
    (parameters, batch), steps = problem(256, np.float32), [(0.01, 3, 1), (0.02, 2, 0.5)]
    state, means, squares, average = take_steps(parameters, batch, steps), 0, 0, 0
    for block, (rate, root_factor, share) in enumerate(steps):
        rows = slice(128 * block, 128 * block + 128)
        slopes = reference_gradient(parameters, batch, rows) + 0.1 * parameters
        means, squares = 0.9 * means + 0.1 * slopes, 0.95 * squares + 0.05 * slopes**2
        parameters = parameters - 2 * rate * means / (root_factor * np.sqrt(squares) + 1e-8)
        average = average + share * (parameters - average)
    assert_allclose(state[:4], [parameters, average, means, squares], atol=2e-5)


@pytest.mark.usefixtures("simd_level")
def test_a_dropped_unit_passes_nothing_up_or_down():
    parameters, batch = problem(128, np.float32)
    gradient = (
        10 * take_steps(parameters, batch, [(0, 1, 1)], 1 - 1e-9)[2] - 0.1 * parameters
    )
    output_biases = SHAPE.layers(gradient)[-1][1]
    assert abs(output_biases).min() > 0.01
    output_biases[:] = 0
    assert_allclose(gradient, 0, atol=1e-6)


@pytest.mark.parametrize("solver", ["rprop", "adam"])
def test_embeddings_shrug_off_wild_inputs_and_are_exported(solver):
    X, y = make_friedman1(1200, noise=1, random_state=0)
    X[:3, 3] = 1e9
    model = RpropRegressor(solver=solver, numeric_embeddings=True).fit(X[:800], y[:800])
    assert model.score(X[800:], y[800:]) > 0.87
    assert_serves_alike(model, X)
    with pytest.raises(AttributeError, match="no coefs_"):
        _ = model.coefs_


@pytest.mark.filterwarnings("ignore:Adam was still improving")
def test_threads_containers_and_params_give_one_model():
    X, y = make_friedman1(300, random_state=0)
    X[:, 5:] *= X[:, 5:] > 0.9
    model = RpropClassifier(**ADAM, n_jobs=1).fit(X, y > 14)
    for own in {"n_jobs": 3}, model.params_:
        other = RpropClassifier(**ADAM, **own).fit(sp.csr_matrix(X), y > 14)
        assert_array_equal(other.predict_proba(X), model.predict_proba(X))


def test_adam_refuses_what_it_would_ignore():
    X, y = make_friedman1(100, random_state=0)
    with pytest.raises(ValueError, match="Rprop's own"):
        RpropRegressor(**ADAM, eta_plus=1.5).fit(X, y)
    with pytest.raises(ValueError, match="in memory"):
        RpropRegressor(**ADAM).fit_batches([(X, y)])


@pytest.mark.slow
@parametrize_with_checks([RpropClassifier(**ADAM), RpropRegressor(**ADAM)])
def test_scikit_learn_check(estimator, check):
    check(estimator)
