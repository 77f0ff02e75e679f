"""The node that each of a shard's rows is in while trees grow."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from sklearn_ftrl._batches.shards import Site
from sklearn_ftrl._kernels.trees.partition import Partition, number_rows
from sklearn_ftrl._trees.binning.binned import BinnedRows

# Lists the drawn rows of a run first, and returns their number. It is given the list to fill, the
# run's first row in all the data, and its place in the shard.
Draw = Callable[[np.ndarray, int, slice], int]


class OpenTree(NamedTuple):
    """A tree that is still growing, as far as shards need to know it."""

    splits: np.ndarray
    open_nodes: list[int]


class TreeRows(NamedTuple):
    """One tree's rows, sorted by node. The two partitions share ``order``."""

    order: np.ndarray
    drawn: Partition
    # Rows left out by subsampling add to no histogram, but need their leaves too.
    others: Partition


class Partitions:
    """The rows of each growing tree, by the tree's ``position`` in its round."""

    def __init__(self, n_rows: int, site: Site) -> None:
        self._n_rows, self._site = n_rows, site
        self.binned: BinnedRows | None = None
        self.trees: dict[int, TreeRows] = {}
        # Finished trees' arrays, which the next trees use again.
        self._spare: list[TreeRows] = []
        # Valid only just after `label` or `end`, since partitions use it as scratch.
        self.node_of_row = site.allocate(n_rows, np.int32)
        # The number of rows that end in each node of the last finished tree.
        self.leaf_sizes: np.ndarray = np.empty(0)

    def rebin(self, binned: BinnedRows) -> None:
        """Read other bins from now on. The splits made in the old ones must have been followed."""
        self.binned = binned
        for tree in [*self.trees.values(), *self._spare]:
            tree.drawn.rebin(binned)
            tree.others.rebin(binned)

    def begin(self, position: int, draw: Draw | None) -> None:
        """Put the rows in the root of a new tree."""
        tree = self._spare.pop() if self._spare else self._allocate_tree()
        n_drawn = self._n_rows
        if draw is not None:
            n_drawn = self._draw_rows(tree.order, draw)
        else:
            number_rows(tree.order, self._site.n_threads)
        tree.drawn.restart(tree.order[:n_drawn])
        tree.others.restart(tree.order[n_drawn:])
        self.trees[position] = tree

    def _allocate_tree(self) -> TreeRows:
        n_threads, allocate, _ = self._site
        # Trees that are open together may grow on different threads, so cannot share scratch.
        scratch = allocate(self._n_rows, np.int32) if self.trees else self.node_of_row
        return TreeRows(
            order=allocate(self._n_rows, np.int32),
            drawn=Partition(self.binned, scratch, n_threads),
            others=Partition(self.binned, scratch, n_threads),
        )

    def _draw_rows(self, order_out: np.ndarray, draw: Draw) -> int:
        """List the drawn rows and then the others; return the number drawn."""
        runs = self._site.runs or [(0, self._n_rows)]
        if len(runs) == 1:
            return draw(order_out, runs[0][0], slice(None))
        drawn, others, start = [], [], 0
        for first_row, size in runs:
            order = np.empty(size, np.int32)
            n_drawn = draw(order, first_row, slice(start, start + size))
            drawn.append(order[:n_drawn] + start)
            others.append(order[n_drawn:] + start)
            start += size
        np.concatenate(drawn + others, out=order_out)
        return sum(map(len, drawn))

    def move_to_leaves(self, position: int, leaves: np.ndarray, n_nodes: int) -> None:
        """Move the rows from the root of a new tree to given leaves of a half-grown one."""
        tree = self.trees[position]
        n_drawn = tree.drawn.leaf_sizes(np.empty((0, 4), np.int32))[0]
        parts = np.split(tree.order, [n_drawn])
        for partition, rows in zip((tree.drawn, tree.others), parts, strict=True):
            rows[:] = rows[np.argsort(leaves[rows], kind="stable")]
            partition.restart(rows, np.bincount(leaves[rows], minlength=n_nodes))

    def follow(self, position: int, splits: np.ndarray) -> None:
        """Apply those of a tree's splits that are new."""
        self.trees[position].drawn.follow(splits)
        self.trees[position].others.follow(splits)

    def label(self, position: int, splits: np.ndarray) -> np.ndarray:
        """Follow a tree's splits; fill in and return `node_of_row`."""
        self.follow(position, splits)
        self.trees[position].drawn.label_rows(splits, self.node_of_row)
        self.trees[position].others.label_rows(splits, self.node_of_row)
        return self.node_of_row

    def end(self, position: int, splits: np.ndarray, new_nodes: np.ndarray | None) -> None:
        """Label the rows with their leaves; ``new_nodes`` renumbers a pruned tree's nodes."""
        self.label(position, splits)
        tree = self.trees.pop(position)
        self._spare.append(tree)
        self.leaf_sizes = tree.drawn.leaf_sizes(splits) + tree.others.leaf_sizes(splits)
        if new_nodes is not None:
            self.node_of_row[:] = new_nodes[self.node_of_row]
            self.leaf_sizes = np.bincount(new_nodes, self.leaf_sizes)
