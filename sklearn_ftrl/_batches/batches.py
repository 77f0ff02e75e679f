"""What `fit_batches` shares among the families: checking, counting and splitting batches."""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from sklearn.base import is_classifier

from sklearn_ftrl._base.learner import (
    Learner,
    Rows,
    all_or_nothing,
    has_validation_data,
    read_y,
)
from sklearn_ftrl._base.matrices import check_matrix, check_weights
from sklearn_ftrl._batches.cache import copy_rows, join_rows
from sklearn_ftrl._batches.sources import Build, Group, Source, count_rows
from sklearn_ftrl._batches.stream import Stream

# Up to here, a validation split is the one that `fit` makes, for which all the labels
# must be in one place.
MAX_ROWS_SPLIT_AS_IN_MEMORY = 1 << 22
# A scorer is slow, and needs its rows in one place, so it gets samples of these sizes: of
# the training rows, and of validation rows that come in batches.
MAX_SCORED_TRAINING_ROWS, MAX_SCORED_VALIDATION_ROWS = 10_000, 200_000
# All that the checks of a batch read, beside the parameters.
INPUT_ATTRIBUTES = (
    "n_features_in_", "feature_names_in_", "classes_", "n_outputs_",
    "_encoder", "_schema",
)  # fmt: skip


class Batches(NamedTuple):
    """A source of checked `Rows` of positive weight, and how many each batch holds."""

    source: Source
    sizes: np.ndarray

    @property
    def n_rows(self) -> int:
        return int(self.sizes.sum())

    def map(self, function: Callable[..., Any], each: Any = None) -> "Batches":
        """Add a step that keeps every row."""
        return self._replace(source=self.source.map(function, each))

    def settle(self, build: Build, n_jobs: int | None) -> Group:
        """Join the batches into shards."""
        return self.source.settle(build, self.sizes, n_jobs)

    def split(self, estimator: Learner, seed: int) -> tuple["Batches", "Batches"]:
        """Return training and validation rows, by the estimator's parameters."""
        if self.n_rows > MAX_ROWS_SPLIT_AS_IN_MEMORY:
            n_held_out = max(1, int(estimator.validation_fraction * self.n_rows))
            return self.set_aside(n_held_out, estimator.validation_split, seed)
        y = np.zeros(self.n_rows, np.int8)
        if is_classifier(estimator):
            y = np.concatenate(list(self.source.map(_copy_labels).results()))
        masks = np.split(estimator._hold_out(y, None, seed), np.cumsum(self.sizes)[:-1])
        return self._divide(masks, np.array([mask.sum() for mask in masks]))

    def set_aside(self, n_rows: int, how: str, seed: int) -> tuple["Batches", "Batches"]:
        """Part the "last" rows from the rest, or a "random" share of every batch."""
        ends = np.cumsum(self.sizes)
        if how == "last":
            counts = np.clip(ends - (self.n_rows - n_rows), 0, self.sizes)
        else:
            shares = [end * n_rows // self.n_rows for end in ends.tolist()]
            counts = np.diff(shares, prepend=0)
        draws = [
            _Draw(int(count), None if how == "last" else (seed, position))
            for position, count in enumerate(counts)
        ]
        return self._divide(draws, counts)

    def _divide(
        self, choices: list[Any], counts: np.ndarray
    ) -> tuple["Batches", "Batches"]:
        return (
            Batches(self.source.map(partial(_choose, False), choices), self.sizes - counts),
            Batches(self.source.map(partial(_choose, True), choices), counts),
        )

    def sample(self, max_rows: int) -> Rows:
        """Bring all the rows here, or a random ``max_rows`` of them."""
        drawn = (
            self if self.n_rows <= max_rows else self.set_aside(max_rows, "random", 0)[1]
        )
        return Rows(*join_rows([copy_rows(rows) for rows in drawn.source.results()]))


class _Draw(NamedTuple):
    """So many rows of a batch: random ones, or without a seed the last."""

    n_rows: int
    seed: tuple[int, int] | None

    def to_mask(self, size: int) -> np.ndarray:
        mask = np.arange(size) >= size - self.n_rows
        return (
            mask
            if self.seed is None
            else np.random.default_rng(self.seed).permutation(mask)
        )


def _choose(side: bool, rows: Rows, choice: np.ndarray | _Draw) -> Rows | None:
    mask = choice.to_mask(len(rows.y)) if isinstance(choice, _Draw) else choice
    return rows.take(mask == side) if (mask == side).any() else None


def _copy_labels(rows: Rows) -> np.ndarray:
    return rows.y.copy()


class BatchLearner(Learner):
    """Fits a `Source`, be it a stream or the blocks of Dask collections."""

    # What the families supply

    def _train_on_batches(
        self, train: Batches, validation: Batches | None, *, resumes: bool, **options: Any
    ) -> None:
        """Set the fitted attributes."""
        raise NotImplementedError

    def _check_parameters(self) -> None:
        self._check_shared_parameters()

    def _read_batch_X(self, X: Any, *, reset: bool) -> Any:
        """Check X, and record (``reset``) or compare its columns."""
        return check_matrix(self, X, reset=reset, allow_nan=False)

    # The shared steps

    @all_or_nothing
    def _fit_source(self, source: Source, held_out: Source | None, **options: Any) -> Any:
        self._check_parameters()
        resumes = self.warm_start and self.__sklearn_is_fitted__()
        if not resumes:
            self._learn_columns(source)
        sizes, examples = self._count(source, "batches")
        if not resumes:
            self._check_y(examples, len(examples), reset=True)
        read = partial(_read_batch, self._reader())
        validation = None
        if held_out is not None:
            validation = Batches(held_out.map(read), self._count(held_out, "X_val")[0])
        train = Batches(source.map(read), sizes)
        self._train_on_batches(train, validation, resumes=resumes, **options)
        self.__dict__.pop("_schema", None)
        return self

    def _reader(self, *, is_blank: bool = False) -> Any:
        """Return a copy that can check batches, and is light enough to travel."""
        reader = type(self)(**self.get_params(deep=False))
        for name in () if is_blank else INPUT_ATTRIBUTES:
            if name in vars(self):
                setattr(reader, name, getattr(self, name))
        return reader

    def _learn_columns(self, source: Source) -> None:
        """Let the first batch that has rows say what the columns are."""
        describe = partial(_describe_columns, self._reader(is_blank=True))
        found = source.map(describe).first() or {}
        for name in INPUT_ATTRIBUTES:
            self.__dict__.pop(name, None)
        self.__dict__.update(found)

    def _count(self, source: Source, name: str) -> tuple[np.ndarray, np.ndarray]:
        """Return each batch's number of rows, and a y that shows every class."""
        sizes: list[int] = []
        examples: Any = None
        for result in source.map(partial(_count_batch, is_classifier(self))):
            size, seen = result or (0, examples)
            sizes.append(size)
            if examples is None:
                examples = seen
            elif size and is_classifier(self):
                examples = _unite(examples, seen)
        if examples is None:
            raise ValueError(f"There are no rows of positive weight in {name}.")
        # Labels that are all distinct would be taken for a regression target.
        return np.array(sizes, np.int64), np.repeat(examples, 2, axis=0)


def validation_stream(X_val: Any, y_val: Any, sample_weight_val: Any) -> Stream | None:
    """Return validation rows in memory as a source of one batch."""
    if not has_validation_data(X_val, y_val, sample_weight_val):
        return None
    return Stream([(X_val, y_val, sample_weight_val)])


def _unite(labels: np.ndarray, others: np.ndarray) -> np.ndarray:
    if isinstance(labels[0], str) != isinstance(others[0], str):
        raise ValueError(
            f"The batches mix labels of two types, such as {labels[:1].tolist()} and "
            f"{others[:1].tolist()}. Convert them to one."
        )
    return np.union1d(labels, others)


def _describe_columns(blank: BatchLearner, batch: Any) -> dict[str, Any]:
    reader = blank._reader(is_blank=True)
    reader._read_batch_X(batch[0], reset=True)
    return {name: value for name, value in vars(reader).items() if name in INPUT_ATTRIBUTES}


def _check_y_and_weights(has_labels: bool, batch: Any) -> tuple[np.ndarray, Any]:
    X, y, weights = batch
    n_rows = count_rows(X)
    if n_rows is None:
        raise TypeError(f"X must be an array, a sparse matrix or a frame, got {type(X)}.")
    y = read_y(y, n_rows, has_labels=has_labels)
    return y, check_weights(weights, n_rows, allow_all_zero=True)


def _count_batch(has_labels: bool, batch: Any) -> tuple[int, np.ndarray] | None:
    y, weights = _check_y_and_weights(has_labels, batch)
    y = y if weights is None else y[weights > 0]
    return (len(y), np.unique(y) if has_labels else y[:1].copy()) if len(y) else None


def _read_batch(reader: BatchLearner, batch: Any) -> Rows | None:
    X = reader._read_batch_X(batch[0], reset=False)
    rows = Rows(X, *_check_y_and_weights(is_classifier(reader), batch))
    if rows.weights is not None and not rows.weights.all():
        if not rows.weights.any():
            return None
        rows = rows.take(rows.weights > 0)
    return rows._replace(y=reader._check_y(rows.y, rows.n_rows, reset=False))
