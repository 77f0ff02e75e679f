import pickle

import numpy as np
import pytest
from scipy.special import expit

from sklearn_ftrl.optim import FTRLProximal
from tests.support import assert_matches, known_cases

PENALTIES = {"l1_regularization_strength": 0.3, "l2_regularization_strength": 0.2}


def optimizer_for(case, weights):
    given = case["params"]
    return FTRLProximal(
        weights,
        learning_rate=given["alpha"],
        learning_rate_power=given["power"],
        initial_accumulator_value=given["n0"],
        l1_regularization_strength=given["l1"],
        l2_regularization_strength=given["l2"],
        l2_shrinkage_regularization_strength=given["shrinkage"],
        beta=given["beta"],
    )


@known_cases("ftrl")
@pytest.mark.parametrize("dtype", [np.float64, np.float32])
def test_known_steps(case, dtype):
    w = np.array(case["input"]["w0"], dtype)
    optimizer = optimizer_for(case, w)
    for step in case["input"]["steps"] * case["input"]["repeat"]:
        optimizer.step(step["g"], step.get("index"))
    assert_matches(w, case["expected"]["w"], case["tol"])


@known_cases("ftrl_logistic")
def test_known_logistic_passes(case):
    w = np.zeros(len(case["expected"]["w"]))
    optimizer = optimizer_for(case, w)
    for x, y, weight in zip(*map(case["input"].get, ("X", "y", "weight")), strict=True):
        x = np.array([*x, 1])[: len(w)]
        optimizer.step(weight * (expit(x @ w) - y) * x)
    assert_matches(w, case["expected"]["w"], case["tol"])


def test_row_steps_on_a_strided_array_equal_dense_steps():
    random = np.random.default_rng(0)
    dense = FTRLProximal(np.zeros((6, 2, 3)), learning_rate=0.5, **PENALTIES)
    sparse = FTRLProximal(np.zeros((3, 2, 6)).T, learning_rate=0.5, **PENALTIES)
    for n_rows in [0, 1, 4, 9]:
        rows, gradient = random.integers(0, 6, n_rows), random.normal(size=(n_rows, 2, 3))
        total = np.zeros((6, 2, 3))
        np.add.at(total, rows, gradient)
        dense.step(total)
        sparse.step(gradient, rows)
    assert dense.weights.any()
    np.testing.assert_array_equal(sparse.weights, dense.weights)


@pytest.mark.parametrize("start", [[[1.5, -2.0, 0.0]], 1.5])
def test_a_warm_start_keeps_its_weights_under_a_zero_gradient(start):
    w = np.array(start)
    FTRLProximal(w, warm_start=True, **PENALTIES).step(np.zeros_like(w))
    np.testing.assert_allclose(w, start)


def test_a_pickled_optimizer_goes_on_alike():
    gradients = np.random.default_rng(0).normal(size=(2, 5))
    original = FTRLProximal(np.ones(5), learning_rate=1.0, **PENALTIES)
    original.step(gradients[0])
    restored = pickle.loads(pickle.dumps(original))
    original.step(gradients[1])
    restored.step(gradients[1])
    np.testing.assert_array_equal(restored.weights, original.weights)


@pytest.mark.parametrize(
    ("gradient", "indices", "message"),
    [
        ([1, np.nan, 1], None, "NaN"),
        ([1, 1], None, "shape"),
        ([1, 1], [0], "shape"),
        ([1], [3], "below 3"),
        ([1], [-1], "at least 0"),
        ([1], [0.5], "integers"),
        (["a"] * 3, None, "real numbers"),
    ],
)
def test_a_bad_step_changes_nothing(gradient, indices, message):
    optimizer = FTRLProximal(np.ones(3))
    with pytest.raises((ValueError, TypeError), match=message):
        optimizer.step(gradient, indices)
    assert (optimizer.weights == 1).all()
    assert not optimizer.n.any()


@pytest.mark.parametrize(
    ("weights", "settings", "message"),
    [
        ([1.0], {}, "array of floats"),
        (np.ones(1, int), {}, "array of floats"),
        (np.ones(1), {"learning_rate": 0}, "learning_rate"),
        (np.ones(1), {"learning_rate": 1e-320}, "learning_rate"),
        (np.ones(1), {"learning_rate_power": 0.1}, "learning_rate_power"),
        (np.ones(1), {"beta": -1}, "beta"),
        (np.ones(1), {"warm_start": True, "initial_accumulator_value": 0}, "above 0"),
    ],
)
def test_bad_settings_are_named(weights, settings, message):
    with pytest.raises((ValueError, TypeError), match=message):
        FTRLProximal(weights, **settings)
