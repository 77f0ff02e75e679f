"""Passes, validation, sampling, threads and divergence."""

import copy
import multiprocessing
import os

import numpy as np
import pytest
import scipy.sparse as sp
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss, roc_auc_score

from benchmarks.workloads import clicks
from sklearn_ftrl import FTRLClassifier, FTRLRegressor
from sklearn_ftrl._linear.visits import VISIT_BUDGET, _split_into_visits
from tests.linear.support import (
    ONE_PASS,
    assert_same_model,
    build,
    data,
    every_model,
    problem,
    stream,
)
from tests.support import callback_on_round_end


@pytest.fixture(scope="module")
def log():
    """A click log to train on, and one to test on."""
    return *clicks(20_000, n_fields=12, bits=16), *clicks(5000, 12, 16, seed=1)


@pytest.mark.parametrize("name", ["binary", "multiclass", "poisson"])
@pytest.mark.parametrize("shuffle", [True, False])
def test_warm_started_passes_equal_one_fit(name, shuffle):
    X, y = data(name)
    whole = build(name, max_iter=3, shuffle=shuffle).fit(X, y)
    stepped = build(name, max_iter=1, shuffle=shuffle, warm_start=True)
    for _ in range(3):
        stepped.fit(X, y)
    assert_same_model(stepped, whole)
    assert stepped.progressive_loss_ == whole.progressive_loss_ == -whole.train_score_[1]
    assert stepped.train_score_[-1] == whole.train_score_[-1]


def test_early_stopping_keeps_the_best_pass(log):
    X, y, X_val, y_val = log
    names = np.array(["skip", "click"])
    model = FTRLClassifier(max_iter=50).fit(X, names[y], X_val=X_val, y_val=names[y_val])

    assert len(model.validation_score_) == len(model.train_score_) < 20
    assert model.n_iter_ == model.validation_score_.argmax() < len(model.train_score_) - 1
    loss = log_loss(names[y_val], model.predict_proba(X_val))
    assert -model.validation_score_.max() == pytest.approx(loss)
    assert_same_model(model, FTRLClassifier(max_iter=model.n_iter_).fit(X, names[y]))


@pytest.mark.parametrize("name", ["multiclass", "multiclass_grid"])
@pytest.mark.parametrize("labels", [[0, 1, 3], ["b", "c", "d"]])
def test_labels_keep_one_encoding_with_a_scorer_and_held_out_rows(name, labels):
    X, codes = data(name, n_rows=300)
    parameters = {"scoring": "accuracy", "early_stopping": True, "max_iter": 3}
    expected = build(name, **parameters).fit(X, codes)
    model = build(name, **parameters).fit(X, np.array(labels)[codes])
    assert model.classes_.tolist() == labels
    assert_same_model(model, expected)
    np.testing.assert_array_equal(model.validation_score_, expected.validation_score_)


def test_constant_columns_predict_the_prior():
    X, y = np.tile([0.0, 3.0], (1000, 1)), np.arange(1000) < 300
    assert FTRLClassifier().fit(X, y).predict_proba(X)[0, 1] == pytest.approx(0.3, abs=0.03)
    assert FTRLRegressor().fit(X, 1.0 * y).predict(X)[0] == pytest.approx(0.3, abs=0.03)


def test_a_target_far_from_zero_is_learned_as_well():
    X, y = problem("squared_error")
    expected = FTRLRegressor().fit(X, y).score(X, y)
    y = y * 1e4 + 1e6
    assert FTRLRegressor().fit(X, y).score(X, y) == pytest.approx(expected, abs=1e-3)


def test_validation_rows_are_scored_without_early_stopping(log):
    X, y, X_val, y_val = log
    model = FTRLClassifier(early_stopping=False, scoring="roc_auc", max_iter=3)
    model.fit(X, y, X_val=X_val, y_val=y_val)
    assert model.n_iter_ == 3
    assert model.validation_score_[0] == 0.5
    assert model.validation_score_[3] == roc_auc_score(
        y_val, model.decision_function(X_val)
    )
    assert model.train_score_[3] == roc_auc_score(y, model.decision_function(X))


@pytest.mark.parametrize("scoring", ["loss", "neg_median_absolute_error"])
def test_the_last_rows_can_be_held_out(scoring):
    X, y = problem("squared_error", n_rows=1000)
    internal = FTRLRegressor(early_stopping=True, validation_split="last", scoring=scoring)
    given = FTRLRegressor(scoring=scoring).fit(
        X[:800], y[:800], X_val=X[800:], y_val=y[800:]
    )
    assert_same_model(internal.fit(X, y), given)
    np.testing.assert_allclose(internal.validation_score_, given.validation_score_)


