"""Free text: its tokens, when a column is text, and what the families learn from it."""

from itertools import pairwise

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal
from sklearn.metrics import roc_auc_score

from sklearn_ftrl._tables import tokens
from tests.export.support import assert_serves_alike
from tests.tables.support import (
    classifier,
    for_every_family,
    memos,
    no_warnings,
    regressor,
)

pytestmark = no_warnings

AWKWARD = [
    "", " ", "Refund, REFUND!", "café CAFE\u0301", "\u0301 a\u200bb", "退款 谢谢ok",
    "😀😀 x" + "y" * 200,
    "สวัสดี Привет ΟΔΟΣ", "w1\tw2\nw3\u3000w4",
]  # fmt: skip


def reference(text):
    """Return a text's tokens by the rules of doc/tables.md."""
    codes, words, is_open = tokens.character_codes(), [], False
    for point in map(ord, text):
        code = int(codes[point]) if point < len(codes) else tokens.WHOLE_WORD
        if code == tokens.WHOLE_WORD:
            words.append([point])
        elif code != tokens.SEPARATOR:
            words += [] if is_open else [[]]
            words[-1] += [code] * (code > 0)
        is_open = code > 0 or code == tokens.ACCENT
    factors = tokens.FACTORS.tolist()
    singles = [
        sum(c * factors[i % 64] for i, c in enumerate(word)) % tokens.PRIME
        for word in words
    ]
    return singles + [
        ((a + 1) * tokens.PAIR_FACTOR + b) % tokens.PRIME for a, b in pairwise(singles)
    ]


def test_the_kernel_matches_its_reference(simd_level):
    rng = np.random.default_rng(0)
    texts = AWKWARD + [
        "".join(map(chr, rng.integers(high, size=40)))
        for high in (128, 0x500, 0x110000)
        for _ in range(30)
    ]
    found = tokens.Tokens.of(texts)
    assert [part.tolist() for part in np.split(found.tokens, found.indptr[1:-1])] == list(
        map(reference, texts)
    )


def test_tokens_never_change_and_ignore_case_and_accents():
    assert reference("Café ΟΔΟΣ") == reference("cafe\u0301  οδός")
    assert reference("a 猫") == [828610013, 643423410, 1719625377]
    found = tokens.Tokens.of(["Don't 退款"])
    assert found.spell(found.tokens) == (
        "don",
        "'",
        "t",
        "退",
        "款",
        "don'",
        "'t",
        "t 退",
        "退款",
    )


@for_every_family
@pytest.mark.parametrize(
    ("words", "space"),
    [
        (("refund", "thanks"), " "),
        (("dégât", "réussi"), " "),
        (("возврат", "спасибо"), " "),
        (("退款", "谢谢"), ""),
    ],
    ids=["English", "French", "Russian", "Chinese"],
)
def test_a_word_in_each_distinct_memo_gives_the_label(family, words, space):
    X, y = memos(800, words, space)
    model = classifier(family).fit(X[:600], y[:600])
    assert roc_auc_score(y[600:], model.decision_function(X[600:])) > 0.99
    assert_serves_alike(model, pd.DataFrame({"memo": [*X["memo"][600:], *AWKWARD, None]}))
    assert_serves_alike(model, pd.DataFrame({"memo": [""]}))


def test_scores_do_not_learn_their_own_labels_by_heart():
    X, y = memos(2000)
    y = y ^ (np.random.default_rng(1).random(2000) < 0.3)
    model = classifier("GBDT", n_estimators="auto").fit(X[:1000], y[:1000])
    assert 0.2 < np.quantile(model.predict_proba(X[1000:]), 0.05) < 0.35


def test_ids_and_repeated_phrases_are_not_text_unless_listed():
    X, y = memos(400)
    X = X.assign(
        phrase=np.where(y, "paid in full", "sent back"), id=X["memo"].str.replace(" ", "-")
    )

    def columns_of_words(**parameters):
        names = (
            classifier("GBDT", n_estimators=1, **parameters)
            .fit(X, y)
            .get_feature_names_out()
        )
        return [name[6:-1] for name in names if name.startswith("score(")]

    assert columns_of_words() == ["memo"]
    assert (
        columns_of_words(text_features=None)
        == columns_of_words(categorical_features=[0])
        == []
    )
    assert columns_of_words(text_features=["phrase", "id"]) == ["phrase", "id"]


def test_text_that_tells_nothing_changes_no_tree():
    X, y = memos(600)
    numbers = pd.DataFrame({"size": np.random.default_rng(1).normal(size=600)})
    y = numbers["size"] + np.random.default_rng(2).normal(size=600)
    assert_array_equal(
        *(
            regressor("GBDT").fit(frame, y).predict(frame)
            for frame in (numbers, numbers.join(X))
        )
    )
