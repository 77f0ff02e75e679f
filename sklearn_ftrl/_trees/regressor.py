"""Gradient-boosted trees for regression."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from sklearn_ftrl._base.parameters import check_choice, check_real, is_auto
from sklearn_ftrl._base.regressor import Regressor
from sklearn_ftrl._base.stored_state import stored_attribute
from sklearn_ftrl._base.targets import drop_single_column
from sklearn_ftrl._trees.base import BaseGBDT
from sklearn_ftrl._trees.docs import with_shared_docs
from sklearn_ftrl._trees.losses.base import Loss
from sklearn_ftrl._trees.losses.custom import CustomLoss
from sklearn_ftrl._trees.losses.regression import (
    HuberLoss,
    QuantileLoss,
    SquaredError,
    TweedieLoss,
)

LOG_LINK_LOSSES = ("poisson", "gamma", "tweedie")
LOSSES = ("squared_error", "absolute_error", "huber", "quantile", *LOG_LINK_LOSSES)


@with_shared_docs
class GBDTRegressor(Regressor, BaseGBDT):
    """Gradient-boosted trees for one output or several, on arrays, sparse matrices and frames.

    Several outputs share each tree, whose leaves hold a value for each.

    Parameters
    ----------
    loss : {"squared_error", "absolute_error", "huber", "quantile", "poisson", "gamma", \
"tweedie"} or callable, default="squared_error"
        The last three model the logarithm of the mean, and need y >= 0 (gamma: y > 0).
        A callable takes ``(y, predictions)`` and returns ``(gradients, hessians)`` of their
        shape; weights are applied afterwards. It may return each row's loss as a third
        array; otherwise ``scoring="loss"`` follows the loss through its gradients.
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

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        has_log_link = isinstance(self.loss, str) and self.loss in LOG_LINK_LOSSES
        tags.target_tags.positive_only = has_log_link
        return tags

    def _learn_y(self, y: np.ndarray) -> None:
        super()._learn_y(y)
        self._has_log_link = self._make_loss().has_log_link

    def _encode_y(self, y: np.ndarray) -> np.ndarray:
        self._make_loss().check_targets(y)
        return super()._encode_y(y)

    def _make_loss(self) -> Loss:
        n_outputs = self.n_outputs_
        if callable(self.loss):
            return CustomLoss(self.loss, SquaredError(n_outputs), is_labels=False)
        name = check_choice("loss, unless callable,", self.loss, LOSSES)
        quantile = check_real("quantile", self.quantile, above=0, below=1)
        power = check_real("tweedie_power", self.tweedie_power, at_least=1, at_most=2)
        is_given = not is_auto(self.huber_delta)
        delta = check_real("huber_delta", self.huber_delta, above=0) if is_given else None
        losses: dict[str, Loss] = {
            "squared_error": SquaredError(n_outputs),
            "absolute_error": QuantileLoss(n_outputs, 0.5),
            "huber": HuberLoss(n_outputs, delta),
            "quantile": QuantileLoss(n_outputs, quantile),
            "poisson": TweedieLoss(n_outputs, 1.0),
            "gamma": TweedieLoss(n_outputs, 2.0),
            "tweedie": TweedieLoss(n_outputs, power),
        }
        return losses[name]

    def _describe_loss(self, loss: Loss) -> dict[str, Any]:
        # Several outputs may have been scaled, which a given threshold would not allow.
        return (
            {"huber_delta": loss.parameter}
            if isinstance(loss, HuberLoss) and loss.n_outputs == 1
            else {}
        )

    def _to_predictions(self, scores: np.ndarray) -> np.ndarray:
        return drop_single_column(np.exp(scores) if self._has_log_link else scores)

    def _check_stored_outputs(self, n_outputs: int) -> None:
        stored_attribute(self, "_has_log_link", bool)
        super()._check_stored_outputs(n_outputs)

    def staged_predict(self, X: Any) -> Iterator[np.ndarray]:
        """Yield what `predict` gives after each round."""
        return map(self._to_predictions, self._staged_raw_scores(X))
