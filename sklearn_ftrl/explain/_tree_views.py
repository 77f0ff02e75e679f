"""Trees as a list of described nodes, as text and as a table."""

from typing import Any, NamedTuple

import numpy as np

from sklearn_ftrl._base.parameters import check_integer
from sklearn_ftrl._features.blocks import Side
from sklearn_ftrl._features.naming import escape_controls, format_value
from sklearn_ftrl._trees.estimator import BaseGBDT
from sklearn_ftrl._trees.forest.forest import Forest
from sklearn_ftrl.explain._formats import format_values
from sklearn_ftrl.explain._models import check_position, open_model
from sklearn_ftrl.explain._names import TreeNamer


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


def _forest_of(estimator: Any) -> Forest:
    fitted = open_model(estimator, BaseGBDT, "a GBDTClassifier or a GBDTRegressor")
    return fitted.model.forest


def describe_tree(
    estimator: Any, index: int, max_depth: int | None, feature_names: Any, digits: int
) -> list[Branch]:
    """Return the nodes of one tree down to a depth."""
    forest = _forest_of(estimator)
    tree = forest.tree(check_position("tree", index, forest.n_trees))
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
        condition = escape_controls(side.condition), side.takes_missing
        contents = tree.value[node], tree.weight[node]
        branches.append(Branch(node, depth, *condition, *contents, n_below))
        if not is_end:
            left, right = namer.sides(tree, node, digits)
            pending += [(child + 1, depth + 1, right), (child, depth + 1, left)]
    return branches


def tree_text(
    estimator: Any,
    tree: int = 0,
    *,
    max_depth: int | None = None,
    feature_names: Any = None,
    digits: int = 4,
) -> str:
    """Return one tree as indented text.

    Parameters
    ----------
    estimator : fitted GBDTClassifier or GBDTRegressor
    tree : int, default=0
        Trees are in the order of rounds, then classes.
    max_depth : int or None, default=None
        The number of splits to follow from the root; None follows all.
    feature_names : sequence of str, default=None
        Replaces the fitted names of the columns.
    digits : int, default=4
        Significant digits. `tree_table` has the exact numbers.

    Returns
    -------
    text : str

    Examples
    --------
    >>> from sklearn_ftrl import GBDTRegressor
    >>> from sklearn_ftrl.explain import tree_text
    >>> model = GBDTRegressor(n_estimators=1, learning_rate=1.0, l2_regularization=0.0)
    >>> model = model.fit([[1], [3]] * 20, [10, 20] * 20)
    >>> print(tree_text(model, feature_names=["rooms"]))
    all rows
    ├─ rooms ≤ 2: leaf 1, value -5, weight 20
    └─ rooms > 2: leaf 2, value 5, weight 20
    """
    missing = " or 0 or missing" if _forest_of(estimator).zero_as_missing else " or missing"
    lines, indents = [], [""]
    for branch in describe_tree(estimator, tree, max_depth, feature_names, digits):
        line = branch.condition + missing * branch.takes_missing
        if branch.depth:
            is_left = branch.node % 2 == 1
            del indents[branch.depth :]
            line = "".join(indents) + ("├─ " if is_left else "└─ ") + line
            indents.append("│  " if is_left else "   ")
        weight = format_value(branch.weight, digits=digits)
        if branch.n_leaves == 1:
            value = format_values(branch.value, digits)
            line += f": leaf {branch.node}, value {value}, weight {weight}"
        elif branch.n_leaves:
            line += f": {branch.n_leaves} leaves, weight {weight}"
        lines.append(line)
    return "\n".join(lines)


def tree_table(estimator: Any, *, feature_names: Any = None) -> dict[str, np.ndarray]:
    """Return every node of every tree, as columns that any frame library accepts.

    Parameters
    ----------
    estimator : fitted GBDTClassifier or GBDTRegressor
    feature_names : sequence of str, default=None
        Replaces the fitted names of the columns.

    Returns
    -------
    table : dict of ndarrays of shape (n_nodes,)
        ``tree``, ``node``, ``left`` and ``right`` (-1 in a leaf), ``feature`` (empty in a
        leaf), ``threshold`` and ``gain`` (NaN in a leaf), ``missing_left`` and ``weight``.
        Then ``output`` and ``value``, or ``value_0``, ``value_1``, ... if a leaf holds all
        the outputs; those of a linear leaf are its intercepts and then its slopes. A row goes
        left if its feature is at most the threshold.

    Examples
    --------
    >>> from sklearn_ftrl import GBDTRegressor
    >>> from sklearn_ftrl.explain import tree_table
    >>> model = GBDTRegressor(n_estimators=1).fit([[1], [3]] * 20, [10, 20] * 20)
    >>> tree_table(model)["weight"].tolist()
    [40.0, 20.0, 20.0]
    """
    forest = _forest_of(estimator)
    namer, is_split = TreeNamer(estimator, feature_names), forest.left > 0
    used, places = np.unique(np.where(is_split, forest.feature, -1), return_inverse=True)
    names = np.array([namer.feature(f) if f >= 0 else "" for f in used], dtype=object)
    tree = forest.tree_of_node()
    table = {
        "tree": tree,
        "node": np.arange(len(tree)) - forest.first_node[tree],
        "left": np.where(is_split, forest.left, -1),
        "right": np.where(is_split, forest.left + 1, -1),
        "feature": names[places],
        "threshold": np.where(is_split, forest.threshold, np.nan),
        "gain": np.where(is_split, forest.gain, np.nan),
        "missing_left": forest.missing_left & is_split,
        "weight": forest.weight.copy(),
    }
    values = forest.value.T.copy()
    if len(values) == 1:
        return table | {"output": tree % len(forest.bias), "value": values[0]}
    return table | {f"value_{output}": column for output, column in enumerate(values)}
