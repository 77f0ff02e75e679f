"""Checked rows, in the form in which they pass from one step of a fit to the next."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, fields, replace
from functools import cached_property, partial, reduce
from typing import Any, Protocol, TypeVar

import numpy as np

from sklearn_ftrl._base.hold_out import HoldOut

SomeDataset = TypeVar("SomeDataset", bound="Dataset")


class Dataset(Protocol):
    """What a fit needs of its rows, be they `Rows` in memory or batches elsewhere."""

    @property
    def n_rows(self) -> int:
        """The number of rows of positive weight."""

    @property
    def first_rows(self) -> list[int]:
        """The number of each batch's first row."""

    def map(
        self: SomeDataset, function: Callable[..., "Rows"], each: Any = None
    ) -> SomeDataset:
        """Apply a function that keeps every row. It also gets its batch's item of ``each``."""

    def collect(self, function: Callable[..., Any], each: Any = None) -> Iterator[Any]:
        """Yield what a function, called as in `map`, returns for each batch that has rows."""

    def with_groups(self: SomeDataset, groups: np.ndarray) -> SomeDataset:
        """Give a group to each of the rows that `collect` sees."""

    def take(self: SomeDataset, is_chosen: np.ndarray) -> SomeDataset:
        """Return those under a mask, of the rows that `collect` sees."""

    def split(self: SomeDataset, hold_out: HoldOut) -> tuple[SomeDataset, SomeDataset]:
        """Return training and validation rows."""

    def for_scorer(self, *, is_training: bool) -> "Rows":
        """Return rows in memory, of positive weight, for a scikit-learn scorer."""


@dataclass(frozen=True, eq=False)
class Rows:
    """X, and arrays with a value for each of its rows.

    A classifier's ``y`` holds positions in ``classes_``, or a 0/1 column for each label. Rows are
    selected, joined and cached field by field, so another per-row array needs only another field.
    """

    X: Any
    y: np.ndarray
    weights: np.ndarray | None = None
    # Rows that belong together have the same number: the position of the first of them.
    groups: np.ndarray | None = None
    # (n_rows, n_scores): added to the model's raw scores.
    offset: np.ndarray | None = None
    # In a trial's folds, each row's place among all the training rows.
    positions: np.ndarray | None = None
    # Each row's date in seconds, if the latest dates are held out; -inf if it has none.
    times: np.ndarray | None = None
    # (n_rows, n_linear_features): what the slopes of linear leaves multiply.
    slope_inputs: np.ndarray | None = None

    @cached_property
    def n_rows(self) -> int:
        return len(self.y) if self.weights is None else int(np.count_nonzero(self.weights))

    def row_arrays(self) -> dict[str, np.ndarray]:
        """Return the fields other than X, by name, without those that are None."""
        arrays = {field.name: getattr(self, field.name) for field in fields(self)[1:]}
        return {name: array for name, array in arrays.items() if array is not None}

    def take(self, is_chosen: Any) -> "Rows":
        """Return a copy of the rows under a mask, or those in a slice."""
        return self._apply(lambda array: array[is_chosen])

    def copy(self) -> "Rows":
        return self._apply(lambda array: array.copy())

    def _apply(self, function: Callable[[Any], Any]) -> "Rows":
        arrays = {name: function(array) for name, array in self.row_arrays().items()}
        return replace(self, X=function(self.X), **arrays)

    def without_zero_weights(self) -> "Rows":
        if self.weights is None or self.weights.all():
            return self
        return self.take(self.weights > 0)

    def with_weights(self) -> "Rows":
        """Return the same rows with their weights written out, even if all are 1."""
        return replace(self, weights=np.ones(len(self.y))) if self.weights is None else self

    def targets_and_offsets(self) -> np.ndarray:
        """Return all that must agree, beside X, for two rows to count as one."""
        return self.y if self.offset is None else np.column_stack([self.y, self.offset])

    @property
    def first_rows(self) -> list[int]:
        return [0]

    def map(self, function: Callable[..., "Rows"], each: Any = None) -> "Rows":
        return function(self, *each or ())

    def collect(self, function: Callable[..., Any], each: Any = None) -> Iterator[Any]:
        yield function(self, *each or ())

    def with_groups(self, groups: np.ndarray) -> "Rows":
        return replace(self, groups=groups)

    def split(self, hold_out: HoldOut) -> tuple["Rows", "Rows"]:
        is_held_out = hold_out.mask(self.y, self.weights, self.groups, self.times)
        return self.take(~is_held_out), self.take(is_held_out)

    def for_scorer(self, *, is_training: bool) -> "Rows":
        return self.without_zero_weights()


def class_totals(data: Dataset, n_classes: int) -> np.ndarray:
    """Return the sample weight that each class holds."""
    return reduce(np.add, data.collect(partial(_count_classes, n_classes)))


def _count_classes(n_classes: int, rows: Rows) -> np.ndarray:
    return np.bincount(rows.y, rows.weights, n_classes).astype(np.float64)


def has_several_groups(data: Dataset) -> bool:
    """Return whether there are groups enough to hold some out, as there are if none is given."""
    if not isinstance(data, Rows) or data.groups is None:
        return True
    is_counted = slice(None) if data.weights is None else data.weights > 0
    return bool(np.ptp(data.groups[is_counted]))
