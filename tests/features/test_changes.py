"""Columns whose types, levels or names lie or change: the clean result, or a word about it."""

import datetime as dt
import pickle
import warnings
from contextlib import nullcontext
from decimal import Decimal
from functools import partial

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.ensemble import StackingRegressor
from sklearn.exceptions import DataConversionWarning
from sklearn.feature_selection import RFE

from sklearn_ftrl import FieldHasher
from tests.export.support import assert_serves_alike
from tests.features.support import (
    classifier,
    for_every_family,
    no_warnings,
    regressor,
)

pytestmark = no_warnings

RNG = np.random.default_rng(0)
SIZE, CODE, NOISE = (
    RNG.normal(50, 10, 1000).round(2),
    RNG.integers(7, 10, 1000),
    RNG.normal(size=1000),
)
Y = SIZE / 5 + 3 * (CODE == 8) + NOISE / 2


@for_every_family
@pytest.mark.parametrize("mark", ["?", "N/A", "", "pending"])
def test_numbers_as_text_with_a_stray_mark_give_the_clean_model(family, mark):
    is_stray = np.arange(1000) % 100 == 0
    clean = pd.DataFrame({"size": np.where(is_stray, np.nan, SIZE)})
    text = pd.DataFrame({"size": np.where(is_stray, mark, SIZE.astype(str))})
    model = regressor(family).fit(clean, Y)
    says_so = partial(
        pytest.warns, UserWarning, match=r"'size' holds text.*pending.*10 rows"
    )
    for fit in (lambda: model, lambda: regressor(family).fit(text, Y)):
        with says_so() if mark == "pending" else nullcontext():
            assert_array_equal(fit().predict(text), model.predict(clean))
    if mark == "pending":
        with says_so():
            regressor(family).fit_batches([(text, Y)])


LEVELS = {
    "mixed": lambda codes: pd.Series(
        [c if c < 9 else "none" for c in codes.tolist()], dtype=object
    ),
    "mixed as text": lambda codes: [str(c) if c < 9 else "none" for c in codes],
    "integers": pd.Categorical,
    "floats": lambda codes: codes * 1.0,
    "text": lambda codes: codes.astype(str),
    "floats as text": lambda codes: (codes * 1.0).astype(str),
    "padded": lambda codes: [f"{c:03}" for c in codes],
    "booleans": lambda codes: codes == 8,
    "booleans as text": lambda codes: (codes == 8).astype(str),
}


@for_every_family
@pytest.mark.parametrize(
    ("in_fit", "later"),
    [
        ("mixed", "mixed as text"),
        ("mixed as text", "mixed"),
        *(("integers", later) for later in ("floats", "text", "floats as text")),
        *(("text", later) for later in ("integers", "floats", "floats as text")),
        ("padded", "integers"),
        ("floats", "text"),
        ("booleans", "booleans as text"),
        ("booleans as text", "booleans"),
    ],
)
def test_a_value_is_the_same_in_any_type(family, in_fit, later):
    first, second = (
        pd.DataFrame({"size": SIZE, "code": LEVELS[form](CODE)}) for form in (in_fit, later)
    )
    model = regressor(family).fit(first, Y)
    assert_allclose(model.predict(second), model.predict(first), rtol=1e-12)
    # A line through numbers cannot single out the middle one.
    assert model.score(second, Y) > (0.6 if (family, in_fit) == ("FTRL", "floats") else 0.9)
    if not in_fit.startswith("mixed"):
        clean, mixed = (
            regressor(family).fit_batches([(first[:500], Y[:500]), (rest[500:], Y[500:])])
            for rest in (first, second)
        )
        assert_allclose(mixed.predict(second), clean.predict(first), rtol=1e-9)


@for_every_family
def test_levels_that_are_suddenly_all_unseen_are_named(family):
    X = pd.DataFrame({"size": SIZE, "city": np.array(["oslo", "lima", "bern"])[CODE - 7]})
    model = regressor(family).fit(X, Y)
    with pytest.warns(
        UserWarning, match="'city' has levels that fit never saw in 100%.*'bern city'"
    ):
        model.predict(X.assign(city=X["city"] + " city"))
    with pytest.warns(
        UserWarning, match="'city' held text such as 'bern'.*now holds numbers"
    ):
        model.predict(X[:1].assign(city=7))
    with pytest.raises(ValueError, match="'city' held text such as 'bern'"):
        model.predict(X.assign(city=CODE))
    model.predict(X.assign(city="one new city"))


