"""Every container and dtype is read by value."""

import datetime as dt
import uuid
from decimal import Decimal

import numpy as np
import pytest
import scipy.sparse as sp
from numpy.testing import assert_array_equal

from sklearn_ftrl._features.read.columns import Categories, Kind
from sklearn_ftrl._features.reading import needs_encoding, numeric_matrix
from tests.features.support import read_table

pd = pytest.importorskip("pandas")
pl = pytest.importorskip("polars")
pa = pytest.importorskip("pyarrow")


def frame_of(column):
    if isinstance(column, pl.Series):
        return pl.DataFrame({"c": column})
    if isinstance(column, pa.Array | pa.ChunkedArray):
        return pa.table({"c": column})
    return pd.DataFrame({"c": column})


def read_one(column, marks="from_dtype"):
    return read_table(frame_of(column), marks).columns[0]


def label(column):
    dtype = column.type if hasattr(column, "type") else column.dtype
    return f"{type(column).__module__.split('.')[0]}-{dtype}"


WORDS = ["é", None, "", "b", "é"]
TEXT_COLUMNS = [
    *(pd.Series(WORDS, dtype=d) for d in (object, "string[python]", "string[pyarrow]")),
    pd.Series(WORDS),
    pd.Series(WORDS, dtype=pd.ArrowDtype(pa.string())),
    *(pd.Series(["é", n, "", "b", "é"], dtype=object) for n in (np.nan, pd.NA, pd.NaT)),
    pd.Series(pd.Categorical(WORDS, categories=["unused", "é", "b", ""])),
    pd.Series(pd.Categorical(WORDS, categories=["é", "", "b"], ordered=True)),
    *(pl.Series(WORDS, dtype=d) for d in (pl.String, pl.Categorical, pl.Object)),
    pl.Series(WORDS, dtype=pl.Enum(["x", "é", "b", ""])),
    *(pa.array(WORDS, t) for t in (pa.string(), pa.large_string(), pa.string_view())),
    *(pa.array(WORDS).cast(t) for t in (pa.binary(), pa.binary_view())),
    pa.array(["x", *WORDS])[1:],
    pa.chunked_array([WORDS[:2], [], WORDS[2:]], pa.string()),
    pa.chunked_array([pa.array(w).dictionary_encode() for w in (WORDS[:2], WORDS[2:])]),
    pa.DictionaryArray.from_arrays([0, 1, 2, 3, 4], WORDS),
    pa.table(pl.DataFrame({"c": pl.Series(WORDS, dtype=pl.Categorical)}))["c"],
]


@pytest.mark.parametrize("column", TEXT_COLUMNS, ids=label)
def test_text_has_the_same_codes_in_every_library_and_dtype(column):
    read = read_one(column)
    assert needs_encoding(frame_of(column), "from_dtype")
    assert (read.levels, read.kind) == (("", "b", "é"), Kind.TEXT)
    assert read.codes.dtype == np.int32
    assert_array_equal(read.codes, [2, -1, 0, 1, 2])


FLAGS = [1, None, 0]
DECIMALS = [Decimal(1), None, Decimal(0)]
NUMBER_COLUMNS = [
    *(pd.Series(FLAGS, dtype=d) for d in (float, object, "Int8", "UInt64", "Float32")),
    *(
        pd.Series([True, None, False], dtype=d)
        for d in (object, "boolean", "bool[pyarrow]")
    ),
    pd.Series(FLAGS, dtype="int64[pyarrow]"),
    pd.Series([1, np.nan, 0], dtype="Sparse[float]"),
    pd.Series([Decimal(1), Decimal("NaN"), 0.0]),
    *(pl.Series(FLAGS).cast(d) for d in (pl.Int16, pl.Int128, pl.Float32, pl.Boolean)),
    pl.Series([1.0, np.nan, -0.0]),
    pl.Series(DECIMALS),
    *(pa.array(FLAGS).cast(t) for t in (pa.uint8(), pa.float64(), pa.bool_())),
    pa.array(DECIMALS),
]


