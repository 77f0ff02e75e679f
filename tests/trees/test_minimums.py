"""A minimum size of leaves that forbids every split is refused."""

import numpy as np
import pytest

from sklearn_ftrl import GBDTClassifier, GBDTRegressor

X = np.arange(100.0)[:, None]
y = X[:, 0] >= 50


@pytest.mark.parametrize("grow_policy", ["leafwise", "oblivious"])
def test_min_samples_leaf_must_leave_room_for_two_leaves(grow_policy):
    model = GBDTClassifier(n_estimators=2, min_samples_leaf=50, grow_policy=grow_policy)
    assert model.fit(X, y).score(X, y) == 1
    with pytest.raises(ValueError, match=r"forbids every split.*by its mean"):
        model.fit(X, y, np.full(100, 0.01))
    with pytest.raises(ValueError, match=r"min_samples_leaf=50 forbids.*Lower it"):
        model.fit(X[1:], y[1:])
    with pytest.raises(ValueError, match="forbids every split"):
        model.fit_batches([(X[10:50], y[10:50]), (X[50:], y[50:])])
    assert model.score(X, y) == 1


def test_min_samples_leaf_must_fit_in_a_window_of_a_stream():
    model = GBDTRegressor(n_estimators=2, min_samples_leaf=30, boost_by="layer")
    with pytest.raises(ValueError, match="n_samples=50"):
        model.fit_batches([(X[::2], y[::2]), (X[1::2], y[1::2])], rows_per_layer=50)


@pytest.mark.parametrize(("cls", "most"), [(GBDTRegressor, 50), (GBDTClassifier, 12.5)])
def test_min_node_weight_must_leave_room_for_two_leaves(cls, most):
    model = cls(n_estimators=1, min_node_weight=most)
    assert np.ptp(model.fit(X, y).predict(X) * 1.0) > 0
    with pytest.raises(ValueError, match=r"min_node_weight=.* forbids every split"):
        model.fit(X, y, np.full(100, 0.99))


def test_min_node_weight_is_shared_by_the_classes_of_a_vector_leaf():
    labels, model = X[:, 0] // 25, GBDTClassifier(n_estimators=1, min_node_weight=30)
    assert model.fit(X, labels).score(X, labels) == 0.5
    with pytest.raises(ValueError, match="forbids every split"):
        model.set_params(multiclass_strategy="tree_per_class").fit(X, labels)
