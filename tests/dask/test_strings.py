"""Lists reach a model as lists, or the strings that Dask has made of them are refused."""

import numpy as np
import pandas as pd
import pytest

from sklearn_ftrl import FieldHasher, FTRLClassifier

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
