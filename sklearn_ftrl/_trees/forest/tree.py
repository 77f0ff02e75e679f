"""One fitted tree."""

from typing import NamedTuple

import numpy as np


class Tree(NamedTuple):
    """Arrays by node. Node 0 is the root, and children come after their parents.

    A row goes to ``left`` if its value is at most ``threshold``, and otherwise to
    ``left + 1``. In a leaf, ``left`` is 0 and ``feature`` is -1.
    """

    left: np.ndarray
    feature: np.ndarray
    threshold: np.ndarray
    missing_left: np.ndarray
    gain: np.ndarray
    # (n_nodes, leaf_width), learning rate included; in a split, the value it had as a leaf.
    value: np.ndarray
    # The weight of the training rows that reach the node.
    weight: np.ndarray

    @classmethod
    def from_splits(
        cls,
        splits: np.ndarray,
        thresholds: np.ndarray,
        gains: np.ndarray,
        values: np.ndarray,
    ) -> "Tree":
        """Build a tree, as yet without weights, from the grower's list of splits."""
        n_nodes, parents = len(values), splits[:, 0]
        tree = cls(
            left=np.zeros(n_nodes, dtype=np.int32),
            feature=np.full(n_nodes, -1, dtype=np.int32),
            threshold=np.zeros(n_nodes),
            missing_left=np.zeros(n_nodes, dtype=bool),
            gain=np.zeros(n_nodes),
            value=values,
            weight=np.zeros(n_nodes),
        )
        tree.left[parents] = np.arange(1, n_nodes, 2)
        tree.feature[parents], tree.missing_left[parents] = splits[:, 1], splits[:, 3]
        tree.threshold[parents], tree.gain[parents] = thresholds, gains
        return tree

    def sum_leaves(self, by_leaf: np.ndarray) -> np.ndarray:
        """Return, for each node, the sum of a quantity over the leaves below it."""
        sums, left = by_leaf.tolist(), self.left.tolist()
        for node in np.flatnonzero(self.left)[::-1].tolist():
            sums[node] = sums[left[node]] + sums[left[node] + 1]
        return np.array(sums)
