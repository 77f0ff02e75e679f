"""The data of the cases, and the forms in which contestants are given it.

A *source* takes the scale (1 for the real thing) and yields tasks. A *form* turns one task
into another, outside the timed call.
"""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import pandas as pd
import scipy.sparse as sp

from benchmarks import suite
from benchmarks.suite import Task

Source = Callable[[float], Iterator[Task]]
Form = Callable[[Task], Task]

TEST_ROWS = 100_000
FEWEST_ROWS = 300
FEWEST_ROWS_PER_CLASS = 10


class DataMissing(Exception):
    """The real data sets are not on this machine."""


def generated(
    workload: Callable[..., Any],
    n_rows: int,
    *shape: int,
    n_seeds: int = 1,
    test_rows: int = TEST_ROWS,
) -> Source:
    """Return a source of training sets from a workload, which share one test set."""

    def source(scale: float) -> Iterator[Task]:
        rows, held_out = (max(FEWEST_ROWS, int(n * scale)) for n in (n_rows, test_rows))
        X_test, y_test = workload(held_out, *shape, seed=n_seeds)
        for seed in range(n_seeds):
            X, y = workload(rows, *shape, seed=seed)
            name = f"{workload.__name__}, seed {seed}"
            yield Task(name, "generated", False, X, X_test, y, y_test)

    return source


def real(*names_or_kinds: str, only_classes: bool = False) -> Source:
    """Return a source of the real sets that have one of these names or kinds."""

    def source(scale: float) -> Iterator[Task]:
        index = suite.OPEN_SUITE / "index.json"
        if not index.is_file():
            raise DataMissing(f"it needs the real data sets, and {index} does not exist")
        for entry in pd.read_json(index).itertuples():
            is_named = entry.name in names_or_kinds or entry.kind in names_or_kinds
            is_usable = entry.task != "regression" or not only_classes
            if is_named and is_usable and entry.task != "ranking":
                yield first_share(suite.task(entry.name), scale)

    return source


def string_fields(n_rows: int, n_fields: int, seed: int) -> tuple[pd.DataFrame, np.ndarray]:
    """Return fields of 4 to 200,000 skewed eight-digit hexadecimal ids, and no signal."""
    rows = np.random.default_rng(seed)
    ids = pd.Series([f"{number:08x}" for number in rows.integers(2**32, size=200_001)])
    fields = {
        f"C{field}": ids.array.take((n_values ** rows.random(n_rows)).astype(int))
        for field, n_values in enumerate(np.geomspace(4, 200_000, n_fields))
    }
    return pd.DataFrame(fields), np.zeros(n_rows, dtype=int)


def first_share(task: Task, share: float) -> Task:
    """Keep this share of the training rows, and a few of every class."""
    if share >= 1:
        return task
    is_kept = np.arange(len(task.y)) < share * len(task.y)
    if task.is_regression:
        is_kept[:FEWEST_ROWS] = True
    else:
        place_in_class = pd.Series(task.y).groupby(task.y).cumcount().to_numpy()
        is_kept |= place_in_class < FEWEST_ROWS_PER_CLASS
    return task._replace(X=task.X[is_kept], y=task.y[is_kept])


def warm_up_sample(task: Task) -> Task:
    """Keep just enough training and test rows to load a contestant's code."""
    few = slice(FEWEST_ROWS)
    return first_share(task, 0)._replace(X_test=task.X_test[few], y_test=task.y_test[few])


def _with_features(task: Task, convert: Callable[[Any], Any]) -> Task:
    return task._replace(X=convert(task.X), X_test=convert(task.X_test))


def as_given(task: Task) -> Task:
    return task


def a_tenth(task: Task) -> Task:
    return first_share(task, 0.1)


def as_csr(task: Task) -> Task:
    return _with_features(task, sp.csr_matrix)


def four_times_as_wide(task: Task) -> Task:
    return _with_features(
        task, lambda X: pd.concat([X.add_suffix(f"_{k}") for k in range(4)], axis=1)
    )


def as_float64(task: Task) -> Task:
    return _with_features(task, lambda X: X.astype(np.float64))


def in_fortran_order(task: Task) -> Task:
    return _with_features(task, np.asfortranarray)


def ten_times_as_wide(task: Task) -> Task:
    """Spread the same stored entries over ten times the columns."""

    def spread(X: sp.csr_matrix) -> sp.csr_matrix:
        shape = X.shape[0], 10 * X.shape[1]
        return sp.csr_matrix((X.data, 10 * X.indices, X.indptr), shape)

    return _with_features(task, spread)


def with_missing_as_a_level(task: Task) -> Task:
    """Name the missing categories, which CatBoost refuses."""

    def fill(X: pd.DataFrame) -> pd.DataFrame:
        categories = X.select_dtypes("category").items()
        return X.assign(
            **{
                name: c.cat.add_categories("(none)").fillna("(none)")
                for name, c in categories
            }
        )

    return _with_features(task, fill)


def with_calendar_columns(task: Task) -> Task:
    """Replace each date by its moment and its calendar parts, for a peer that reads no dates."""

    def expand(X: pd.DataFrame) -> pd.DataFrame:
        for name, dates in X.select_dtypes(["datetime", "datetimetz"]).items():
            parts = ("hour", "dayofweek", "day", "month", "dayofyear")
            X = X.assign(**{f"{name}_{part}": getattr(dates.dt, part) for part in parts})
            X[name] = dates.astype("int64")
        return X

    return with_missing_as_a_level(_with_features(task, expand))
