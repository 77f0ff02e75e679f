"""The differences from other libraries that doc/parameters.md lists are true."""

import numpy as np
import pytest
from sklearn.ensemble import HistGradientBoostingRegressor

from sklearn_ftrl import FTRLRegressor, GBDTRegressor
from sklearn_ftrl.convert import from_xgboost, translate_params

STUMP = {"n_estimators": 1, "learning_rate": 1, "max_depth": 1}
CORNERS = np.array([[0, 0, 0], [0, 0, 1], [0, 1, 0], [0, 1, 1]], dtype=float)
ROWS = CORNERS.repeat(50, axis=0)
PRODUCT = ROWS[:, 1] * ROWS[:, 2]


def test_min_samples_leaf_counts_weight_where_scikit_learn_counts_rows():
    y = np.repeat([0.0, 1.0], [90, 10])
    X, weights = y[:, None], np.full(100, 2.0)
    ours = GBDTRegressor(**STUMP, min_samples_leaf=20)
    theirs = HistGradientBoostingRegressor(max_iter=1, min_samples_leaf=20)
    assert np.ptp(ours.fit(X, y).predict(X)) == 0
    assert np.ptp(ours.fit(X, y, weights).predict(X)) > 0.5
    assert np.ptp(theirs.fit(X, y, weights).predict(X)) == 0


def interaction_of_unlisted_columns(model):
    """Return how much of the product x1·x2 a fitted model has learned."""
    return model.predict(CORNERS) @ [1, -1, -1, 1]


def test_unlisted_columns_interact_as_in_scikit_learn():
    settings = {"learning_rate": 1, "interaction_cst": [[0]]}
    ours = GBDTRegressor(n_estimators=5, **settings).fit(ROWS, PRODUCT)
    theirs = HistGradientBoostingRegressor(max_iter=5, **settings).fit(ROWS, PRODUCT)
    assert interaction_of_unlisted_columns(ours) == pytest.approx(1, abs=1e-3)
    assert interaction_of_unlisted_columns(theirs) == pytest.approx(1, abs=1e-3)


def test_unlisted_columns_act_alone_in_an_import_but_not_with_translated_parameters():
    xgboost = pytest.importorskip("xgboost")
    settings = {"n_estimators": 5, "learning_rate": 1, "interaction_constraints": "[[0]]"}
    theirs = xgboost.XGBRegressor(**settings, n_jobs=1).fit(ROWS, PRODUCT)
    imported = from_xgboost(theirs)
    assert imported.feature_importances_[1:].all()
    assert interaction_of_unlisted_columns(imported) == pytest.approx(0, abs=1e-6)
    ours = GBDTRegressor(**translate_params(settings, "xgboost")).fit(ROWS, PRODUCT)
    assert interaction_of_unlisted_columns(ours) == pytest.approx(1, abs=1e-3)


@pytest.mark.parametrize(("step", "their_column"), [(None, 0), (1, 1)])
def test_max_delta_step_moves_the_split_of_xgboost_but_not_ours(step, their_column):
    xgboost = pytest.importorskip("xgboost")
    # Column 0 marks two outliers, whose gain needs a long step. Column 1 halves the rows.
    X = np.column_stack([np.arange(100) < 2, np.arange(100) < 50]).astype(float)
    y = 100 * X[:, 0] + 6 * X[:, 1] - 3
    ours = GBDTRegressor(**STUMP, max_delta_step=step, center_bias=False).fit(X, y)
    theirs = xgboost.XGBRegressor(**STUMP, max_delta_step=step, base_score=0, n_jobs=1)
    assert ours.feature_importances_[0] == 1
    assert theirs.fit(X, y).feature_importances_[their_column] == 1


@pytest.mark.parametrize("weight", [1, 5])
def test_a_given_l2_penalty_is_not_scaled_by_the_weights(weight):
    y = np.repeat([0.0, 1.0], 10)
    model = GBDTRegressor(**STUMP, l2_regularization=3, center_bias=False)
    model.fit(y[:, None], y, np.full(20, weight))
    assert model.predict([[1]]) == pytest.approx(10 * weight / (10 * weight + 3))


@pytest.mark.parametrize("is_clipped", [False, True])
def test_halved_settings_give_vowpal_wabbits_weights_unless_it_clips(is_clipped):
    vowpalwabbit = pytest.importorskip("vowpalwabbit")
    rng = np.random.default_rng(0)
    X = rng.integers(1, 9, (200, 3)) / 4
    y = np.sign(X @ [1, -2, 1])
    peer = vowpalwabbit.Workspace(
        "--ftrl --ftrl_alpha 0.5 --ftrl_beta 1 --l1 0.5 --l2 0.8 --noconstant --quiet"
        + ("" if is_clipped else " --min_prediction -99 --max_prediction 99")
    )
    for row, label in zip(X, y, strict=True):
        peer.learn(f"{label} | " + " ".join(f"{j}:{x}" for j, x in enumerate(row)))
    expected = [peer.get_weight(j) for j in range(3)]
    peer.finish()

    model = FTRLRegressor(
        learning_rate=0.5,
        beta=0.5,
        l1_regularization=0.25,
        l2_regularization=0.4,
        fit_intercept=False,
    ).partial_fit(X, y)
    assert np.allclose(model.coef_, expected, atol=1e-5) != is_clipped