@pytest.mark.parametrize("column", NUMBER_COLUMNS, ids=label)
def test_numbers_agree_in_every_library_and_dtype(column):
    assert_array_equal(read_one(column).values, [1, np.nan, 0])
    matrix = numeric_matrix(frame_of(column))
    assert matrix.dtype == np.float32
    assert_array_equal(matrix, [[1], [np.nan], [0]])
    marked = read_one(column, ["c"])
    assert marked.levels == (0, 1)
    assert_array_equal(marked.codes, [1, -1, 0])


@pytest.mark.parametrize("build", [pd.Series, pl.Series, pa.array])
def test_decimals_are_rounded_correctly(build):
    digits = np.random.default_rng(0).integers(10**17, size=200)
    decimals = [Decimal(int(number)).scaleb(-7) for number in digits]
    assert_array_equal(read_one(build(decimals)).values, [float(d) for d in decimals])


@pytest.mark.parametrize(
    "build", [lambda v: pd.Series(v, dtype="Int64"), pl.Series, pa.array]
)
def test_large_ids_stay_apart_beside_a_null(build):
    assert read_one(build([2**60 + 1, None, 2**60]), [0]).levels == (2**60, 2**60 + 1)


MOMENTS = [dt.datetime(2024, 3, 1, 12, 0, 0, 123000), None, dt.datetime(1960, 1, 1)]
AWARE = pd.Series(MOMENTS).dt.tz_localize("UTC").dt.tz_convert("Asia/Tokyo")
TOKYO = dt.timezone(dt.timedelta(hours=9))
MOMENT_COLUMNS = [
    *(pd.Series(MOMENTS, dtype=f"datetime64[{unit}]") for unit in ("ms", "us", "ns")),
    pd.Series(MOMENTS, dtype=object),
    pd.Series(
        [m and (m + TOKYO.utcoffset(m)).replace(tzinfo=TOKYO) for m in MOMENTS], dtype="O"
    ),
    pd.Series(MOMENTS, dtype="timestamp[us][pyarrow]"),
    AWARE,
    AWARE.astype(object),
    pl.from_pandas(AWARE),
    pa.array(AWARE),
    *(pl.Series(MOMENTS).dt.cast_time_unit(unit) for unit in ("ms", "ns")),
    *(pa.array(MOMENTS, pa.timestamp(unit)) for unit in ("ms", "ns")),
]


@pytest.mark.parametrize("column", MOMENT_COLUMNS, ids=label)
def test_datetimes_agree_across_units_and_zones(column):
    read = read_one(column)
    assert read.kind == Kind.DATETIMES
    assert_array_equal(read.values, [1709294400.123, np.nan, -315619200])
    assert read_one(column, [0]).levels == (-315619200, 1709294400.123)


@pytest.mark.parametrize("build", [pd.Series, pl.Series, pa.array])
@pytest.mark.parametrize(
    ("value", "seconds", "kind"),
    [
        (dt.date(1970, 1, 3), 172800, Kind.DATETIMES),
        (dt.timedelta(seconds=-1.5), -1.5, Kind.DURATIONS),
        (dt.time(1, 0, 30), 3630, Kind.DURATIONS),
    ],
)
def test_dates_durations_and_times_are_seconds(build, value, seconds, kind):
    read = read_one(build([value, None]))
    assert read.kind == kind
    assert_array_equal(read.values, [seconds, np.nan])


@pytest.mark.parametrize(
    ("column", "levels"),
    [
        (pd.Series([7, "7", 7.0, 2.5, "a"]), (2.5, 7, "7", "a")),
        (pd.Series([3, -1, 3], dtype="category"), (-1, 3)),
        (pa.array([3, -1, 3]).dictionary_encode(), (-1, 3)),
        (pd.Series(pd.cut([1, 5], [0, 2, 9])), ("(0, 2]", "(2, 9]")),
        (
            pd.Series(pd.period_range("2020-01", periods=2, freq="Q")),
            ("2020Q1", "2020Q2"),
        ),
        (pd.Series([uuid.UUID(int=0)]), (str(uuid.UUID(int=0)),)),
        (pd.Series(["a\0b", "a\0c", "a"], dtype=object), ("a", "a\0b", "a\0c")),
        (pd.Series([np.str_("a"), "a"], dtype=object), ("a",)),
    ],
)
def test_levels_are_plain_values_in_order(column, levels):
    read = read_one(column)
    assert read.levels == levels
    assert list(map(type, read.levels)) == list(map(type, levels))


