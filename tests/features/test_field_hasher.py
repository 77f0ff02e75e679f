"""FieldHasher follows its specification, whatever holds the values."""

import datetime as dt
import subprocess
import sys
from decimal import Decimal

import numpy as np
import pytest
import scipy.sparse as sp
from sklearn.utils.estimator_checks import (
    check_dataframe_column_names_consistency,
    parametrize_with_checks,
)

from sklearn_ftrl import FieldHasher
from tests.features.hashing_reference import assert_hashes, hash_record
from tests.features.test_frames import (
    MOMENT_COLUMNS,
    NUMBER_COLUMNS,
    TEXT_COLUMNS,
    WORDS,
    frame_of,
    label,
    pa,
    pd,
    pl,
)

CONTAINERS = {
    "dicts": list,
    "pandas": pd.DataFrame,
    "objects": lambda records: pd.DataFrame(records, dtype=object),
    "pandas_arrow": lambda r: pa.Table.from_pylist(r).to_pandas(types_mapper=pd.ArrowDtype),
    "polars": pl.DataFrame,
    "pyarrow": pa.Table.from_pylist,
    "pyarrow_views": lambda records: pa.table(pl.DataFrame(records)),
}


def check(X, records, **parameters):
    assert_hashes(FieldHasher(**parameters).fit_transform(X), records, **parameters)


def log(n_rows=60):
    rng = np.random.default_rng(0)

    def maybe(value):
        return None if rng.random() < 0.2 else value

    return [
        {
            "site": maybe("sité"[: rng.integers(5)] * int(rng.integers(6))),
            "count": maybe(int(rng.integers(-3, 40))),
            "price": maybe(int(rng.integers(-9, 99)) / 4),
            "tags": maybe([maybe(f"t{t}") for t in rng.integers(5, size=rng.integers(4))]),
            "ids": maybe(rng.integers(9, size=rng.integers(3)).tolist()),
        }
        for _ in range(n_rows)
    ]


@parametrize_with_checks([FieldHasher()])
def test_estimator_checks(estimator, check):
    check(estimator)


def test_column_names_are_checked_as_in_scikit_learn():
    check_dataframe_column_names_consistency("FieldHasher", FieldHasher())


def test_the_hash_never_changes():
    record = {"site": "example.org", "count": 7, "price": 2.5, "gap": None}
    parameters = {"crosses": [("site", "price")], "missing": "token"}
    expected = [46501, 226636, 287941, 326259, 423422, 731560]
    apart = FieldHasher(ids_as_text=False, **parameters)
    assert apart.transform([record]).indices.tolist() == expected
    record |= {"title": "two words", "at": dt.datetime(2024, 3, 1, 12)}
    expected = [46501, 62417, 114442, 182716, 226636, 264052, 287941]
    expected += [326259, 489550, 562279, 731560, 854554, 980839]
    assert sorted(hash_record(record, **parameters)) == expected
    assert FieldHasher(**parameters).transform([record]).indices.tolist() == expected


@pytest.mark.parametrize("build", CONTAINERS.values(), ids=CONTAINERS)
@pytest.mark.parametrize("numbers", ["auto", "buckets", "raw"])
@pytest.mark.parametrize("missing", ["skip", "token"])
def test_every_container_matches_the_reference(build, numbers, missing):
    crosses = [("site", "count"), ("tags", "price", "ids"), ("price", "count")]
    check(build(log()), log(), numbers=numbers, missing=missing, crosses=crosses)
    check(build(log()), log(), numbers=numbers, categorical_features=["price", "ids"])


@pytest.mark.parametrize("build", CONTAINERS.values(), ids=CONTAINERS)
def test_a_row_is_hashed_alike_in_any_batch(build):
    records = log(20)
    whole = build(records)
    for row, record in enumerate(records):
        check(build([record]), [record], missing="token", crosses=[("tags", "ids")])
        check(whole[row : row + 2], records[row : row + 2])


@pytest.mark.parametrize("n_features", [1, 50, 2**31 - 1])
def test_rows_of_any_length_are_sorted_and_collisions_add_up(simd_level, n_features):
    lengths = [*range(70), 255, 256, 257, 1000, 0]
    records = [{f"k{i}": i % 5 - 2 for i in range(length)} for length in lengths]
    for numbers in ("raw", "buckets"):
        check(records, records, n_features=n_features, numbers=numbers)


