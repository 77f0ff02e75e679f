"""Numbers, dates and levels as people write them give the model that clean ones give."""

import datetime as dt
import pickle
import uuid

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from sklearn_ftrl import FTRLRegressor, GBDTRegressor, explain, export
from tests.features.support import for_every_family, no_warnings, read_table, regressor

pytestmark = no_warnings
AMOUNTS = np.random.default_rng(0).uniform(-3000, 3000, 400).round(2)
MOMENTS = pd.Timestamp("2021-03-05") + pd.to_timedelta(
    np.random.default_rng(0).integers(10**6, size=400), "min"
)


def frame(column):
    return pd.DataFrame({"column": column})


def values_of(texts):
    return read_table(frame(texts)).numbers(0).values


def german(text):
    return text.translate(str.maketrans(",.", ".,"))


@pytest.mark.parametrize(
    "spell",
    [
        "${:,.2f}".format,
        "{:,.2f}".format,
        "{:.2f}%".format,
        "{:.2f} kg".format,
        "{:+.2f}m²".format,
        "USD {:,.2f}".format,
        lambda x: german(f"{x:,.2f} €"),
        lambda x: german(f"{x:.2f}"),
        lambda x: f"{x:,.2f}".replace(",", "\u202f"),
        lambda x: f"CHF {x:,.2f}".replace(",", "'"),
        lambda x: f"(£{-x:,.2f})" if x < 0 else f"£{x:,.2f} ",
        lambda x: f"$ ({-x:,.2f})" if x < 0 else f"$ {x:,.2f}",
        lambda x: f"−${-x:.2f}" if x < 0 else f"${x:.2f}",
        lambda x: f"{-x:.2f}-" if x < 0 else f"{x:.2f}",
    ],
)
def test_amounts_are_read_exactly(spell):
    assert_array_equal(values_of(list(map(spell, AMOUNTS))), AMOUNTS)


@pytest.mark.parametrize("spell", ["{:,}".format, lambda x: german(f"{x:,}")])
def test_a_value_with_no_mark_shows_that_the_others_mark_thousands(spell):
    whole = range(500, 9000, 50)
    assert_array_equal(values_of(list(map(spell, whole))), whole)


def test_a_comma_with_two_readings_is_refused_unless_it_is_in_money():
    whole = range(1001, 9000, 50)
    with pytest.raises(ValueError, match=r"'column'.*'1,001'.*thousands or decimals"):
        values_of([f"{x:,}" for x in whole])
    assert_array_equal(values_of([f"${x:,}" for x in whole]), whole)


@pytest.mark.parametrize(
    "form", ["A{}", "SKU-{}", "user_{}", "North {}", "10.0.0.{}", "#{}"]
)
def test_codes_stay_levels_even_if_the_target_follows_their_digits(form):
    codes = np.random.default_rng(0).integers(200, size=600)
    model = GBDTRegressor(n_estimators=2).fit(frame(list(map(form.format, codes))), codes)
    assert model._features.encoder.is_categorical[0]


def test_digits_are_numbers_only_if_the_target_follows_them():
    rng = np.random.default_rng(0)
    codes, effects = rng.integers(300, size=1500), rng.normal(size=300)
    for y, kind in (effects[codes], "category"), (abs(codes - 150) / 50, "number"):
        model = GBDTRegressor(n_estimators=5).fit(
            frame(codes.astype(str)), y + rng.normal(size=1500)
        )
        assert explain.report(model).columns["column"].type == kind


@for_every_family
def test_a_reading_is_stored_and_applied_to_one_later_row(family):
    X = frame([german(f"{x:,.2f} €") for x in AMOUNTS])
    model = pickle.loads(pickle.dumps(regressor(family).fit(X, AMOUNTS)))
    assert model.predict(frame(["1.200"])) == model.predict(frame([1200]))
    with pytest.raises(ValueError, match=r"'column'.*'\$5'.*'€'"):
        model.predict(frame(["$5"]))


@pytest.mark.parametrize(
    "form",
    [
        "%d/%m/%Y %H:%M",
        "%m/%d/%Y %I:%M %p",
        "%d.%m.%Y, %H:%M:%S",
        "%d/%m/%y %H:%M",
        "%Y/%m/%d %H:%M",
        "%d-%b-%y %H:%M",
        "%B %d, %Y at %I:%M%p",
        "%a, %d %b %Y %H:%M:%S GMT",
        "%Y%m%d %H:%M:%S.%f",
    ],
)
def test_dates_are_read_exactly(form):
    assert_array_equal(values_of(MOMENTS.strftime(form)), values_of(MOMENTS))


def test_dates_with_two_readings_or_both_orders_are_refused():
    early = MOMENTS[MOMENTS.day <= 12].strftime("%d/%m/%Y")
    with pytest.raises(ValueError, match=r"'column'.*day first.*month first.*to_datetime"):
        values_of(early)
    mixed = np.where(np.arange(400) % 2, *map(MOMENTS.strftime, ("%d/%m/%Y", "%m/%d/%Y")))
    with pytest.raises(ValueError, match="'column' mixes dates"):
        values_of(mixed)


