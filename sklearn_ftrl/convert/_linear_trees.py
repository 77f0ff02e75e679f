"""LightGBM's linear leaves as ours, which hold a slope for every column that any leaf has."""

import numpy as np

from sklearn_ftrl.convert._groupings import Node


def with_vector_leaves(
    trees: list[list[Node]], columns: list[int], n_scores: int
) -> list[list[Node]]:
    """Give each leaf all the scores' intercepts, and then their slopes on each of the columns."""
    terms = {column: term for term, column in enumerate(columns, 1)}
    return [
        _spread(nodes, terms, index % n_scores, n_scores)
        for index, nodes in enumerate(trees)
    ]


def _spread(
    nodes: list[Node], terms: dict[int, int], score: int, n_scores: int
) -> list[Node]:
    def leaf(weight: float, own_columns: tuple[int, ...], *coefficients: float) -> Node:
        values = np.zeros((1 + len(terms), n_scores))
        values[[0, *map(terms.__getitem__, own_columns)], score] = coefficients
        return Node(tuple(values.ravel().tolist()), weight)

    spread = list(nodes)
    for index, node in enumerate(nodes):
        if node.children:
            continue
        if not node.linear_columns:
            spread[index] = leaf(node.weight, (), *node.value)
            continue
        # A row with a gap in any of the leaf's columns gets a constant. Splits find those rows.
        constant, *line = node.value
        for column in node.linear_columns:
            children = len(spread), len(spread) + 1
            spread[index] = Node(children=children, column=column, threshold=np.inf)
            spread += [
                leaf(node.weight, node.linear_columns, *line),
                leaf(0.0, (), constant),
            ]
            index = children[0]
    return spread
