"""A tree averaged over some of its features, as a sum of trees that do not read them."""

from itertools import zip_longest
from typing import NamedTuple

import numpy as np

from sklearn_ftrl._trees.forest.tree import Tree


class _Branch(NamedTuple):
    """A node of the original, with its value scaled, and its children if it still splits."""

    node: int
    factor: float
    children: tuple["_Branch", ...] = ()


def average_out(tree: Tree, n_kept_features: int) -> list[Tree]:
    """Replace each split on a later feature by the mean of its sides, by training weight."""
    if (tree.feature < n_kept_features).all():
        return [tree]
    factors = np.ones(len(tree.left))
    for node in np.flatnonzero(tree.left).tolist():
        children = slice(tree.left[node], tree.left[node] + 2)
        is_averaged = tree.feature[node] >= n_kept_features
        factors[children] = factors[node] * (
            tree.weight[children] / tree.weight[node] if is_averaged else 1
        )
    # Each node stands for a sum of branches. Children come after their parents.
    sums: dict[int, list[_Branch]] = {}
    for node in reversed(range(len(tree.left))):
        left = int(tree.left[node])
        if not left:
            sums[node] = [_Branch(node, factors[node])]
        elif tree.feature[node] >= n_kept_features:
            sums[node] = sums.pop(left) + sums.pop(left + 1)
        else:
            pairs = zip_longest(
                sums.pop(left), sums.pop(left + 1), fillvalue=_Branch(node, 0.0)
            )
            sums[node] = [_Branch(node, 0.0, pair) for pair in pairs]
    return [_to_tree(tree, root) for root in sums[0]]


def _to_tree(tree: Tree, root: _Branch) -> Tree:
    branches, weights, lefts = [root], [tree.weight[0]], []
    for branch, weight in zip(
        branches, weights, strict=False
    ):  # Both grow as they are read.
        lefts.append(len(branches) if branch.children else 0)
        if branch.children:
            branches += branch.children
            sides = tree.weight[tree.left[branch.node] :][:2]
            weights += list(weight * sides / sides.sum())
    copied = Tree(*(array[[branch.node for branch in branches]] for array in tree))
    return copied._replace(
        left=np.array(lefts),
        feature=np.where(lefts, copied.feature, -1),
        value=copied.value * [[branch.factor] for branch in branches],
        weight=np.array(weights),
    )
