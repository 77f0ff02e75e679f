"""Exported trees read frames: categories, pairs, dates and missing values."""

import numpy as np
import pytest

from sklearn_ftrl import FTRLRegressor, GBDTClassifier, GBDTRegressor, LeafEncoder
from sklearn_ftrl.export import onnx_inputs, to_onnx
from tests.export.support import assert_outputs_match, assert_serves_alike, run

pd = pytest.importorskip("pandas")
pytestmark = pytest.mark.filterwarnings("error::UserWarning")


def shop(seed, n_levels, n_rows=900):
    """Return a frame with every kind of column and nulls in each, and a target."""
    rng = np.random.default_rng(seed)
    city, store, day = rng.integers(n_levels, size=(3, n_rows))
    size, price = rng.integers(3 + seed, size=n_rows), rng.normal(size=n_rows)
    frame = pd.DataFrame(
        {
            "city": [f"città {code}" * bool(code) for code in city],
            "price": price.astype(np.float32),
            "store": pd.Categorical(store * 7),
            "size": pd.Categorical.from_codes(size, list("SMLXY")),
            "day": pd.Timestamp("2024-01-01") + pd.to_timedelta(day, unit="D"),
            "is_new": pd.array(price > 1, dtype="boolean"),
            "order": [f"{seed}-{row}" for row in range(n_rows)],
        }
    )
    frame = frame.mask(rng.random(frame.shape) < [0.05] * 6 + [0])
    return frame, (city + store) % 2 * 3 + np.sin(city) + size + day / 5 + price


SEEN, Y = shop(0, 12)
NEW, _ = shop(1, 15)


@pytest.mark.parametrize(
    ("model", "y"),
    [
        (GBDTRegressor(), Y),
        (GBDTClassifier(), Y > 4),
        (GBDTClassifier(n_estimators=10), np.digitize(Y, [2, 4, 6])),
        (GBDTRegressor(n_estimators=20, zero_as_missing=True), Y),
        (GBDTRegressor(n_estimators=20, categorical_features=["day", "is_new"]), Y),
    ],
)
def test_models_on_categorical_frames_export(model, y):
    model.fit(SEEN, y)
    pairs = np.flatnonzero(np.diff(model._features.encoder.sources, axis=1))
    assert np.isin(model._model.forest.feature, pairs).any()
    assert_serves_alike(model, pd.concat([SEEN, NEW]).astype(NEW.dtypes))


def test_the_leaf_encoder_exports_on_frames():
    assert_serves_alike(LeafEncoder(GBDTRegressor(n_estimators=5)).fit(SEEN, Y), NEW)


@pytest.mark.parametrize("library", ["polars", "pyarrow"])
def test_other_frame_libraries_give_the_same_model(library):
    table = pytest.importorskip("pyarrow").Table.from_pandas(NEW.astype({"store": float}))
    rows = pytest.importorskip("polars").from_arrow(table) if library == "polars" else table
    assert_serves_alike(GBDTRegressor(n_estimators=10).fit(SEEN, Y), rows)


def test_inputs_can_be_written_by_hand_as_documented():
    model = GBDTRegressor(n_estimators=20).fit(SEEN, Y)
    inputs = {
        name: NEW[name].astype(object).fillna("<NA>").to_numpy()
        for name in ("city", "size", "order")
    }
    inputs |= {name: NEW[name].astype(float).to_numpy() for name in ("store", "is_new")}
    inputs["price"] = NEW["price"].to_numpy()
    inputs["day"] = (NEW["day"] - pd.Timestamp(0)).dt.total_seconds().to_numpy()
    outputs = run(to_onnx(model, SEEN), {name: a[:, None] for name, a in inputs.items()})
    assert_outputs_match(model, NEW, outputs, 1e-6)


