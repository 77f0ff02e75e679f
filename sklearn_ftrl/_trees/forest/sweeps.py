"""The tables with which the prediction kernel runs trees on blocks of bytes."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from sklearn_ftrl._trees.forest.tree import Tree

# A byte holds 0 for missing, or 1 plus a count of thresholds.
COLUMN_THRESHOLDS = 254
MAX_SWEPT_NODE = 255


class SweepTables(NamedTuple):
    """See the prediction kernel for the meaning of columns, tests and sweeps."""

    tests: np.ndarray  # (n_nodes, 4): column, left child, shift, limit
    first_sweep: np.ndarray
    swept_node: np.ndarray
    needs_walk: np.ndarray
    column_feature: np.ndarray
    first_edge: np.ndarray
    edges: np.ndarray
    zero_bytes: np.ndarray
    first_column: np.ndarray
    first_byte: np.ndarray
    byte_of_key: np.ndarray
    n_inputs: int

    def with_keys(self, tables: Sequence[np.ndarray]) -> "SweepTables":
        """Return the sweeps for rows whose last features come as keys to `KeyedTables`."""
        ends = (
            self.n_inputs
            - np.cumsum([0, *(table.shape[1] for table in tables[::-1])])[::-1]
        )
        sources = np.searchsorted(ends, self.column_feature, side="right") - 1
        first_byte, parts, n_bytes = self.first_byte.copy(), [np.zeros(1, np.uint8)], 1
        for column in np.flatnonzero(sources >= 0).tolist():
            values = tables[sources[column]][
                :, self.column_feature[column] - ends[sources[column]]
            ]
            edges = self.edges[self.first_edge[column] : self.first_edge[column + 1]]
            parts.append((1 + edges.searchsorted(values)).astype(np.uint8))
            first_byte[column], n_bytes = n_bytes, n_bytes + len(values)
        features = np.where(sources < 0, self.column_feature, ends[0] + sources).astype(
            np.int32
        )
        return self._replace(
            column_feature=features,
            first_byte=first_byte,
            byte_of_key=np.concatenate(parts),
            n_inputs=int(ends[0]) + len(tables),
        )


def plan_sweeps(
    nodes: Tree, first_node: np.ndarray, n_features: int, zero_as_missing: bool
) -> SweepTables:
    """Make the tables for the joined nodes of a forest."""
    splits = np.flatnonzero(nodes.left)
    features, edges, edge_of_split = _distinct_edges(
        nodes.feature[splits], nodes.threshold[splits]
    )
    rank_in_feature = np.arange(len(edges)) - np.searchsorted(features, features)
    place = rank_in_feature % COLUMN_THRESHOLDS
    column_of_edge = np.cumsum(place == 0) - 1
    column_feature = features[place == 0]
    n_negative = np.bincount(column_of_edge[edges < 0], minlength=len(column_feature))
    columns_per_feature = np.bincount(column_feature + 1, minlength=n_features + 1)

    tests = np.zeros((len(nodes.left), 4), dtype=np.int32)
    tests[:, 1] = nodes.left
    tests[splits, 0] = column_of_edge[edge_of_split]
    tests[splits, 2] = 127 + nodes.missing_left[splits]
    tests[splits, 3] = place[edge_of_split] + 1 + tests[splits, 2] - 256
    return SweepTables(
        tests,
        *_order_sweeps(tests, splits, first_node),
        column_feature=column_feature,
        first_edge=np.append(np.flatnonzero(place == 0), len(edges)).astype(np.int64),
        edges=edges,
        zero_bytes=((n_negative + 1) * (not zero_as_missing)).astype(np.uint8),
        first_column=np.cumsum(columns_per_feature, dtype=np.int32),
        first_byte=np.full(len(column_feature), -1, np.int64),
        byte_of_key=np.empty(0, np.uint8),
        n_inputs=n_features,
    )


def _distinct_edges(features: np.ndarray, thresholds: np.ndarray) -> tuple[np.ndarray, ...]:
    """Return the sorted distinct (feature, threshold) pairs, and each split's among them."""
    order = np.lexsort((thresholds, features))
    features, thresholds = features[order], thresholds[order]
    is_new = np.ones(len(order), dtype=bool)
    is_new[1:] = (features[1:] != features[:-1]) | (thresholds[1:] != thresholds[:-1])
    edge_of_split = np.empty(len(order), dtype=np.intp)
    edge_of_split[order] = np.cumsum(is_new) - 1
    return features[is_new], thresholds[is_new], edge_of_split


def _order_sweeps(
    tests: np.ndarray, splits: np.ndarray, first_node: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return each tree's offset into the swept nodes, those, and which trees need more."""
    n_trees = len(first_node) - 1
    tree = np.searchsorted(first_node, splits, side="right") - 1
    node, left = splits - first_node[tree], tests[splits, 1]

    # An oblivious tree is complete, numbered by layers, and has one test in each layer.
    layer_head = 2 ** (np.frexp(node + 1)[1] - 1) - 1
    head_tests = tests[first_node[tree] + layer_head]
    has_own_test = (tests[splits] != head_tests)[:, [0, 2, 3]].any(axis=1)
    differs = has_own_test | (left != 2 * node + 1)
    sizes = np.diff(first_node)
    is_complete = sizes & (sizes + 1) == 0
    is_oblivious = is_complete & (np.bincount(tree[differs], minlength=n_trees) == 0)

    fits_byte = left < MAX_SWEPT_NODE
    is_swept = fits_byte & (~is_oblivious[tree] | (node == layer_head))
    n_sweeps = np.bincount(tree[is_swept] + 1, minlength=n_trees + 1)
    first_sweep = np.cumsum(n_sweeps, dtype=np.int64)
    swept_node = np.where(is_oblivious[tree], -1 - node, node)[is_swept].astype(np.int32)
    return first_sweep, swept_node, np.bincount(tree[~fits_byte], minlength=n_trees) > 0
