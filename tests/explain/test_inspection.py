"""scikit-learn's inspection tools and meta-estimators, on all three families."""

import numpy as np
import pytest
from sklearn.base import clone
from sklearn.calibration import CalibratedClassifierCV
from sklearn.ensemble import StackingClassifier, StackingRegressor
from sklearn.feature_selection import SelectFromModel
from sklearn.inspection import partial_dependence, permutation_importance
from sklearn.metrics import log_loss

import sklearn_ftrl
from tests.explain.support import shop

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")

rng = np.random.default_rng(0)
X = rng.normal(size=(400, 4))
SCORE = 3 * X[:, 0] - 2 * X[:, 2] + 0.3 * rng.normal(size=len(X))
LABELS = np.where(SCORE > 0, "yes", "no")

SETTINGS = {"GBDT": {"n_estimators": 50}, "FTRL": {}, "Rprop": {"max_iter": 50}}
REGRESSORS, CLASSIFIERS = (
    {name: getattr(sklearn_ftrl, name + task)(**SETTINGS[name]) for name in SETTINGS}
    for task in ("Regressor", "Classifier")
)
families = pytest.mark.parametrize("family", SETTINGS)


@families
def test_partial_dependence_recovers_a_slope(family):
    model = clone(REGRESSORS[family]).fit(X, SCORE)
    curve = partial_dependence(model, X, [0], grid_resolution=8)
    slope, _ = np.polyfit(curve["grid_values"][0], curve["average"][0], 1)
    assert slope == pytest.approx(3, abs=0.4)


def test_partial_dependence_reads_a_text_column():
    frame, score = shop()
    model = clone(REGRESSORS["GBDT"]).fit(frame, score)
    curve = partial_dependence(model, frame, ["size"], categorical_features=["size"])
    assert list(curve["grid_values"][0][curve["average"][0].argsort()]) == ["L", "S", "M"]


@families
def test_permutation_importance_ranks_the_true_columns_first(family):
    model = clone(CLASSIFIERS[family]).fit(X, LABELS)
    result = permutation_importance(model, X, LABELS, n_repeats=2, random_state=0)
    assert list(np.argsort(-result.importances_mean)[:2]) == [0, 2]


@families
def test_select_from_model_keeps_the_true_columns(family):
    # As for scikit-learn's own networks, the user says what makes an input important.
    def first_layer_norms(network):
        return np.linalg.norm(network.coefs_[0], axis=1)

    getter = first_layer_norms if family == "Rprop" else "auto"
    selector = SelectFromModel(
        REGRESSORS[family], threshold=-np.inf, max_features=2, importance_getter=getter
    )
    assert list(selector.fit(X, SCORE).get_support(indices=True)) == [0, 2]


@families
def test_calibration_gives_good_probabilities(family):
    model = CalibratedClassifierCV(CLASSIFIERS[family], cv=2).fit(X[:300], LABELS[:300])
    assert log_loss(LABELS[300:], model.predict_proba(X[300:])) < 0.3


@pytest.mark.parametrize(
    ("stack", "members", "y"),
    [(StackingRegressor, REGRESSORS, SCORE), (StackingClassifier, CLASSIFIERS, LABELS)],
)
def test_the_families_stack(stack, members, y):
    model = stack(list(members.items()), members["FTRL"], cv=2).fit(X[:300], y[:300])
    assert model.score(X[300:], y[300:]) > 0.9
