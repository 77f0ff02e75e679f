"""TreeSHAP against the definition of Shapley values."""

import pickle
import tracemalloc

import numpy as np
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.exceptions import NotFittedError

from sklearn_ftrl import GBDTClassifier, GBDTRegressor
from sklearn_ftrl._trees.forest import tree_shap
from sklearn_ftrl._trees.forest.forest import Forest
from sklearn_ftrl._trees.forest.tree import Tree
from tests.explain.support import numbers, shapley, shop
from tests.support import MATRIX_FORMS

X, SCORE = numbers()
CLASSES = np.digitize(SCORE, [-0.7, 0.7])
SMALL = {"n_estimators": 3, "grow_policy": "leafwise", "max_leaf_nodes": 16}
OBLIVIOUS = {"grow_policy": "oblivious", "max_depth": 5, "max_leaf_nodes": None}

MODELS = {
    "leafwise": (GBDTRegressor, {}, SCORE),
    "oblivious": (GBDTRegressor, OBLIVIOUS, SCORE),
    "by layer": (GBDTRegressor, {"grow_policy": "depthwise", "boost_by": "layer"}, SCORE),
    "pruned": (GBDTRegressor, {"pruning": "post", "tree_complexity": 2.0}, SCORE),
    "sampled": (GBDTRegressor, {"subsample": 0.5}, SCORE),
    "zero as missing": (GBDTRegressor, {"zero_as_missing": True}, SCORE),
    "two outputs": (GBDTRegressor, {}, np.column_stack([SCORE, SCORE**2])),
    "binary": (GBDTClassifier, {}, SCORE > 0),
    "tree per class": (GBDTClassifier, {"multiclass_strategy": "tree_per_class"}, CLASSES),
    "vector leaves": (GBDTClassifier, {"multiclass_strategy": "full_hessian"}, CLASSES),
}


def fit(name, X=X):
    kind, settings, y = MODELS[name]
    return kind(**SMALL | settings).fit(X, y)


def explain(forest, X):
    explainer = tree_shap.TreeExplainer(forest, None)
    values = np.concatenate([batch for _, batch in explainer.batches(X, 2)])
    return explainer.expected_value(), values


@pytest.mark.parametrize("name", MODELS)
def test_values_match_brute_force_and_add_up(name, simd_level):
    model = fit(name)
    # Shuffled columns make rows that reach the nodes which training left empty.
    rows = np.random.default_rng(1).permuted(X, axis=0)
    values = model.shap_values(rows)
    expected = [shapley(model._model.forest, row, np.arange(4), 4) for row in rows[:8]]
    assert_allclose(values[:8], np.squeeze(expected), atol=1e-12)
    raw = getattr(model, "decision_function", model.predict)
    assert_allclose(values.sum(axis=1) + model.expected_value_, raw(rows), atol=1e-12)


@pytest.mark.parametrize("seed", range(10))
def test_random_trees_with_empty_nodes_match_brute_force(seed, simd_level):
    rng, n_splits = np.random.default_rng(seed), 25
    leaves, splits = [0], []
    for child in range(1, 2 * n_splits, 2):
        splits.append(
            [leaves.pop(rng.integers(len(leaves))), rng.integers(5), 0, child % 3]
        )
        leaves += [child, child + 1]
    thresholds, values = rng.integers(3, size=n_splits), rng.normal(size=(51, 2))
    tree = Tree.from_splits(np.array(splits), thresholds, np.ones(n_splits), values)
    tree.weight[:] = tree.sum_leaves(rng.choice([0, 0, 1e-9, 1, 30], 51))
    forest = Forest.from_trees([tree], np.ones(2), 5, False)
    rows = rng.choice([0, 1, 2, 3, np.nan, np.inf, -np.inf], (5, 5))
    expected = np.array([shapley(forest, row, np.arange(5), 5) for row in rows])
    used = np.unique(tree.feature[tree.left > 0])
    assert_allclose(explain(forest, rows)[1], expected[:, used], atol=1e-12)


@pytest.mark.parametrize("name", ["leafwise", "oblivious", "by layer"])
def test_the_expected_value_is_the_weighted_mean_prediction(name):
    weights = np.random.default_rng(0).integers(4, size=len(X))
    model = GBDTRegressor(**SMALL | MODELS[name][1]).fit(X, SCORE, weights)
    assert model.expected_value_ == pytest.approx(
        np.average(model.predict(X), None, weights)
    )


def test_a_log_link_is_explained_on_the_log_scale():
    model = GBDTRegressor(loss="poisson", **SMALL).fit(X, CLASSES)
    total = model.shap_values(X).sum(axis=1) + model.expected_value_
    assert_allclose(np.exp(total), model.predict(X))


def test_the_features_of_a_category_column_are_one_player():
    frame, score = shop()
    model = GBDTRegressor(**SMALL | {"n_estimators": 6}).fit(frame, score)
    first, second = model._features.encoder.sources.T
    used = np.unique(model._model.forest.feature)[1:]
    assert (first == second).all() and len(set(first[used])) < len(used)
    expected = [
        shapley(model._model.forest, row, first, 5)
        for row in model._features.transform(frame[:5])
    ]
    assert_allclose(model.shap_values(frame[:5]), np.squeeze(expected), atol=1e-12)
    assert not model.shap_values(frame)[:, 0].any()


