"""The regressor of shares."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.special import expit

from sklearn_ftrl import GBDTClassifier, GBDTRegressor

SETTINGS = {"n_estimators": 5, "max_features": 1.0, "max_features_per_tree": 1.0}


def shares():
    X = np.random.default_rng(0).normal(size=(400, 2))
    return X, expit(3 * X[:, 0])


def test_a_share_is_a_success_and_a_failure_with_those_weights():
    X, y = shares()
    X = X.round(1)
    settings = SETTINGS | {
        "max_leaf_nodes": 4,
        "l2_regularization": 1,
        "min_node_weight": 1,
    }
    ours = GBDTRegressor(loss="cross_entropy", **settings).fit(X, y)
    twin = GBDTClassifier(**settings).fit(
        np.vstack([X, X]), np.repeat([1, 0], len(y)), np.r_[y, 1 - y]
    )
    assert_allclose(ours.predict(X), twin.predict_proba(X)[:, 1], atol=1e-4)


def test_the_defaults_give_shares_and_bands_of_shares():
    X, y = shares()
    model = GBDTRegressor(loss="cross_entropy").fit(X, np.c_[y, 1 - y])
    assert abs(model.predict(X) - np.c_[y, 1 - y]).mean() < 0.02
    bands = model.predict_interval(X)
    assert bands.min() >= 0 and bands.max() <= 1


def test_other_targets_and_a_changed_link_are_refused():
    X, y = shares()
    model = GBDTRegressor(loss="cross_entropy", warm_start=True, **SETTINGS)
    with pytest.raises(ValueError, match="from 0 to 1"):
        model.fit(X, 2 * y)
    with pytest.raises(ValueError, match="link of the loss"):
        model.fit(X, y).set_params(loss="squared_error", n_estimators=6).fit(X, y)
