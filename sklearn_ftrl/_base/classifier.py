"""What every classifier does with labels, and with its raw scores."""

import warnings
from typing import Any

import numpy as np
from scipy.special import expit, log_expit, log_softmax, softmax
from sklearn.base import ClassifierMixin
from sklearn.metrics import accuracy_score

from sklearn_ftrl._base.commit import between_updates
from sklearn_ftrl._base.learner import Learner, Plan
from sklearn_ftrl._base.persistence import require
from sklearn_ftrl._base.rows import Dataset, class_totals
from sklearn_ftrl._base.stored_state import stored_attribute
from sklearn_ftrl._base.targets import (
    check_label_columns,
    check_labels,
    drop_single_column,
    encode_labels,
    find_classes,
    has_several_columns,
    weigh_classes,
)

# With more rows than this, a different label in every row is taken for a mistake.
MAX_ROWS_OF_OWN_CLASS = 20


class Classifier(ClassifierMixin, Learner):
    """Two classes have one raw score, the log-odds of the second; more have one each.

    Several labels have a log-odds each, and ``classes_`` numbers them.
    """

    class_weight: Any
    classes_: np.ndarray
    # Several labels are predicted in the dtype that they came in.
    _label_dtype: str

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_label = True
        return tags

    @between_updates
    def decision_function(self, X: Any, *, offset: Any = None) -> np.ndarray:
        """Return the log-odds of ``classes_[1]``, or a score for each of more classes or labels.

        Parameters
        ----------
        X : {array-like, sparse matrix, data frame} of shape (n_samples, n_features)
        offset : array-like of shape (n_samples,) or (n_samples, n_scores), default=None
            Added to the raw scores, as in `fit`.

        Returns
        -------
        ndarray of shape (n_samples,) or (n_samples, n_classes)
        """
        return drop_single_column(self._scores(X, offset))

    @between_updates
    def predict_proba(self, X: Any, *, offset: Any = None) -> np.ndarray:
        """Return (n_samples, n_classes) probabilities, in the order of ``classes_``."""
        return self._to_probabilities(self._scores(X, offset))

    @between_updates
    def predict_log_proba(self, X: Any, *, offset: Any = None) -> np.ndarray:
        """Return the logarithms of `predict_proba`, without its underflow."""
        return self._to_log_probabilities(self._scores(X, offset))

    @between_updates
    def predict(self, X: Any, *, offset: Any = None) -> np.ndarray:
        """Return the most probable class of each row, or a 0 or 1 for each label."""
        return self._to_labels(self._scores(X, offset))

    def score(
        self, X: Any, y: Any, sample_weight: Any = None, *, offset: Any = None
    ) -> float:
        """Return the accuracy. With several labels, a row is right if all of them are."""
        predicted = self.predict(X) if offset is None else self.predict(X, offset=offset)
        return float(accuracy_score(y, predicted, sample_weight=sample_weight))

    def _to_probabilities(self, scores: np.ndarray) -> np.ndarray:
        if self._is_multilabel:
            return expit(scores)
        return softmax(_one_score_per_class(scores), axis=1)

    def _to_log_probabilities(self, scores: np.ndarray) -> np.ndarray:
        if self._is_multilabel:
            return log_expit(scores)
        return log_softmax(_one_score_per_class(scores), axis=1)

    def _to_labels(self, scores: np.ndarray) -> np.ndarray:
        if self._is_multilabel:
            return self._decode_y(scores > 0)
        is_binary = scores.shape[1] == 1
        return self._decode_y(
            (scores[:, 0] > 0).astype(np.intp) if is_binary else scores.argmax(1)
        )

    def _offset_width(self) -> int:
        return 1 if self._n_classes == 2 else len(self.classes_)

    def _read_y(self, y: Any, n_rows: int) -> np.ndarray:
        return (check_label_columns if has_several_columns(y) else check_labels)(y, n_rows)

    def _learn_y(self, y: np.ndarray) -> None:
        if y.ndim == 2:
            self.classes_, self._label_dtype = np.arange(y.shape[1]), y.dtype.name
            self._is_multilabel = True
        else:
            self.classes_ = find_classes(y)
            self.__dict__.pop("_is_multilabel", None)
            self.__dict__.pop("_label_dtype", None)

    def _encode_y(self, y: np.ndarray) -> np.ndarray:
        expected = self.classes_.shape if self._is_multilabel else ()
        if y.shape[1:] != expected:
            wanted = f"{expected[0]} labels" if expected else "one class for each row"
            raise ValueError(f"y has shape {y.shape} here, but the model learns {wanted}.")
        if not self._is_multilabel:
            return encode_labels(y, self.classes_)
        if self.class_weight is not None:
            raise ValueError(
                "class_weight needs one class for each row, but y has several labels. Use "
                "sample_weight."
            )
        return np.ascontiguousarray(y, np.int8)

    def _decode_y(self, y: np.ndarray) -> np.ndarray:
        return y.astype(self._label_dtype) if self._is_multilabel else self.classes_[y]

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
        if plan.resumes or not self._n_classes == n_rows > MAX_ROWS_OF_OWN_CLASS:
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
        if self._is_multilabel:
            dtype = np.dtype(stored_attribute(self, "_label_dtype", str))
            require(dtype.kind in "biuf", "the labels are not numbers")
        require(
            classes.shape == (max(2, n_outputs),) and n_outputs == self._offset_width(),
            "classes_ does not match the number of outputs",
        )
        require((classes[1:] > classes[:-1]).all(), "classes_ is not sorted")


def _one_score_per_class(scores: np.ndarray) -> np.ndarray:
    return np.hstack([np.zeros_like(scores), scores]) if scores.shape[1] == 1 else scores
