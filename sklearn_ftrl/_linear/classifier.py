"""Logistic and softmax regression by FTRL-Proximal."""

from typing import Any

import numpy as np

from sklearn_ftrl._base.commit import as_update
from sklearn_ftrl._base.matrices import count_rows
from sklearn_ftrl._estimator import Classifier, with_parameters
from sklearn_ftrl._features.reader import Given
from sklearn_ftrl._linear import docs as shared
from sklearn_ftrl._linear.estimator import BaseFTRL
from sklearn_ftrl._targets.checks import check_labels, has_several_columns
from sklearn_ftrl._targets.classes import Classes


@with_parameters
class FTRLClassifier(Classifier, BaseFTRL):
    __doc__ = f"""Logistic or softmax regression, learned row by row with FTRL-Proximal.

    Every feature has its own learning rate, and l1 makes weights exactly zero. Training
    and prediction cost the non-zero entries of X, however many columns it has.

    Parameters
    ----------
    {shared.HASHER}
    learning_rate : float or "auto", default="auto"
        The size of a feature's first steps. ``"auto"`` is 0.5 over the rows' Euclidean
        length, if that is above 1: their mean length in a shuffled `fit`, and the median
        of the first 1,024 rows in a stream.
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

    l2_regularization: float = 0.0
    class_weight: Any = None
    negative_sampling_rate: float = 1.0

    @as_update
    def partial_fit(
        self,
        X: Any,
        y: Any,
        classes: Any = None,
        sample_weight: Any = None,
        *,
        offset: Any = None,
    ) -> Any:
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
        is_empty = self._is_empty_batch(X, y)
        if is_empty and classes is None:
            return self
        target = _declare_classes(vars(self).get("_target", Classes()), classes, y)
        if not is_empty:
            return self._learn_batch(target, Given(X, y, sample_weight, offset=offset))
        self._target = target
        return self


def _declare_classes(target: Classes, classes: Any, y: Any) -> Classes:
    """Return the target of a stream, whose first call must say what the classes are."""
    if not len(target.classes) and has_several_columns(y):
        target = target.learn(target.read(y, count_rows(y) or 0))
    if classes is None:
        if not len(target.classes):
            raise ValueError("classes must be passed on the first call to partial_fit.")
    elif np.ndim(classes) != 1 or len(classes) < 2:
        raise ValueError(
            f"classes must be a list or 1-D array of at least 2 labels, got {classes!r}."
        )
    elif not len(target.classes):
        # Labels that are all distinct would be taken for a regression target.
        return target.learn(check_labels(np.tile(classes, 2), 2 * len(classes)))
    elif not np.array_equal(np.unique(classes), target.classes):
        raise ValueError(
            f"classes={classes!r} is not the same as the model's classes, {target.classes!r}. "
            "Fit from scratch to change them."
        )
    return target
