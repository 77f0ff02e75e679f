"""A shard's sketches and histograms, and adding up the histograms of several shards."""

from dataclasses import dataclass
from functools import partial

import numpy as np

from sklearn_ftrl._base.quantiles.summary import Sketch
from sklearn_ftrl._base.quantiles.tally import Cuts
from sklearn_ftrl._batches.shards import Shards
from sklearn_ftrl._kernels.accumulate import Accumulator
from sklearn_ftrl._kernels.source import FunctionSource, Source
from sklearn_ftrl._trees.binning.cuts import find_exact_cuts
from sklearn_ftrl._trees.boosting.partition_shard import OpenTree, PartitionShard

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


class TreeShard(PartitionShard):
    """All that the boosting loop needs of one part of the rows."""

    def _bin_masses(self, trees: dict[int, OpenTree] | None) -> np.ndarray | None:
        """Return each row's mass for choosing cuts: its weight, or its Hessian in open nodes."""
        if trees is None:
            return self.masses
        masses = np.zeros(self.n_rows)
        for position, tree in trees.items():
            self._label(position, tree.splits)
            is_open = np.isin(self._node_of_row, tree.open_nodes)
            hessians = self._formats[position].hessian_traces(self._words[position])
            masses += is_open * hessians
        return masses

    def exact_cuts(
        self, max_bins: int, zero_as_missing: bool, trees: dict[int, OpenTree] | None
    ) -> list[Cuts]:
        masses = self._bin_masses(trees)
        return find_exact_cuts(self.X, masses, max_bins, zero_as_missing, self._n_threads)

    def sketch(
        self, eps: float, max_bins: int, trees: dict[int, OpenTree] | None
    ) -> Sketch:
        sketch = Sketch(eps, max_bins)
        sketch.add_rows(self.X, self._bin_masses(trees), self._n_threads)
        return sketch

    def sum_nodes(
        self,
        position: int,
        is_active: np.ndarray | None,
        splits: np.ndarray,
        nodes: list[int],
    ) -> LayerSums:
        """Return the histograms of some nodes, to be added to other shards'."""
        if self._ready_position != position:
            self.histogram_source(position, is_active)
        return LayerSums(*self._accumulators[None].sum_nodes(splits, nodes))

    def histogram_source(
        self,
        position: int,
        is_active: np.ndarray | None,
        least_hessian: float = 0.0,
        place: int | None = None,
    ) -> Accumulator:
        """Return what fills a tree's histograms, for the slots under a mask.

        ``least_hessian`` may be above 0 only if this shard holds all the rows. Trees that grow
        side by side each have a ``place``, and one thread.
        """
        if place not in self._accumulators:
            n_threads = self._n_threads if place is None else 1
            self._accumulators[place] = Accumulator(self._binned, n_threads)
        rows, words = self._trees[position].drawn, self._words[position]
        source = self._accumulators[place]
        source.serve(rows, words, self._formats[position], is_active, least_hessian)
        self._ready_position = position if place is None else None
        return source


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
    """Return the source of one tree's histograms, for the slots under a mask.

    It may leave out sparse slots whose entries have less than ``least_hessian`` in all.
    """
    if (shard := shards.only_shard()) is not None:
        return shard.histogram_source(position, is_active, least_hessian, place)
    return FunctionSource(partial(_sum_over_shards, shards, position, is_active))


def _sum_over_shards(
    shards: Shards[TreeShard],
    position: int,
    is_active: np.ndarray | None,
    splits: np.ndarray,
    nodes: list[int],
) -> tuple[np.ndarray, list[Listed]]:
    sums = shards.add_integers(TreeShard.sum_nodes, position, is_active, splits, nodes)
    return sums.dense, sums.listed
