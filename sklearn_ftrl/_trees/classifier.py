"""Gradient-boosted trees for classification."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from sklearn_ftrl._base.matrices import drop_single_column
from sklearn_ftrl._estimator import Classifier, with_parameters
from sklearn_ftrl._trees.docs import with_shared_docs
from sklearn_ftrl._trees.estimator import BaseGBDT


@with_shared_docs
@with_parameters
class GBDTClassifier(Classifier, BaseGBDT):
    """Gradient-boosted trees for classes or several labels, on arrays, sparse matrices and frames.

    Parameters
    ----------
    loss : "log_loss" or callable, default="log_loss"
        A callable takes ``(y, scores)`` and returns ``(gradients, hessians)`` of the shape
        of the scores: (n_rows,) for two classes and (n_rows, n_classes) for more, where
        the Hessians may also be (n_rows, n_classes, n_classes). ``y`` holds positions in
        ``classes_``. Weights are applied afterwards. The scores are still read as logits,
        and ``scoring="loss"`` still measures log loss.
    multiclass_strategy : {"auto", "tree_per_class", "diagonal_hessian", "full_hessian"}, \
default="auto"
        One tree per class and round, or one tree with a value per class in each leaf,
        found from the Hessian's diagonal or from all of it.
    class_weight : dict, list or "balanced", default=None
        Multiplies the sample weights, except in ``min_samples_leaf``. A list is in the order
        of ``classes_``.
    {parameters}

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
        The labels of the rows of positive weight.
    {attributes}

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from sklearn_ftrl import GBDTClassifier
    >>> X, y = load_iris(return_X_y=True)
    >>> GBDTClassifier().fit(X, y).predict(X[[0, 50, 100]]).tolist()
    [0, 1, 2]
    """

    loss: Any = "log_loss"
    multiclass_strategy: str = "auto"
    class_weight: Any = None

    def staged_predict_proba(self, X: Any, *, offset: Any = None) -> Iterator[np.ndarray]:
        """Yield what `predict_proba` gives after each round."""
        return self._staged(X, offset, lambda target, scores: target.probabilities(scores))

    def staged_decision_function(
        self, X: Any, *, offset: Any = None
    ) -> Iterator[np.ndarray]:
        """Yield what `decision_function` gives after each round."""
        return self._staged(X, offset, lambda _, scores: drop_single_column(scores))