@every_model
def test_the_first_score_is_that_of_the_best_constant(name):
    X, y = data(name)
    model = build(name, max_iter=1).fit(X, y)
    if name == "squared_error":
        expected = y.var() / 2
    elif name == "poisson":
        expected = np.mean(y * np.log(np.maximum(y, 1e-9) / y.mean()))
    else:
        expected = log_loss(y, np.tile(np.bincount(y) / len(y), (len(y), 1)))
    assert -model.train_score_[0] == pytest.approx(expected, rel=1e-4)


def test_a_class_of_one_row_stays_in_training():
    X, y = problem("binary")
    y[0] = 7
    model = FTRLClassifier(early_stopping=True).fit(X, y)
    assert model.classes_.tolist() == [0, 1, 7]
    assert model.predict_proba(X)[:, 2].argmax() == 0


def test_progressive_loss_does_not_reward_memorising():
    noise = np.random.default_rng(0).integers(0, 2, 500)
    model = FTRLClassifier(early_stopping=False).fit(
        sp.identity(500), noise, np.full(500, 20)
    )
    assert -model.train_score_[-1] < 0.2
    assert model.progressive_loss_ > 0.68


def test_a_log_of_few_distinct_rows_is_not_underfitted():
    X, y = np.eye(2).repeat(2, axis=0), [0, 1, 0, 1]
    model = FTRLClassifier(max_iter=1).fit(X, y, [9000, 1000, 3000, 7000])
    np.testing.assert_allclose(model.predict_proba(np.eye(2))[:, 1], [0.1, 0.7], atol=0.04)


def test_huge_weights_stay_within_the_budget_of_visits():
    counts = _split_into_visits(np.array([0.01, 1, 1e12, 3e12]))
    assert counts[:2].tolist() == [1, 1]
    assert 0.99 * VISIT_BUDGET < counts.sum() <= VISIT_BUDGET


@pytest.mark.parametrize("shuffle", [True, False])
def test_negative_sampling_stays_calibrated(log, shuffle):
    X, y, X_test, _ = log
    full, sampled = (
        FTRLClassifier(max_iter=1, shuffle=shuffle, negative_sampling_rate=rate).fit(X, y)
        for rate in (1.0, 0.25)
    )
    assert np.count_nonzero(sampled.coef_) < 0.7 * np.count_nonzero(full.coef_)
    assert sampled.predict_proba(X_test)[:, 1].mean() == pytest.approx(y.mean(), rel=0.15)
    assert sampled.progressive_loss_ == pytest.approx(full.progressive_loss_, rel=0.05)


def test_class_weights_multiply_the_updates():
    X, y = problem("binary")
    by_class = stream(FTRLClassifier(class_weight={1: 3.0}), X, y, cuts=[10])
    assert_same_model(by_class, stream(FTRLClassifier(), X, y, 1 + 2.0 * y))
    balanced = FTRLClassifier(class_weight="balanced").fit(np.zeros((len(y), 1)), y)
    assert balanced.predict_proba([[0]])[0, 1] == pytest.approx(0.5, abs=0.03)


def test_a_batch_without_weight_changes_nothing():
    X, y = problem("binary")
    model = stream(FTRLClassifier(), X, y)
    before = copy.deepcopy(model)
    assert_same_model(model.partial_fit(X, y, sample_weight=np.zeros(len(y))), before)
    assert model.progressive_loss_ == before.progressive_loss_


def test_a_new_penalty_takes_effect_at_the_next_batch():
    X, y = problem("binary")
    model = stream(FTRLClassifier(), X, y).set_params(l1_regularization=1e6)
    assert model.coef_.all()
    assert not model.partial_fit(X[:1], y[:1]).coef_.any()


def test_an_easy_stream_is_learned_in_one_pass():
    y = np.arange(100) % 2
    model = stream(FTRLClassifier(), np.eye(2)[y], y, cuts=range(1, 100))
    assert (model.predict_proba(np.eye(2)).diagonal() > 0.9).all()


@pytest.mark.parametrize(("scale", "shift"), [(1e4, 1e6), (1e-6, 0)])
def test_the_units_of_the_target_do_not_matter(scale, shift):
    X, y = problem("squared_error")
    # The targets are part of the hash that orders the rows, so the fits are not identical.
    plain, scaled = (FTRLRegressor().fit(X, t).score(X, t) for t in (y, y * scale + shift))
    assert scaled == pytest.approx(plain, abs=0.002)


@pytest.mark.parametrize("loss", ["squared_error", "poisson"])
@pytest.mark.parametrize("constant", [0.0, 0.1, 1e6])
def test_a_constant_target_is_predicted(loss, constant):
    X, _ = problem("poisson")
    model = FTRLRegressor(loss=loss).fit(X, np.full(len(X), constant))
    np.testing.assert_allclose(model.predict(X), constant, rtol=0.05, atol=1e-6)


