"""Boosting on a stream: each layer is grown from the next rows, which are then forgotten."""

from collections.abc import Iterator
from itertools import chain, repeat
from typing import Any

import numpy as np

from sklearn_ftrl._batches.shards import LocalShards, Shards, Site
from sklearn_ftrl._batches.sources import Source
from sklearn_ftrl._batches.stream import windows
from sklearn_ftrl._kernels.trees.grower import Grower
from sklearn_ftrl._trees.boosting.booster import Booster
from sklearn_ftrl._trees.boosting.training_set import TrainingSet, choose_weighting
from sklearn_ftrl._trees.boosting.tree_shard import TreeShard
from sklearn_ftrl._trees.boosting.units import Weighting
from sklearn_ftrl._trees.forest.forest import Forest
from sklearn_ftrl._trees.forest.tree import Tree


class Windows(TrainingSet):
    """One window of ``n_rows`` rows at a time, going round and round a source."""

    def __init__(
        self,
        source: Source,
        n_rows: int,
        n_threads: int,
        n_targets: int,
        classes: np.ndarray | None,
        class_weight: Any,
    ) -> None:
        self._source, self._n_rows, self._n_threads = source, n_rows, n_threads
        # Counted over the whole stream, whose start may lack a class.
        weighting = choose_weighting(LocalShards(self._read_all), classes, class_weight)
        endless = chain.from_iterable(map(Source.results, repeat(source)))
        self._upcoming = windows(endless, n_rows=n_rows)
        self._n_rows_read, self._is_unused = 0, True
        first = LocalShards([self._read_window()])
        super().__init__(first, weighting, n_targets, is_in_memory=False)

    def _read_window(self) -> TreeShard:
        rows = next(self._upcoming)
        site = Site(self._n_threads, runs=[(self._n_rows_read, rows.n_rows)])
        self._n_rows_read += rows.n_rows
        return TreeShard(rows, site)

    def _read_all(self, weighting: Weighting | None = None) -> Iterator[TreeShard]:
        for rows in windows(self._source.results(), n_rows=self._n_rows):
            shard = TreeShard(rows, Site(self._n_threads))
            if weighting is not None:
                shard.set_weighting(weighting)
            yield shard

    def _all_rows(self) -> Shards[TreeShard]:
        return LocalShards(lambda: self._read_all(self.weighting))

    def next_rows(self, booster: Booster, growers: dict[int, Grower]) -> None:
        """Take the next window, score it, and move its rows to the growing trees' leaves."""
        if self._is_unused:
            self._is_unused = False
            return
        self.shards = LocalShards([])  # Two windows need not be in memory at once.
        shard, finished = self._read_window(), booster.forest()
        self.shards = LocalShards([shard])
        shard.set_weighting(self.weighting)
        shard.set_bins(booster.bins, None)
        shard.set_scores(finished if finished.n_trees else finished.bias)
        for position, grower in growers.items():
            # By raw values, since earlier splits may have been made in other bins.
            tree = Tree.from_splits(grower.splits, *grower.to_arrays())
            one_tree = Forest.from_trees(
                [tree], tree.value[0], finished.n_features, finished.zero_as_missing
            )
            shard.begin_tree(position, booster.options.subsample, booster.row_key)
            leaves = one_tree.leaves(shard.X, self._n_threads)[:, 0]
            shard.partitions.move_to_leaves(position, leaves, len(tree.left))