@pytest.mark.parametrize("form", [np.asarray, sp.csr_matrix])
def test_a_pair_is_divided_equally(form):
    rng = np.random.default_rng(0)
    codes = rng.integers(12, size=(2000, 2))
    score = rng.normal(size=(12, 12))[tuple(codes.T)] + codes[:, 0] / 4
    model = GBDTRegressor(categorical_features=[0, 1], **SMALL).fit(form(codes), score)
    first, second = model._features.encoder.sources.T
    players = np.where(first == second, first, 2)
    features = model._features.transform(codes[:4])
    expected = np.squeeze(
        [shapley(model._model.forest, row, players, 3) for row in features]
    )
    assert abs(expected[:, 2]).min() > 0
    values = sp.csr_matrix(model.shap_values(form(codes[:4]))).toarray()
    assert_allclose(values, expected[:, :2] + expected[:, 2:] / 2, atol=1e-12)


@pytest.mark.parametrize("form", MATRIX_FORMS)
@pytest.mark.parametrize("name", ["zero as missing", "tree per class"])
def test_every_form_of_a_matrix_gives_the_same_values(name, form):
    model, rows = fit(name), MATRIX_FORMS[form](X)
    values, expected = model.shap_values(rows), model.shap_values(X)
    if sp.issparse(rows) and expected.ndim == 3:
        values = np.dstack([matrix.toarray() for matrix in values])
    elif sp.issparse(rows):
        values = values.toarray()
    assert_array_equal(values, expected)


@pytest.mark.memory
def test_memory_does_not_follow_the_width_of_sparse_input():
    narrow, width = sp.csr_matrix(X), 2_000_000
    wide = sp.csr_matrix(
        (narrow.data, narrow.indices * 500_000, narrow.indptr), (300, width)
    )
    model = fit("leafwise", wide)
    tracemalloc.start()
    values = model.shap_values(wide)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak < width / 2 and values.shape == wide.shape
    assert_allclose(values.sum(axis=1).A1 + model.expected_value_, model.predict(wide))


def test_threads_and_batches_do_not_change_a_bit(simd_level, monkeypatch):
    model = fit("vector leaves")
    expected = np.concatenate([model.shap_values(row[None]) for row in X[:77]])
    monkeypatch.setattr(tree_shap, "MIN_STEPS_PER_THREAD", 1)
    for n_jobs, max_steps in [(1, 10**8), (2, 10**8), (3, 5000), (2, 1)]:
        monkeypatch.setattr(tree_shap, "MAX_STEPS", max_steps)
        assert_array_equal(model.set_params(n_jobs=n_jobs).shap_values(X[:77]), expected)


def chain(depth, n_features):
    """Return one tree in which every left child is a leaf."""
    rng, levels = np.random.default_rng(0), np.arange(depth)
    splits = np.column_stack([2 * levels, levels % n_features, 0 * levels, 0 * levels])
    values = rng.normal(size=(2 * depth + 1, 1))
    tree = Tree.from_splits(splits, levels / depth, np.ones(depth), values)
    tree.weight[:] = tree.sum_leaves(rng.random(len(values)))
    return Forest.from_trees([tree], np.zeros(1), n_features, False)


@pytest.mark.parametrize(("depth", "n_features"), [(100_000, 3), (1500, 1500)])
def test_very_deep_trees_add_up(depth, n_features):
    forest = chain(depth, n_features)
    rows = np.repeat([[0.0], [0.5], [2.0]], n_features, axis=1)
    expected_value, values = explain(forest, rows)
    assert_allclose(values.sum(axis=1) + expected_value, forest.scores(rows, 1), atol=1e-9)


def test_fewer_points_on_long_paths_lose_nothing(monkeypatch):
    forest = chain(400, 400)
    forest.weight[:] = forest.tree(0).sum_leaves(0.7 ** np.arange(801))
    rows = np.random.default_rng(0).choice([-1.0, 2.0], (6, 400), p=[0.01, 0.99])
    _, values = explain(forest, rows)
    monkeypatch.setattr(tree_shap, "count_points", lambda n: (n.astype(np.int64) + 1) // 2)
    assert_allclose(values, explain(forest, rows)[1], atol=1e-11)


def test_trees_without_splits_give_zeros():
    model = GBDTRegressor(n_estimators=2).fit(np.ones((9, 2)), np.arange(9))
    assert_array_equal(model.shap_values(X[:3, :2]), np.zeros((3, 2)))
    assert model.shap_values(sp.csr_matrix(X[:3, :2])).nnz == 0
    assert model.expected_value_ == pytest.approx(4)


def test_a_read_only_model_is_explained_and_left_alone():
    model, buffers = fit("binary"), []
    data = pickle.dumps(model, protocol=5, buffer_callback=buffers.append)
    loaded = pickle.loads(data, buffers=[bytes(buffer) for buffer in buffers])
    attributes = dict(vars(loaded))
    assert not loaded._model.forest.left.flags.writeable
    assert_array_equal(loaded.shap_values(X), model.shap_values(X))
    assert vars(loaded).keys() == attributes.keys()


def test_unfitted_models_and_wrong_widths_are_refused():
    assert not hasattr(GBDTRegressor(), "expected_value_")
    with pytest.raises(NotFittedError):
        GBDTRegressor().shap_values(X)
    with pytest.raises(ValueError, match="3 features"):
        fit("binary").shap_values(X[:, :3])
