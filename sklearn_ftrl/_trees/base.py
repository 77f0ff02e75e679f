"""Fitted trees: their scores, leaves and explanations."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import scipy.sparse as sp

from sklearn_ftrl._base.commit import between_updates
from sklearn_ftrl._base.matrices import Matrix, as_sparse_output, is_as_fitted
from sklearn_ftrl._base.names import column_names, open_frame
from sklearn_ftrl._base.persistence import require
from sklearn_ftrl._base.rows import Rows
from sklearn_ftrl._base.stored_state import MAX_SEED, require_count, stored_attribute
from sklearn_ftrl._base.targets import drop_single_column
from sklearn_ftrl._base.threads import count_threads
from sklearn_ftrl._tables.encoder import TableEncoder
from sklearn_ftrl._trees.forest.forest import Forest
from sklearn_ftrl._trees.forest.tree_shap import TreeExplainer
from sklearn_ftrl._trees.learner import TreeLearner

# Below this, prediction is serial, and asking for the number of cores would only cost.
MIN_ROWS_FOR_THREADS = 512
# With more derived features, they are made in pieces of so many values, which stay in cache.
MAX_NARROW_FEATURES, PIECE_VALUES = 200, 2**21


class BaseGBDT(TreeLearner):
    """What the tree estimators share."""

    # LightGBM writes a space in a column's name as an underscore, so its models take either.
    _underscores_spaces = False

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags

    def _threads_for(self, features: Matrix) -> int:
        return 1 if features.shape[0] < MIN_ROWS_FOR_THREADS else count_threads(self.n_jobs)

    def _raw_scores(self, X: Any) -> np.ndarray:
        # For one row, the calls on the way to the checks would be a tenth of the time.
        is_ready = (
            "n_iter_" in self.__dict__ and self._encoder is None and is_as_fitted(self, X)
        )
        if self._encoder is not None and len(self._encoder.sources) > MAX_NARROW_FEATURES:
            return self._score_in_pieces(X, self._encoder)
        features = X if is_ready else self._to_features(X)
        return self._forest.scores(features, self._threads_for(features))

    def _score_in_pieces(self, X: Any, encoder: TableEncoder) -> np.ndarray:
        """Derive the features of a few rows at a time, if there are many for each."""
        table = self._read_X(X, reset=False)
        scores = [
            self._forest.scores(features, self._threads_for(features))
            for features in encoder.transform_pieces(table, PIECE_VALUES)
        ]
        return np.concatenate(scores)

    def _read_X(self, X: Any, *, reset: bool) -> Any:
        if reset:
            self.__dict__.pop("_underscores_spaces", None)
        elif self._underscores_spaces and (names := column_names(frame := open_frame(X))):
            assert frame is not None
            renamed = {name: name.replace(" ", "_") for name in names if " " in name}
            X = frame.rename(renamed).to_native() if renamed else X
        if (
            not reset
            and self._encoder
            and sp.issparse(X)
            and self._takes_absent_as_missing()
        ):
            raise ValueError(
                "An XGBoost model with category columns needs dense rows or a frame."
            )
        return super()._read_X(X, reset=reset)

    def _to_features(self, X: Any) -> Matrix:
        if self._underscores_spaces and self._encoder is None:
            return self._read_X(X, reset=False)
        return super()._to_features(X)

    def _takes_absent_as_missing(self) -> bool:
        return "_forest" in vars(self) and self._forest.absent_is_missing

    def _score_rows(self, rows: Rows) -> np.ndarray:
        """Return the raw scores of encoded rows, with their offset."""
        scores = self._forest.scores(rows.X, self._threads_for(rows.X))
        return scores if rows.offset is None else scores + rows.offset

    @between_updates
    def _staged_scores(self, X: Any, offset: Any) -> Iterator[np.ndarray]:
        features = self._to_features(X)
        offset = self._read_offset(offset, features.shape[0])
        stages = self._forest.staged_scores(features, self._threads_for(features))
        return (scores + offset for scores in stages)

    @between_updates
    def apply(self, X: Any) -> np.ndarray:
        """Return the leaf that each row reaches in each tree.

        Parameters
        ----------
        X : {array-like, sparse matrix, data frame} of shape (n_samples, n_features)

        Returns
        -------
        leaves : ndarray of shape (n_samples, n_iter * n_trees_per_iteration)
            Node numbers within each tree. Trees are in the order of rounds, then classes.
        """
        features = self._to_features(X)
        return self._forest.leaves(features, self._threads_for(features))

    @property
    @between_updates
    def feature_importances_(self) -> np.ndarray:
        """Each column's share of the total gain; a derived pair's is divided equally."""
        self._require_fitted()
        gains = self._forest.feature_gains()
        if self._encoder is not None:
            columns = self._encoder.sources.ravel()
            gains = np.bincount(columns, np.repeat(gains / 2, 2), self.n_features_in_)
        return gains / (gains.sum() or 1.0)

    @property
    def expected_value_(self) -> Any:
        """The mean raw prediction in training: a float, or an array for several outputs."""
        expected = self._explainer().expected_value()
        return float(expected[0]) if len(expected) == 1 else expected

    @between_updates
    def shap_values(self, X: Any) -> Any:
        """Return what each column adds to each row's raw prediction.

        A row's values and `expected_value_` add up to its ``decision_function``, or to a
        regressor's prediction (its logarithm for the Poisson, gamma and Tweedie losses),
        less any offset. All the features derived from a category column count as that column.
        Those of a pair of columns count as one more, whose value is divided equally between them.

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
            values[rows, places] = self._adjust_shap(batch)
        if not is_sparse:
            return drop_single_column(values)
        matrices = [
            _widen(values[:, :, output], explainer.columns, self.n_features_in_)
            for output in range(n_outputs)
        ]
        return matrices[0] if n_outputs == 1 else matrices

    def _adjust_shap(self, values: np.ndarray) -> np.ndarray:
        """Allow for whatever the estimator does to the forest's scores before any link."""
        return values

    def _explainer(self) -> TreeExplainer:
        self._require_fitted()
        sources = None if self._encoder is None else self._encoder.sources
        return TreeExplainer(self._forest, sources)

    def _check_stored_model(self) -> int:
        forest = stored_attribute(self, "_forest", Forest)
        stored_attribute(self, "_encoder", TableEncoder | None)
        if self._gappy_features is not None:
            stored_attribute(self, "_gappy_features", tuple[int, ...])
        require_count(self, "_seed", 0, MAX_SEED)
        require(
            forest.n_features == self._check_stored_encoder(),
            "the trees read another number of features",
        )
        require(
            stored_attribute(self, "n_trees_per_iteration_", int) == forest.trees_per_round
            and self.n_iter_ * forest.trees_per_round == forest.n_trees,
            "the number of trees does not match the number of rounds",
        )
        return len(forest.bias)


def _widen(values: np.ndarray, columns: np.ndarray, n_columns: int) -> sp.csr_matrix:
    """Return a matrix that holds the non-zero values in the given columns."""
    n_rows = len(values)
    indptr = np.arange(n_rows + 1, dtype=np.int64) * len(columns)
    arrays = values.ravel(), np.tile(columns, n_rows), indptr
    matrix = sp.csr_matrix(arrays, shape=(n_rows, n_columns))
    matrix.eliminate_zeros()
    return as_sparse_output(matrix)