@pytest.mark.parametrize(
    "column",
    [
        pd.Series([[1], 2]),
        pd.Series([{"a": 1}, [1]]),
        pd.Series([1j, 2j]),
        pd.Series([object(), "a"]),
        pd.Series([dt.date(2020, 1, 1), 5]),
        pd.Series([10**400, 1], dtype=object),
        pl.Series([[[1]], [[2]]]),
        pa.array([[{"a": 1}]]),
    ],
    ids=label,
)
def test_an_unusable_column_is_named(column):
    with pytest.raises(ValueError, match="Column 'c' "):
        read_one(column)


FRAME = pd.DataFrame({"a,[b]": [1, 2], 'c"': [0.5, 1], "d": ["x", "y"]})


@pytest.mark.parametrize("marks", [[0], ["a,[b]"], [True, False, False], np.array([0, 2])])
def test_marks_add_to_the_columns_that_are_categorical_by_dtype(marks):
    table = read_table(FRAME, marks)
    assert table.names == ("a,[b]", 'c"', "d")
    assert_array_equal(table.schema.is_categorical, [True, False, True])


@pytest.mark.parametrize(
    "marks", ["d", 1, [3], [-1], [0.5], ["e"], [True], [0, "d"], [[0]]]
)
def test_bad_marks_are_refused(marks):
    with pytest.raises(ValueError, match="categorical_features"):
        read_table(FRAME, marks)


def test_none_means_that_no_column_is_categorical():
    assert_array_equal(read_one(pd.Series([5, 3], dtype="category"), None).values, [5, 3])
    with pytest.raises(ValueError, match="Column 'd' holds text"):
        read_table(FRAME, None)


def test_plain_numbers_need_no_encoding():
    X = np.eye(2)
    for plain in (X, X.tolist(), sp.csr_array(X), pd.DataFrame(X), pl.DataFrame(X)):
        for marks in ("from_dtype", None, [], [False, False]):
            assert not needs_encoding(plain, marks)
        assert needs_encoding(plain, [1])
        with pytest.raises(ValueError, match="mask of 1 flags"):
            needs_encoding(plain, [False])


@pytest.mark.parametrize("build", [list, np.array, lambda rows: np.array(rows, object)])
def test_arrays_hold_numbers_beside_marked_text(build):
    X = build([["b", 1.5], ["a", 2]])
    words, numbers = read_table(X, [0]).columns.values()
    assert isinstance(words, Categories)
    assert words.levels == ("a", "b")
    assert_array_equal(numbers.values, [1.5, 2])
    with pytest.raises(ValueError, match="Column 0 holds text"):
        read_table(X, [1])


def test_masked_entries_are_missing():
    table = read_table(np.ma.masked_equal([[1, 9], [9, 2]], 9), [0])
    assert_array_equal(table.columns[0].codes, [0, -1])
    assert_array_equal(table.columns[1].values, [np.nan, 2])


@pytest.mark.parametrize("X", [FRAME[:0], FRAME[[]], np.ones(3), [[1], [1, 2]]])
def test_empty_and_misshapen_tables_are_refused(X):
    with pytest.raises(ValueError, match="shape"):
        read_table(X, [0])


@pytest.mark.parametrize("build", [pd.DataFrame, pl.DataFrame, pa.table, pa.record_batch])
def test_names_that_look_like_patterns_are_kept_as_written(build):
    table = read_table(build({"^a.*$": ["x", None], "*": [1, None]}))
    assert table.names == ("^a.*$", "*")
    assert_array_equal(table.columns[0].codes, [0, -1])
    assert_array_equal(table.columns[1].values, [1, np.nan])


def test_a_lazy_frame_must_be_collected():
    with pytest.raises(TypeError, match="Collect"):
        needs_encoding(pl.LazyFrame({"a": [1]}), None)


def test_numeric_matrix_keeps_every_digit_and_names_what_it_refuses():
    assert numeric_matrix(pd.DataFrame({0: [2**24 + 1], 1: [True]})).tolist() == [
        [2**24 + 1, 1]
    ]
    with pytest.raises(ValueError, match="Column 'd' holds text"):
        numeric_matrix(FRAME)
    with pytest.raises(ValueError, match="'c' held numbers in fit but now holds datetimes"):
        numeric_matrix(frame_of(AWARE))