@pytest.mark.parametrize("name", ["binary", "multiclass", "grid", "squared_error"])
@pytest.mark.parametrize("n_jobs", [2, 5])
@pytest.mark.parametrize("use_locking", [False, True])
def test_threads_learn_as_well_as_one(name, n_jobs, use_locking, simd_level):
    X, y = data(name, n_rows=6000)
    threaded = build(name, n_jobs=n_jobs, use_locking=use_locking).fit(X, y)
    assert threaded.score(X, y) > build(name).fit(X, y).score(X, y) - 0.01


@pytest.mark.parametrize("n_jobs", [1, 2, 5])
def test_locking_loses_no_update(n_jobs, simd_level):
    # The weights stay at zero, so that every row adds exactly 1 to each n.
    model = FTRLRegressor(
        l1_regularization=1e9, l2_regularization=0, learning_rate=1, learning_rate_power=-1,
        fit_intercept=False, n_jobs=n_jobs, use_locking=True, **ONE_PASS,
    ).fit(np.ones((50_000, 3)), np.ones(50_000))  # fmt: skip
    np.testing.assert_allclose(1 / model.predict_uncertainty(np.eye(3)), 50_000, rtol=1e-9)


def fit_on_threads():
    FTRLClassifier(n_jobs=2).fit(*problem("binary"))


@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
@pytest.mark.skipif(not hasattr(os, "fork"), reason="this system cannot fork")
def test_a_forked_child_can_use_threads():
    fit_on_threads()
    child = multiprocessing.get_context("fork").Process(target=fit_on_threads, daemon=True)
    child.start()
    child.join(60)
    assert child.exitcode == 0


@every_model
@pytest.mark.parametrize("scale", [1e4, 1e30, 1e200])
@pytest.mark.parametrize("power", [-0.5, 0.0])
def test_divergence_warns_once_and_gives_no_nan(name, scale, power):
    X, y = data(name)
    model = build(name, learning_rate=1.0, learning_rate_power=power)
    with pytest.warns(ConvergenceWarning, match="Scale the features") as caught:
        stream(model, X * scale, y, cuts=[500, 1000])
    assert len(caught) == 1
    assert np.isfinite(model.coef_).all()
    assert np.isfinite(model.predict(X * scale)).all()


@every_model
def test_a_diverging_fit_warns(name):
    X, y = data(name)
    with pytest.warns(ConvergenceWarning, match="diverging"):
        build(name, learning_rate=1.0, max_iter=1).fit(X * 1e4, y)


@every_model
@pytest.mark.filterwarnings("error")
def test_the_automatic_rate_follows_the_scale_of_x(name):
    X, y = data(name)
    plain, large = build(name).fit(X, y), build(name).fit(X * 1e6, y)
    assert large.score(X * 1e6, y) > plain.score(X, y) - 0.05
    streamed = stream(build(name), X * 1e6, y)
    assert np.corrcoef(streamed.coef_.ravel(), plain.coef_.ravel())[0, 1] > 0.8


def test_verbose_shows_a_bar(capsys):
    FTRLClassifier(verbose=1, max_iter=5).fit(*problem("binary"))
    assert "5/5" in capsys.readouterr().err


@pytest.mark.parametrize("name", ["binary", "grid"])
def test_a_callback_sees_each_pass(name):
    scores, rows = [], data(name)
    callback = callback_on_round_end(lambda fitted: scores.append(fitted.score(*rows)))
    model = build(name, max_iter=2).set_callbacks(callback).fit(*rows)
    assert len(scores) == len(model.train_score_) == 3
    assert min(scores) > 0.8


@pytest.mark.parametrize("shuffle", [True, False])
@pytest.mark.parametrize(("n_rows", "n_passes"), [(20, 100), (200, 25), (1500, 5)])
def test_few_rows_get_more_passes(shuffle, n_rows, n_passes):
    model = FTRLClassifier(shuffle=shuffle, early_stopping=False)
    model.fit(*problem("binary", n_rows, n_features=100))
    assert model.n_iter_ == n_passes


def test_many_rows_for_each_feature_are_fitted_as_closely_as_by_logistic_regression():
    X, y = problem("multiclass", 4000)
    model = FTRLClassifier().fit(X, y)
    peer = LogisticRegression().fit(X, y)
    assert FTRLClassifier(early_stopping=False).fit(X, y).n_iter_ == 20
    assert log_loss(y, model.predict_proba(X)) < 1.01 * log_loss(y, peer.predict_proba(X))
    assert FTRLClassifier(shuffle=False).fit(X, y).n_iter_ == 5
