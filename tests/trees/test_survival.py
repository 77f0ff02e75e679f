"""Survival: the kernels against their definitions, and the estimator as users meet it."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.optimize import brentq
from scipy.special import expit
from sklearn.model_selection import GridSearchCV
from sklearn.utils.estimator_checks import parametrize_with_checks

from sklearn_ftrl import GBDTSurvival
from sklearn_ftrl._base.rows import Rows
from sklearn_ftrl._kernels.trees import survival
from sklearn_ftrl._targets.checks import check_targets
from sklearn_ftrl._targets.events import Events
from sklearn_ftrl._trees.losses.survival import FailureTimeLoss, Timeline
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


def likeliest_steps(y, weights, scores):
    """Return the loss of proportional hazards, and the baseline's step at each time."""
    (events, times), risks, loss, steps = y.T, np.exp(scores), 0.0, []
    for time in np.unique(times):
        ends = (times == time) & (events > 0)
        w, r, surviving = (
            weights[ends],
            risks[ends],
            (weights * risks) @ ((times >= time) & ~ends),
        )
        if not (ends.any() and surviving):
            steps.append(np.inf if ends.any() else 0)
            continue

        def slope(log_step, w=w, r=r, surviving=surviving):
            return w @ (r / np.expm1(np.minimum(np.exp(log_step) * r, 700))) - surviving

        steps.append(np.exp(brentq(slope, -80, 80, xtol=1e-14)))
        loss += steps[-1] * surviving - w @ np.log(-np.expm1(-steps[-1] * r))
    return loss, np.array(steps)


