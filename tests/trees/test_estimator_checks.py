"""scikit-learn's checks, at the defaults and under each way of growing trees."""

import pytest
from sklearn.utils.estimator_checks import parametrize_with_checks

from sklearn_ftrl import GBDTClassifier, GBDTRegressor

GROWTH = [
    {"grow_policy": "leafwise"},
    {"grow_policy": "depthwise"},
    {"grow_policy": "oblivious"},
    {"grow_policy": "depthwise", "boost_by": "layer"},
    {"grow_policy": "oblivious", "boost_by": "layer"},
]
STRATEGIES = ["tree_per_class", "diagonal_hessian", "full_hessian"]

VARIANTS = [
    *(GBDTRegressor(n_estimators=20, **growth) for growth in GROWTH),
    *(
        GBDTClassifier(n_estimators=10, multiclass_strategy=strategy, **growth)
        for growth in GROWTH
        for strategy in STRATEGIES
    ),
]


@parametrize_with_checks([GBDTClassifier(), GBDTRegressor()])
def test_scikit_learn_check(estimator, check):
    check(estimator)


@pytest.mark.slow
@parametrize_with_checks(VARIANTS)
def test_scikit_learn_check_of_a_variant(estimator, check):
    check(estimator)