def test_a_letter_or_a_space_is_seen_in_any_place():
    cells = [
        "00712345678901"[:at] + mark + "00712345678901"[at + 1 : length]
        for length in range(1, 15)
        for at in range(length)
        for mark in "5/:aé"
    ]
    records = [{"id": cell} for cell in cells]
    assert_hashes(FieldHasher().transform(records), records)
    phrases = [
        {"id": "abcdefghijkl"[:at] + " " + "mnopqrstuvwx"[at:]} for at in range(1, 12)
    ]
    assert (FieldHasher().transform(phrases).getnnz(axis=1) == 4).all()


def test_many_rows_cross_the_kernels_blocks():
    records = [{"a": str(i % 7)} for i in range(9000)]
    check(pl.DataFrame(records), records)


@pytest.mark.parametrize("build", CONTAINERS.values(), ids=CONTAINERS)
def test_strings_of_every_length_match_the_reference(build):
    records = [{"c": "abc\0efghijklmnopqrstuvwxyzé€😀"[-n:][:n]} for n in range(30)]
    check(build(records), records)


@pytest.mark.parametrize("column", TEXT_COLUMNS, ids=label)
def test_text_of_every_dtype_agrees(column):
    check(frame_of(column), [{"c": word} for word in WORDS], missing="token")


@pytest.mark.parametrize(
    "column",
    [
        *NUMBER_COLUMNS,
        pd.Series([1, None, 0], dtype="category"),
        pa.array([1, None, 0]).dictionary_encode(),
    ],
    ids=label,
)
def test_numbers_of_every_dtype_agree(column):
    check(frame_of(column), [{"c": 1}, {"c": None}, {"c": 0}], missing="token")


@pytest.mark.parametrize("column", MOMENT_COLUMNS, ids=label)
def test_datetimes_are_exact_seconds_with_their_hour_and_weekday(column):
    moments = dt.datetime(2024, 3, 1, 12, 0, 0, 123_000), None, dt.datetime(1960, 1, 1)
    assert_hashes(FieldHasher().transform(frame_of(column)), [{"c": at} for at in moments])


@pytest.mark.parametrize("marks", [[], ["c"]])
def test_extreme_numbers_match_the_reference(marks):
    integers = [2**60 + 1, 2**60, -(2**63), -1]
    floats = [2.0**63, 2.0**64, -(2.0**63), -1e300, 5e-324, np.inf, -np.inf, -0.0]
    for values in (integers, floats, [2**64 - 1], [*integers, *floats, 2**70, "7", None]):
        records = [{"c": value} for value in values]
        check(records, records, categorical_features=marks)
        check(pd.DataFrame(records), records, categorical_features=marks)


def test_python_values_of_other_types_agree_with_plain_ones():
    odd = [
        Decimal("2.5"),
        np.int8(7),
        True,
        b"a",
        np.str_("a"),
        {"x"},
        ("x",),
        np.array([1]),
    ]
    plain = [2.5, 7, 1, "a", "a", ["x"], ["x"], [1]]
    odd, plain = [*odd, dt.timedelta(minutes=1)], [*plain, 60]
    check([{"c": value} for value in odd], [{"c": value} for value in plain])


def test_text_that_is_not_unicode_is_hashed():
    matrix = FieldHasher().transform([{"c": v} for v in (b"\xff", "\udcff", "\ud800")])
    assert matrix.indices[0] == matrix.indices[1] != matrix.indices[2]


@pytest.mark.parametrize(
    "column",
    [
        pl.Series([["a", "b"], None], dtype=pl.Array(pl.String, 2)),
        pl.Series([["a", "b"], None], dtype=pl.List(pl.Categorical)),
        pa.array([["a", "b"], None], pa.list_(pa.string(), 2)),
        pa.chunked_array([[["a", "b"]], [None]], pa.large_list(pa.string())),
    ],
    ids=label,
)
def test_lists_of_every_dtype_agree(column):
    check(frame_of(column), [{"c": ["a", "b"]}, {"c": None}], missing="token")


def test_the_fields_of_an_array_are_named_by_position_or_as_fitted():
    rows = [["a", 1], ["b", 2.5]]
    records = [{"x0": first, "x1": second} for first, second in rows]
    for X in (rows, np.array(rows, object), pd.DataFrame(rows)):
        matrix = FieldHasher(crosses=[(1, 0)]).fit_transform(X)
        assert_hashes(matrix, records, crosses=[("x0", "x1")])
    check(np.ma.masked_equal([[1, 9]], 9), [{"x0": 1}])
    check(np.array([["a", "bc"]]), [{"x0": "a", "x1": "bc"}])

    frame = pd.DataFrame(rows, columns=["p", "q"])
    hasher = FieldHasher(categorical_features=[False, True]).fit(frame)
    named = frame.to_dict("records")
    for X in (rows, named):
        assert_hashes(hasher.transform(X), named, categorical_features=["q"])
    with pytest.raises(ValueError, match="'q' stands where 'p' stood"):
        hasher.transform(frame[["q", "p"]])


