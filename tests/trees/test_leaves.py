"""The kernels that finish a tree, against NumPy."""

from types import SimpleNamespace

import numpy as np
import pytest

from sklearn_ftrl._kernels.trees.leaves import leaf_quantiles
from sklearn_ftrl._kernels.trees.nodes import route_unseen_gaps, sum_leaves

# A root and two full layers.
LEFT = np.array([1, 3, 5, 0, 0, 0, 0], np.int32)


@pytest.mark.parametrize("n_threads", [1, 3])
@pytest.mark.parametrize("share", [0.0, 0.1, 0.5, 1.0])
def test_leaf_quantiles_are_those_of_repeated_residuals(share, n_threads):
    rng = np.random.default_rng(0)
    targets, scores = rng.normal(size=(2, 20_000)).round(1)
    nodes, masses = rng.integers(1, 40, 20_000, np.int32), rng.integers(0, 4, 20_000)
    found = leaf_quantiles(
        targets, scores, nodes, masses.astype(float), 40, share, n_threads
    )
    residuals, nodes = np.repeat(targets - scores, masses), np.repeat(nodes, masses)
    expected = [
        np.quantile(residuals[nodes == node], share, method="inverted_cdf")
        for node in range(1, 40)
    ]
    np.testing.assert_array_equal(found, [0, *expected])


def test_a_node_holds_the_sum_of_its_leaves():
    np.testing.assert_array_equal(
        sum_leaves(LEFT, [9, 9, 9, 1, 2, 4, 8]), [15, 3, 12, 1, 2, 4, 8]
    )


@pytest.mark.parametrize(
    ("by_layer", "has_missing", "routes"),
    [(False, [0, 0], [0, 1, 0]), (True, [0, 0], [0, 0, 0]), (False, [1, 0], [1, 1, 0])],
)
def test_unseen_gaps_follow_the_heavier_child(by_layer, has_missing, routes):
    tree = SimpleNamespace(
        left=LEFT,
        feature=np.array([0, 1, 1, -1, -1, -1, -1], np.int32),
        weight=sum_leaves(LEFT, [0, 0, 0, 2, 1, 4, 8]),
        value=np.zeros((7, 1)),
        missing_left=np.ones(7, np.uint8),
    )
    route_unseen_gaps(tree, np.array(has_missing, np.uint8), by_layer=by_layer)
    assert tree.missing_left[:3].tolist() == routes
