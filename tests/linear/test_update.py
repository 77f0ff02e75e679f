"""The update against NumPy, known answers and Vowpal Wabbit."""

import numpy as np
import pytest
import scipy.sparse as sp

from benchmarks.workloads import clicks
from sklearn_ftrl import FTRLClassifier, FTRLRegressor
from tests.linear.support import ONE_PASS, build, data, reference_pass, stream
from tests.support import VECTORS, assert_matches, known_cases

SETTINGS = {
    "learning_rate": 0.1,
    "initial_accumulator_value": 0.2,
    "l1_regularization": 0.7,
    "l2_regularization": 0.4,
    "l2_shrinkage": 0.01,
    "beta": 0.3,
}
BARE = dict.fromkeys(SETTINGS, 0.0) | {"learning_rate": 0.05}


@pytest.mark.parametrize("kind", ["binary", "multiclass", "squared_error", "poisson"])
@pytest.mark.parametrize(
    "settings",
    [
        SETTINGS | {"learning_rate_power": -0.5},
        SETTINGS | {"learning_rate_power": -0.8},
        BARE | {"learning_rate_power": -0.5},
        BARE | {"learning_rate_power": -0.3, "learning_rate": 0.01},
        BARE | {"learning_rate_power": 0.0, "learning_rate": 0.002},
    ],
)
def test_a_pass_follows_the_formulas(kind, settings, simd_level):
    X, y = data(kind, n_rows=150)
    weights = np.random.default_rng(1).integers(0, 5, len(y)) / 2
    w, curvature, loss = reference_pass(kind, X, y, weights, settings)

    model = build(kind, **settings, **ONE_PASS).fit(X, y, weights)

    np.testing.assert_allclose(np.atleast_2d(model.coef_), w[:-1].T, rtol=1e-8, atol=1e-12)
    np.testing.assert_array_equal(np.atleast_2d(model.coef_) == 0, w[:-1].T == 0)
    np.testing.assert_allclose(model.intercept_, w[-1], rtol=1e-8)
    assert model.progressive_loss_ == pytest.approx(loss, rel=1e-9)
    uncertainty = abs(X) @ (1 / curvature[:-1]) + 1 / curvature[-1]
    np.testing.assert_allclose(model.predict_uncertainty(X), uncertainty.squeeze())


def parameters_of(case):
    given = case["params"]
    return {
        "learning_rate": given["alpha"],
        "learning_rate_power": given["power"],
        "initial_accumulator_value": given["n0"],
        "l1_regularization": given["l1"],
        "l2_regularization": 2 * given["l2"],
        "l2_shrinkage": given["shrinkage"],
        "beta": given["beta"],
        "fit_intercept": False,
    }


@known_cases("ftrl_logistic")
@pytest.mark.parametrize("form", [np.asarray, sp.csr_array])
def test_known_logistic_passes(case, form, simd_level):
    X, y, weights = (np.array(case["input"][key], float) for key in ("X", "y", "weight"))
    if case["params"]["intercept"]:
        X = np.column_stack([X, np.ones(len(X))])
    X = form(X)
    model, logits = FTRLClassifier(**parameters_of(case)), [0.0]
    for row in range(len(y)):
        if row:
            logits.append(model.decision_function(X[[row]])[0])
        model.partial_fit(X[[row]], y[[row]], [0, 1], weights[[row]])
    whole = FTRLClassifier(**parameters_of(case), **ONE_PASS).fit(X, y, weights)

    assert_matches(logits, case["expected"]["logits"], case["tol"])
    assert_matches(model.coef_[0], case["expected"]["w"], case["tol"])
    assert_matches(whole.coef_[0], case["expected"]["w"], case["tol"])


@pytest.mark.parametrize(
    "case",
    [c for c in VECTORS["cases"] if c["kind"] == "ftrl" and not any(c["input"]["w0"])],
)
def test_known_steps_from_zero_through_the_regressor(case):
    model = FTRLRegressor(**parameters_of(case))
    w = np.zeros(len(case["input"]["w0"]))
    for step in case["input"]["steps"] * case["input"]["repeat"]:
        columns = step.get("index", range(len(w)))
        row = sp.csr_array((step["g"], columns, [0, len(columns)]), shape=(1, len(w)))
        # A residual of 1 makes the gradient equal the row.
        w = model.partial_fit(row, row @ w - 1).coef_
    assert_matches(w, case["expected"]["w"], case["tol"])


def test_a_click_log_gives_the_weights_of_vowpal_wabbit():
    vowpalwabbit = pytest.importorskip("vowpalwabbit")
    X, y = clicks(2000, n_fields=12, bits=12)
    peer = vowpalwabbit.Workspace(
        "--ftrl --loss_function logistic --ftrl_alpha 0.2 --ftrl_beta 1 --l1 0.5 --l2 0.7 "
        "--noconstant --quiet"
    )
    for row, label in zip(X, y, strict=True):
        entries = " ".join(f"{j}:{x}" for j, x in zip(row.indices, row.data, strict=True))
        peer.learn(f"{2 * label - 1} | {entries}")
    expected = np.array([peer.get_weight(j) for j in range(X.shape[1])])
    peer.finish()

    model = FTRLClassifier(
        learning_rate=0.2, beta=1, l1_regularization=0.5, l2_regularization=0.7,
        fit_intercept=False,
    )  # fmt: skip
    stream(model, X, y)

    assert 100 < np.count_nonzero(expected) < X.shape[1] / 2
    np.testing.assert_allclose(model.coef_[0], expected, atol=1e-5)
