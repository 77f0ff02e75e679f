"""Gradient-boosted trees for classification."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from sklearn_ftrl._base.classifier import Classifier
from sklearn_ftrl._base.peer_names import with_peer_advice
from sklearn_ftrl._base.targets import drop_single_column
from sklearn_ftrl._kernels.loss import to_probabilities
from sklearn_ftrl._trees.base import BaseGBDT
from sklearn_ftrl._trees.docs import with_shared_docs
from sklearn_ftrl._trees.losses.base import Loss
from sklearn_ftrl._trees.losses.classification import LabelLoss, LogLoss
from sklearn_ftrl._trees.losses.custom import CustomLoss


@with_shared_docs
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
    class_weight : dict or "balanced", default=None
        Multiplies the sample weights, except in ``min_samples_leaf``.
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

    loss: Any

    @with_peer_advice
    def __init__(
        self,
        *,
        loss: Any = "log_loss",
        multiclass_strategy: str = "auto",
        class_weight: Any = None,
        n_models: int = 1,
        n_estimators: int | str = "auto",
        learning_rate: float | str = "auto",
        max_leaf_nodes: int | str | None = "auto",
        max_depth: int | None = None,
        grow_policy: str = "auto",
        boost_by: str = "tree",
        pruning: str = "pre",
        l1_regularization: float = 0.0,
        l2_regularization: float | str = "auto",
        tree_complexity: float = 0.0,
        min_node_weight: float | str = "auto",
        min_samples_leaf: float | None = None,
        max_delta_step: float | str | None = "auto",
        center_bias: bool = True,
        max_bins: int = 255,
        sketch_eps: float | None = None,
        refresh_bins: str | None = None,
        zero_as_missing: bool = False,
        subsample: float | str = "auto",
        max_features: float | str = "auto",
        max_features_per_tree: float | str = "auto",
        categorical_features: Any = "from_dtype",
        date_features: Any = "auto",
        text_features: Any = "auto",
        numeric_crosses: bool | None = None,
        monotonic_cst: Any = None,
        interaction_cst: Any = None,
        early_stopping: bool | str = "auto",
        scoring: Any = "loss",
        validation_fraction: float = 0.15,
        validation_split: str = "auto",
        n_iter_no_change: int = 50,
        tol: float = 0.0,
        warm_start: bool = False,
        n_jobs: int | None = None,
        random_state: Any = 0,
        verbose: int = 0,
    ) -> None:
        self._store_parameters(locals())

    def _make_loss(self) -> Loss:
        log_loss = (LabelLoss if self._is_multilabel else LogLoss)(len(self.classes_))
        if callable(self.loss):
            return CustomLoss(self.loss, log_loss, is_labels=True)
        if not (isinstance(self.loss, str) and self.loss == "log_loss"):
            raise ValueError(f"loss must be 'log_loss' or a callable, got {self.loss!r}.")
        return log_loss

    def _to_probabilities(self, scores: np.ndarray) -> np.ndarray:
        # The kernel's exponential gives the same bits on every platform.
        if self._is_multilabel:
            return to_probabilities(scores.reshape(-1, 1))[:, 1].reshape(scores.shape)
        return to_probabilities(scores)

    def staged_predict(self, X: Any, *, offset: Any = None) -> Iterator[np.ndarray]:
        """Yield what `predict` gives after each round."""
        return map(self._to_labels, self._staged_scores(X, offset))

    def staged_predict_proba(self, X: Any, *, offset: Any = None) -> Iterator[np.ndarray]:
        """Yield what `predict_proba` gives after each round."""
        return map(self._to_probabilities, self._staged_scores(X, offset))

    def staged_decision_function(
        self, X: Any, *, offset: Any = None
    ) -> Iterator[np.ndarray]:
        """Yield what `decision_function` gives after each round."""
        return map(drop_single_column, self._staged_scores(X, offset))
