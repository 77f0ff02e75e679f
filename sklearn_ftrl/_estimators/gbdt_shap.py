"""Shapley values of the boosted trees."""

from collections.abc import Callable
from typing import Any

import numpy as np
import scipy.sparse as sp

from sklearn_ftrl._base.matrices import Matrix
from sklearn_ftrl._base.threads import count_threads
from sklearn_ftrl._tables.encoder import TableEncoder
from sklearn_ftrl._trees.forest.forest import Forest
from sklearn_ftrl._trees.forest.tree_shap import TreeExplainer


class TreeShapMixin:
    """`shap_values` and `expected_value_`, by exact path-dependent TreeSHAP."""

    n_jobs: int | None
    n_features_in_: int
    _forest: Forest
    _encoder: TableEncoder | None
    _require_fitted: Callable[..., None]
    _to_features: Callable[..., Matrix]

    @property
    def expected_value_(self) -> Any:
        """The mean raw prediction in training: a float, or an array for several outputs."""
        expected = self._explainer().expected_value()
        return float(expected[0]) if len(expected) == 1 else expected

    def shap_values(self, X: Any) -> Any:
        """Return what each column adds to each row's raw prediction.

        A row's values and `expected_value_` add up to its ``decision_function``, or to a
        regressor's prediction (its logarithm for the Poisson, gamma and Tweedie losses).
        All the features derived from a category column count as that column. Those of a
        pair of columns count as one more, whose value is divided equally between the two.

        Parameters
        ----------
        X : {array-like, sparse matrix, data frame} of shape (n_samples, n_features)

        Returns
        -------
        values : ndarray of shape (n_samples, n_features) or (n_samples, n_features, n_outputs)
            For sparse X, a CSR matrix, or a list with one for each output.
        """
        features = self._to_features(X)
        explainer = self._explainer()
        n_rows, n_outputs = features.shape[0], len(self._forest.bias)
        is_sparse = sp.issparse(X)
        width = len(explainer.columns) if is_sparse else self.n_features_in_
        places: Any = slice(None) if is_sparse else explainer.columns
        values = np.zeros((n_rows, width, n_outputs))
        for rows, batch in explainer.batches(features, count_threads(self.n_jobs)):
            values[rows, places] = batch
        if not is_sparse:
            return values[:, :, 0] if n_outputs == 1 else values
        matrices = [
            _widen(values[:, :, output], explainer.columns, self.n_features_in_)
            for output in range(n_outputs)
        ]
        return matrices[0] if n_outputs == 1 else matrices

    def _explainer(self) -> TreeExplainer:
        self._require_fitted()
        sources = None if self._encoder is None else self._encoder.sources
        return TreeExplainer(self._forest, sources)


def _widen(values: np.ndarray, columns: np.ndarray, n_columns: int) -> sp.csr_matrix:
    """Return a matrix that holds the non-zero values in the given columns."""
    n_rows = len(values)
    indptr = np.arange(n_rows + 1, dtype=np.int64) * len(columns)
    arrays = values.ravel(), np.tile(columns, n_rows), indptr
    matrix = sp.csr_matrix(arrays, shape=(n_rows, n_columns))
    matrix.eliminate_zeros()
    return matrix