@pytest.mark.parametrize(
    ("levels", "unseen", "dtype"),
    [
        ([20240101 + step for step in range(8)], [0, 20240101.5, 1e99], np.float64),
        ([1 + step * 1e-12 for step in range(6)] + [-np.inf, np.inf], [0.5, 2], np.float64),
        ([5], [4, 6], np.float64),
        ([2**62 + step for step in range(8)], [0, 2**62 + 9], np.int64),
        ([2**70 + step for step in range(8)], [0], object),
        ([1, 2.5, "a", "b", "", "nan"], ["c", 3], object),
    ],
)
def test_levels_are_matched_exactly(levels, unseen, dtype):
    seen = np.array([*levels, None] * 30, object)[:, None]
    y = np.arange(len(seen)) % (len(levels) + 1)
    model = GBDTRegressor(n_estimators=20, categorical_features=[0]).fit(seen, y)
    rows = np.array([*levels, None, *unseen], object)[:, None]
    (values,) = onnx_inputs(assert_serves_alike(model, rows), rows).values()
    assert values.dtype == dtype


@pytest.mark.parametrize("dtype", [np.float32, np.int32])
def test_a_matrix_with_category_codes_stays_one_input(dtype):
    X = np.random.default_rng(0).integers(12, size=(600, 3)).astype(dtype)
    model = GBDTRegressor(n_estimators=10, categorical_features=[0, 2])
    model.fit(X, X[:, 0] % 3 + X[:, 1] + X[:, 2] % 2)
    assert [put.name for put in assert_serves_alike(model, X + 2).graph.input] == ["X"]


def test_columns_may_bear_any_names():
    X = pd.DataFrame(np.random.default_rng(0).normal(size=(50, 3)))
    for names in (["prediction", "cast_0", "a b/c"], ["", "b", "c"], [0, 1, 2]):
        X.columns = names
        assert_serves_alike(FTRLRegressor().fit(X, X.iloc[:, 0]), X)


def test_a_column_of_nulls_exports():
    seen = SEEN.assign(city=None)
    assert_serves_alike(
        GBDTRegressor(n_estimators=3).fit(seen, Y), NEW[NEW["city"].notna()]
    )


def test_levels_that_a_string_cannot_tell_apart_are_refused():
    X = pd.DataFrame({"code": ["<NA>", "b", None] * 30})
    model = GBDTRegressor(n_estimators=5).fit(X, np.arange(90) % 3)
    with pytest.raises(ValueError, match=r"'code' has the level '<NA>'.*missing_text"):
        to_onnx(model, X)
    assert_serves_alike(model, X, missing_text="?")
    X = pd.DataFrame({"code": [1, "1", "b"] * 30})
    with pytest.raises(ValueError, match="'code' has a number and a string"):
        to_onnx(model.fit(X, np.arange(90) % 3), X)


def test_columns_in_another_order_are_refused():
    model = GBDTRegressor(n_estimators=2).fit(SEEN, Y)
    with pytest.raises(ValueError, match="same order"):
        to_onnx(model, SEEN.iloc[:, ::-1])
    with pytest.raises(ValueError, match="same order"):
        onnx_inputs(to_onnx(model, SEEN), SEEN.iloc[:, ::-1])


@pytest.mark.parametrize(
    "change",
    [
        {"store": "seven"},
        {"price": pd.Timestamp("2024-01-01")},
        {"day": pd.Timedelta(days=1)},
        {"day": "Monday"},
    ],
    ids=str,
)
def test_a_column_of_another_kind_is_refused_as_in_predict(change):
    model = GBDTRegressor(n_estimators=2).fit(SEEN, Y)
    onnx_model, (name,) = to_onnx(model, SEEN), change
    for serve in (model.predict, lambda rows: onnx_inputs(onnx_model, rows)):
        with pytest.raises(ValueError, match=f"Column '{name}'"):
            serve(SEEN.assign(**change))


def test_numbers_and_dates_as_text_are_served_as_in_predict():
    model, rows = (
        GBDTRegressor(n_estimators=2).fit(SEEN, Y),
        SEEN.assign(store="7", day="2024-01-01"),
    )
    onnx_model = to_onnx(model, SEEN)
    assert_outputs_match(model, rows, run(onnx_model, onnx_inputs(onnx_model, rows)), 1e-6)


