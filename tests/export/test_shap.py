"""shap.TreeExplainer reads `to_shap`, and agrees with the estimators."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from sklearn_ftrl import FTRLRegressor, GBDTClassifier, GBDTRegressor
from sklearn_ftrl.export import to_shap

shap = pytest.importorskip("shap")

RNG = np.random.default_rng(0)
X = RNG.normal(size=(200, 4))
Y = X[:, 0] + X[:, 1] * X[:, 2]
X[RNG.random(X.shape) < 0.1] = np.nan
THIRDS = np.digitize(Y, [-0.5, 0.5])


def assert_explains(explainer, rows, scores, atol=1e-10):
    values = explainer.shap_values(rows)
    assert_allclose(values.sum(axis=1) + explainer.expected_value, scores, atol=atol)
    return values


@pytest.mark.parametrize(
    ("model", "y"),
    [
        (GBDTRegressor(), Y),
        (GBDTRegressor(), np.c_[Y, -Y]),
        (GBDTRegressor(loss="poisson"), np.exp(Y)),
        (GBDTRegressor(grow_policy="oblivious", max_depth=7), Y),
        (GBDTClassifier(), Y > 0),
        (GBDTClassifier(multiclass_strategy="tree_per_class"), THIRDS),
        (GBDTClassifier(multiclass_strategy="full_hessian"), THIRDS),
    ],
)
def test_shap_gives_the_models_own_values(model, y):
    model.set_params(n_estimators=8).fit(X, y)
    # Shuffled columns reach nodes that no training row did.
    rows = np.random.default_rng(1).permuted(X, axis=0)
    explainer = shap.TreeExplainer(to_shap(model))
    values = assert_explains(explainer, rows, model._scores(rows, None).squeeze())
    assert_allclose(values, model.shap_values(rows), atol=1e-10)


def test_probabilities_can_be_explained_against_a_background():
    model = GBDTClassifier(n_estimators=8).fit(X, Y > 0)
    explainer = shap.TreeExplainer(to_shap(model), X[:20], model_output="probability")
    values = explainer.shap_values(X).sum(axis=1) + explainer.expected_value
    assert_allclose(values, model.predict_proba(X)[:, 1], atol=1e-6)


def test_adjacent_dates_written_as_integers_are_refused():
    days = np.repeat([[20240104], [20240105]], 50, axis=0)
    with pytest.raises(ValueError, match=r"float32.*shap_values"):
        to_shap(GBDTRegressor(n_estimators=5).fit(days, days[:, 0] % 2))


@pytest.mark.parametrize("span", [1000, 3e7])
@pytest.mark.parametrize("n_steps", [2, 20])
def test_epoch_seconds_are_refused_and_add_up_without_their_offset(span, n_steps):
    seconds = np.random.default_rng(0).integers(span, size=(200, 1))
    y = (seconds[:, 0] * n_steps // span) % 2
    with pytest.raises(ValueError, match=r"columns \[0\].*background.*offset"):
        to_shap(GBDTRegressor(n_estimators=8).fit(seconds + 1.7e9, y))
    model = GBDTRegressor(n_estimators=8).fit(seconds, y)
    assert_explains(
        shap.TreeExplainer(to_shap(model), seconds[:20]),
        seconds,
        model.predict(seconds),
        1e-6,
    )


def test_whole_hours_add_up_against_a_background():
    hours = 3600.0 * (470_000 + np.arange(200)[:, None])
    model = GBDTRegressor(n_estimators=8).fit(hours, Y)
    assert_explains(
        shap.TreeExplainer(to_shap(model), hours[:20]), hours, model.predict(hours), 1e-6
    )


def test_a_regressors_squared_error_can_be_explained():
    model = GBDTRegressor(n_estimators=8).fit(X, Y)
    explainer = shap.TreeExplainer(to_shap(model), X[:20], model_output="log_loss")
    baseline = ((model.predict(X[:20]) - Y[:, None]) ** 2).mean(axis=1)
    losses = explainer.shap_values(X, Y).sum(axis=1) + baseline
    assert_allclose(losses, (model.predict(X) - Y) ** 2, atol=1e-5)


def test_no_other_loss_is_taken_for_the_squared_error():
    model = GBDTRegressor(n_estimators=2, loss="poisson").fit(X, np.exp(Y))
    assert to_shap(model)["objective"] == "poisson"
    assert "objective" not in to_shap(model.set_params(loss="squared_error"))
    assert "objective" not in to_shap(model.fit(X, np.c_[Y, Y]))


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"zero_as_missing": True}, "zeros as missing"),
        ({"numeric_crosses": True}, r"such as 'x\d [+−/] x\d'"),
        ({"loss": "quantile", "quantile": [0.4, 0.6]}, "quantiles"),
    ],
)
def test_what_shap_would_compute_otherwise_is_refused(settings, cause):
    rows = np.nan_to_num(X)
    model = GBDTRegressor(n_estimators=8, **settings).fit(rows, rows[:, 0] - rows[:, 1])
    with pytest.raises(ValueError, match=f"{cause}.*shap_values"):
        to_shap(model)


def test_categorical_columns_and_other_families_are_refused_by_name():
    frame = pytest.importorskip("pandas").DataFrame({"x": Y, "city": ["a", "b"] * 100})
    with pytest.raises(ValueError, match=r"\['city'\].*shap_values"):
        to_shap(GBDTRegressor(n_estimators=2).fit(frame, Y))
    with pytest.raises(TypeError, match="got FTRLRegressor"):
        to_shap(FTRLRegressor())
