"""Gradient-boosted trees for regression."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from sklearn.base import RegressorMixin

from sklearn_ftrl._base.parameters import check_choice, check_real, is_auto
from sklearn_ftrl._base.targets import check_outputs
from sklearn_ftrl._trees.base import BaseGBDT
from sklearn_ftrl._trees.boosting.training_set import TrainingSet
from sklearn_ftrl._trees.docs import with_shared_docs
from sklearn_ftrl._trees.losses import (
    CustomLoss,
    HuberLoss,
    Loss,
    QuantileLoss,
    SquaredError,
    TweedieLoss,
)

LOG_LINK_LOSSES = ("poisson", "gamma", "tweedie")
LOSSES = ("squared_error", "absolute_error", "huber", "quantile", *LOG_LINK_LOSSES)


@with_shared_docs
class GBDTRegressor(RegressorMixin, BaseGBDT):
    """Gradient-boosted trees for one output or several, on arrays, sparse matrices and frames.

    Several outputs share each tree, whose leaves hold a value for each.

    Parameters
    ----------
    loss : {"squared_error", "absolute_error", "huber", "quantile", "poisson", "gamma", \
"tweedie"} or callable, default="squared_error"
        The last three model the logarithm of the mean, and need y >= 0 (gamma: y > 0).
        A callable takes ``(y, predictions)`` and returns ``(gradients, hessians)`` of their
        shape; weights are applied afterwards, and ``scoring="loss"`` then measures the
        squared error.
    quantile : float, default=0.5
        The quantile that ``loss="quantile"`` predicts.
    huber_delta : float or "auto", default="auto"
        Where ``loss="huber"`` turns from squared to absolute, in the units of y. "auto" is
        half the interquartile range of y.
    tweedie_power : float, default=1.5
        The variance power of ``loss="tweedie"``, from 1 (Poisson) to 2 (gamma).
    {parameters}

    Attributes
    ----------
    n_outputs_ : int
        The number of columns of y.
    {attributes}

    Examples
    --------
    >>> from sklearn.datasets import make_friedman1
    >>> from sklearn_ftrl import GBDTRegressor
    >>> X, y = make_friedman1(2000, random_state=0)
    >>> GBDTRegressor().fit(X[:1500], y[:1500]).score(X[1500:], y[1500:]) > 0.9
    True
    """

    n_outputs_: int
    loss: Any
    quantile: float
    huber_delta: float | str
    tweedie_power: float
    _has_log_link: bool

    def __init__(
        self,
        *,
        loss: Any = "squared_error",
        quantile: float = 0.5,
        huber_delta: float | str = "auto",
        tweedie_power: float = 1.5,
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
        subsample: float = 1.0,
        max_features: float | str = "auto",
        max_features_per_tree: float | str = "auto",
        categorical_features: Any = "from_dtype",
        monotonic_cst: Any = None,
        interaction_cst: Any = None,
        early_stopping: bool | str = "auto",
        scoring: Any = "loss",
        validation_fraction: float = 0.15,
        validation_split: str = "random",
        n_iter_no_change: int = 50,
        tol: float = 0.0,
        warm_start: bool = False,
        n_jobs: int | None = None,
        random_state: Any = 0,
        verbose: int = 0,
    ) -> None:
        self._store_parameters(locals())

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = True
        tags.target_tags.positive_only = self._wants_log_link()
        return tags

    def _wants_log_link(self) -> bool:
        return isinstance(self.loss, str) and self.loss in LOG_LINK_LOSSES

    def _check_y(self, y: Any, n_rows: int, *, reset: bool) -> np.ndarray:
        y = check_outputs(self, y, n_rows, reset=reset)
        if reset:
            self._has_log_link = self._wants_log_link()
        if self._wants_log_link():
            is_gamma = self._power() == 2
            if y.min() < 0 or (is_gamma and y.min() == 0):
                raise ValueError(
                    f"loss={self.loss!r} needs y {'>' if is_gamma else '>='} 0, but y holds "
                    f"{y.min()}. Drop those rows, or use another loss."
                )
        return y

    def _encoding_targets(self, y: np.ndarray) -> Any:
        return y.reshape(len(y), -1)

    def _power(self) -> float:
        power = check_real("tweedie_power", self.tweedie_power, at_least=1, at_most=2)
        return {"poisson": 1.0, "gamma": 2.0}.get(self.loss, power)

    def _make_loss(self, training: TrainingSet, n_targets: int) -> Loss:
        if callable(self.loss):
            return CustomLoss(self.loss, SquaredError(n_targets), is_labels=False)
        name = check_choice("loss, unless callable,", self.loss, LOSSES)
        quantile = check_real("quantile", self.quantile, above=0, below=1)
        power = self._power()
        delta = (
            None
            if is_auto(self.huber_delta)
            else check_real("huber_delta", self.huber_delta, above=0)
        )
        if name in LOG_LINK_LOSSES:
            return TweedieLoss(n_targets, power)
        if name == "huber":
            return HuberLoss(n_targets, delta or HuberLoss.natural_delta(training))
        if name == "squared_error":
            return SquaredError(n_targets)
        return QuantileLoss(n_targets, quantile if name == "quantile" else 0.5)

    def _link_changed(self) -> bool:
        return self._has_log_link != self._wants_log_link()

    def _to_predictions(self, scores: np.ndarray) -> np.ndarray:
        scores = scores[:, 0] if self.n_outputs_ == 1 else scores
        return np.exp(scores) if self._has_log_link else scores

    def predict(self, X: Any) -> np.ndarray:
        """Return a prediction for each row: (n_samples,), or (n_samples, n_outputs)."""
        return self._to_predictions(self._raw_scores(X))

    def staged_predict(self, X: Any) -> Iterator[np.ndarray]:
        """Yield what `predict` gives after each round."""
        return map(self._to_predictions, self._staged_raw_scores(X))
