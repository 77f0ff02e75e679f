"""Nothing is hidden: what "auto" chose, the tasks of a fit, and several metrics."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal
from sklearn.base import clone, is_classifier
from sklearn.metrics import get_scorer

import sklearn_ftrl
from sklearn_ftrl import GBDTRegressor
from tests.base.families import (
    for_every_estimator,
    ignore_convergence,
    make,
    outputs,
    problem,
)

pytestmark = ignore_convergence


def as_frame(X):
    frame = pd.DataFrame(X[:, :4], columns=list("abcd"))
    return frame.assign(
        level=[f"l{a}{b}{c}" for a, b, c in X[:, 1:4].astype(int)],
        when=pd.Timestamp("2024-01-01") + pd.to_timedelta(np.arange(len(X)) * 5, "h"),
    )


@for_every_estimator
@pytest.mark.parametrize("n_rows", [60, 400])
@pytest.mark.parametrize("form", [np.asarray, as_frame])
def test_the_chosen_parameters_refit_the_same_model(name, n_rows, form):
    X, y = problem(name, n_rows, n_classes=3)
    model = getattr(sklearn_ftrl, name)().fit(form(X), y)
    again = clone(model).set_params(**model.params_)
    assert [key for key, value in again.get_params().items() if value == "auto"] in (
        [],
        ["huber_delta"],  # Another loss has none.
    )
    assert_array_equal(outputs(again.fit(form(X), y), form(X)), outputs(model, form(X)))


@for_every_estimator
def test_a_given_parameter_is_not_listed_as_chosen(name):
    model = make(name, validation_split="last").fit(*problem(name))
    assert model.params_
    assert "validation_split" not in model.params_


def test_callbacks_tell_the_trial_from_the_refit():
    rounds = {}

    class Count(pytest.importorskip("sklearn.callback").FitCallback):
        def setup(self, estimator, context): ...
        def teardown(self, estimator, context): ...
        def on_fit_task_begin(self, estimator, context): ...

        def on_fit_task_end(self, estimator, context):
            if context.task_name == "round":
                task = context.parent.task_name
                rounds[task] = rounds.get(task, 0) + 1

    model = GBDTRegressor().set_callbacks(Count()).fit(*problem("GBDTRegressor"))
    assert rounds == {"trial": len(model.validation_score_) - 1, "refit": model.n_iter_}


@for_every_estimator
def test_several_metrics_are_recorded_and_the_first_decides(name):
    (X, y), (X_val, y_val) = problem(name), problem(name, 100, seed=1)
    other = "accuracy" if is_classifier(make(name)) else "r2"

    def fit(scoring):
        return make(name, scoring=scoring).fit(X, y, X_val=X_val, y_val=y_val)

    both, named = fit([other, "loss"]), fit({"a": "loss", "b": get_scorer(other)})
    for several, first, alone in ((both, other, fit(other)), (named, "a", fit("loss"))):
        assert_array_equal(outputs(several, X), outputs(alone, X))
        assert_array_equal(several.validation_scores_[first], alone.validation_score_)
        assert_array_equal(several.train_scores_[first], alone.train_score_)
    assert both.validation_scores_["loss"][0] == named.validation_scores_["a"][0]
    assert list(named.train_scores_) == ["a", "b"]


@pytest.mark.parametrize("scoring", [[], ["r2", "r2"], ["r2", "no such metric"], {1: "r2"}])
def test_bad_lists_of_metrics_are_refused(scoring):
    with pytest.raises(ValueError, match="scoring"):
        GBDTRegressor(scoring=scoring).fit(*problem("GBDTRegressor"))
