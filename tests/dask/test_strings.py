"""Lists reach a model as lists, or the strings that Dask has made of them are refused."""

import numpy as np
import pandas as pd
import pytest

from sklearn_ftrl import FieldHasher, FTRLClassifier, explain
from tests.features.support import regressor

dask, dd = pytest.importorskip("dask"), pytest.importorskip("dask.dataframe")
on_dask = pytest.importorskip("sklearn_ftrl.dask")
check_strings = pytest.importorskip("sklearn_ftrl.dask._strings").check_strings

LABELS = np.arange(400) % 2
POSTS = pd.DataFrame(
    {"tags": [[f"t{row}", "ab"[label]] for row, label in enumerate(LABELS)], "y": LABELS}
)


def test_lists_that_became_strings_are_refused_and_the_remedy_keeps_them(client):
    model = FTRLClassifier(hasher=FieldHasher(n_features=4096), max_iter=1)
    converted = dd.from_pandas(POSTS, 2)
    with pytest.raises(ValueError, match=r"'tags'.*convert-string"):
        on_dask.fit(model, converted[["tags"]], converted["y"], client=client)
    with dask.config.set({"dataframe.convert-string": False}):
        kept = dd.from_pandas(POSTS, 2)
    on_dask.fit(model, kept[["tags"]], kept["y"], client=client)
    new = pd.DataFrame({"tags": [["a", "new"], ["new", "b"]]})
    assert model.predict(new).tolist() == [0, 1]
    assert (
        on_dask.predict(model, kept[["tags"]]).compute(scheduler="sync") == LABELS
    ).all()
    with pytest.raises(ValueError, match=r"'tags'.*convert-string"):
        on_dask.predict(model, converted[["tags"]]).compute(scheduler="sync")


@pytest.mark.parametrize(
    "cell",
    [
        [],
        [1, -2],
        ["it's"],
        ("a",),
        {"a"},
        {"a": 1.5},
        np.arange(2000),
        np.array(["a", "b"]),
    ],
)
def test_every_printed_collection_is_found(cell):
    block = pd.DataFrame({"c": [str(cell), "plain", None]}, dtype="string")
    with pytest.raises(ValueError, match=r"'c'.*astype"):
        check_strings(block)
    check_strings(block.astype(object))


def test_text_in_brackets_passes():
    texts = ["[deleted]", "(none)", "(0, 5]", '["a", "b"]', '{"a": 1}', "(555) 1234", None]
    block = pd.DataFrame({"c": texts}, dtype="string")
    assert check_strings(block) is block


@pytest.mark.parametrize("family", ["GBDT", "FTRL", "Rprop"])
def test_spellings_structs_and_the_latest_dates_are_as_in_memory(client, family):
    days = pd.date_range("2023-01-01", periods=100).repeat(3)
    X = pd.DataFrame(
        {
            "day": days.strftime("%d/%m/%Y"),  # The first block fits both orders.
            "price": [f"${1000 + 7 * row % 90:,.2f}" for row in range(300)],
            "shop": [{"floor": row % 3} for row in range(300)],
        }
    )
    y = pd.Series(7 * np.arange(300) % 90 / 10 + np.arange(300) % 3)
    with dask.config.set({"dataframe.convert-string": False}):
        blocks = [
            dd.concat([dd.from_pandas(part, 1) for part in (one[:30], one[30:])])
            for one in (X, y)
        ]
    model = regressor(family, early_stopping=True, validation_split="last")
    on_dask.fit(model, *blocks, client=client)
    columns = explain.report(model).columns.values()
    assert [column.type for column in columns] == ["date", "number", "struct"]
    assert model._history.held_out.count == 60 and model.score(X, y) > 0.8
