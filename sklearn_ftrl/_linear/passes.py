"""Passes of FTRL over shards: one after another, or in parallel with merges."""

from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property, partial, reduce

import numpy as np

from sklearn_ftrl._base.rows import Dataset
from sklearn_ftrl._batches.batches import Batches, to_shards
from sklearn_ftrl._batches.shards import LocalShards, Shards, Site
from sklearn_ftrl._batches.sources import Build, Source
from sklearn_ftrl._batches.stream import windows
from sklearn_ftrl._features.read.columns import compact
from sklearn_ftrl._linear.merging import merge_contributions
from sklearn_ftrl._linear.shards import LinearShard, PassPlan, Update, Uses
from sklearn_ftrl._linear.state import State
from sklearn_ftrl._linear.updates import Options, PassLoss

# A parallel pass has the fewest merges that meet all three limits. The last is per shard.
MIN_MERGES, MIN_MERGES_PER_SHARD, MAX_VISITS_PER_MERGE = 32, 8, 1 << 15
# A stream is shuffled within windows of about this many values.
WINDOW_VALUES = 1 << 24


class Passes:
    """Shards in this process, which update one model in turn."""

    def __init__(self, shards: Shards[LinearShard]) -> None:
        self.shards = shards

    @staticmethod
    def of(data: Dataset, seed: int | None, n_jobs: int | None) -> "Passes":
        """Schedule the rows wherever they are; with a seed, they are shuffled."""
        build = partial(LinearShard, seed=seed)
        if isinstance(data, Batches) and data.source.is_local:
            read = partial(_read_windows, data.source, build)
            return Passes(LocalShards(read))
        # Threads make the model irreproducible, so they are used only if asked for.
        shards = to_shards(data, build, n_jobs or 1)
        return ParallelPasses(shards) if isinstance(data, Batches) else Passes(shards)

    def make_pass(self, state: State, options: Options) -> PassLoss:
        """Learn from every row, in place. The rows are new only to an untrained model."""
        loss = reduce(PassLoss.merge, self._learn(state, options, state.n_visits == 0))
        state.n_passes += 1
        return loss

    def _learn(self, state: State, options: Options, is_fresh: bool) -> Iterator[PassLoss]:
        return self.shards.ask(LinearShard.learn, state, options, is_fresh)

    def mean_losses(self, state: State, class_factors: np.ndarray | None) -> np.ndarray:
        """Return each setting's weighted mean loss, without learning."""
        losses = self.shards.ask(LinearShard.evaluate, state, class_factors)
        return reduce(PassLoss.merge, losses).by_setting

    @cached_property
    def _visit_counts(self) -> list[tuple[int, int]]:
        return list(self.shards.ask(LinearShard.count_visits))

    @property
    def n_visits(self) -> int:
        return sum(count for count, _ in self._visit_counts)

    @property
    def n_distinct_rows(self) -> int:
        return sum(count for _, count in self._visit_counts)


def _read_windows(source: Source, build: Build[LinearShard]) -> Iterator[LinearShard]:
    for rows in windows(source.results(), n_values=WINDOW_VALUES):
        yield build(rows, Site(1))


class ParallelPasses(Passes):
    """Shards that each learn a piece of their rows from one model, and are then merged.

    Only the cells in use are sent. `merging` has the method.
    """

    def mean_losses(self, state: State, class_factors: np.ndarray | None) -> np.ndarray:
        return super().mean_losses(state.compact(), class_factors)

    def _learn(self, state: State, options: Options, is_fresh: bool) -> Iterator[PassLoss]:
        lengths = [count for count, _ in self._visit_counts]
        n_pieces = max(
            MIN_MERGES,
            MIN_MERGES_PER_SHARD * len(lengths),
            -(-max(lengths) // MAX_VISITS_PER_MERGE),
        )
        plan = PassPlan(state.n_passes, min(n_pieces, max(lengths)), is_fresh)
        uses = list(self.shards.ask(LinearShard.count_uses, plan, 0))
        for index in range(plan.n_pieces):
            if not any(len(cells) for cells, _ in uses):
                break
            updates, uses = self._learn_and_merge(state, uses, options, plan, index)
            for update in updates:
                state.fresh_tally += update.fresh_sums[:-1]
                state.fresh_start_loss += float(update.fresh_sums[-1])
                state.n_visits += update.n_visits
                yield update.loss

    def _learn_and_merge(
        self, state: State, uses: list[Uses], options: Options, plan: PassPlan, index: int
    ) -> tuple[list[Update], list[Uses]]:
        """Return the shards' updates from one piece, and their uses in the next."""
        cells, counts = map(np.concatenate, zip(*uses, strict=True))
        used, places = compact(cells, state.n_features + 1)
        state.claim(used[:-1])
        held = np.append(state.locate(used[:-1]), -1)
        start = replace(state, cells=state.cells[held], columns=used[:-1], places=None)
        all_uses = np.bincount(places, counts)
        answers = list(
            self.shards.ask(LinearShard.learn_piece, start, all_uses, options, plan, index)
        )
        updates = [update for update, _ in answers if update is not None]
        contributions = np.zeros((len(used), 3, state.cells.shape[2]))
        for update in updates:
            contributions[update.places] += update.contribution
        state.cells[held] = merge_contributions(start, contributions)
        return updates, [next_uses for _, next_uses in answers]
