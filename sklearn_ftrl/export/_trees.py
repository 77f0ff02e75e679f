"""A `Forest` as the operations of a graph.

ONNX's TreeEnsembleRegressor compares in float64, but its output is float32. So it gives only the
sum of the leaves, scaled into float32's range, and the bias is added in float64.
"""

import math
from typing import Any

import numpy as np

from sklearn_ftrl._trees.forest.forest import Forest
from sklearn_ftrl._trees.forest.lines import Lines
from sklearn_ftrl.export._graph import Graph
from sklearn_ftrl.export._scalars import ScalarGraph


def score_forest(graph: Graph, forest: Forest, features: str) -> str:
    """Return the (n_rows, n_scores) raw scores."""
    sums = _sum_forest(graph, forest, features)
    if forest.lines is None:
        return sums
    inputs = _slope_inputs(graph, forest.lines, features)
    intercepts, *slopes = np.arange(len(forest.bias)).reshape(forest.n_terms, -1)
    products = [
        graph.add("Mul", graph.take(sums, outputs), graph.take(inputs, [place]))
        for place, outputs in enumerate(slopes)
    ]
    return graph.add("Sum", graph.take(sums, intercepts), *products)


def _slope_inputs(graph: Graph, lines: Lines, features: str) -> str:
    """As `Lines.inputs` does."""
    values = graph.take(features, lines.features)
    is_known = graph.add(
        "And",
        graph.add("LessOrEqual", lines.limits[0], values),
        graph.add("LessOrEqual", values, lines.limits[1]),
    )
    values = graph.add("Where", is_known, values, lines.centres)
    inside = graph.add("Min", graph.add("Max", values, lines.ranges[0]), lines.ranges[1])
    beyond = graph.add("Sub", values, inside)
    damping = graph.add(
        "Sum", graph.add("Div", graph.add("Abs", beyond), lines.reaches), 1.0
    )
    moved = graph.add("Sum", inside, -lines.centres, graph.add("Div", beyond, damping))
    inputs = graph.add("Div", moved, 16 * lines.scales)
    for _ in range(4):
        inputs = graph.add(
            "Mul", inputs, graph.add("Sum", graph.add("Mul", inputs, lines.rates), 2.0)
        )
    return inputs


def _sum_forest(graph: Graph, forest: Forest, features: str) -> str:
    if not forest.n_trees:
        return graph.repeat(forest.bias, features)
    if isinstance(graph, ScalarGraph):
        return graph.add("Forest", _mark_zeros(graph, forest, features), forest=forest)
    leaves = np.flatnonzero(forest.left == 0)
    values, width = forest.value[leaves], forest.value.shape[1]
    scale = math.ldexp(0.5, math.frexp(abs(values).max())[1])
    first_output = forest.tree_of_node()[leaves] % forest.trees_per_round
    targets = (first_output[:, None] + np.arange(width)).ravel()
    leaves, values = leaves.repeat(width), values.ravel() / scale
    sums = _sum_leaves(graph, forest, features, leaves, targets, values)
    return graph.rescale(graph.cast(sums, np.float64), scale, forest.bias)


def _mark_zeros(graph: Graph, forest: Forest, features: str) -> str:
    if not forest.zero_as_missing:
        return features
    is_zero = graph.add("LessOrEqual", graph.add("Abs", features), forest.zero_radius)
    return graph.add("Where", is_zero, np.nan, features)


def indicate_leaves(graph: Graph, forest: Forest, features: str) -> str:
    """Return a float32 column for each leaf, which is 1 in the rows that reach it."""
    leaves = np.flatnonzero(forest.left == 0)
    targets = np.arange(len(leaves))
    return _sum_leaves(graph, forest, features, leaves, targets, np.ones(len(leaves)))


def _sum_leaves(
    graph: Graph,
    forest: Forest,
    features: str,
    leaves: np.ndarray,
    targets: np.ndarray,
    values: np.ndarray,
) -> str:
    """Add ``values[i]`` to column ``targets[i]`` of each row that reaches ``leaves[i]``."""
    features = _mark_zeros(graph, forest, features)
    tree, is_split = forest.tree_of_node(), forest.left > 0
    node = np.arange(len(tree)) - forest.first_node[tree]
    integers = {
        "nodes_treeids": tree,
        "nodes_nodeids": node,
        "nodes_featureids": forest.feature * is_split,
        "nodes_truenodeids": forest.left,
        "nodes_falsenodeids": forest.left + is_split,
        "nodes_missing_value_tracks_true": forest.missing_left & is_split,
        "target_treeids": tree[leaves],
        "target_nodeids": node[leaves],
        "target_ids": targets,
    }
    lists: dict[str, Any] = {name: a.astype(int).tolist() for name, a in integers.items()}
    return graph.add(
        "TreeEnsembleRegressor",
        features,
        n_targets=int(targets.max()) + 1,
        nodes_modes=np.where(is_split, "BRANCH_LEQ", "LEAF").tolist(),
        nodes_values_as_tensor=forest.threshold,
        target_weights_as_tensor=values,
        **lists,
    )
