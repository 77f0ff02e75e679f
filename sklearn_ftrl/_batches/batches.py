"""Checked rows in batches, as a `Dataset`."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from sklearn_ftrl._base.hold_out import HoldOut, TooFewRowsError
from sklearn_ftrl._base.rows import Dataset, Rows
from sklearn_ftrl._base.threads import count_threads
from sklearn_ftrl._base.trainer import MAX_SCORED_TRAINING_ROWS, MAX_SCORED_VALIDATION_ROWS
from sklearn_ftrl._batches.shards import LocalShards, Shards, Site
from sklearn_ftrl._batches.sources import Build, SomeShard, Source, first_rows
from sklearn_ftrl._batches.stream import windows

# Up to this many rows, the same ones are held out as in `fit`. That needs all the labels
# in one place.
MAX_ROWS_SPLIT_AS_IN_MEMORY = 1 << 22


class Batches(NamedTuple):
    """A source of checked `Rows` of positive weight, and how many each batch holds."""

    source: Source
    sizes: np.ndarray
    groups: np.ndarray | None = None

    @property
    def n_rows(self) -> int:
        return int(self.sizes.sum())

    @property
    def first_rows(self) -> list[int]:
        return first_rows(self.sizes)

    def map(self, function: Callable[..., Rows], each: Any = None) -> "Batches":
        return self._replace(source=self.source.map(function, each))

    def collect(self, function: Callable[..., Any], each: Any = None) -> Iterator[Any]:
        return self.source.map(function, each).results()

    def with_groups(self, groups: np.ndarray) -> "Batches":
        parts = np.split(groups, np.cumsum(self.sizes)[:-1])
        return self.map(Rows.with_groups, parts)._replace(groups=groups)

    def split(self, hold_out: HoldOut) -> tuple["Batches", "Batches"]:
        n_held_out = max(1, int(hold_out.fraction * self.n_rows))
        # Without a cache, the validation rows must fit in memory.
        if hold_out.by_date:
            most = MAX_SCORED_VALIDATION_ROWS if self.source.window_rows else n_held_out
            fraction = hold_out.fraction if n_held_out <= most else most / self.n_rows
            return self._split_by_date(hold_out._replace(fraction=fraction))
        if self.source.window_rows and n_held_out > MAX_SCORED_VALIDATION_ROWS:
            return self.set_aside(MAX_SCORED_VALIDATION_ROWS, hold_out.split, hold_out.seed)
        if self.n_rows > MAX_ROWS_SPLIT_AS_IN_MEMORY:
            return self.set_aside(n_held_out, hold_out.split, hold_out.seed)
        y = np.zeros(self.n_rows, np.int8)
        if hold_out.is_stratified:
            y = np.concatenate(list(self.collect(_copy_labels)))
        is_held_out = hold_out.mask(y, None, self.groups)
        return self.take(~is_held_out), self.take(is_held_out)

    def _split_by_date(self, hold_out: HoldOut) -> tuple["Batches", "Batches"]:
        step = 1 + self.n_rows // MAX_ROWS_SPLIT_AS_IN_MEMORY
        times = np.concatenate(list(self.collect(partial(_copy_times, step))))
        later = _Later(hold_out.last_date(times))
        counts = np.array([count or 0 for count in self.source.map(later.count_in)])
        if not counts.any():
            raise TooFewRowsError("Too few dates to hold any out. Pass X_val and y_val.")
        train, held_out = (
            self.source.map(partial(_take_side, side, choice=later))
            for side in (False, True)
        )
        return Batches(train, self.sizes - counts), Batches(held_out, counts)

    def take(self, is_chosen: np.ndarray) -> "Batches":
        masks = np.split(is_chosen, np.cumsum(self.sizes)[:-1])
        return Batches(
            self.source.map(partial(_take_side, True), masks),
            np.array([mask.sum() for mask in masks]),
            None if self.groups is None else self.groups[is_chosen],
        )

    def set_aside(self, n_rows: int, how: str, seed: int) -> tuple["Batches", "Batches"]:
        """Split off the "last" rows, or a "random" share of every batch."""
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
        train = self.source.map(partial(_take_side, False), draws)
        held_out = self.source.map(partial(_take_side, True), draws)
        return Batches(train, self.sizes - counts), Batches(held_out, counts)

    def for_scorer(self, *, is_training: bool) -> Rows:
        limit = MAX_SCORED_TRAINING_ROWS if is_training else MAX_SCORED_VALIDATION_ROWS
        drawn = self if self.n_rows <= limit else self.set_aside(limit, "random", 0)[1]
        return next(windows(drawn.source.results()))


def to_shards(
    data: Dataset, build: Build[SomeShard], n_jobs: int | None
) -> Shards[SomeShard]:
    """Build shards where the rows are; rows in memory make one."""
    if isinstance(data, Batches):
        return data.source.to_shards(build, data.sizes, n_jobs)
    assert isinstance(data, Rows)
    return LocalShards([build(data, Site(count_threads(n_jobs)))])


class _Draw(NamedTuple):
    """A choice of ``n_rows`` rows of a batch: random ones, or the last if there is no seed."""

    n_rows: int
    seed: tuple[int, int] | None

    def to_mask(self, rows: Rows) -> np.ndarray:
        mask = np.arange(len(rows.y)) >= len(rows.y) - self.n_rows
        if self.seed is None:
            return mask
        return np.random.default_rng(self.seed).permutation(mask)


class _Later(NamedTuple):
    """A choice of the rows after a date."""

    date: float

    def to_mask(self, rows: Any) -> np.ndarray:
        return rows.times > self.date

    def count_in(self, rows: Rows) -> int:
        return int(self.to_mask(rows).sum())


def _copy_times(step: int, rows: Any) -> np.ndarray:
    return rows.times[::step].copy()


def _take_side(side: bool, rows: Rows, choice: np.ndarray | _Draw | _Later) -> Rows | None:
    mask = choice if isinstance(choice, np.ndarray) else choice.to_mask(rows)
    return rows.take(mask == side) if (mask == side).any() else None


def _copy_labels(rows: Rows) -> np.ndarray:
    return rows.y.copy()
