"""One fitted tree, and changes to it after growth: pruning and new leaves."""

from typing import NamedTuple

import numpy as np

from sklearn_ftrl._kernels.trees import nodes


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
        return nodes.sum_leaves(self.left, by_leaf)


def prune(tree: Tree) -> tuple[Tree, np.ndarray]:
    """Collapse, from the bottom up, each split without gain whose children are leaves.

    Return the smaller tree, and the node of it in which each old node's rows end up.
    """
    left = tree.left.copy()
    splits = np.flatnonzero(left)
    for node in splits[::-1]:
        if tree.gain[node] <= 0 and not left[left[node] : left[node] + 2].any():
            left[node] = 0
    kept_ancestor = np.arange(len(left))
    for node in splits[left[splits] == 0]:
        kept_ancestor[tree.left[node] : tree.left[node] + 2] = kept_ancestor[node]

    is_kept = kept_ancestor == np.arange(len(left))
    new_ids = (np.cumsum(is_kept) - 1).astype(np.int32)
    is_split = left > 0
    collapsed = tree._replace(
        left=new_ids[left],
        feature=np.where(is_split, tree.feature, np.int32(-1)),
        threshold=np.where(is_split, tree.threshold, 0.0),
        missing_left=tree.missing_left & is_split,
        gain=np.where(is_split, tree.gain, 0.0),
    )
    return Tree(*(array[is_kept] for array in collapsed)), new_ids[kept_ancestor]


def replace_leaves(tree: Tree, values: np.ndarray, directions: np.ndarray | None) -> Tree:
    """Give the leaves new values, and each split the weighted mean of those below it.

    The new values know nothing of monotonic constraints, which are therefore imposed again.
    """
    sums = np.column_stack([tree.sum_leaves(column * tree.weight) for column in values.T])
    means = sums / np.where(tree.weight > 0, tree.weight, 1)[:, None]
    values = np.where(tree.left[:, None] > 0, means, values)
    if directions is None:
        return tree._replace(value=values)

    bounds = np.tile([-np.inf, np.inf], (len(values), 1))
    for node in np.flatnonzero(tree.left):
        left, direction = tree.left[node], directions[tree.feature[node]]
        bounds[left : left + 2] = bounds[node]
        if direction:
            low, high = (left, left + 1) if direction > 0 else (left + 1, left)
            middle = values[left : left + 2, 0].mean()
            bounds[low, 1] = bounds[high, 0] = np.clip(middle, *bounds[node])
    return tree._replace(value=np.clip(values, bounds[:, :1], bounds[:, 1:]))
