"""Where a tree's histograms come from: one shard, or the sum over several."""

from dataclasses import dataclass

import numpy as np

from sklearn_ftrl._batches.shards import Shards
from sklearn_ftrl._kernels.trees.source import FunctionSource, Source
from sklearn_ftrl._trees.boosting.tree_shard import TreeShard

# The occupied cells of a histogram's sparse slots and their words, or None if there are none.
Listed = tuple[np.ndarray, np.ndarray] | None


@dataclass(frozen=True)
class LayerSums:
    """The histograms of some nodes, as plain arrays that a worker can send."""

    dense: np.ndarray  # (n_nodes, 1 + n_dense_cells, n_words)
    listed: list[Listed]

    def __add__(self, other: "LayerSums") -> "LayerSums":
        listed = list(map(_add_listed, self.listed, other.listed))
        return LayerSums(self.dense + other.dense, listed)


def _add_listed(first: Listed, second: Listed) -> Listed:
    if first is None or second is None:
        return first or second
    cells, words = (np.concatenate(pair) for pair in zip(first, second, strict=True))
    # A stable sort merges two rising runs in linear time.
    order = np.argsort(cells, kind="stable")
    starts = np.flatnonzero(np.diff(cells[order], prepend=-1))
    return cells[order[starts]], np.add.reduceat(words[order], starts)


def histogram_source(
    shards: Shards[TreeShard],
    position: int,
    is_active: np.ndarray | None,
    least_hessian: float,
    place: int | None,
) -> Source:
    """Return the source of one tree's histograms; see `TreeShard.accumulator`."""
    if (shard := shards.only_shard()) is not None:
        return shard.accumulator(position, is_active, least_hessian, place)

    def sum_over_shards(
        splits: np.ndarray, nodes: list[int]
    ) -> tuple[np.ndarray, list[Listed]]:
        sums = shards.add_integers(sum_nodes, position, is_active, splits, nodes)
        return sums.dense, sums.listed

    return FunctionSource(sum_over_shards)


def sum_nodes(
    shard: TreeShard,
    position: int,
    is_active: np.ndarray | None,
    splits: np.ndarray,
    nodes: list[int],
) -> LayerSums:
    return LayerSums(*shard.ready_accumulator(position, is_active).sum_nodes(splits, nodes))
