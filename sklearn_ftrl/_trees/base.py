"""What the tree classifier and regressor share: reading input, fitting and prediction."""

from collections.abc import Iterator
from typing import Any, TypeVar

import numpy as np
from sklearn.base import is_classifier
from sklearn.utils.validation import validate_data

from sklearn_ftrl._base.learner import (
    Learner,
    Rows,
    all_or_nothing,
    has_validation_data,
    read_y,
)
from sklearn_ftrl._base.matrices import Matrix, check_matrix, check_weights
from sklearn_ftrl._base.names import Names, column_names, open_frame
from sklearn_ftrl._base.threads import count_threads
from sklearn_ftrl._estimators.gbdt_batches import TreeBatchesMixin
from sklearn_ftrl._estimators.gbdt_shap import TreeShapMixin
from sklearn_ftrl._tables.encoder import TableEncoder
from sklearn_ftrl._tables.schema import Table, needs_encoding, numeric_matrix, read_table
from sklearn_ftrl._trees.boosting.training_set import TrainingSet
from sklearn_ftrl._trees.forest.forest import Forest
from sklearn_ftrl._trees.learner import TreeFit
from sklearn_ftrl._trees.losses import Loss

Self = TypeVar("Self", bound="BaseGBDT")

# Below this, prediction is serial, and asking for the number of cores would only cost.
MIN_ROWS_FOR_THREADS = 512


class BaseGBDT(TreeBatchesMixin, TreeShapMixin, Learner):
    """Gradient-boosted trees; subclasses say what y is and what the loss."""

    n_estimators: int | str
    categorical_features: Any
    monotonic_cst: Any
    interaction_cst: Any
    n_iter_: int
    _forest: Forest
    _encoder: TableEncoder | None
    _seed: int

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags

    # What subclasses supply

    def _encoding_targets(self, y: np.ndarray) -> Any:
        """Return the (n_rows, n_targets) values that categories are averaged over."""
        raise NotImplementedError

    def _make_loss(self, training: TrainingSet, n_targets: int) -> Loss:
        raise NotImplementedError

    def _link_changed(self) -> bool:
        """Return whether ``loss`` now reads scores otherwise than the fitted trees did."""
        return False

    # Fitting

    @all_or_nothing
    def fit(
        self: Self,
        X: Any,
        y: Any,
        sample_weight: Any = None,
        *,
        X_val: Any = None,
        y_val: Any = None,
        sample_weight_val: Any = None,
    ) -> Self:
        """Fit the trees.

        Parameters
        ----------
        X : {array-like, sparse matrix, data frame} of shape (n_samples, n_features)
            NaN is missing, and an absent sparse entry is 0.
        y : array-like of shape (n_samples,)
            A regressor also takes shape (n_samples, n_outputs).
        sample_weight : array-like of shape (n_samples,), default=None
            Weight 2 equals a repeated row, and weight 0 a dropped one.
        X_val, y_val, sample_weight_val : default=None
            Validation rows for early stopping, in the forms of the training rows.

        Returns
        -------
        self : object
        """
        self._check_shared_parameters()
        continues = self.warm_start and self.__sklearn_is_fitted__()
        rows = self._read_rows(X, y, sample_weight, reset=not continues)
        validation = None
        if has_validation_data(X_val, y_val, sample_weight_val):
            schema = rows.X.schema if isinstance(rows.X, Table) else None
            validation = self._read_rows(
                X_val, y_val, sample_weight_val, reset=False, schema=schema
            )
        fit = TreeFit(self, len(rows.y), continues=continues)
        self.__dict__.update(
            fit.run(rows, validation, X=X, y=y, sample_weight=sample_weight)
        )
        return self

    def _read_rows(
        self, X: Any, y: Any, weights: Any, *, reset: bool, schema: Any = None
    ) -> Rows:
        """Check some rows, and keep those of positive weight."""
        X = self._read_X(X, reset=reset, schema=schema)
        n_rows = X.n_rows if isinstance(X, Table) else X.shape[0]
        weights = check_weights(weights, n_rows)
        if weights is not None and not weights.all():
            y = read_y(y, n_rows, has_labels=is_classifier(self))
            X, y, weights = Rows(X, y, weights).take(weights > 0)
            n_rows = len(y)
        return Rows(X, self._check_y(y, n_rows, reset=reset), weights)

    def _read_X(self, X: Any, *, reset: bool, schema: Any = None) -> Matrix | Table:
        """Return a table if the model has or needs an encoder, and otherwise a matrix."""
        if reset:
            self._encoder = None
        elif self._encoder is not None:
            schema = self._encoder.schema
        if schema is not None:
            checked = schema.read(X)
        elif reset and needs_encoding(X, self.categorical_features):
            checked = read_table(X, self.categorical_features)
        elif type(X) is np.ndarray or open_frame(X) is None:
            return check_matrix(self, X, reset=reset, allow_nan=True)
        else:
            checked = numeric_matrix(X, None if reset else self._column_names())
        # Older scikit-learn does not know every frame library's names, so they are ours to
        # record, and have been compared above.
        names = column_names(open_frame(X))
        if reset or names is None or self._column_names() is None:
            validate_data(self, X, reset=reset, skip_check_array=True)
        if reset and names is not None:
            self.feature_names_in_ = np.array(names, dtype=object)
        return checked

    def _column_names(self) -> Names:
        names = getattr(self, "feature_names_in_", None)
        return None if names is None else tuple(names)

    # Prediction

    def _to_features(self, X: Any) -> Matrix:
        """Return the matrix that the fitted trees read."""
        self._require_fitted()
        X = self._read_X(X, reset=False)
        return X if self._encoder is None else self._encoder.transform(X)

    def _threads_for(self, features: Matrix) -> int:
        return 1 if features.shape[0] < MIN_ROWS_FOR_THREADS else count_threads(self.n_jobs)

    def _raw_scores(self, X: Any) -> np.ndarray:
        features = self._to_features(X)
        return self._forest.scores(features, self._threads_for(features))

    def _staged_raw_scores(self, X: Any) -> Iterator[np.ndarray]:
        features = self._to_features(X)
        return self._forest.staged_scores(features, self._threads_for(features))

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
    def feature_importances_(self) -> np.ndarray:
        """Each column's share of the total gain; a derived pair's is divided equally."""
        self._require_fitted()
        gains = self._forest.feature_gains()
        if self._encoder is not None:
            columns = self._encoder.sources.ravel()
            gains = np.bincount(columns, np.repeat(gains / 2, 2), self.n_features_in_)
        return gains / (gains.sum() or 1.0)
