"""Changes to a tree after it has grown: post-pruning, new leaves, and routes for gaps."""

import numpy as np

from sklearn_ftrl._trees.forest.tree import Tree


def prune(tree: Tree) -> tuple[Tree, np.ndarray]:
    """Collapse, from the bottom up, each split without gain whose children are leaves.

    Return the smaller tree, and the node of it in which each old node's rows end up.
    """
    left = tree.left.copy()
    splits = np.flatnonzero(left)
    for node in splits[::-1]:
        if tree.gain[node] <= 0 and not left[left[node] : left[node] + 2].any():
            left[node] = 0
    heirs = np.arange(len(left))
    for node in splits[left[splits] == 0]:
        heirs[tree.left[node] : tree.left[node] + 2] = heirs[node]

    survives = heirs == np.arange(len(left))
    new_ids = (np.cumsum(survives) - 1).astype(np.int32)
    is_split = left > 0
    collapsed = tree._replace(
        left=new_ids[left],
        feature=np.where(is_split, tree.feature, np.int32(-1)),
        threshold=np.where(is_split, tree.threshold, 0.0),
        missing_left=tree.missing_left & is_split,
        gain=np.where(is_split, tree.gain, 0.0),
    )
    return Tree(*(array[survives] for array in collapsed)), new_ids[heirs]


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


def route_unseen_gaps(tree: Tree, has_missing: np.ndarray, *, by_layer: bool) -> Tree:
    """Send missing values to the heavier child, where a feature had none to learn from.

    A tie goes to the lower value, which does not depend on which child is the left. With
    ``by_layer``, a whole layer takes one route, so that an oblivious tree stays oblivious.
    """
    splits = np.flatnonzero(tree.left)
    splits = splits[~has_missing[tree.feature[splits]]]
    left = tree.left[splits]
    excess = tree.weight[left] - tree.weight[left + 1]
    rise = tree.value[left + 1, 0] - tree.value[left, 0]
    if by_layer:
        depths = np.zeros(len(tree.left), np.intp)
        for node in np.flatnonzero(tree.left):
            depths[tree.left[node] : tree.left[node] + 2] = depths[node] + 1
        excess, rise = (
            np.bincount(depths[splits], by)[depths[splits]] for by in (excess, rise)
        )
    missing_left = tree.missing_left.copy()
    missing_left[splits] = np.where(excess == 0, rise >= 0, excess > 0)
    return tree._replace(missing_left=missing_left)
