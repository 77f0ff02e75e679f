import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.optimize import Bounds, minimize

from sklearn_ftrl._network.rprop import VARIANTS
from sklearn_ftrl.optim._minimize import minimize_rprop
from sklearn_ftrl.optim._rprop import rprop
from tests.support import assert_matches, known_cases


def least_squares(A, b):
    return lambda w: (0.5 * ((A @ w - b) ** 2).sum(), A.T @ (A @ w - b))


def random_problem(size, seed=0):
    rng = np.random.default_rng(seed)
    return least_squares(rng.normal(size=(3 * size, size)), rng.normal(size=3 * size))


def reference_rprop(fun, x, variant, n_iterations):
    step, remembered, move, last_loss = np.full(x.size, 0.1), 0 * x, 0 * x, np.inf
    for _ in range(n_iterations):
        loss, gradient = fun(x)
        agreement = np.sign(gradient) * np.sign(remembered)
        step = np.clip(step * np.choose(agreement.astype(int) + 1, [0.5, 1, 1.2]), 1e-6, 50)
        rests = (agreement < 0) & (variant != "rprop-")
        reverts = variant == "rprop+" or (variant == "irprop+" and loss > last_loss)
        move = np.where(rests, -move * reverts, -np.sign(gradient) * step)
        x, remembered, last_loss = x + move, np.where(rests, 0, gradient), loss
    return x


@known_cases("rprop")
def test_known_paths(case, simd_level):
    params, given = case["params"], case["input"]
    config = {
        "variant": params["variant"],
        "stepsize": params["step0"],
        "etaplus": params["eta_plus"],
        "etaminus": params["eta_minus"],
        "stepsizemin": params["step_min"],
        "stepsizemax": params["step_max"],
    }
    fun = least_squares(np.array(given["A"]), np.array(given["b"]))
    x, state = np.array(given["w0"], float), {}
    path = [rprop(fun, x, config, state)[0].copy() for _ in range(given["iterations"])]
    assert_matches(path, case["expected"]["path"], case["tol"])


@pytest.mark.parametrize("variant", VARIANTS)
@pytest.mark.parametrize("size", [1, 7, 131])
def test_steps_equal_the_numpy_reference(variant, size, simd_level):
    fun = random_problem(size)
    x, _ = rprop(fun, np.zeros(size), {"variant": variant, "niter": 60})
    assert_array_equal(x, reference_rprop(fun, np.zeros(size), variant, 60))


@pytest.mark.parametrize("variant", VARIANTS)
def test_resuming_from_saved_state_equals_one_run(variant):
    fun, config, state = random_problem(5), {"variant": variant, "niter": 10}, {}
    x, first = rprop(fun, np.zeros(5), config, state)
    x, second = rprop(fun, x, config, pickle.loads(pickle.dumps(state)))
    expected, losses = rprop(fun, np.zeros(5), {"variant": variant, "niter": 20})
    assert_array_equal(x, expected)
    assert first + second == losses
    assert config == {"variant": variant, "niter": 10}


@pytest.mark.parametrize("size", [1.0, 1e-200])
def test_a_change_of_sign_rests_and_halves_the_step(size):
    x, state, path = np.zeros(1), {}, [0.0]
    for sign in [1, 1, 1, -1, 1]:
        gradient = np.array([sign * size])
        path.append(rprop(lambda _, g=gradient: (0.0, g), x, state=state)[0][0])
        assert gradient[0] == sign * size
    assert_allclose(-np.diff(path), [0.1, 0.12, 0.144, 0, 0.072])


@pytest.mark.parametrize("variant", VARIANTS)
def test_a_zero_gradient_makes_no_move(variant):
    x, _ = rprop(lambda x: (1.0, 0 * x), np.ones(3), {"variant": variant, "niter": 3})
    assert_array_equal(x, 1)


def test_a_strided_float32_matrix_is_updated_in_place():
    whole = np.zeros((4, 6), np.float32)
    view, goal = whole[:, ::2].T, np.arange(12.0).reshape(3, 4)
    x, _ = rprop(lambda x: (((x - goal) ** 2).sum(), x - goal), view, {"niter": 100})
    assert x is view
    assert_allclose(whole[:, ::2].T, goal, atol=1e-3)
    assert not whole[:, 1::2].any()