@for_every_family
@pytest.mark.filterwarnings("error")
def test_later_periods_are_no_change_of_format_but_new_codes_are(family):
    def weeks(first):
        return pd.DataFrame(
            {"size": SIZE, "week": pd.Categorical(first + np.arange(len(Y)) % 6)}
        )

    model = regressor(family).fit(weeks(202401), Y + np.arange(len(Y)) % 6)
    model.predict(weeks(202407))
    with pytest.warns(UserWarning, match="'week' has levels that fit never saw in 100%"):
        model.predict(weeks(20240100))


@for_every_family
@pytest.mark.parametrize("names", [["a", "b"], ["b", "a"]])
@pytest.mark.parametrize("has_gaps", [False, True])
def test_an_unseen_level_goes_with_the_most_rows_however_levels_are_spelled(
    family, names, has_gaps
):
    is_rare = NOISE > 1.3
    X = pd.DataFrame({"kind": np.array(names, object)[is_rare * 1]})
    X = X.mask((SIZE > 70)[:, None] & has_gaps)
    model = regressor(family).fit(X, 10 * is_rare)
    assert -0.5 < model.predict(pd.DataFrame({"kind": ["new"]}))[0] < 2


@for_every_family
@pytest.mark.parametrize("sign", [1, -1])
def test_a_first_gap_goes_with_the_most_rows(family, sign):
    X, y = pd.DataFrame({"size": sign * SIZE, "noise": NOISE}), 10.0 * (SIZE < 36)
    model, gappy = regressor(family).fit(X, y), X.assign(size=np.nan)
    assert abs(model.predict(gappy)).mean() < 1.5
    assert_serves_alike(model, pd.concat([X, gappy]))


@pytest.mark.parametrize(
    "growth",
    [
        {"subsample": 0.7},
        {"grow_policy": "oblivious"},
        {"pruning": "post", "tree_complexity": 20.0},
    ],
)
def test_validation_rows_take_the_same_routes_as_new_ones(growth):
    X, gappy = np.c_[SIZE, CODE], np.c_[np.full(1000, np.nan), CODE]
    model = regressor("GBDT", n_estimators=5, early_stopping=False, **growth).fit(
        X, Y, X_val=gappy, y_val=Y
    )
    assert model.validation_score_[-1] == pytest.approx(
        -np.mean((model.predict(gappy) - Y) ** 2) / 2
    )
    assert not model._model.forest.missing_left[model._model.forest.left > 0].all()


def grades(codes):
    names = list(np.random.default_rng(0).permutation(40).astype(str))
    return pd.DataFrame({"grade": pd.Categorical.from_codes(codes, names, ordered=True)})


@for_every_family
def test_grades_that_training_never_saw_keep_their_place(family):
    codes = 2 * np.random.default_rng(1).integers(20, size=1000)
    model = regressor(family).fit(grades(codes), codes / 10 + NOISE / 3)
    assert model.score(grades(codes + 1), (codes + 1) / 10) > 0.9


@pytest.mark.parametrize("direction", [1, -1])
def test_grades_and_two_levels_take_a_monotonic_constraint(direction):
    codes, answer = np.arange(1000) % 40, np.where(NOISE > -1, "yes", "no").astype(object)
    answer[::50] = None
    y = direction * (
        codes / 10 + np.sin(codes) + (answer == "yes") * np.where(codes < 30, 2, -1)
    )
    model = regressor("GBDT", monotonic_cst=[direction] * 2).fit(
        grades(codes).assign(answer=answer), y
    )
    grid = direction * np.array(
        [model.predict(grades(np.arange(40)).assign(answer=a)) for a in ("no", "yes")]
    )
    for steps in np.diff(grid, axis=0), np.diff(grid, axis=1):
        assert steps.min() >= 0 < steps.max()


