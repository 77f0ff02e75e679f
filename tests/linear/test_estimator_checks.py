from sklearn.utils.estimator_checks import parametrize_with_checks

from sklearn_ftrl import FTRLClassifier, FTRLClassifierCV, FTRLRegressor


@parametrize_with_checks([FTRLClassifier(), FTRLClassifierCV(), FTRLRegressor()])
def test_scikit_learn_checks_pass_at_the_defaults(estimator, check):
    check(estimator)