@pytest.mark.parametrize("niter", [1, 50])
@pytest.mark.parametrize(
    ("beyond", "cause"),
    [((np.nan, [1.0]), "loss is nan"), ((0, [np.inf]), "gradient is inf")],
)
def test_a_non_finite_value_leaves_the_last_good_point(beyond, cause, niter):
    x, state = np.zeros(1), {}
    with pytest.raises(ValueError, match=cause):
        for _ in range(50):
            rprop(lambda x: beyond if x > 0.3 else (0, [-1]), x, {"niter": niter}, state)
    assert_allclose(x, 0.22)


@pytest.mark.parametrize(
    "config",
    [
        {"stepsize": 0},
        {"etaplus": 1},
        {"etaminus": 1},
        {"stepsizemin": 60},
        {"stepsizemax": np.nan},
        {"niter": -1},
        {"variant": "adam"},
        {"learning_rate": 1},
    ],
)
def test_bad_settings_are_named(config):
    with pytest.raises(ValueError, match=next(iter(config))):
        rprop(random_problem(2), np.zeros(2), config)


def test_bad_points_gradients_and_states_are_refused():
    fun, state = random_problem(2), {}
    rprop(fun, np.zeros(2), state=state)
    with pytest.raises(ValueError, match="shape"):
        rprop(random_problem(3), np.zeros(3), state=state)
    with pytest.raises(ValueError, match="Settings go in config"):
        rprop(fun, np.zeros(2), state={"stepsize": 1})
    with pytest.raises(TypeError, match="in place"):
        rprop(fun, [0.0, 0.0])
    with pytest.raises(ValueError, match="3 entries"):
        rprop(lambda x: (0, np.ones(3)), np.zeros(2))
    with pytest.raises(TypeError, match="pair"):
        rprop(lambda x: 0.0, np.zeros(2))


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("bounds", [None, Bounds(-0.1, 0.05), [(0, None)] * 8])
def test_minimize_agrees_with_lbfgsb(bounds, seed):
    fun, x0 = random_problem(8, seed), np.ones(8)
    result = minimize(fun, x0, jac=True, bounds=bounds, method=minimize_rprop)
    expected = minimize(fun, x0, jac=True, bounds=bounds, method="L-BFGS-B", tol=1e-14)
    assert result.success and result.status == 0
    assert_allclose(result.x, expected.x, atol=1e-5)
    assert result.fun == fun(result.x)[0]
    assert_array_equal(result.jac, fun(result.x)[1])
    assert result.nfev == result.njev == result.nit + 1
    assert_array_equal(x0, 1)


def test_minimize_stays_within_the_bounds_and_stops_at_a_kink():
    def distance(x, goal):
        assert (x >= 0).all()
        return abs(x - goal).sum()

    result = minimize(
        distance,
        [5.0, 5.0],
        args=(np.array([-1, np.pi]),),
        jac=lambda x, goal: np.sign(x - goal),
        bounds=[(0, None)] * 2,
        method=minimize_rprop,
    )
    assert result.success and "xtol" in result.message
    assert_allclose(result.x, [0, np.pi], atol=1e-8)


def test_minimize_heeds_tolerances_limits_and_callbacks(capsys):
    def run(**arguments):
        fun = random_problem(4)
        return minimize(fun, np.ones(4), jac=True, method=minimize_rprop, **arguments)

    def stop(intermediate_result):
        assert intermediate_result.fun > 0
        raise StopIteration

    assert run(tol=1e-2).nit < run().nit < run(options={"gtol": 1e-8}).nit
    points = []
    result = run(options={"maxiter": 3, "disp": True}, callback=points.append)
    assert (result.status, result.success, result.nit, len(points)) == (1, False, 3, 3)
    assert_array_equal(points[-1], result.x)
    assert result.message in capsys.readouterr().out
    result = run(callback=stop)
    assert (result.status, result.nit) == (99, 1)


def test_minimize_reports_a_non_finite_loss_at_the_last_good_point():
    result = minimize_rprop(lambda x: (np.inf if x > 0.3 else -x, [-1]), [0], jac=True)
    assert (result.success, result.status) == (False, 2)
    assert "loss is inf" in result.message
    assert_allclose(result.x, 0.22)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ({"jac": None}, "needs the gradient"),
        ({"constraints": {"type": "eq", "fun": sum}}, "constraints"),
        ({"bounds": [(0, 1)] * 3}, "3 bounds"),
        ({"bounds": [(1, 0)] * 2}, "bound"),
        ({"options": {"step": 1}}, "Unknown"),
    ],
)
def test_minimize_refuses_what_it_cannot_do(arguments, cause):
    with pytest.raises(ValueError, match=cause):
        minimize(
            random_problem(2), [0, 0], method=minimize_rprop, **{"jac": True, **arguments}
        )
