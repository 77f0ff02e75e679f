"""Checking rows that come in batches, wherever those are."""

from dataclasses import replace
from functools import partial
from itertools import islice
from typing import Any

import numpy as np

from sklearn_ftrl._base.matrices import check_weights, count_rows
from sklearn_ftrl._base.rows import Rows
from sklearn_ftrl._base.warning import warn
from sklearn_ftrl._batches.batches import Batches
from sklearn_ftrl._batches.sources import Source
from sklearn_ftrl._features.columns import Columns
from sklearn_ftrl._features.detection import Marks
from sklearn_ftrl._features.features import Features
from sklearn_ftrl._features.hashed import HashedFeatures
from sklearn_ftrl._features.outcomes import Outcomes
from sklearn_ftrl._features.read.schema import Table
from sklearn_ftrl._features.reader import (
    ColumnOptions,
    Given,
    Reader,
    describe_columns,
    get_outcomes,
    read_uncast,
)
from sklearn_ftrl._features.table import TableFeatures
from sklearn_ftrl._targets.target import Target

NO_ROWS = "There are no rows of positive weight in batches."


def start_reader(options: ColumnOptions, target: Target, source: Source) -> Reader:
    """Learn the columns from the first batch that has rows, and any others that they need."""
    found = source.map(partial(_describe_batch, options, target)).first()
    if found is None:
        raise ValueError(NO_ROWS)
    features, messages = found
    for message in messages:
        warn(message)
    if isinstance(features, TableFeatures) and features.evidence:
        features = _settle(options, target, features, source)
    return Reader(features, target)


def _settle(
    options: ColumnOptions, target: Target, features: TableFeatures, source: Source
) -> TableFeatures:
    schema, evidence = features.encoder.schema, features.evidence
    assert evidence is not None
    wanted = set(schema.owners[list(evidence.texts)].tolist())
    read = partial(_read_columns, options, target, features.columns, wanted)
    for table, marks, outcomes in islice(source.map(read).results(), 1, None):
        schema, evidence = evidence.weigh(
            schema, table, marks, partial(Outcomes, *outcomes)
        )
        if not evidence.texts:
            break
    evidence.refuse()
    return replace(
        features, encoder=replace(features.encoder, schema=schema), evidence=None
    )


def _read_columns(
    options: ColumnOptions, target: Target, columns: Columns, wanted: set[int], batch: Any
) -> tuple[Table, Marks, Outcomes]:
    table, marks = read_uncast(options, columns, batch[0])
    table = replace(
        table, columns={position: table.columns[position] for position in wanted}
    )
    return table, marks, get_outcomes(target, Given(*batch))()


def admit_fields(reader: Reader, source: Source) -> Reader:
    """Take up the fields of all the batches, if they are hashed."""
    features = reader.features
    if not isinstance(features, HashedFeatures):
        return reader
    for found in source.map(partial(_describe_fields, features)).results():
        features = features.with_fields(found)
    return reader._replace(features=features)


def read_batches(
    reader: Reader,
    source: Source,
    *,
    learns_target: bool = False,
    name: str = "sample_weight",
) -> tuple[Reader, Batches]:
    """Count the rows and find the classes now; check the rest whenever a batch is read."""
    sizes: list[int] = []
    examples: Any = None
    for result in source.map(partial(_count_batch, reader.target, name)):
        n_rows, found = result or (0, examples)
        sizes.append(n_rows)
        if examples is None:
            examples = found
        elif n_rows and reader.target.is_discrete and found.ndim == examples.ndim == 1:
            examples = _unite(examples, found)
    if examples is None:
        raise ValueError(NO_ROWS)
    if learns_target:
        reader = reader._replace(target=reader.target.learn(examples))
    checked = source.map(partial(_read_batch, reader), sizes)
    return reader, Batches(checked, np.array(sizes, np.int64))


def _describe_batch(
    options: ColumnOptions, target: Target, batch: Any
) -> tuple[Features, tuple[str, ...]]:
    features, X = describe_columns(options, target, Given(*batch), "batches")
    return features, getattr(X, "pending_warnings", ())


def _describe_fields(features: HashedFeatures, batch: Any) -> dict[str, bool | None]:
    return features.describe_fields(batch[0])


def _count_batch(target: Target, name: str, batch: Any) -> tuple[int, np.ndarray] | None:
    """Return the number of rows of positive weight, and their classes or one row of y."""
    X, y, weights = batch
    n_rows = count_rows(X)
    if n_rows is None:
        raise TypeError(f"X must be an array, a sparse matrix or a frame, got {type(X)}.")
    y = target.read(y, n_rows)
    weights = check_weights(weights, n_rows, name=name, allow_all_zero=True)
    y = y if weights is None else y[weights > 0]
    if not len(y):
        return None
    return len(y), np.unique(y) if target.is_discrete and y.ndim == 1 else y[:1].copy()


def _read_batch(reader: Reader, batch: Any, n_rows: int) -> Rows | None:
    return reader.read(Given(*batch)).without_zero_weights() if n_rows else None


def _unite(labels: np.ndarray, others: np.ndarray) -> np.ndarray:
    if isinstance(labels[0], str) != isinstance(others[0], str):
        raise ValueError(
            f"The batches mix labels of two types, such as {labels[:1].tolist()} and "
            f"{others[:1].tolist()}. Convert them to one."
        )
    return np.union1d(labels, others)
