"""What every classifier does with labels, and with its raw scores."""

import warnings
from typing import Any

import numpy as np
from scipy.special import log_softmax, softmax
from sklearn.base import ClassifierMixin

from sklearn_ftrl._base.commit import between_updates
from sklearn_ftrl._base.learner import Learner, Plan
from sklearn_ftrl._base.persistence import require
from sklearn_ftrl._base.rows import Dataset, class_totals
from sklearn_ftrl._base.stored_state import stored_attribute
from sklearn_ftrl._base.targets import (
    check_labels,
    encode_labels,
    find_classes,
    weigh_classes,
)

# With more rows than this, a different label in every row is taken for a mistake.
MAX_ROWS_OF_OWN_CLASS = 20


class Classifier(ClassifierMixin, Learner):
    """Two classes have one raw score, the log-odds of the second; more have one each."""

    class_weight: Any
    classes_: np.ndarray

    @between_updates
    def decision_function(self, X: Any) -> np.ndarray:
        """Return the log-odds of ``classes_[1]`` or, with more classes, a logit for each.

        Parameters
        ----------
        X : {array-like, sparse matrix, data frame} of shape (n_samples, n_features)

        Returns
        -------
        ndarray of shape (n_samples,) or (n_samples, n_classes)
        """
        return self._raw_predict(X)

    @between_updates
    def predict_proba(self, X: Any) -> np.ndarray:
        """Return (n_samples, n_classes) probabilities, in the order of ``classes_``."""
        return self._to_probabilities(self._raw_scores(X))

    @between_updates
    def predict_log_proba(self, X: Any) -> np.ndarray:
        """Return the logarithms of `predict_proba`, without its underflow."""
        return self._to_log_probabilities(self._raw_scores(X))

    @between_updates
    def predict(self, X: Any) -> np.ndarray:
        """Return the most probable class of each row."""
        return self._to_labels(self._raw_scores(X))

    def _to_probabilities(self, scores: np.ndarray) -> np.ndarray:
        return softmax(_one_score_per_class(scores), axis=1)

    def _to_log_probabilities(self, scores: np.ndarray) -> np.ndarray:
        return log_softmax(_one_score_per_class(scores), axis=1)

    def _to_labels(self, scores: np.ndarray) -> np.ndarray:
        is_binary = scores.shape[1] == 1
        return self._decode_y(
            (scores[:, 0] > 0).astype(np.intp) if is_binary else scores.argmax(1)
        )

    def _read_y(self, y: Any, n_rows: int) -> np.ndarray:
        return check_labels(y, n_rows)

    def _learn_y(self, y: np.ndarray) -> None:
        self.classes_ = find_classes(y)

    def _encode_y(self, y: np.ndarray) -> np.ndarray:
        return encode_labels(y, self.classes_)

    def _decode_y(self, y: np.ndarray) -> np.ndarray:
        return self.classes_[y]

    def _hold_out(
        self, rows: Dataset, validation: Dataset | None, plan: Plan
    ) -> tuple[Dataset, Dataset | None]:
        self._check_rows_per_class(plan, holds_out=plan.stops_early and validation is None)
        train, validation = super()._hold_out(rows, validation, plan)
        if validation is not None and self._lacks_weight(validation):
            fault = (
                "class_weight gives every validation row zero weight, so they have no loss. "
                "Validate on rows of the other classes too."
            )
            if plan.stops_early:
                raise ValueError(fault)
            warnings.warn(fault, stacklevel=2)
            return train, None
        return train, validation

    def _check_rows_per_class(self, plan: Plan, *, holds_out: bool) -> None:
        n_rows = plan.rows.n_rows
        if plan.resumes or not len(self.classes_) == n_rows > MAX_ROWS_OF_OWN_CLASS:
            return
        regressor = next(
            cls.__name__.partition("Classifier")[0]
            for cls in type(self).__mro__
            if cls.__module__.startswith("sklearn_ftrl.")
        )
        fault = (
            f"y has a class for each row, {n_rows:,} in all, so it may be an id or a "
            f"quantity. Check the column, or use {regressor}Regressor."
        )
        if holds_out:
            raise ValueError(fault)
        warnings.warn(fault, stacklevel=2)

    def _lacks_weight(self, validation: Dataset) -> bool:
        weights = self.class_weight
        if not (
            self._scores_by_loss() and isinstance(weights, dict) and 0 in weights.values()
        ):
            return False
        totals = class_totals(validation, len(self.classes_))
        return not (totals * weigh_classes(weights, self.classes_, 0 * totals)).any()

    def _check_stored_outputs(self, n_outputs: int) -> None:
        classes = stored_attribute(self, "classes_", np.ndarray)
        require(
            n_outputs != 2 and classes.shape == (max(2, n_outputs),),
            "classes_ does not match the number of outputs",
        )
        require((classes[1:] > classes[:-1]).all(), "classes_ is not sorted")


def _one_score_per_class(scores: np.ndarray) -> np.ndarray:
    return np.hstack([np.zeros_like(scores), scores]) if scores.shape[1] == 1 else scores