@pytest.mark.parametrize("spread", [1, 8])
@pytest.mark.parametrize("ties", ["none", "light", "heavy", "all_end"])
def test_coxs_loss_and_derivatives_match_their_definition(ties, spread, simd_level):
    X, y = patients(60)
    y[:, 1] = {"none": y[:, 1] + expit(X[:, 2]), "light": y[:, 1]}.get(ties, y[:, 1] // 20)
    y[y[:, 1] == y[:, 1].max(), 0] = ties == "all_end"
    scores, weights = spread * X[:, 1], np.where(np.arange(60) % 7, abs(X[:, 2]), 1)
    total, derivatives, log_hazards = survival.cox(Timeline.of(y, weights), scores)
    expected, steps = likeliest_steps(y, weights, scores)
    assert total == pytest.approx(expected)
    assert_allclose(np.exp(log_hazards), steps.cumsum(), rtol=1e-8)
    assert_derivatives(lambda s: likeliest_steps(y, weights, s)[0], scores, *derivatives)


@pytest.mark.parametrize("n_threads", [1, 3])
def test_the_failure_time_derivatives_match_finite_differences(n_threads, simd_level):
    X, y = patients(100)
    model, scores, (events, times) = FailureTimeLoss(), X[:, 1] - 2, y.T
    rows = model.prepare(Rows(None, y))
    previous = np.array(
        [times[(events > 0) & (times < t)].max(initial=1e-300) for t in times]
    )

    def loss(scores):
        before, after = (
            expit(-(np.log(t) + scores) / model.parameter) for t in (previous, times)
        )
        return -np.log(np.where(events, before - after, after)).sum()

    assert model.total(scores[None], rows, None, n_threads) == pytest.approx(loss(scores))
    derivatives = model.kernel_targets(
        scores[None], rows, with_pairs=False, n_threads=n_threads
    )
    assert_derivatives(loss, scores, *derivatives)


def test_the_concordance_counts_pairs_as_harrell_does():
    X, y = patients()
    risks, (events, times), weights = X[:, 0].round(), y.T, abs(X[:, 1])
    outlasts = (times > times[:, None]) | ((times == times[:, None]) & (events == 0))
    pairs = (events * weights)[:, None] * outlasts * weights
    expected = (pairs * (np.sign(risks[:, None] - risks) + 1) / 2).sum() / pairs.sum()
    assert Timeline.of(y, weights).concordance(risks) == pytest.approx(expected)


def test_the_score_is_scikit_survivals():
    metrics = pytest.importorskip("sksurv.metrics")
    X, y = patients()
    model = GBDTSurvival(n_estimators=20).fit(X, y)
    expected = metrics.concordance_index_censored(y[:, 0] > 0, y[:, 1], model.predict(X))[0]
    assert model.score(X, y) == pytest.approx(expected)


@pytest.mark.parametrize("period", [1, 20])
def test_the_curve_of_equal_risks_is_kaplan_and_meiers(period):
    _, y = patients()
    y[:, 1] //= period
    (events, times), steps = y.T, np.unique(y[:, 1])
    expected = np.cumprod(
        [1 - events[times == t].sum() / (times >= t).sum() for t in steps]
    )
    model = GBDTSurvival(n_estimators=1).fit(np.zeros((400, 1)), y)
    assert_allclose(model.predict_survival([[0]], steps)[0], expected)


@pytest.mark.parametrize(("loss", "tolerance"), [("cox", 0.025), ("aft", 0.08)])
@pytest.mark.parametrize("first", [0, 1])
@pytest.mark.parametrize("rates", [(0.02, 0.08), (0.3, 0.55), (0.5, 0.97)])
def test_curves_are_right_when_events_come_at_a_few_times(loss, tolerance, first, rates):
    """The truth is geometric, which a log-logistic curve can only come near."""
    rng = np.random.default_rng(0)
    kind, rates = rng.integers(2, size=5000), np.array(rates)
    ends, leaves = rng.geometric(rates[kind]), rng.integers(1, 5, 5000)
    y = np.c_[ends <= leaves, np.minimum(ends, leaves) - 1 + first]
    model = GBDTSurvival(loss=loss).fit(kind[:, None], y)
    curves = model.predict_survival([[0], [1]], np.arange(3) + first)
    assert_allclose(curves, (1 - rates[:, None]) ** [1, 2, 3], atol=tolerance)


@both_losses
def test_a_few_events_still_allow_a_split(loss):
    rows = np.arange(190)
    X, y = (rows[:, None] < 60) * 1.0, np.c_[rows < 8, np.minimum(rows + 1, 20)]
    low, high = GBDTSurvival(loss=loss).fit(X, y).predict([[0], [1]])
    assert high > low + 0.5


def test_coxs_curves_go_on_falling_beyond_the_follow_up():
    ends = np.random.default_rng(0).exponential(10, 3000)
    y = np.c_[ends <= 5, np.minimum(ends, 5)]
    model, times = (
        GBDTSurvival(n_estimators=1).fit(np.zeros((3000, 1)), y),
        [5, 10, 20, np.inf],
    )
    assert_allclose(
        model.predict_survival([[0]], times)[0], np.exp(np.divide(times, -10)), atol=0.02
    )


def test_a_last_event_ends_the_curve_only_as_far_as_its_rows_show():
    def last_drop(n_rows):
        y = np.c_[np.ones(n_rows + 9), np.append(np.arange(9), np.full(n_rows, 9))]
        model = GBDTSurvival(n_estimators=1).fit(np.zeros((len(y), 1)), y)
        before, after = model.predict_survival([[0]], [8, 9])[0]
        return after / before

    assert last_drop(1) == pytest.approx(1 / 3)
    assert last_drop(500) == pytest.approx(1 / 1001)


@pytest.mark.parametrize(
    "name",
    [
        "censored",
        "isCensored",
        "RIGHT_CENSORED",
        "cens",
        "CNSR",
        "is_alive",
        "survived",
        "no_event",
    ],
)
def test_a_flag_named_for_the_lack_of_an_event_is_refused(name):
    X, y = patients()
    frame = pd.DataFrame({"days": y[:, 1], name: y[:, 0] == 0})
    for form in (frame, frame.astype(int).iloc[:, ::-1], frame.to_records(index=False)):
        with pytest.raises(ValueError, match=f"{name}.*Name it 'event'"):
            GBDTSurvival().fit(X, form)


@pytest.mark.parametrize(
    "name", ["uncensored", "not_censored", "inactive", "no_show", "license"]
)
def test_other_names_mean_the_event(name):
    X, y = patients()
    frame = pd.DataFrame({"censoring_or_survival_time": y[:, 1], name: y[:, 0]})
    assert GBDTSurvival(n_estimators=5).fit(X, frame).score(X, y) > 0.7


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
        Events().decode(y),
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
    assert search.fit(frame, Events().decode(y)).best_score_ > 0.68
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


class AllEvents(Events):
    """The checks pass one real column as y: here its size is the time of an event."""

    def read(self, y, n_rows):
        return np.c_[np.ones(n_rows), abs(check_targets(y, n_rows, several_outputs=False))]


class AllSeen(GBDTSurvival):
    _target_class = AllEvents


@parametrize_with_checks([AllSeen(), AllSeen(loss="aft")])
def test_scikit_learn_check(estimator, check):
    check(estimator)