@for_every_family
@pytest.mark.parametrize(
    "names", [[10, 20], [0, 1], ["a", 2], [("x", "a"), ("x", "b")], [0.5, 1.5]], ids=str
)
@pytest.mark.parametrize("codes", [CODE, CODE.astype(str)], ids=["numbers", "table"])
def test_names_of_any_type_are_remembered(family, names, codes):
    X = pd.DataFrame(dict(zip(names, [SIZE, codes], strict=True)))
    model = pickle.loads(pickle.dumps(regressor(family).fit(X[:100], Y[:100])))
    with pytest.raises(ValueError, match=r"same order|holds"):
        model.predict(X.iloc[:, ::-1])
    with pytest.raises(ValueError, match="names unseen at fit time"):
        model.predict(X.set_axis([5, 6], axis=1))


@pytest.mark.parametrize(
    "marks",
    [{"categorical_features": [1]}, {"monotonic_cst": {1: 1}}, {"interaction_cst": [[1]]}],
)
def test_a_position_that_is_another_columns_name_is_ambiguous(marks):
    model = regressor("GBDT", n_estimators=1, **marks)
    with pytest.raises(ValueError, match=f"1 in {next(iter(marks))} is ambiguous"):
        model.fit(pd.DataFrame({1: CODE, 2: CODE}), Y)
    model.fit(pd.DataFrame({0: CODE, 1: CODE}), Y)


def test_a_mark_that_has_slipped_onto_measurements_is_named():
    selector = RFE(
        regressor("GBDT", n_estimators=5, categorical_features=[0]), n_features_to_select=1
    )
    with pytest.warns(
        UserWarning, match="Column 0 is marked as categorical.*fractional values"
    ):
        selector.fit(np.c_[np.ones(1000), SIZE, CODE], Y)


@for_every_family
def test_text_in_an_array_of_objects_is_found(family):
    stack = StackingRegressor(
        [("a", regressor("FTRL"))], regressor(family), passthrough=True, cv=2
    )
    with pytest.raises(ValueError, match="text in column 2"):
        stack.fit(pd.DataFrame({"size": SIZE, "code": np.where(CODE == 8, "a", "b")}), Y)


@pytest.mark.parametrize(
    "form", [pd.DataFrame, lambda columns: pd.DataFrame(columns).to_dict("records")]
)
def test_a_hasher_that_keeps_types_apart_names_ids_that_have_changed_type(form):
    numbers, text = form({"id": CODE}), form({"id": CODE.astype(str)})
    for first, second in (numbers, text), (text, numbers):
        hasher = FieldHasher(ids_as_text=False).fit(first)
        hasher.transform(first)
        with pytest.warns(
            UserWarning, match="'id' held .* in fit but now holds.*Convert it back"
        ):
            hasher.transform(second)


DAYS = [dt.date(2024, 1, 1), dt.date(2024, 1, 2)]


@for_every_family
@pytest.mark.parametrize(
    ("labels", "build"),
    [
        *(
            ([3, 2**60 + 1], partial(pd.Series, dtype=d))
            for d in ("Int64", "UInt64", "int64[pyarrow]", "category", object)
        ),
        *(
            ([False, True], partial(pd.Series, dtype=d))
            for d in ("boolean", "bool[pyarrow]", object)
        ),
        *((["a", "b"], partial(pd.Series, dtype=d)) for d in ("string", "string[pyarrow]")),
        ([3, 4], lambda y: pd.DataFrame({"y": y}, dtype="Int8")),
        ([3, 4], partial(pd.array, dtype="Int8")),
        *(([False, True], build) for build in (pl.Series, pa.array)),
        (DAYS, pd.Series),
        ([Decimal(1), Decimal(2)], pd.Series),
    ],
)
def test_labels_come_back_in_their_own_type(family, labels, build):
    warnings.simplefilter("ignore", DataConversionWarning)
    codes = np.arange(60) % 2
    y = [labels[code] for code in codes]
    predicted = (
        classifier(family).fit(codes[:, None], build(y)).predict(codes[:, None]).tolist()
    )
    assert (predicted, type(predicted[0])) == (y, type(y[0]))
    if build is not pd.Series or labels is DAYS:
        with pytest.raises(ValueError, match=r"missing|masked|NaN"):
            classifier(family).fit(codes[:, None], build([None, *y[1:]]))
