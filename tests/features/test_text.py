"""Free text: its tokens, when a column is text, and what the families learn from it."""

import tracemalloc
from itertools import pairwise

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal
from sklearn.metrics import roc_auc_score

from sklearn_ftrl._features.kinds import tokens
from sklearn_ftrl.explain import explanation
from sklearn_ftrl.export import onnx_inputs
from tests.export.support import assert_serves_alike, run
from tests.features.support import (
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
    "สวัสดี Привет ΟΔΟΣ", "w1\tw2\nw3\u3000w4", "\0", "w1\0refund\0", "\0thanks",
]  # fmt: skip


def reference(text):
    """Return a text's tokens by the rules of doc/reference/tables.md."""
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


def test_a_table_of_useless_text_and_ids_predicts_a_constant():
    X, _ = memos(300)
    X["id"] = [f"row{row}" for row in range(300)]
    model = classifier("GBDT").fit(X, np.random.default_rng(1).integers(2, size=300))
    assert np.ptp(model.decision_function(X)) == 0
    assert_serves_alike(model, X)


@for_every_family
def test_the_size_of_a_run_changes_no_model(family, monkeypatch):
    X, y = memos(300)
    expected = classifier(family).fit(X, y).decision_function(X)
    monkeypatch.setattr(tokens, "RUN_CHARACTERS", 500)
    assert_array_equal(classifier(family).fit(X, y).decision_function(X), expected)


def peak_bytes(function, *arguments):
    tracemalloc.start()
    try:
        function(*arguments)
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


@for_every_family
def test_the_tokens_of_all_rows_are_never_held_at_once(family):
    X, y = memos(300)
    model = classifier(family).fit(X, y)
    rows = pd.DataFrame({"memo": [text * 20 for text in X["memo"]] * 30})
    assert peak_bytes(model.predict, rows) < 5 * rows["memo"].str.len().sum()


@pytest.mark.parametrize("family", ["GBDT", "FTRL"])
def test_one_long_text_is_explained_without_room_for_it_in_every_row(family):
    pytest.importorskip("shap")
    X, y = memos(1000)
    model = classifier(family).fit(X, y)
    X.loc[0, "memo"] = "refund " * 5000
    assert peak_bytes(explanation, model, X) < 1000 * 35_000 / 4


@for_every_family
def test_onnx_splits_one_text_at_a_time(family):
    X, y = memos(300)
    model = classifier(family).fit(X, y)
    X.loc[0, "memo"] = "w1 refund " * 1000
    onnx_model = assert_serves_alike(model, X)
    # Outside a loop, this operator pads every row to the longest.
    assert "Tokenizer" not in {node.op_type for node in onnx_model.graph.node}
    no_rows = {"memo": onnx_inputs(onnx_model, X)["memo"][:0]}
    assert run(onnx_model, no_rows)[1].shape == (0, 2)


def test_one_long_unseen_level_takes_no_room_in_every_row():
    shops = pd.DataFrame({"shop": [f"s{row % 20}" for row in range(400)]})
    model = classifier("GBDT").fit(shops, np.arange(400) % 2)
    rows = pd.DataFrame({"shop": ["x" * 20_000, *(f"new{row}" for row in range(1000))]})
    with pytest.warns(UserWarning, match="never saw"):
        assert peak_bytes(model.predict, rows) < 2_000_000
