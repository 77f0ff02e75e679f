"""Calendar parts: their values, when they are kept, and what happens to time zones."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

from sklearn_ftrl.export import to_shap
from tests.export.support import assert_serves_alike
from tests.features.support import (
    for_every_family,
    hourly,
    no_warnings,
    regressor,
)

pytestmark = no_warnings


def parts_of(model):
    return [name.partition("(")[0] for name in model.get_feature_names_out() if "(" in name]


@pytest.mark.parametrize(
    "zone", [None, "America/New_York", "Australia/Lord_Howe", "+05:45"]
)
def test_parts_match_pandas_on_the_local_clock(zone):
    seconds = np.random.default_rng(0).integers(-6 * 10**8, 21 * 10**8, 3000)
    when = pd.Series(
        pd.to_datetime([*seconds, 951_782_400, 1_710_054_000, None], unit="s", utc=True)
    ).dt.tz_convert(zone)
    frame, clock = when.to_frame("when"), when.dt
    model = regressor("GBDT", n_estimators=20, date_features=["when"]).fit(
        frame, np.arange(len(when)) % 7
    )
    expected = [clock.hour, clock.day_of_week, clock.day, clock.month, clock.day_of_year]
    assert_array_equal(model._features.transform(frame)[:, 1:].T, expected)
    assert_serves_alike(model, frame)


@for_every_family
@pytest.mark.parametrize("zone", [None, "Europe/Berlin"])
def test_later_weeks_follow_the_hour_and_weekday(family, zone):
    X, y = hourly(zone=zone)
    assert regressor(family).fit(X[:1400], y[:1400]).score(X[1400:], y[1400:]) > 0.73


@pytest.mark.parametrize(
    ("frequency", "n_rows", "parts"),
    [
        ("min", 600, []),
        ("h", 100, ["hour"]),
        ("D", 30, ["weekday"]),
        ("W", 40, ["day"]),
        ("MS", 40, ["month"]),
        ("YS", 40, []),
        ("D", 800, ["weekday", "day", "month", "day_of_year"]),
    ],
)
def test_only_parts_that_span_and_resolution_support_are_made(frequency, n_rows, parts):
    X = pd.DataFrame({"when": pd.date_range("2001-01-01", periods=n_rows, freq=frequency)})
    assert (
        parts_of(
            regressor("GBDT", n_estimators=1, date_features=[0]).fit(X, np.arange(n_rows))
        )
        == parts
    )


WHEN = pd.Series(pd.date_range("2019-01-01", periods=5000, freq="5h"))
NOISE = np.random.default_rng(0).normal(size=(4, len(WHEN)))


@pytest.mark.parametrize(
    ("signal", "parts"),
    [
        (WHEN.dt.hour > 17, ["hour"]),
        (WHEN.dt.day_of_week == 2, ["weekday"]),
        (2 * (WHEN.dt.day == 1), ["day"]),
        (np.cos(WHEN.dt.day_of_year / 58), ["month", "day_of_year"]),
        (
            np.where(WHEN.dt.day_of_week < 5, 1, -1) * np.sin(WHEN.dt.hour / 3.82),
            ["hour", "weekday"],
        ),
    ],
    ids=["hour", "weekday", "day", "year", "weekend hours"],
)
def test_only_the_cycles_of_the_target_are_kept(signal, parts):
    assert (
        parts_of(
            regressor("GBDT", n_estimators=1).fit(WHEN.to_frame("when"), signal + NOISE[0])
        )
        == parts
    )


@pytest.mark.parametrize(
    "y",
    [
        NOISE[0],
        np.arange(5000.0),
        np.arange(5000.0) ** 2,
        0 * NOISE[0],
        *NOISE.cumsum(axis=1),
    ],
)
def test_noise_trends_and_drift_leave_the_model_without_parts(y):
    X = WHEN.to_frame("when")
    model, plain = (
        regressor("GBDT", n_estimators=3, date_features=d).fit(X, y) for d in ("auto", None)
    )
    assert parts_of(model) == []
    assert_array_equal(model.predict(X), plain.predict(X))


@for_every_family
def test_another_zone_changes_nothing_and_a_gained_one_is_refused(family):
    X, y = hourly(30, "America/Denver")
    model, when = regressor(family).fit(X, y), X["when"].dt
    assert_array_equal(
        model.predict(X.assign(when=when.tz_convert("Asia/Tokyo"))), model.predict(X)
    )
    naive = X.assign(when=when.tz_localize(None))
    with pytest.raises(ValueError, match=r"'when' had no time zone.*now has one"):
        regressor(family).fit(naive, y).predict(X)


@for_every_family
@pytest.mark.parametrize("spelling", ["%Y-%m-%d %H:%M:%S", "%Y-%m-%dT%H:%MZ"])
def test_iso_dates_as_text_give_the_clean_model(family, spelling):
    X, y = hourly(30)
    text, clean = (
        X.assign(when=X["when"].dt.strftime(spelling)),
        regressor(family).fit(X, y),
    )
    assert_array_equal(clean.predict(text), clean.predict(X))
    assert_array_equal(regressor(family).fit(text, y).predict(X), clean.predict(X))


@for_every_family
def test_an_order_that_the_fit_never_saw_is_not_guessed(family):
    X, y = hourly(30)
    text = X.assign(when=X["when"].dt.strftime("%d/%m/%Y %H:%M"))
    with pytest.raises(ValueError, match=r"'when' holds text.*2024-12-31"):
        regressor(family).fit(X, y).predict(text)


def test_a_monotonic_date_gets_no_parts_and_bad_lists_are_refused():
    X, y = hourly(30)
    assert (np.diff(regressor("GBDT", monotonic_cst=[1]).fit(X, y).predict(X)) >= 0).all()
    for parameters, message in [
        ({"date_features": ["when"], "monotonic_cst": [1, 0]}, "calendar parts"),
        ({"date_features": ["size"]}, "'size' is in date_features, but holds no dates"),
        ({"date_features": ["when"], "text_features": [0]}, "more than one of"),
        ({"date_features": "when"}, "date_features must be"),
        ({"text_features": ["memo"]}, "text_features names 'memo'"),
    ]:
        with pytest.raises(ValueError, match=message):
            regressor("GBDT", **parameters).fit(X.assign(size=y), y)


def test_to_shap_refuses_trees_that_use_calendar_parts():
    model = regressor("GBDT", n_estimators=5).fit(*hourly(28))
    with pytest.raises(ValueError, match=r"\(when\).*date_features=None"):
        to_shap(model)
