"""The kernels against a brute-force grower, over random combinations of the options."""

import numpy as np
import pytest
import scipy.sparse as sp

from tests.trees.helpers import assert_same_trees, classifier, regressor
from tests.trees.reference import ReferenceBooster

pytestmark = pytest.mark.usefixtures("either_storage")


def draw_problem(rng):
    n_rows = 90
    X = rng.integers(-2, 3, (n_rows, 5)).astype(float)
    X[:, 3:] *= rng.random((n_rows, 2)) < 0.1
    X[rng.random(X.shape) < [0, 0.2, 0, 0.02, 0]] = np.nan
    n_outputs = rng.choice([1, 3])
    y = np.nan_to_num(X, nan=1.5) @ (
        rng.normal(size=(5, n_outputs)) * [[1], [1], [1], [5], [5]]
    )
    y += rng.normal(size=y.shape)
    is_classifier = rng.random() < 0.6
    if is_classifier:
        y = np.argsort(np.argsort(y[:, 0])) * max(2, n_outputs) // n_rows
    # Uneven weights leave no accidental ties; one tiny weight calls for wide cells.
    weights = rng.uniform(0.5, 2, n_rows)
    weights[0] = rng.choice([1, 1, 1e-6])
    return X, y, weights, is_classifier


def draw_options(rng, is_classifier):
    def pick(*choices):
        return choices[rng.integers(len(choices))]

    policy = pick("leafwise", "depthwise", "oblivious")
    strategy = pick("tree_per_class", "diagonal_hessian", "full_hessian")
    strategy = strategy if is_classifier else "diagonal_hessian"
    return {
        "n_estimators": 2,
        "learning_rate": 0.5,
        "grow_policy": policy,
        "boost_by": "tree" if policy == "leafwise" else pick("tree", "layer"),
        "pruning": pick("pre", "post"),
        "multiclass_strategy": strategy,
        "max_leaf_nodes": None if policy == "oblivious" else pick(None, 5),
        "max_depth": 3,
        "l1_regularization": 0 if strategy == "full_hessian" else pick(0, 0.3),
        "l2_regularization": pick(0.1, 2.0),
        "tree_complexity": pick(0, 0, 1.5),
        "min_node_weight": pick(0, 1.3),
        "min_samples_leaf": pick(None, None, 4),
        "max_delta_step": pick(None, 0.9),
        "center_bias": pick(True, False),
        "zero_as_missing": pick(False, False, True),
    }


@pytest.mark.parametrize("seed", range(120))
def test_scores_match_brute_force_dense_and_sparse(seed):
    rng = np.random.default_rng(seed)
    X, y, weights, is_classifier = draw_problem(rng)
    options = draw_options(rng, is_classifier)
    expected = ReferenceBooster(X, y, weights, is_classifier, **options).fit_scores()

    make = classifier if is_classifier else regressor
    if not is_classifier:
        del options["multiclass_strategy"]
    model = make(**options).fit(X, y, weights)
    np.testing.assert_allclose(model._scores(X, None), expected, atol=1e-5)

    sparse = make(**options).fit(sp.csr_matrix(X), y, weights)
    assert_same_trees(model, sparse)
    np.testing.assert_array_equal(
        sparse._scores(sp.csr_matrix(X), None), model._scores(X, None)
    )