def test_absent_keys_add_nothing():
    for records in ([{}, {"a": "x"}, {"b": "y", "a": "x"}], [{}]):
        check(records, records, missing="token", crosses=[("a", "b"), ("a", "never")])


def test_columns_are_filled_evenly():
    counts = FieldHasher(n_features=1000, categorical_features=[0]).transform(
        np.arange(200_000)[:, None]
    )
    words = FieldHasher(n_features=1000).transform([[f"w{i}"] for i in range(200_000)])
    for matrix in (counts, words):
        assert np.bincount(matrix.indices).var() == pytest.approx(200, rel=0.2)


@pytest.mark.parametrize("build", CONTAINERS.values(), ids=CONTAINERS)
def test_column_sources_name_every_column_and_its_values(build):
    parameters = {"n_features": 500, "crosses": [("tags", "site")], "missing": "token"}
    hasher, X = FieldHasher(**parameters), build(log())
    sources = hasher.column_sources(X)
    assert list(sources) == np.unique(hasher.transform(X).indices).tolist()
    for column, found in sources.items():
        assert all(column in hash_record(source, **parameters) for source in found)
    (column,) = hash_record({"tags": "t1"}, n_features=500)
    assert sources[column].count({"tags": "t1"}) == 1


@pytest.mark.parametrize(
    "parameters",
    [
        {"n_features": 0},
        {"n_features": 2**31},
        {"numbers": "exact"},
        {"missing": None},
        {"crosses": ("site", "count")},
        {"crosses": [("site",)]},
        {"crosses": [("site", "typo")]},
        {"crosses": [(0, 9)]},
        {"categorical_features": "count"},
        {"categorical_features": ["typo"]},
    ],
    ids=str,
)
def test_bad_parameters_are_named(parameters):
    with pytest.raises(ValueError, match=next(iter(parameters))):
        FieldHasher(**parameters).fit(pd.DataFrame(log(2)))


@pytest.mark.parametrize(
    "value", [[["a"]], {"k": "v"}, 1j, object(), np.inf, 1e39, 10**400, Decimal(10**400)]
)
def test_an_unusable_value_names_its_field_and_changes_nothing(value):
    hasher = FieldHasher(numbers="raw").fit([["a", "b", "c"]])
    records = [{"fine": 1, "bad": value}]
    for X in (records, pd.DataFrame(records, dtype=object)):
        for method in (hasher.fit_transform, FieldHasher(numbers="raw").column_sources):
            with pytest.raises(ValueError, match="Column 'bad' "):
                method(X)
    assert hasher.n_features_in_ == 3


@pytest.mark.parametrize(
    ("X", "parameters", "message"),
    [
        (sp.eye(2), {}, "Sparse"),
        ([{"a": 1}, ["a"]], {}, "mixes dicts"),
        ([{1: 1}], {}, "must be strings"),
        (["a", "b"], {}, "2D"),
        ({"a": 1}, {}, "rows in a list"),
        (iter([{"a": 1}]), {}, "rows in a list"),
        ([{"a": 1}], {"crosses": [(0, 1)]}, "by name"),
        ([[1e30, 1e30]], {"crosses": [(0, 1)], "numbers": "raw"}, "overflows"),
    ],
)
def test_bad_input_is_refused(X, parameters, message):
    with pytest.raises((TypeError, ValueError), match=message):
        FieldHasher(**parameters).transform(X)


WITHOUT_PYARROW = """
import sys
sys.modules["pyarrow"] = None
import pandas, polars
from sklearn_ftrl import FieldHasher
from tests.features.support import read_table

columns = {"a": ["x", None], "b": [1, None], "c": [["y"], []]}
for frame in (pandas.DataFrame(columns), polars.DataFrame(columns)):
    print(FieldHasher().transform(frame).indices.tolist())
    assert read_table(frame[["a", "b"]]).columns[0].levels == ("x",)
"""


def test_pyarrow_is_not_needed():
    command = [sys.executable, "-c", WITHOUT_PYARROW]
    output = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    assert (
        output.splitlines() == [str(sorted(hash_record({"a": "x", "b": 1, "c": "y"})))] * 2
    )
