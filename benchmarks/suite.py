"""Load and split the data sets of a suite folder, the same way for every comparison."""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from sklearn.datasets import load_svmlight_file
from sklearn.feature_extraction.text import TfidfTransformer, TfidfVectorizer
from sklearn.metrics import log_loss, root_mean_squared_error
from sklearn.model_selection import GroupShuffleSplit, train_test_split

OPEN_SUITE = Path(__file__).resolve().parents[2] / "shared" / "data"


class Task(NamedTuple):
    """Three quarters of a data set to train on and one quarter to score."""

    name: str
    kind: str
    is_regression: bool
    X: Any
    X_test: Any
    y: np.ndarray
    y_test: np.ndarray

    def loss(self, model: Any) -> float:
        """Return a fitted model's test RMSE or test log loss."""
        if self.is_regression:
            return float(root_mean_squared_error(self.y_test, model.predict(self.X_test)))
        probabilities = model.predict_proba(self.X_test)
        return float(log_loss(self.y_test, probabilities, labels=np.unique(self.y)))


def tasks(kinds: tuple[str, ...], folder: Path = OPEN_SUITE) -> Iterator[Task]:
    """Yield the classification and regression sets of the given kinds."""
    for entry in json.loads((folder / "index.json").read_text()):
        if entry["kind"] in kinds and entry["task"] != "ranking":
            yield _load(entry, folder / entry["file"])


def task(name: str, folder: Path = OPEN_SUITE, seed: int = 0) -> Task:
    """Return one set by name."""
    entries = {
        entry["name"]: entry for entry in json.loads((folder / "index.json").read_text())
    }
    return _load(entries[name], folder / entries[name]["file"], seed)


def frames(name: str, seed: int = 0) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Return the training and test rows of a ranking, survival, counts or multilabel set."""
    if (path := OPEN_SUITE / f"{name}.parquet").exists():
        frame = pd.read_parquet(path)
    else:
        X, y, queries = load_svmlight_file(
            str(OPEN_SUITE / f"{name}.svm.gz"), query_id=True
        )
        frame = pd.DataFrame(X.toarray()).add_prefix("f").assign(qid=queries, target=y)
    if "qid" not in frame:
        return tuple(train_test_split(frame, random_state=seed))
    by_query = GroupShuffleSplit(test_size=0.25, random_state=seed)
    train, test = next(by_query.split(frame, groups=frame["qid"]))
    return frame.iloc[train], frame.iloc[test]


def _load(entry: dict[str, Any], path: Path, seed: int = 0) -> Task:
    kind, is_regression = entry["kind"], entry["task"] == "regression"
    if kind == "svmlight":
        X, y = load_svmlight_file(str(path))
    else:
        X = pd.read_parquet(path)
        y = X.pop("target")
    y = np.asarray(y, float) if is_regression else pd.factorize(y, sort=True)[0]

    in_time_order = kind == "clicks"
    X, X_test, y, y_test = train_test_split(
        X,
        y,
        shuffle=not in_time_order,
        stratify=None if is_regression or in_time_order else y,
        random_state=seed,
    )
    if kind == "text":
        words = TfidfVectorizer(ngram_range=(1, 2), min_df=2)
        X, X_test = words.fit_transform(X["text"]), words.transform(X_test["text"])
    elif kind == "svmlight":
        weighting = TfidfTransformer().fit(X)
        X, X_test = weighting.transform(X), weighting.transform(X_test)
    return Task(entry["name"], kind, is_regression, X, X_test, y, y_test)