@for_every_family
def test_later_batches_settle_what_the_first_cannot(family):
    days = pd.date_range("2023-01-01", periods=400)
    X = pd.DataFrame({"day": days, "late": np.where(days.month > 1, AMOUNTS, np.nan)})
    spelt = X.assign(
        day=days.strftime("%d/%m/%Y"), late=X["late"].map("${:.2f}".format, "ignore")
    )
    y = days.day_of_year + X["late"].fillna(0) / 30
    spans = slice(10), slice(10, 200), slice(200, None)
    clean, model = (
        regressor(family).fit_batches([(table[span], y[span]) for span in spans])
        for table in (X, spelt)
    )
    assert_array_equal(model.predict(spelt), clean.predict(X))
    with pytest.raises(ValueError, match="'day' has two readings"):
        regressor(family).fit_batches([(spelt[:6], y[:6]), (spelt[6:12], y[6:12])])


@for_every_family
@pytest.mark.parametrize("as_objects", [False, True])
def test_each_row_has_its_own_local_hour(family, as_objects):
    zones = [dt.timezone(dt.timedelta(hours=hours)) for hours in (-5, 1, 9)]
    local = [m.to_pydatetime().replace(tzinfo=zones[i % 3]) for i, m in enumerate(MOMENTS)]
    X, y = frame(local if as_objects else list(map(str, local))), 1.0 * (MOMENTS.hour < 12)
    model = regressor(family).fit(X, y)
    assert model.score(X, y) > 0.8
    assert_array_equal(model.predict(X), model.predict(frame(MOMENTS)))


@for_every_family
@pytest.mark.parametrize("as_text", [False, True])
def test_a_time_without_its_zone_is_on_the_fitted_clock(family, as_text):
    moments = pd.date_range("2023-03-01", periods=900, freq="97min", tz="Europe/Oslo")
    model = regressor(family).fit(frame(moments), 1.0 * (moments.hour < 8))
    naive = moments.tz_localize(None)
    found = model.predict(frame(naive.astype(str) if as_text else naive))
    assert_array_equal(found, model.predict(frame(moments)))


@pytest.mark.parametrize("family", ["FTRL", "Rprop"])
@pytest.mark.parametrize("share", [0.05, 0.8])
def test_an_end_of_time_does_not_ruin_the_scale(family, share):
    is_open = np.arange(400) < share * 400
    X = frame(np.where(is_open, "9999-12-31", MOMENTS.strftime("%Y-%m-%d")))
    y = np.where(is_open, 100, (MOMENTS - MOMENTS.min()).days)
    assert regressor(family).fit(X, y).score(X, y) > 0.95


@for_every_family
def test_case_and_spaces_matter_only_where_the_fit_had_both(family):
    X, y = frame(["Oslo", "us", "US", "Lima"] * 30), [1.0, 2, 3, 4] * 30
    model = regressor(family).fit(X, y)
    found = model.predict(frame([" OSLO ", "lima", "Us"]))
    assert_array_equal(found, model.predict(frame(["Oslo", "Lima", "never seen"])))


@for_every_family
def test_onnx_serves_what_was_read_from_text(family):
    runtime = pytest.importorskip("onnxruntime")
    X = pd.DataFrame(
        {
            "price": [f"${x:,.2f}" for x in AMOUNTS],
            "day": np.where(AMOUNTS > 2000, "31/12/9999", MOMENTS.strftime("%d/%m/%Y")),
            "city": np.where(MOMENTS.hour < 12, "Oslo", "Lima"),
        }
    )
    model = regressor(family).fit(X, AMOUNTS / 1000 + MOMENTS.year + (MOMENTS.hour < 12))
    graph = export.to_onnx(model, X)
    inputs = export.onnx_inputs(graph, X.assign(city=X["city"].str.upper()))
    (found,) = runtime.InferenceSession(graph.SerializeToString()).run(None, inputs)
    assert_allclose(found[:, 0], model.predict(X), rtol=1e-6)


@for_every_family
@pytest.mark.parametrize("form", ["{} box number{}", "{}.sales{}@example.com"])
def test_words_are_read_in_strings_that_repeat_or_have_no_spaces(family, form):
    y = np.arange(400) % 2
    X = frame([form.format(("glass", "steel")[label], i) for i, label in enumerate(y)])
    model = regressor(family).fit(pd.concat(3 * [X[:300]]), np.tile(y[:300], 3))
    assert model.score(X[300:], y[300:]) > 0.6
    assert explain.report(model).columns["column"].type == "text"


def test_names_whose_words_say_nothing_keep_their_own_effects():
    rng = np.random.default_rng(0)
    codes, effects = rng.integers(200, size=2000), rng.normal(size=200)
    X = frame([f"First{code % 20} Last{code // 20}" for code in codes])
    model = GBDTRegressor(n_estimators=60).fit(X, effects[codes])
    assert explain.report(model).columns["column"].type == "category"
    assert model.score(X, effects[codes]) > 0.7


def test_arrow_extension_types_equal_their_pandas_forms():
    X = pd.DataFrame(
        {
            "shop": [uuid.UUID(int=i % 5) for i in range(60)],
            "month": pd.period_range("2020-01", periods=3, freq="M").repeat(20),
            "band": pd.interval_range(0, 4).take(np.arange(60) % 4),
        }
    )
    table = pa.table(X[["month", "band"]]).add_column(
        0, "shop", pa.array([one.bytes for one in X["shop"]], pa.uuid())
    )
    model = FTRLRegressor().fit(X, np.arange(60) % 5 + np.arange(60) // 20)
    assert_array_equal(model.predict(table), model.predict(X))
