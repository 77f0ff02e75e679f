"""Stamps, which make it harmless for a message to come late or twice.

Every call to a group of shards joins one log. A shard's state is a function of its rows and
of how much of the log it has followed, and that length is its *stamp*.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

# A method's name and arguments. None stands for an old question that changed nothing.
Call = tuple[str, tuple[Any, ...]] | None


class Contribution(NamedTuple):
    """One shard's answer, and the stamp of the model that it was computed from."""

    stamp: int
    shard_id: int
    value: Any


class StampedAccumulator:
    """Holds one contribution from each shard, all of one stamp."""

    def __init__(self, stamp: int) -> None:
        self.stamp = stamp
        self._values: dict[int, Any] = {}

    def __contains__(self, shard_id: int) -> bool:
        return shard_id in self._values

    def add(self, contribution: Contribution) -> bool:
        """Keep a contribution unless it is stale or repeated; return whether it was kept."""
        is_new = contribution.stamp == self.stamp and contribution.shard_id not in self
        if is_new:
            self._values[contribution.shard_id] = contribution.value
        return is_new

    def take(self) -> list[Any]:
        """Hand over the values and advance the stamp.

        They come in the order of shards, so that sums of floats do not depend on timing.
        """
        values, self._values = self._values, {}
        self.stamp += 1
        return [values[shard_id] for shard_id in sorted(values)]


class Follower:
    """Applies each call of the log to a shard, once."""

    def __init__(self, shard_id: int, shard: Any) -> None:
        self._shard = shard
        self._latest = Contribution(0, shard_id, None)

    def follow(self, start: int, calls: Sequence[Call]) -> Contribution:
        """Apply what is new in the log from position ``start``; return the last answer."""
        stamp, shard_id, _ = self._latest
        if start > stamp:
            raise RuntimeError(f"Shard {shard_id} missed calls {stamp} to {start - 1}.")
        for call in calls[stamp - start :]:
            value = None if call is None else getattr(self._shard, call[0])(*call[1])
            self._latest = Contribution(self._latest.stamp + 1, shard_id, value)
        return self._latest