@pytest.mark.parametrize("kind", [GBDTRegressor, FTRLRegressor])
@pytest.mark.parametrize("form", [pd.DataFrame, np.array])
def test_dates_are_refused_where_a_model_of_numbers_had_none(kind, form):
    X = pd.DataFrame({"a": Y, "b": -Y})
    onnx_model = to_onnx(kind().fit(X, Y), form(X))
    with pytest.raises(ValueError, match="'b' held numbers in fit but now holds datetimes"):
        onnx_inputs(onnx_model, X.assign(b=SEEN["day"]))


def test_seconds_for_dates_are_refused_and_columns_of_nulls_are_not():
    model = GBDTRegressor(n_estimators=5).fit(SEEN, Y)
    onnx_model = assert_serves_alike(
        model, SEEN.assign(day=np.nan, city=np.nan, price=None)
    )
    seconds = SEEN.assign(day=(SEEN["day"] - pd.Timestamp(0)).dt.total_seconds())
    with pytest.raises(
        ValueError, match="'day' held datetimes in fit but now holds numbers"
    ):
        onnx_inputs(onnx_model, seconds)
    del onnx_model.metadata_props[:]
    assert_outputs_match(
        model, SEEN, run(onnx_model, onnx_inputs(onnx_model, seconds)), 1e-6
    )


def test_one_input_for_a_matrix_still_knows_the_fitted_names():
    X = pd.DataFrame(np.random.default_rng(0).normal(size=(50, 3)), columns=list("abc"))
    model = FTRLRegressor().fit(X, X["a"])
    onnx_model = to_onnx(model, X.to_numpy())
    for rows in (X, X.to_numpy()):
        assert_outputs_match(
            model, X, run(onnx_model, onnx_inputs(onnx_model, rows)), 1e-12
        )
    with pytest.raises(ValueError, match="'c' stands where 'a' stood"):
        onnx_inputs(onnx_model, X.iloc[:, ::-1])


def test_crosses_ignore_the_sign_of_zero():
    rng = np.random.default_rng(0)
    X = np.c_[rng.uniform(1, 5, 600), rng.normal(size=600).round()]
    assert np.signbit(X[X == 0]).any()
    y = X[:, 0] / np.where(X[:, 1], X[:, 1], 0.5)
    model = GBDTRegressor(n_estimators=20, numeric_crosses=True).fit(X, y)
    assert (model._model.forest.feature >= 2).any()
    assert_serves_alike(model, X)


@pytest.mark.parametrize("kind", [GBDTRegressor, FTRLRegressor])
@pytest.mark.parametrize(
    "levels", [["a", "a\0", "a\0b", "\0", ""], [b"a", b"a\0", "é".encode(), b"\0", b""]]
)
def test_levels_with_a_nul_and_bytes_that_are_text_stay_apart(kind, levels):
    codes = np.arange(200) % 5
    X = pd.DataFrame({"shop": pd.Series([levels[code] for code in codes], dtype=object)})
    model = kind().fit(X, codes)
    assert len(np.unique(model.predict(X).round())) == 5
    assert_serves_alike(model, X)


def test_bytes_that_are_not_text_are_refused_by_column():
    binary, y = pd.DataFrame({"shop": [b"a", b"\xff"] * 50}), [0, 1] * 50
    with pytest.raises(ValueError, match=r"'shop'.*UTF-8.*hex"):
        to_onnx(GBDTRegressor(n_estimators=2).fit(binary, y), binary[:1])
    text = binary.map(bytes.hex)
    onnx_model = assert_serves_alike(GBDTRegressor(n_estimators=2).fit(text, y), text)
    with pytest.raises(ValueError, match=r"'shop'.*UTF-8"):
        onnx_inputs(onnx_model, binary)


@pytest.mark.parametrize(
    ("X", "value"),
    [(np.c_[Y, -Y], np.nan), (np.c_[Y, -Y], np.inf), (SEEN[["price", "city"]], -np.inf)],
)
def test_numbers_that_predict_refuses_are_not_served(X, value):
    model, rows = FTRLRegressor().fit(X, Y), X.copy()
    getattr(rows, "iloc", rows)[3, 0] = value
    with pytest.raises(ValueError, match=r"NaN|infinit"):
        model.predict(rows)
    with pytest.raises(ValueError, match=r"input '(X|price)' holds.*infinity"):
        onnx_inputs(to_onnx(model, X[:1]), rows)
