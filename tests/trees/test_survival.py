"""Survival: the kernels against their definitions, and the estimator as users meet it."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import logsumexp
from sklearn.model_selection import GridSearchCV
from sklearn.utils.estimator_checks import parametrize_with_checks

from sklearn_ftrl import GBDTSurvival
from sklearn_ftrl._base.rows import Rows
from sklearn_ftrl._base.targets import check_targets
from sklearn_ftrl._kernels import survival
from sklearn_ftrl._kernels.cells import CellFormat
from sklearn_ftrl._kernels.gradients import encode_gradients
from sklearn_ftrl._trees.losses.survival import FailureTimeLoss, Timeline
from sklearn_ftrl._trees.survival_targets import as_structured
from tests.trees.helpers import assert_same_trees

both_losses = pytest.mark.parametrize("loss", ["cox", "aft"])


def patients(n_rows=400, seed=0):
    """The hazard is exp(x0) / 20, and the times are whole, so many are tied."""
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n_rows, 3))
    event, leaving = (
        np.ceil(rng.exponential(20 / np.exp(X[:, 0]))),
        rng.integers(1, 60, n_rows),
    )
    return X, np.c_[event <= leaving, np.minimum(event, leaving)]


def assert_derivatives(loss, scores, gradients, hessians):
    for row in range(0, len(scores), 7):
        up, down = (
            loss(scores + h * (np.arange(len(scores)) == row)) for h in (1e-3, -1e-3)
        )
        assert gradients[row] == pytest.approx((up - down) / 2e-3, abs=1e-5)
        assert hessians[row] == pytest.approx(
            (up + down - 2 * loss(scores)) / 1e-6, abs=1e-4
        )


def test_coxs_derivatives_match_finite_differences():
    X, y = patients(100)
    events, times = y.T

    def loss(scores):
        return events @ (
            logsumexp(scores[None], axis=1, b=times >= times[:, None]) - scores
        )

    total, derivatives, _ = survival.cox(Timeline.of(y, None), X[:, 1].copy())
    assert total == pytest.approx(loss(X[:, 1]))
    assert_derivatives(loss, X[:, 1], *derivatives)


@pytest.mark.parametrize("n_threads", [1, 3])
def test_the_failure_time_derivatives_match_finite_differences(n_threads, simd_level):
    X, y = patients(100)
    model, scores = FailureTimeLoss(), X[:, 1] - 2
    rows = model.prepare(Rows(None, y))
    targets = np.ascontiguousarray(rows.y.T)

    def loss(scores):
        z = (np.log(y[:, 1]) + scores) / model.parameter
        return np.where(y[:, 0], 2 * np.logaddexp(0, z) - z, np.logaddexp(0, z)).sum()

    assert model.total(scores[None], Rows(None, targets.T), None, 1) == pytest.approx(
        loss(scores)
    )
    words, form = (
        np.empty((1, 100, 2), np.int64),
        CellFormat((2.0**-40,), 2.0**-40, 0.0, False, False),
    )
    encode_gradients(
        model.kind,
        model.parameter,
        scores[None],
        targets,
        None,
        None,
        1.0,
        [form],
        words,
        n_threads,
    )
    assert_derivatives(loss, scores, *(words[0].T * 2.0**-40))


def test_the_concordance_counts_pairs_as_harrell_does():
    X, y = patients()
    risks, (events, times), weights = X[:, 0].round(), y.T, abs(X[:, 1])
    outlasts = (times > times[:, None]) | ((times == times[:, None]) & (events == 0))
    pairs = (events * weights)[:, None] * outlasts * weights
    expected = (pairs * (np.sign(risks[:, None] - risks) + 1) / 2).sum() / pairs.sum()
    assert Timeline.of(y, weights).concordance(risks) == pytest.approx(expected)


def test_scores_and_curves_are_scikit_survivals():
    metrics = pytest.importorskip("sksurv.metrics")
    breslow = pytest.importorskip("sksurv.linear_model.coxph").BreslowEstimator()
    X, y = patients()
    model = GBDTSurvival(n_estimators=20).fit(X, y)
    outcome, risks = (y[:, 0] > 0, y[:, 1]), model.predict(X)
    assert model.score(X, y) == pytest.approx(
        metrics.concordance_index_censored(*outcome, risks)[0]
    )
    curves = breslow.fit(risks, *outcome).get_survival_function(risks[:9])
    expected = [curve([1, 7.5, 30]) for curve in curves]
    assert_allclose(model.predict_survival(X[:9], [1, 7.5, 30]), expected)


@both_losses
def test_a_default_fit_finds_the_risks_and_the_curves(loss):
    (X, y), (X_new, y_new) = patients(4000), patients(2000, seed=1)
    model, times = GBDTSurvival(loss=loss).fit(X, y), np.array([0, 5, 10, 30])
    assert (
        model.score(X_new, y_new)
        > Timeline.of(y_new, None).concordance(X_new[:, 0]) - 0.015
    )
    curves = model.predict_survival(X_new, times)
    assert (curves[:, 0] == 1).all() and (np.diff(curves) <= 0).all()
    assert abs(curves - np.exp(-np.exp(X_new[:, :1]) * times / 20)).mean() < 0.04
    assert_allclose(
        model.shap_values(X).sum(1) + model.expected_value_, model.predict(X), atol=1e-9
    )


@both_losses
def test_every_form_of_y_and_weights_for_repeats_give_one_model(loss):
    X, y = patients()
    model, columns = (
        GBDTSurvival(loss=loss, n_estimators=5),
        {"died": y[:, 0] > 0, "days": y[:, 1]},
    )
    expected = model.fit(X, y).predict(X)
    frame = pd.DataFrame(columns)
    for form in (
        as_structured(y),
        frame,
        frame.iloc[:, ::-1].astype("Int64"),
        pytest.importorskip("polars").DataFrame(columns),
    ):
        assert_array_equal(model.fit(X, form).predict(X), expected)
    repeats, fixed = (
        np.arange(400) % 3,
        {"n_estimators": 5, "max_leaf_nodes": 4, "min_node_weight": 1},
    )
    weighted = GBDTSurvival(loss=loss, **fixed).fit(X, y, repeats)
    repeated = GBDTSurvival(loss=loss, **fixed).fit(
        X.repeat(repeats, 0), y.repeat(repeats, 0)
    )
    assert_allclose(
        weighted.predict_survival(X, [9]), repeated.predict_survival(X, [9]), atol=1e-4
    )


@both_losses
def test_frames_groups_offsets_and_searches_work(loss):
    X, y = patients(900)
    y[:5, 1] = 0
    frame = pd.DataFrame(
        {"stage": (2 * X[:, 0]).round().astype(int).astype(str), "age": X[:, 1]}
    )
    search = GridSearchCV(GBDTSurvival(loss=loss, scoring=None), {"max_depth": [2]}, cv=2)
    assert search.fit(frame, as_structured(y)).best_score_ > 0.68
    first, second = (
        GBDTSurvival(loss=loss, n_jobs=n).fit(
            X, y, groups=np.arange(900) // 3, offset=X[:, 0]
        )
        for n in (1, 3)
    )
    assert_same_trees(first, second)
    assert first.predict(X, offset=0).std() < 0.3


def test_bad_input_names_its_cause():
    X, y = patients()
    model = GBDTSurvival(n_estimators=1)
    for wrong, message in [
        (y * [1, -1], "negative time"),
        (y * [0, 1], "no event at all"),
        (y + 1, "neither column holds only 0 and 1"),
        (y[:, 1], r"\(event, time\), but has 1"),
        (y * [1, np.nan], "NaN"),
        (
            pd.DataFrame({"event": y[:, 0], "time": pd.to_timedelta(y[:, 1], "D")}),
            "durations",
        ),
    ]:
        with pytest.raises(ValueError, match=message):
            model.fit(X, wrong)
    with pytest.raises(ValueError, match="none negative"):
        model.fit(X, y).predict_survival(X, [-1])
    with pytest.raises(TypeError, match="cannot train on batches"):
        model.fit_batches([(X, y)])


class AllSeen(GBDTSurvival):
    """The checks pass one real column as y: here its size is the time of an event."""

    def _read_y(self, y, n_rows):
        return np.c_[np.ones(n_rows), abs(check_targets(y, n_rows, several_outputs=False))]


@parametrize_with_checks([AllSeen(), AllSeen(loss="aft")])
def test_scikit_learn_check(estimator, check):
    check(estimator)
