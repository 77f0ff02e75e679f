"""A shard's bins, and the node that each row is in while trees grow."""

from typing import NamedTuple

import numpy as np

from sklearn_ftrl._base.rows import Rows
from sklearn_ftrl._batches.shards import Site
from sklearn_ftrl._kernels import leaves, sampling
from sklearn_ftrl._kernels.accumulate import Accumulator
from sklearn_ftrl._kernels.binning import Bins
from sklearn_ftrl._kernels.partition import Partition, number_rows
from sklearn_ftrl._trees.binning.binned import BinnedRows, bin_rows
from sklearn_ftrl._trees.boosting.score_shard import ScoreShard


class OpenTree(NamedTuple):
    """A tree that is still growing, as far as shards need to know it."""

    splits: np.ndarray
    open_nodes: list[int]


class _TreeRows(NamedTuple):
    order: np.ndarray
    drawn: Partition
    # Rows left out by subsampling add to no histogram, but need their leaves too.
    others: Partition


class PartitionShard(ScoreShard):
    """Tracks each row's node in the growing trees; ``position`` is a tree's place in its round."""

    def __init__(self, rows: Rows, site: Site, *, is_held_out: bool = False) -> None:
        super().__init__(rows, site, is_held_out=is_held_out)
        self._trees: dict[int, _TreeRows] = {}
        self._spare_trees: list[_TreeRows] = []

    def set_bins(self, bins: Bins, trees: dict[int, OpenTree] | None) -> None:
        """Bin the rows anew, after applying the splits that were made in the old bins."""
        for position, tree in (trees or {}).items():
            self._follow(position, tree.splits)
        with_tiles = not self._is_held_out
        self._binned: BinnedRows = bin_rows(
            self.X, bins, self._n_threads, with_tiles=with_tiles, allocate=self._allocate
        )
        self._accumulators: dict[int | None, Accumulator] = {}
        self._ready_position = None
        for rows in [*self._trees.values(), *self._spare_trees]:
            rows.drawn.rebin(self._binned)
            rows.others.rebin(self._binned)

    def forget_values(self) -> None:
        """Free the raw values, once the bins and the starting scores are final."""
        del self.X

    def begin_tree(self, position: int, subsample: float, key: int) -> None:
        """Put the rows in the root of a new tree."""
        if self._spare_trees:
            rows = self._spare_trees.pop()
        else:
            # Trees that are open together may grow on different threads.
            scratch = (
                self._allocate(self.n_rows, np.int32) if self._trees else self._node_of_row
            )
            partitions = (Partition(self._binned, scratch, self._n_threads) for _ in "12")
            rows = _TreeRows(self._allocate(self.n_rows, np.int32), *partitions)
        n_drawn = self.n_rows
        if subsample < 1 and not self._is_held_out:
            n_drawn = self._draw_rows(rows.order, subsample, key)
        else:
            number_rows(rows.order, self._n_threads)
        rows.drawn.restart(rows.order[:n_drawn])
        rows.others.restart(rows.order[n_drawn:])
        self._trees[position], self._ready_position = rows, None

    def _draw_rows(self, order_out: np.ndarray, share: float, key: int) -> int:
        """List the drawn rows and then the others; return the number drawn."""
        if len(self._runs) == 1:
            return sampling.draw_rows(order_out, self._runs[0][0], share, key)
        drawn, others, start = [], [], 0
        for first_row, size in self._runs:
            order = np.empty(size, np.int32)
            n_drawn = sampling.draw_rows(order, first_row, share, key)
            drawn.append(order[:n_drawn] + start)
            others.append(order[n_drawn:] + start)
            start += size
        np.concatenate(drawn + others, out=order_out)
        return sum(map(len, drawn))

    def move_to_leaves(self, position: int, leaves: np.ndarray, n_nodes: int) -> None:
        """Move the rows from the root of a new tree to given leaves of a half-grown one."""
        tree = self._trees[position]
        n_drawn = tree.drawn.leaf_sizes(np.empty((0, 4), np.int32))[0]
        parts = np.split(tree.order, [n_drawn])
        for partition, rows in zip((tree.drawn, tree.others), parts, strict=True):
            rows[:] = rows[np.argsort(leaves[rows], kind="stable")]
            partition.restart(rows, np.bincount(leaves[rows], minlength=n_nodes))

    def _follow(self, position: int, splits: np.ndarray) -> None:
        self._trees[position].drawn.follow(splits)
        self._trees[position].others.follow(splits)

    def _label(self, position: int, splits: np.ndarray) -> None:
        self._follow(position, splits)
        self._trees[position].drawn.label_rows(splits, self._node_of_row)
        self._trees[position].others.label_rows(splits, self._node_of_row)

    def set_pending_scores(
        self, position: int, splits: np.ndarray, values: np.ndarray
    ) -> None:
        """Score the rows as if a growing tree ended here, for the next layer's gradients."""
        if self._pending_scores is None:
            self._pending_scores = self._allocate(self.scores.shape, np.float64)
        self._label(position, splits)
        self._add_values(position, values, self._pending_scores)

    def end_tree(
        self, position: int, splits: np.ndarray, new_nodes: np.ndarray | None
    ) -> None:
        """Label the rows with their leaves; ``new_nodes`` renumbers a pruned tree's nodes."""
        self._label(position, splits)
        rows = self._trees.pop(position)
        self._spare_trees.append(rows)
        self._leaf_sizes = rows.drawn.leaf_sizes(splits) + rows.others.leaf_sizes(splits)
        if new_nodes is not None:
            self._node_of_row[:] = new_nodes[self._node_of_row]
            self._leaf_sizes = np.bincount(new_nodes, self._leaf_sizes)

    def leaf_masses(self) -> np.ndarray:
        """Return the mass of the rows that end in each node of the last tree."""
        if self.masses is None:
            return self._leaf_sizes / self._weighting.mass_unit
        return np.bincount(self._node_of_row, self.masses, len(self._leaf_sizes))

    def add_leaf_values(self, position: int, values: np.ndarray) -> None:
        """Add the last tree to the scores."""
        self._add_values(position, values, self.scores)

    def _add_values(self, position: int, values: np.ndarray, out: np.ndarray) -> None:
        outputs = slice(position, position + values.shape[1])
        leaves.add_node_values(
            self.scores[outputs], self._node_of_row, values, out[outputs], self._n_threads
        )
