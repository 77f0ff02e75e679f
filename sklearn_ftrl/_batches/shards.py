"""Shards: parts of the rows, each an object that stays where its rows are.

A call names a method of the shards' class or a function of a shard, as in
``shards.tell(TreeShard.set_scores, bias)``. So its arguments and its answer are type-checked, and
it can be sent to another process.
"""

import operator
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from functools import reduce
from typing import Any, Concatenate, Generic, NamedTuple, ParamSpec, TypeVar

import numpy as np

from sklearn_ftrl._base.memory import Allocator

Shard = TypeVar("Shard", covariant=True)
Arguments = ParamSpec("Arguments")
Answer = TypeVar("Answer")


class Site(NamedTuple):
    """What a shard needs to know about the place where it is built."""

    n_threads: int
    allocate: Allocator = np.empty
    # For each run of consecutive rows in the shard: its start in all the data, and its length.
    runs: Sequence[tuple[int, int]] = ()


class Shards(ABC, Generic[Shard]):
    """Shards that all get the same calls in the same order."""

    @abstractmethod
    def ask(
        self,
        method: Callable[Concatenate[Shard, Arguments], Answer],
        *args: Arguments.args,
        **kwargs: Arguments.kwargs,
    ) -> Iterator[Answer]:
        """Yield each shard's answer in a fixed order. The method must change no shard."""

    @abstractmethod
    def tell(
        self,
        method: Callable[Concatenate[Shard, Arguments], None],
        *args: Arguments.args,
        **kwargs: Arguments.kwargs,
    ) -> None:
        """Call a method that changes the shards. It may be put off until the next `ask`."""

    def add_up(
        self,
        method: Callable[Concatenate[Shard, Arguments], Answer],
        *args: Arguments.args,
        **kwargs: Arguments.kwargs,
    ) -> Answer:
        """Return the sum of the answers."""
        return reduce(operator.add, self.ask(method, *args, **kwargs))

    def add_integers(
        self,
        method: Callable[Concatenate[Shard, Arguments], Answer],
        *args: Arguments.args,
        **kwargs: Arguments.kwargs,
    ) -> Answer:
        """Like `add_up`, for exact sums: each worker adds its own shards first, to send less."""
        return self.add_up(method, *args, **kwargs)

    def only_shard(self) -> Shard | None:
        """Return the shard, if there is just one and it is in this process."""
        return None


class LocalShards(Shards[Shard]):
    """Shards in this process, which answer one at a time to save memory.

    They are a list, or a function that builds them anew for every call.
    """

    def __init__(self, shards: Sequence[Shard] | Callable[[], Iterator[Shard]]) -> None:
        self.shards = shards

    def __iter__(self) -> Iterator[Shard]:
        return self.shards() if callable(self.shards) else iter(self.shards)

    def ask(self, method: Any, *args: Any, **kwargs: Any) -> Iterator[Any]:
        return (method(shard, *args, **kwargs) for shard in self)

    def tell(self, method: Any, *args: Any, **kwargs: Any) -> None:
        for shard in self:
            method(shard, *args, **kwargs)

    def only_shard(self) -> Shard | None:
        return None if callable(self.shards) or len(self.shards) > 1 else self.shards[0]
