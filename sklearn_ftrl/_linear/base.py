"""A fitted FTRL model: its weights, predictions and compact forms."""

import copy
from typing import Any, TypeVar

import numpy as np
import scipy.sparse as sp

from sklearn_ftrl._base.classifier import Classifier
from sklearn_ftrl._base.commit import as_update, between_updates, lock_of
from sklearn_ftrl._base.matrices import Matrix, as_sparse_output
from sklearn_ftrl._base.persistence import require
from sklearn_ftrl._base.rows import Rows
from sklearn_ftrl._base.stored_state import (
    MAX_COUNT,
    MAX_SEED,
    require_count,
    stored_attribute,
)
from sklearn_ftrl._base.targets import drop_single_column
from sklearn_ftrl._batches.learner import BatchLearner
from sklearn_ftrl._linear import prediction
from sklearn_ftrl._linear.first_rows import FirstRows
from sklearn_ftrl._linear.scaling import ColumnScaling
from sklearn_ftrl._linear.state import State
from sklearn_ftrl._linear.updates import progressive_loss
from sklearn_ftrl._tables.blocks import one_per_row
from sklearn_ftrl._tables.numbers import ScaledNumbers
from sklearn_ftrl._tables.plan import Style

Model = TypeVar("Model", bound="FTRLModel")


