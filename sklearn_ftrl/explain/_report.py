"""The report on any of the package's estimators."""

from typing import Any

from sklearn_ftrl._estimator import Estimator
from sklearn_ftrl._report.report import Report, make_report
from sklearn_ftrl.explain._models import open_model


def report(model: Any, X: Any = None) -> Report:
    """Tell what a fit made of each column, how it measured itself, and what it chose.

    Parameters
    ----------
    model : fitted tree, FTRL, Rprop or blend estimator
    X : {array-like, data frame} of shape (n_samples, n_features), default=None
        Later rows. The report then names the columns that have drifted since training: in their
        range, their share of gaps, or their share of unseen levels.

    Returns
    -------
    report : Report

    Examples
    --------
    >>> from sklearn.datasets import make_friedman1
    >>> from sklearn_ftrl import GBDTRegressor, explain
    >>> X, y = make_friedman1(500, random_state=0)
    >>> model = GBDTRegressor().fit(X, y)
    >>> explain.report(model).is_no_better
    False
    >>> X[:, 2] *= 100
    >>> explain.report(model, X).drifted
    ['x2']
    """
    fitted = open_model(model, Estimator, "a tree, FTRL or Rprop estimator")
    return make_report(type(model).__name__, fitted, X)
