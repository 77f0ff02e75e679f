"""Fits that end at a limit of time or of rounds, and fits that run side by side."""

import itertools
import time

import numpy as np
import pytest
from sklearn.base import clone
from sklearn.exceptions import ConvergenceWarning

from sklearn_ftrl import GBDTRegressor, explain
from sklearn_ftrl._trees import trial
from tests.trees.helpers import assert_same_trees, mixed_data

X, _, Y = mixed_data(300)


@pytest.fixture
def side_by_side(monkeypatch):
    monkeypatch.setattr(trial, "MIN_SIDE_BY_SIDE_VALUES", 0)


@pytest.mark.parametrize(
    "options",
    [
        {"n_jobs": 1},
        {"n_jobs": 2},
        {"n_estimators": 500},
        {"n_models": 2},
        {"early_stopping": True},
    ],
)
def test_a_time_limit_is_kept_and_reported_and_params_repeat_the_model(
    options, monkeypatch, side_by_side
):
    clock = itertools.count()  # A second passes at each look.
    monkeypatch.setattr(time, "monotonic", lambda: next(clock))
    with pytest.warns(ConvergenceWarning, match="time_limit=60"):
        model = GBDTRegressor(time_limit=60, **options).fit(X, Y)
    assert next(clock) < 70 and 5 < model.n_iter_ < 80
    assert "reached time_limit" in str(explain.report(model))
    assert_same_trees(model, clone(model).set_params(**model.params_).fit(X, Y))


def test_any_time_limit_gives_a_model_and_a_long_one_changes_nothing():
    with pytest.warns(ConvergenceWarning):
        assert GBDTRegressor(time_limit=1e-9).fit(X, Y).n_iter_ == 1
    limited = GBDTRegressor(n_estimators=5, time_limit=1e4).fit(X, Y)
    assert_same_trees(limited, GBDTRegressor(n_estimators=5).fit(X, Y))
    assert explain.report(limited).cap == ""
    with pytest.raises(ValueError, match="time_limit"):
        GBDTRegressor(time_limit=0).fit(X, Y)


def test_the_report_says_if_the_rounds_ran_out():
    model = GBDTRegressor(n_estimators=5, early_stopping=True).fit(X, Y)
    assert "limit of rounds while it was still improving" in str(explain.report(model))


def test_folds_and_the_refit_side_by_side_give_the_same_model(side_by_side):
    y = Y + 3 * np.random.default_rng(0).normal(size=300)
    serial, threaded = (GBDTRegressor(n_jobs=n).fit(X, y) for n in (1, 4))
    assert_same_trees(serial, threaded)
    assert np.array_equal(serial.validation_score_, threaded.validation_score_)
    assert np.array_equal(serial.predict_interval(X), threaded.predict_interval(X))
