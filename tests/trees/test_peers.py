"""Agreement with XGBoost, and accuracy on real data beside scikit-learn."""

import numpy as np
import pytest
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.feature_selection import VarianceThreshold
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import Pipeline

from sklearn_ftrl import GBDTClassifier
from tests.support import real_task
from tests.trees.helpers import classifier


@pytest.mark.parametrize(
    ("policy", "their_policy", "depth", "n_leaves"),
    [("depthwise", "depthwise", 4, None), ("leafwise", "lossguide", None, 12)],
)
def test_trees_on_integers_agree_with_xgboost(policy, their_policy, depth, n_leaves):
    xgboost = pytest.importorskip("xgboost")
    rng = np.random.default_rng(0)
    X = rng.integers(0, 12, (4000, 6)).astype(float)
    y = np.sin(X[:, 0]) * X[:, 1] + X[:, 2] + 3 * rng.normal(size=4000) > 5
    X[rng.random(X.shape) < 0.1] = np.nan
    weights = rng.uniform(0.5, 2, 4000).astype(np.float32)
    ours = classifier(
        grow_policy=policy,
        max_depth=depth,
        max_leaf_nodes=n_leaves,
        l1_regularization=0.5,
        l2_regularization=2,
        tree_complexity=1,
        min_node_weight=5,
        max_delta_step=None,
    )
    theirs = xgboost.XGBClassifier(
        n_estimators=10,
        learning_rate=0.3,
        grow_policy=their_policy,
        max_depth=depth or 0,
        max_leaves=n_leaves or 0,
        reg_alpha=0.5,
        reg_lambda=2,
        gamma=1,
        min_child_weight=5,
        base_score=float(np.average(y, weights=weights)),
    )
    np.testing.assert_allclose(
        ours.fit(X, y, weights).predict_proba(X),
        theirs.fit(X, y, sample_weight=weights).predict_proba(X),
        atol=1e-5,
    )


@pytest.mark.parametrize("name", ["higgs", "a9a"])
@pytest.mark.slow
def test_a_tuned_pipeline_is_as_good_as_histogram_boosting(name):
    task = real_task(name)
    pipeline = Pipeline([("varying", VarianceThreshold()), ("trees", GBDTClassifier())])
    search = GridSearchCV(
        pipeline, {"trees__max_leaf_nodes": [8, 31]}, scoring="neg_log_loss", cv=2, n_jobs=2
    )
    dense = (
        task._replace(X=task.X.toarray(), X_test=task.X_test.toarray())
        if name == "a9a"
        else task
    )
    peer = HistGradientBoostingClassifier(random_state=0).fit(dense.X, dense.y)
    assert task.loss(search.fit(task.X, task.y)) <= 1.02 * dense.loss(peer)
