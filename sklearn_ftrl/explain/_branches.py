"""Descriptions of one tree's nodes, shared by `tree_text` and `TreeDisplay`."""

from typing import Any, NamedTuple

import numpy as np

from sklearn_ftrl._base.parameters import check_integer
from sklearn_ftrl.explain._formats import escape_controls
from sklearn_ftrl.explain._models import tree_of
from sklearn_ftrl.explain._names import Side, TreeNamer


class Branch(NamedTuple):
    """One node's description. A list of them is in depth-first order, left before right."""

    node: int
    depth: int
    # The condition that sends rows here from the parent, and whether missing values come too.
    condition: str
    takes_missing: bool
    value: np.ndarray
    weight: float
    # 1 in a leaf, 0 if the children are listed, or the leaves below a node cut off by max_depth.
    n_leaves: int


def describe_tree(
    estimator: Any, index: int, max_depth: int | None, feature_names: Any, digits: int
) -> list[Branch]:
    """Return the nodes of one tree down to a depth."""
    tree = tree_of(estimator, index)
    if max_depth is not None:
        check_integer("max_depth", max_depth, at_least=0)
    check_integer("digits", digits, at_least=1)
    namer = TreeNamer(estimator, feature_names)
    n_leaves = tree.sum_leaves((tree.left == 0).astype(int))
    branches, pending = [], [(0, 0, Side("all rows"))]
    while pending:
        node, depth, side = pending.pop()
        child = int(tree.left[node])
        is_end = depth == max_depth or not child
        n_below = int(n_leaves[node]) if is_end else 0
        value, weight = tree.value[node], tree.weight[node]
        text = escape_controls(side.condition)
        branches.append(
            Branch(node, depth, text, side.takes_missing, value, weight, n_below)
        )
        if not is_end:
            left, right = namer.sides(tree, node, digits)
            pending += [(child + 1, depth + 1, right), (child, depth + 1, left)]
    return branches
