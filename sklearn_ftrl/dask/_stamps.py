"""Stamps, which make it harmless for a message to come late or twice.

Every call to a group of shards joins one log. The state of a *host*, which holds some of the
shards, is a function of its rows and of how much of the log it has followed. That length is its
*stamp*.
"""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

# A function of a host's shards. None replaces an answered `ask`, which changed nothing.
Call = Callable[[Any], Any] | None


class Contribution(NamedTuple):
    """One host's answer, and the stamp of the model that it was computed from."""

    stamp: int
    host_id: int
    value: Any


class StampedAccumulator:
    """Holds one contribution from each host, all of one stamp."""

    def __init__(self, stamp: int) -> None:
        self.stamp = stamp
        self._values: dict[int, Any] = {}

    def __contains__(self, host_id: int) -> bool:
        return host_id in self._values

    def add(self, contribution: Contribution) -> bool:
        """Keep a contribution unless it is stale or repeated; return whether it was kept."""
        is_new = contribution.stamp == self.stamp and contribution.host_id not in self
        if is_new:
            self._values[contribution.host_id] = contribution.value
        return is_new

    def take(self) -> list[Any]:
        """Hand over the values in the order of hosts, and advance the stamp."""
        values, self._values = self._values, {}
        self.stamp += 1
        return [values[host_id] for host_id in sorted(values)]


class LogReader:
    """Applies each call of the log to a host's shards, once."""

    def __init__(self, host_id: int, shards: Any) -> None:
        self._shards = shards
        self._latest = Contribution(0, host_id, None)

    def catch_up(self, start: int, calls: Sequence[Call]) -> Contribution:
        """Apply what is new in the log from position ``start``; return the last answer."""
        stamp, host_id, _ = self._latest
        if start > stamp:
            raise RuntimeError(f"Host {host_id} missed calls {stamp} to {start - 1}.")
        for call in calls[stamp - start :]:
            value = None if call is None else call(self._shards)
            self._latest = Contribution(self._latest.stamp + 1, host_id, value)
        return self._latest
