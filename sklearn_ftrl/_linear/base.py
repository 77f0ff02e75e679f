"""A fitted FTRL model: its weights, predictions and compact forms."""

import copy
from typing import Any, TypeVar

import numpy as np

from sklearn_ftrl._base.learner import Learner
from sklearn_ftrl._base.matrices import Matrix, check_matrix
from sklearn_ftrl._estimators.ftrl_shap import LinearShapMixin
from sklearn_ftrl._linear import prediction
from sklearn_ftrl._linear.passes import progressive_loss
from sklearn_ftrl._linear.state import State

Model = TypeVar("Model", bound="FTRLModel")


class FTRLModel(LinearShapMixin, Learner):
    """All that follows from an FTRL state. Weights are derived on demand."""

    _state: State
    # Which of the state's settings predicts.
    _setting: int

    @property
    def coef_(self) -> Any:
        """The weights, derived anew at each reading; sparse after `sparsify`.

        Their shape is (1, n_features) for two classes, and (n_classes, n_features) for
        more.
        """
        self._require_fitted()
        return prediction.coefficients(self._state, self._setting)

    @property
    def intercept_(self) -> np.ndarray:
        """The intercept: one per class if there are more than two, and otherwise one."""
        self._require_fitted()
        return prediction.intercepts(self._state, self._setting)

    @property
    def learning_rate_(self) -> float:
        """The learning rate in use."""
        self._require_fitted()
        return self._state.rule.learning_rate[self._setting]

    @property
    def progressive_loss_(self) -> float:
        """The weighted mean loss of the rows so far, each scored before it was learned.

        It covers every `partial_fit` and the first pass of a `fit` from scratch.
        """
        self._require_fitted()
        return float(progressive_loss(self._state).by_setting[self._setting])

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
        X = self._check_new_rows(X)
        self._require_training_state("predict_uncertainty")
        return _drop_single_column(prediction.uncertainty(self._state, self._setting, X))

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

    def densify(self: Model) -> Model:
        """Undo `sparsify`.

        Returns
        -------
        self
        """
        self._require_fitted()
        self._state = self._state.copy()
        return self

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
        return predictor

    def _raw_predict(self, X: Any) -> np.ndarray:
        X = self._check_new_rows(X)
        return _drop_single_column(prediction.scores(self._state, self._setting, X))

    def _check_new_rows(self, X: Any) -> Matrix:
        self._require_fitted()
        return check_matrix(self, X, reset=False, allow_nan=False)

    def _require_training_state(self, action: str) -> None:
        if self._state.is_frozen:
            raise ValueError(
                f"This model came from to_predictor, so it lacks the state for {action}. "
                "Use the model that it was made from."
            )


def _drop_single_column(values: np.ndarray) -> np.ndarray:
    return values[:, 0] if values.shape[1] == 1 else values
