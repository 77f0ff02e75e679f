"""Where rows come from when they are not all in memory.

A `Source` is a sequence of batches that can be read again and again, here or on other
machines. Functions are sent to the batches, and only their results come back. For training,
the batches are joined into shards.
"""

import copy
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, TypeVar

import numpy as np

from sklearn_ftrl._base.matrices import count_rows
from sklearn_ftrl._base.names import naming_errors
from sklearn_ftrl._base.rows import Rows
from sklearn_ftrl._batches.shards import Shards, Site

SomeSource = TypeVar("SomeSource", bound="Source")
SomeShard = TypeVar("SomeShard")
Build = Callable[[Rows, Site], SomeShard]
# A function of a batch, and perhaps one more argument for each batch.
Step = tuple[Callable[..., Any], Sequence[Any] | None]


class Source(ABC):
    """Batches of ``(X, y, sample_weight)``, and the steps that each goes through."""

    # Whether the batches are read in this process, one after another.
    is_local: bool
    # If set, there is no cache, and only so many rows are in memory at a time.
    window_rows: int | None = None
    steps: tuple[Step, ...] = ()

    def map(
        self: SomeSource, function: Callable[..., Any], each: Sequence[Any] | None = None
    ) -> SomeSource:
        """Add a step, ``function(batch)`` or ``function(batch, each[position])``.

        Nothing is read yet. An empty batch is None, keeps its position and skips all steps.
        """
        mapped = copy.copy(self)
        mapped.steps = (*self.steps, (function, each))
        return mapped

    @abstractmethod
    def __iter__(self) -> Iterator[Any]:
        """Make a pass, and yield what the steps make of each batch."""

    @abstractmethod
    def to_shards(
        self, build: Build[SomeShard], sizes: np.ndarray, n_jobs: int | None
    ) -> Shards[SomeShard]:
        """Join the batches, which hold ``sizes`` checked rows, into shards."""

    def results(self) -> Iterator[Any]:
        """Make a pass without the empty batches."""
        return (result for result in self if result is not None)

    def first(self) -> Any:
        """Return the result for the first batch that is not empty, or else None."""
        return next(self.results(), None)

    def calls_at(self, position: int) -> list[tuple[Any, ...]]:
        """Return each step's function, followed by any argument for this batch."""
        return [(f,) if each is None else (f, each[position]) for f, each in self.steps]


def run_steps(batch: Any, position: int, calls: Iterable[tuple[Any, ...]]) -> Any:
    """Apply steps to a batch, and name it in any error about its contents."""
    if count_rows(batch[0]) == 0 and count_rows(batch[1]) == 0:
        return None
    with naming_errors(f"batch {position}"):
        for function, *arguments in calls:
            batch = None if batch is None else function(batch, *arguments)
    return batch


def first_rows(sizes: np.ndarray) -> list[int]:
    """Return the number of each batch's first row."""
    return (np.cumsum(sizes) - sizes).tolist()
