"""Published and derived answers, reached through the estimators with a callable loss."""

import numpy as np
import pytest

from sklearn_ftrl import QuantileSketch
from sklearn_ftrl._kernels.trees.binning import Bins
from sklearn_ftrl._trees.binning.binned import bin_rows
from sklearn_ftrl._trees.forest.tree import Tree, prune
from tests.support import assert_matches, known_cases
from tests.trees.helpers import classifier, regressor

pytestmark = pytest.mark.usefixtures("either_storage")


def one_step(params, **parameters):
    return {
        "n_estimators": 1,
        "learning_rate": 1.0,
        "center_bias": False,
        "max_delta_step": None,
        "l1_regularization": params["l1"],
        "l2_regularization": params["l2"],
        "tree_complexity": params.get("gamma", 0),
        "min_node_weight": params.get("m", 0),
        **parameters,
    }


def assert_split(tree, node, X, expected):
    column = X[:, expected["feature"]]
    assert tree.feature[node] == expected["feature"]
    assert column[column <= tree.threshold[node]].max() == expected["bucket"]
    # Where there was no gap to learn from, one would follow the heavier child.
    if np.isnan(column).any():
        assert tree.missing_left[node] == (expected["missing"] == "left")


@known_cases("split")
def test_best_split_of_each_node(case, simd_level):
    node, X, g, h = (
        np.array(case["input"][key], float) for key in ("node", "bins", "g", "h")
    )
    for index, expected in enumerate(case["expected"]["splits"]):
        rows = node == index
        settings = one_step(
            case["params"],
            max_depth=1,
            loss=lambda y, scores, rows=rows: (g[rows], h[rows]),
        )
        if h.ndim == 3:
            model = classifier(multiclass_strategy="full_hessian", **settings)
            model.fit(X[rows], np.arange(rows.sum()) % h.shape[1])
        else:
            model = regressor(**settings).fit(X[rows], g[rows])
        tree = model._model.forest.tree(0)
        if expected is None:
            assert len(tree.left) == 1
            continue
        assert_split(tree, 0, X[rows], expected)
        assert_matches(tree.gain[0], expected["gain"], case["tol"])
        sides = np.reshape([expected["left"], expected["right"]], (2, -1))
        assert_matches(tree.value[1:], sides, case["tol"])


@known_cases("oblivious")
def test_oblivious_layer(case, simd_level):
    node, X, g, h = (
        np.array(case["input"][key], float) for key in ("node", "bins", "g", "h")
    )

    def loss(y, scores):
        # The first layer is made to part the nodes; the second meets the case.
        return (g, h) if scores.any() else (10 * (node - 0.5), np.ones_like(h))

    settings = one_step(
        case["params"], grow_policy="oblivious", max_depth=2, boost_by="layer"
    )
    X = np.column_stack([X, node])
    tree = regressor(loss=loss, **settings).fit(X, g)._model.forest.tree(0)
    expected = case["expected"]
    assert tree.feature[0] == 1
    assert_split(tree, 1, X, expected)
    assert_matches(tree.gain[1:3].sum(), expected["gain"], case["tol"])
    assert_matches(
        tree.value[[3, 5], 0] - tree.value[1:3, 0], expected["left"], case["tol"]
    )
    assert_matches(
        tree.value[[4, 6], 0] - tree.value[1:3, 0], expected["right"], case["tol"]
    )


@known_cases("bias")
def test_newton_steps_of_a_constant(case):
    g, h = np.array(case["input"]["mean_g"]), np.array(case["input"]["mean_h"])

    def loss(y, scores):
        step = int(scores.any())
        return g[step].reshape(y.shape), h[step].reshape(y.shape)

    model = regressor(loss=loss, **one_step(case["params"], n_estimators=len(g)))
    stages = model.fit([[0]], np.zeros((1, g.shape[1]))).staged_predict([[0]])
    assert_matches(np.vstack(list(stages)), case["expected"]["bias"], case["tol"])


@known_cases("boost")
def test_boosted_logits(case, simd_level):
    params, X = case["params"], case["input"]["bins"]
    settings = one_step(
        params,
        n_estimators=params["trees"],
        learning_rate=params["eta"],
        center_bias=True,
        grow_policy="depthwise",
        max_depth=params["depth"],
        boost_by="layer" if params["mode"] == "layer" else "tree",
    )
    logits = classifier(**settings).fit(X, case["input"]["y"]).decision_function(X)
    assert_matches(logits, case["expected"]["logits"], case["tol"])


@known_cases("prune")
def test_post_pruning(case):
    nodes = case["input"]["nodes"]
    parents = [index for index, node in enumerate(nodes) if "children" in node]
    values = np.array([[node["value"]] for node in nodes], float)
    splits = np.array([[parent, 0, 0, 1] for parent in parents])
    gains = np.array([nodes[parent]["gain"] for parent in parents])
    pruned, survivors = prune(Tree.from_splits(splits, np.zeros(len(gains)), gains, values))
    assert survivors.tolist() == case["expected"]["new_id"]
    change = pruned.value[survivors, 0] - values[:, 0]
    assert_matches(change, case["expected"]["change"], case["tol"])


@pytest.mark.parametrize("n_batches", [1, 300])
@known_cases("quantiles")
def test_streamed_quantiles(case, n_batches):
    first, last, count = case["input"]["linspace"]
    sketch = QuantileSketch(eps=case["params"]["epsilon"])
    for batch in np.array_split(np.linspace(first, last, count), n_batches):
        sketch.update(batch, batch if case["input"]["weight"] == "value" else None)
    shares = np.linspace(0, 1, case["params"]["intervals"] + 1)
    assert_matches(sketch.quantile(shares), case["expected"]["values"], case["tol"])


@known_cases("buckets")
def test_buckets(case):
    cuts = case["input"]["cuts"]
    edges = np.concatenate([[*column, np.inf, np.nan] for column in cuts])
    first_cells = np.cumsum([0, *(len(column) + 2 for column in cuts)])
    bins = Bins(np.arange(len(cuts)), first_cells, edges, len(cuts), len(cuts), False)
    binned = bin_rows(np.array(case["input"]["X"]), bins, 1, with_tiles=False)
    assert binned.columns.T.tolist() == case["expected"]["bins"]