class FTRLModel(BatchLearner):
    """All that follows from an FTRL state. Weights are derived on demand."""

    _state: State
    # Which of the state's settings predicts.
    _setting: int
    # What was done to the columns of a matrix, and the rows of a stream that has only just begun.
    _scaling: ColumnScaling | None = None
    _first_rows: FirstRows | None = None
    _style = Style(fills_gaps=True, is_sparse=True)

    @property
    @between_updates
    def coef_(self) -> Any:
        """The weights, derived anew at each reading; sparse after `sparsify`.

        Their shape is (1, n_features) for two classes, and (n_classes, n_features) for
        more. `get_feature_names_out` names the features; numbers keep their units.
        """
        self._require_fitted()
        weights = prediction.coefficients(self._state, self._setting)
        if self._number_scaling is None:
            return weights
        unscaled = self._in_column_units()[0].T
        return (
            as_sparse_output(sp.csr_matrix(unscaled)) if sp.issparse(weights) else unscaled
        )

    @property
    def _number_scaling(self) -> ColumnScaling | ScaledNumbers | None:
        return self._scaling if self._encoder is None else self._encoder.scaled_numbers

    def _to_features(self, X: Any) -> Matrix:
        features = super()._to_features(X)
        return features if self._scaling is None else self._scaling.transform(features)

    def _apply_scorer(
        self, metric: Any, fitted_attributes: dict[str, Any], rows: Rows
    ) -> float:
        # The scorer's rows have been scaled already.
        return super()._apply_scorer(metric, fitted_attributes | {"_scaling": None}, rows)

    def _in_column_units(self) -> tuple[np.ndarray, np.ndarray]:
        """Return the weights and intercepts with the scaling of the numbers folded in."""
        assert self._number_scaling is not None
        weights = prediction.weights_of(self._state, self._setting, None)
        intercepts = prediction.intercepts(self._state, self._setting)
        return self._number_scaling.in_column_units(weights, intercepts)

    @property
    @between_updates
    def intercept_(self) -> np.ndarray:
        """The intercept: one per class if there are more than two, and otherwise one."""
        self._require_fitted()
        if self._number_scaling is None:
            return prediction.intercepts(self._state, self._setting)
        return self._in_column_units()[1]

    @property
    @between_updates
    def learning_rate_(self) -> float:
        """The learning rate in use."""
        self._require_fitted()
        return self._state.rule.learning_rate[self._setting]

    @property
    @between_updates
    def progressive_loss_(self) -> float:
        """The weighted mean loss of the rows so far, each scored before it was learned.

        It covers every `partial_fit` and the first pass of a `fit` from scratch.
        """
        self._require_fitted()
        return float(progressive_loss(self._state).by_setting[self._setting])

    @property
    @between_updates
    def last_batch_loss_(self) -> float:
        """The same for the last batch of `partial_fit` alone; after `fit`, for all its rows."""
        return vars(self).get("_last_batch_loss", self.progressive_loss_)

    @property
    @between_updates
    def n_samples_seen_(self) -> int:
        """The rows of positive weight that have been given to learn from, over all calls."""
        self._require_fitted()
        # A model of an earlier release counted only its visits.
        return int(vars(self).get("_n_samples_seen", self._state.n_visits))

    @between_updates
    def predict_uncertainty(self, X: Any) -> np.ndarray:
        """Score how little the model has seen of each row's features.

        The score adds up the features' current step sizes, each times its absolute
        value in the row. It ranks rows, and is not a confidence interval.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (n_samples, n_features)

        Returns
        -------
        ndarray of shape (n_samples,), or (n_samples, n_classes) for more than two classes
        """
        X = self._to_features(X)
        self._require_training_state("predict_uncertainty")
        return drop_single_column(prediction.uncertainty(self._state, self._setting, X))

    @as_update
    def sparsify(self: Model) -> Model:
        """Store only the features that have been seen, and make `coef_` sparse.

        Nothing is lost: `densify`, or more training, restores the full table.

        Returns
        -------
        self
        """
        self._require_fitted()
        self._state = self._state.compact()
        return self

    @as_update
    def densify(self: Model) -> Model:
        """Undo `sparsify`.

        Returns
        -------
        self
        """
        self._require_fitted()
        self._state = self._state.copy()
        return self

    @between_updates
    def to_predictor(self: Model) -> Model:
        """Return a copy that can only predict, whose size follows the non-zero weights.

        Returns
        -------
        estimator
            Of the same class and with the same predictions. Its `coef_` is sparse.
        """
        self._require_fitted()
        seen = self._state.compact().select(self._setting)
        weights = prediction.derive_weights(seen.terms[0], seen.cells[:-1])
        predictor = copy.copy(self)
        predictor._state = seen.compact(np.count_nonzero(weights, 1) > 0)
        predictor._state.is_frozen, predictor._setting = True, 0
        predictor.__dict__.pop("_first_rows", None)
        return predictor

    @property
    @between_updates
    def expected_value_(self) -> Any:
        """The raw prediction for a row of zeros: a float, or an array with one per class."""
        self._require_fitted()
        intercepts = (
            self.intercept_
            if self._encoder is None
            else prediction.intercepts(self._state, self._setting)
        )
        return float(intercepts[0]) if len(intercepts) == 1 else intercepts

    @between_updates
    def shap_values(self, X: Any) -> Any:
        """Return what each column adds to each row's raw prediction: weight times value.

        These are the Shapley values against a row of zeros, so absent entries get none.
        A table's numbers are measured from their means, and its columns own their features.
        With a ``hasher`` the columns are the fields in ``feature_names_in_``, and those of a cross
        share its value equally.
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
        X = super()._to_features(X)
        if self._encoder is not None:
            to_columns = one_per_row(self._encoder.sources[:, 0], self.n_features_in_)
            weights = prediction.weights_of(self._state, self._setting, None)
            parts = [(X @ to_columns.multiply(w[:, None])).toarray() for w in weights.T]
            return drop_single_column(np.stack(parts, axis=2))
        if not sp.issparse(X):
            values = X[:, :, None] * self._weights_of(None)
            return drop_single_column(values)
        matrices = [
            sp.csr_matrix((X.data * weights, X.indices.copy(), X.indptr.copy()), X.shape)
            for weights in self._weights_of(X.indices).T
        ]
        for matrix in matrices:
            matrix.eliminate_zeros()
        matrices = list(map(as_sparse_output, matrices))
        return matrices[0] if len(matrices) == 1 else matrices

    def _weights_of(self, columns: np.ndarray | None) -> np.ndarray:
        """Return the weights of some or all columns of a matrix, in the columns' own units."""
        if self._scaling is None:
            return prediction.weights_of(self._state, self._setting, columns)
        return self._in_column_units()[0][slice(None) if columns is None else columns]

    def _raw_scores(self, X: Any) -> np.ndarray:
        features = self._to_features(X)
        return prediction.scores(self._state, self._setting, features)

    @property
    def _seed(self) -> int:  # type: ignore[override]
        return self._state.seed

    def _stored_state(self) -> dict[str, Any]:
        stored = super()._stored_state()
        return stored | ({"_state": self._state.packed()} if "_state" in stored else {})

    def __getstate__(self) -> dict[str, Any]:
        # Pickle reads the arrays later, when another thread may be training the model.
        with lock_of(self):
            stored = super().__getstate__()
            if "_state" in stored and stored["_state"].can_learn_in_place:
                stored["_state"] = copy.deepcopy(self._state)
            return stored

    def _check_stored_model(self) -> int:
        state = stored_attribute(self, "_state", State)
        require(state.places is None, "the weights are not in their stored form")
        require_count(self, "_setting", 0, state.n_settings - 1)
        require_count(state, "seed", 0, MAX_SEED)
        require_count(state, "n_passes", 0, MAX_COUNT)
        require_count(state, "n_visits", 0, MAX_COUNT)
        require(
            state.n_features == self._check_stored_encoder(),
            "the weights have another width",
        )
        require(
            self._encoder is None or self._encoder.is_sparse is True,
            "the features are dense",
        )
        if self._scaling is not None:
            scaling = stored_attribute(self, "_scaling", ColumnScaling)
            require(
                scaling.n_columns == state.n_features and self._encoder is None,
                "the scaling has another width",
            )
        if self._first_rows is not None:
            stored_attribute(self, "_first_rows", FirstRows).check(state)
        require(min(state.rule.learning_rate) > 0, "a learning rate is not positive")
        require(
            isinstance(self, Classifier) == (state.loss not in ("squared_error", "poisson"))
            and self._is_multilabel == (state.loss == "multilabel"),
            f"the loss {state.loss!r} belongs to another estimator",
        )
        return state.n_outputs

    def _require_training_state(self, action: str) -> None:
        if self._state.is_frozen:
            raise ValueError(
                f"This model came from to_predictor, so it lacks the state for {action}. "
                "Use the model that it was made from."
            )
