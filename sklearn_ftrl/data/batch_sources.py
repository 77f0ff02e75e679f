"""Where rows come from when they are not all in memory.

A `Source` is a sequence of batches that can be read again and again, here or on other
machines. Functions are sent to the batches, and only their results come back. For training,
a source *settles*: its batches are joined into shards, which stay where they are and answer
calls as a `Group`.
"""

import copy
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import reduce
from typing import Any, NamedTuple, TypeVar

import numpy as np

from sklearn_ftrl._utils.memory import Allocator

SomeSource = TypeVar("SomeSource", bound="Source")
# A function of a batch, and perhaps one more argument for each batch.
Step = tuple[Callable[..., Any], Sequence[Any] | None]


class Site(NamedTuple):
    """What a shard needs to know about the place where it is built."""

    n_threads: int
    allocate: Allocator
    # Its stretches of consecutive rows: the first one's number in all the data, and length.
    runs: list[tuple[int, int]]


# From joined rows and their site to an object with methods.
Build = Callable[[Any, Site], Any]
# From two shards' answers to the answer for the rows of both.
Add = Callable[[Any, Any], Any]


class Group(ABC):
    """Shards that all get the same calls in the same order."""

    @abstractmethod
    def ask(self, method: str, *args: Any, changes_state: bool = False) -> Iterator[Any]:
        """Yield each shard's answer, in a fixed order. All of them must be read."""

    @abstractmethod
    def tell(self, method: str, *args: Any) -> None:
        """Call a method without an answer; it may be put off until the next question."""

    def add_up(self, add: Add, method: str, *args: Any) -> Any:
        """Return the sum of the answers to a question that changes nothing.

        ``add`` must be exact, as for integers: answers are added where they arise, in any
        order, so that fewer travel.
        """
        return reduce(add, self.ask(method, *args))


class LocalGroup(Group):
    """Shards in this process, which answer one at a time to save memory."""

    def __init__(self, shards: list[Any]) -> None:
        self.shards = shards

    def ask(self, method: str, *args: Any, changes_state: bool = False) -> Iterator[Any]:
        return (getattr(shard, method)(*args) for shard in self.shards)

    def tell(self, method: str, *args: Any) -> None:
        for shard in self.shards:
            getattr(shard, method)(*args)


class Source(ABC):
    """Batches of ``(X, y, sample_weight)``, and the steps that each goes through."""

    # Whether the batches are read in this process, one after another.
    is_local: bool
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
    def settle(self, build: Build, sizes: np.ndarray, n_jobs: int | None) -> Group:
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
    """Apply steps to a batch, and name it in any complaint about its contents."""
    if count_rows(batch[0]) == 0 and count_rows(batch[1]) == 0:
        return None
    try:
        for function, *arguments in calls:
            batch = None if batch is None else function(batch, *arguments)
    except (ValueError, TypeError) as error:
        kind = ValueError if isinstance(error, ValueError) else TypeError
        raise kind(f"In batch {position}: {error}") from error
    return batch


def count_rows(data: Any) -> int | None:
    """Return the length of an array, matrix, frame or list, and None for anything else."""
    if shape := getattr(data, "shape", None):
        return int(shape[0])
    return len(data) if isinstance(data, Sequence) else None


def first_rows(sizes: np.ndarray) -> list[int]:
    """Return the number of each batch's first row."""
    return (np.cumsum(sizes) - sizes).tolist()
