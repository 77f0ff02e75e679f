"""Ids that change type, words, weighted tokens and all pairs; dicts and frames hash alike."""

import datetime as dt
from decimal import Decimal
from itertools import combinations

import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

from sklearn_ftrl import FieldHasher, FTRLClassifier

pytestmark = pytest.mark.filterwarnings("error")


def hashed(X, **parameters):
    return FieldHasher(n_features=4096, **parameters).transform(X).toarray()


SCALARS = st.one_of(
    st.none(), st.booleans(), st.integers(-(2**65), 2**65), st.floats(-1e6, 1e6), st.just(np.nan),
    st.sampled_from(["007", "7.0", "", "-3", "a b", "é", b"7", "-03", "天气很好", "1 2"]),
    st.sampled_from(["2024-03-01", "2024-03-01T23:30+02:00", "2024-13-01", str(2**64)]),
    st.just(str(-(2**63))),
    st.sampled_from([Decimal(7), np.int8(3), dt.date(2024, 1, 2)]),
)  # fmt: skip
CELLS = (
    SCALARS
    | st.lists(SCALARS, max_size=3)
    | st.dictionaries(st.text(max_size=2), st.integers(-3, 3))
)


@settings(max_examples=150, derandomize=True, deadline=None)
@given(
    st.lists(st.fixed_dictionaries(dict.fromkeys("cab", CELLS)), min_size=1, max_size=4),
    st.fixed_dictionaries(
        {
            "numbers": st.sampled_from(["auto", "buckets"]),
            "missing": st.sampled_from(["skip", "token"]),
            "crosses": st.sampled_from([None, "pairs", [("a", "b", "c"), ("c", "a")]]),
            "ids_as_text": st.sampled_from(["auto", True, False]),
            "date_features": st.sampled_from(["auto", None]),
            "categorical_features": st.sampled_from([None, ["a"]]),
            "text_features": st.sampled_from(["auto", None, ["b"]]),
        }
    ),
)
def test_dicts_and_frames_hash_alike(rows, parameters):
    assert_array_equal(
        hashed(rows, **parameters), hashed(pd.DataFrame(rows, dtype=object), **parameters)
    )


@pytest.mark.parametrize(("ids_as_text", "n_entries"), [("auto", 2), (True, 1)])
def test_an_id_is_its_digits_however_it_was_read(ids_as_text, n_entries):
    ids, texts = [7, -12, 0, 2**63 - 1], ["7", "-12", "0", str(2**63 - 1)]
    expected = hashed([{"id": text} for text in texts], ids_as_text=ids_as_text)
    assert (expected.sum(axis=1) == n_entries).all()
    forms = [
        pd.DataFrame({"id": ids}),
        pd.DataFrame({"id": ids}, dtype="category"),
        pd.DataFrame({"id": ["007", "-12", "0.0", texts[3]]}),
        pl.DataFrame({"id": ["7.0", "-12", "000", texts[3]]}),
        [{"id": one} for one in (7.0, Decimal(-12), False, np.int64(ids[3]))],
    ]
    for X in forms:
        assert_array_equal(hashed(X, ids_as_text=ids_as_text), expected)
    others = [{"id": value} for value in ("7a", "07.5", ".0", 7.5)]
    assert_array_equal(
        hashed(others, ids_as_text=ids_as_text), hashed(others, ids_as_text=False)
    )
    FieldHasher(ids_as_text=ids_as_text).fit(forms[0]).transform(forms[2])
    with pytest.warns(UserWarning, match="hashed apart"):
        FieldHasher(ids_as_text=False).fit(forms[0]).transform(forms[2])


@pytest.mark.parametrize(("fitted", "later"), [(2.5, "2.5"), ("2.5", 2.5), (True, "True")])
def test_a_number_that_would_hash_apart_from_its_other_spelling_is_refused(fitted, later):
    rows = [{"price": fitted}] * 2
    model = FTRLClassifier(hasher=FieldHasher()).fit(rows, [0, 1])
    for ask in (FieldHasher().fit(rows).transform, model.predict, model.to_scorer()):
        ask([{"price": "unknown"}])
        with pytest.raises(ValueError, match="'price' held"):
            ask([{"price": later}])


def test_a_date_adds_its_hour_and_weekday_however_it_is_written():
    moments = pd.to_datetime(["2024-03-04 09:15", "2024-03-11 09:45", "2024-03-12 10:00"])
    first, week_later, other = expected = hashed(pd.DataFrame({"at": moments}))
    assert (first.sum(), first @ week_later, first @ other) == (3, 2, 0)
    in_tokyo = moments.tz_localize("UTC").tz_convert("Asia/Tokyo")
    for values in (in_tokyo, moments.astype(str), [one.isoformat() for one in in_tokyo]):
        assert_array_equal(hashed(pd.DataFrame({"at": values})), expected)
        assert_array_equal(hashed([{"at": value} for value in values]), expected)
    assert hashed(pd.DataFrame({"at": moments}), date_features=None).sum() == 3


def test_a_phrase_adds_its_words_but_is_crossed_whole():
    row = [{"city": "New York", "site": "news"}]
    assert hashed(row).sum() == 5 and hashed(row, crosses="pairs").sum() == 6
    assert hashed(row, text_features=None).sum() == 2
    assert hashed(row, categorical_features=["city"]).sum() == 2


def test_text_gives_its_words_and_their_pairs():
    short, long = hashed([{"t": "Très GOOD"}, {"t": "tres good film"}], text_features=["t"])
    assert (short.sum(), long.sum()) == (3, 5) and (short <= long).all()


def test_words_foretell_what_whole_sentences_cannot():
    X = pd.DataFrame(
        {"memo": [f"order {i} was very {'late' if i % 2 else 'quick'}" for i in range(200)]}
    )
    y = np.arange(200) % 2
    for hasher in (FieldHasher(), FieldHasher(text_features=["memo"])):
        assert (
            FTRLClassifier(hasher=hasher).fit(X[:100], y[:100]).score(X[100:], y[100:]) == 1
        )


def test_a_dict_weighs_its_keys_and_crosses_multiply():
    def alone(topic):
        return hashed([{"topics": topic, "site": "x"}], crosses="pairs") - hashed(
            [{"site": "x"}]
        )

    both = hashed([{"topics": {"golf": 0.5, "law": -2}, "site": "x"}], crosses="pairs")
    assert_allclose(both - hashed([{"site": "x"}]), 0.5 * alone("golf") - 2 * alone("law"))


def test_pairs_are_every_cross_of_two_fields():
    X = pd.DataFrame({"b": ["x", None], "c": [1, 2], "a": [["p", "q"], []]})
    assert_array_equal(
        hashed(X, crosses="pairs"), hashed(X, crosses=[*combinations("abc", 2)])
    )
