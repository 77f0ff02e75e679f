"""Logistic and softmax regression by FTRL-Proximal."""

from typing import Any, TypeVar

import numpy as np
from scipy.special import expit, log_expit

from sklearn_ftrl._base.classifier import Classifier
from sklearn_ftrl._base.commit import as_update, draft_of
from sklearn_ftrl._base.matrices import count_rows
from sklearn_ftrl._base.parameters import check_real
from sklearn_ftrl._base.rows import Dataset, class_totals
from sklearn_ftrl._base.targets import (
    check_labels,
    find_classes,
    has_several_columns,
    weigh_classes,
)
from sklearn_ftrl._linear import docs as shared
from sklearn_ftrl._linear.stream_learner import FTRLLearner
from sklearn_ftrl._linear.updates import Options

Self = TypeVar("Self", bound="BaseFTRLClassifier")


class BaseFTRLClassifier(Classifier, FTRLLearner):
    """Labels, class weights and probabilities, for one setting or a grid."""

    negative_sampling_rate: float

    @as_update
    def partial_fit(
        self: Self,
        X: Any,
        y: Any,
        classes: Any = None,
        sample_weight: Any = None,
        *,
        offset: Any = None,
    ) -> Self:
        """Learn from one more batch, in the order given.

        The model does not depend on how a stream is cut into batches. After Ctrl-C it has
        learned all of the batch or none.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (n_samples, n_features)
        y : array-like of shape (n_samples,)
        classes : array-like of shape (n_classes,), default=None
            Every label that the stream can hold. The first call needs it, unless y has a 0/1
            column for each of several labels.
        sample_weight : array-like of shape (n_samples,), default=None
        offset : array-like of shape (n_samples,) or (n_samples, n_scores), default=None
            Added to the raw scores, as in `fit`.

        Returns
        -------
        self
        """
        if isinstance(self.class_weight, str) and self.class_weight == "balanced":
            raise ValueError(
                "partial_fit cannot use class_weight='balanced', since it never sees all "
                "the labels. Pass a dict of weights instead."
            )
        if sample_weight is None and offset is None and self._learn_one_dict(X, y, classes):
            return self
        with draft_of(self) as draft:
            is_empty = draft._is_empty_batch(X, y)
            if classes is not None or not is_empty:
                draft._declare_classes(classes, y)
            if not is_empty:
                draft._learn_batch(X, y, sample_weight, offset)
        return self

    def _to_probabilities(self, scores: np.ndarray) -> np.ndarray:
        is_binary = scores.shape[1] == 1  # Then the sigmoid is quicker.
        return expit(scores * (-1, 1)) if is_binary else super()._to_probabilities(scores)

    def _to_log_probabilities(self, scores: np.ndarray) -> np.ndarray:
        if scores.shape[1] == 1:
            return log_expit(scores * (-1, 1))
        return super()._to_log_probabilities(scores)

    def _declare_classes(self, classes: Any, y: Any) -> None:
        is_fitted = "classes_" in vars(self)
        if not is_fitted and has_several_columns(y):
            self._learn_y(self._read_y(y, count_rows(y) or 0))
            is_fitted = True
        if classes is None:
            if not is_fitted:
                raise ValueError("classes must be passed on the first call to partial_fit.")
        elif np.ndim(classes) != 1 or len(classes) < 2:
            raise ValueError(
                f"classes must be a list or 1-D array of at least 2 labels, got {classes!r}."
            )
        elif not is_fitted:
            # Labels that are all distinct would be taken for a regression target.
            twice = np.tile(classes, 2)
            self.classes_ = find_classes(check_labels(twice, len(twice)))
        elif not np.array_equal(np.unique(classes), self.classes_):
            raise ValueError(
                f"classes={classes!r} is not the same as the model's classes, "
                f"{self.classes_!r}. Fit from scratch to change them."
            )

    def _loss_and_outputs(self) -> tuple[str, int]:
        n_classes = len(self.classes_)
        if self._is_multilabel:
            return "multilabel", n_classes
        return ("logistic", 1) if n_classes == 2 else ("softmax", n_classes)

    def _options(self, all_rows: Dataset | None) -> Options:
        rate = check_real(
            "negative_sampling_rate", self.negative_sampling_rate, above=0, at_most=1
        )
        if rate < 1 and self._n_classes != 2:
            raise ValueError(
                f"negative_sampling_rate needs two classes, and there are "
                f"{len(self.classes_)}{' labels' * self._is_multilabel}. Leave it at 1."
            )
        options = super()._options(all_rows)._replace(negative_sampling_rate=rate)
        if self.class_weight is None:
            return options
        totals = np.zeros(len(self.classes_))
        if all_rows is not None:
            totals = class_totals(all_rows, len(totals))
        factors = weigh_classes(self.class_weight, self.classes_, totals)
        return options._replace(class_factors=factors)


class FTRLClassifier(BaseFTRLClassifier):
    __doc__ = f"""Logistic or softmax regression, learned row by row with FTRL-Proximal.

    Every feature has its own learning rate, and l1 makes weights exactly zero. Training
    and prediction cost the non-zero entries of X, however many columns it has.

    Parameters
    ----------
    {shared.HASHER}
    learning_rate : float or "auto", default="auto"
        The size of a feature's first steps. ``"auto"`` is 0.5 over the rows' Euclidean
        length, if that is above 1: their mean length in a shuffled `fit`, and the first
        row's in a stream.
    l2_regularization : float, default=0.0
        The factor of ``w² / 2``, against the sum of the losses.
    {shared.SINGLE_SETTING_PARAMETERS}
    {shared.UPDATE_PARAMETERS}
    {shared.CLASSIFIER_PARAMETERS}
    {shared.FIT_PARAMETERS}

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
        The sorted labels.
    {shared.ATTRIBUTES}

    Examples
    --------
    >>> from sklearn_ftrl import FTRLClassifier
    >>> X, y = [[1, 0, 1], [0, 1, 1]] * 20, ["click", "skip"] * 20
    >>> model = FTRLClassifier().fit(X, y)
    >>> model.partial_fit([[0, 1, 0]], ["skip"]).predict([[1, 0, 0]]).tolist()
    ['click']
    """

    def __init__(
        self,
        *,
        hasher: Any = None,
        learning_rate: float | str = "auto",
        learning_rate_power: float = -0.5,
        initial_accumulator_value: float = 0.0,
        l1_regularization: float = 0.0,
        l2_regularization: float = 0.0,
        l2_shrinkage: float = 0.0,
        beta: float = 0.1,
        fit_intercept: bool = True,
        scale: bool | str = "auto",
        max_iter: int | str = "auto",
        shuffle: bool = True,
        class_weight: Any = None,
        negative_sampling_rate: float = 1.0,
        early_stopping: bool | str = "auto",
        scoring: Any = "loss",
        validation_fraction: float = 0.1,
        validation_split: str = "auto",
        n_iter_no_change: int = 2,
        tol: float = 1e-7,
        warm_start: bool = False,
        n_jobs: int | None = None,
        use_locking: bool = False,
        random_state: Any = 0,
        verbose: int = 0,
    ) -> None:
        self._store_parameters(locals())
