"""Shapley values of the linear models."""

from collections.abc import Callable
from typing import Any

import scipy.sparse as sp

from sklearn_ftrl._base.matrices import Matrix
from sklearn_ftrl._linear import prediction
from sklearn_ftrl._linear.state import State


class LinearShapMixin:
    """`shap_values` and `expected_value_`, against a row of zeros."""

    _state: State
    _setting: int
    _require_fitted: Callable[..., None]
    _check_new_rows: Callable[..., Matrix]

    @property
    def expected_value_(self) -> Any:
        """The raw prediction for a row of zeros: a float, or an array with one per class."""
        self._require_fitted()
        intercepts = prediction.intercepts(self._state, self._setting)
        return float(intercepts[0]) if len(intercepts) == 1 else intercepts

    def shap_values(self, X: Any) -> Any:
        """Return what each column adds to each row's raw prediction: weight times value.

        These are the Shapley values against a row of zeros, so absent entries get none.
        A row's values and `expected_value_` add up to its ``decision_function``, or to a
        regressor's prediction (its logarithm for the Poisson loss).

        Parameters
        ----------
        X : array-like or sparse matrix of shape (n_samples, n_features)

        Returns
        -------
        ndarray of shape (n_samples, n_features) or (n_samples, n_features, n_classes)
            For sparse X, a CSR matrix, or a list with one for each of several classes.
        """
        X = self._check_new_rows(X)
        if not sp.issparse(X):
            values = X[:, :, None] * prediction.weights_of(self._state, self._setting, None)
            return values[:, :, 0] if values.shape[2] == 1 else values
        matrices = [
            sp.csr_matrix((X.data * weights, X.indices.copy(), X.indptr.copy()), X.shape)
            for weights in prediction.weights_of(self._state, self._setting, X.indices).T
        ]
        for matrix in matrices:
            matrix.eliminate_zeros()
        return matrices[0] if len(matrices) == 1 else matrices
