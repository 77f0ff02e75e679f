"""Gradient-boosted trees for regression."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from sklearn.metrics import d2_pinball_score

from sklearn_ftrl._base.commit import between_updates
from sklearn_ftrl._base.learner import Plan
from sklearn_ftrl._base.parameters import check_choice, check_real, is_auto, is_list
from sklearn_ftrl._base.peer_names import with_peer_advice
from sklearn_ftrl._base.persistence import require
from sklearn_ftrl._base.regressor import Regressor
from sklearn_ftrl._base.rows import Dataset, Rows
from sklearn_ftrl._base.stored_state import stored_attribute
from sklearn_ftrl._base.targets import drop_single_column
from sklearn_ftrl._trees.base import BaseGBDT
from sklearn_ftrl._trees.docs import with_shared_docs
from sklearn_ftrl._trees.forest.tree_shap import rescale_values
from sklearn_ftrl._trees.intervals import Intervals, find_quantile_shifts
from sklearn_ftrl._trees.losses.base import Loss
from sklearn_ftrl._trees.losses.custom import CustomLoss
from sklearn_ftrl._trees.losses.regression import (
    HuberLoss,
    MultiQuantileLoss,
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
    quantile : float or list of float, default=0.5
        The quantile that ``loss="quantile"`` predicts. A list gives one model that predicts a
        column for each, never crossing.
    quantile_shift : float, list of float or "auto", default="auto"
        Added to each quantile's predictions. Trees fit their own rows too well, so their outer
        quantiles fall short. "auto" makes up for that on the rows that the trial of
        ``n_estimators="auto"`` holds out at random, and is otherwise 0.
    huber_delta : float or "auto", default="auto"
        Where ``loss="huber"`` turns from squared to absolute, in the units of y. "auto" is
        half the interquartile range of y.
    tweedie_power : float, default=1.5
        The variance power of ``loss="tweedie"``, from 1 (Poisson) to 2 (gamma).
    {parameters}

    Attributes
    ----------
    n_outputs_ : int
        The number of columns of y, or of quantiles.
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
    quantile: Any
    quantile_shift: Any
    huber_delta: float | str
    tweedie_power: float
    _has_log_link: bool
    # The quantiles that the columns predict, if they were given as a list.
    _quantiles: tuple[float, ...] = ()
    _intervals: Intervals | None = None

    @with_peer_advice
    def __init__(
        self,
        *,
        loss: Any = "squared_error",
        quantile: float | Sequence[float] = 0.5,
        quantile_shift: float | Sequence[float] | str = "auto",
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
        self.__dict__.pop("_quantiles", None)
        if quantiles := self._read_quantiles():
            self._quantiles, self.n_outputs_ = quantiles, len(quantiles)
        self._has_log_link = self._make_loss().has_log_link

    def _encode_y(self, y: np.ndarray) -> np.ndarray:
        self._make_loss().check_targets(y)
        if not self._quantiles:
            return super()._encode_y(y)
        if y.shape[1] > 1:
            raise ValueError(
                f"A list of quantiles needs one target, but y has {y.shape[1]}. Fit each apart."
            )
        return y[:, 0]

    def _offset_width(self) -> int:
        return 1 if self._quantiles else self.n_outputs_

    def _read_quantiles(self) -> tuple[float, ...]:
        """Return the checked quantiles if they are a list, and otherwise none."""
        if not is_list(self.quantile):
            return ()
        if not (isinstance(self.loss, str) and self.loss == "quantile"):
            raise ValueError(
                f"A list of quantiles needs loss='quantile', got {self.loss!r}."
            )
        quantiles = tuple(
            check_real("quantile", q, above=0, below=1) for q in self.quantile
        )
        if not 0 < len(quantiles) == len(set(quantiles)):
            raise ValueError(f"quantile must list distinct values, got {self.quantile!r}.")
        return quantiles

    def _make_loss(self) -> Loss:
        n_outputs = self.n_outputs_
        if self._read_quantiles() != self._quantiles:
            raise ValueError(
                "The list of quantiles has changed since the trees were fitted. Change it back, "
                "or fit again with warm_start=False."
            )
        if self._quantiles:
            return MultiQuantileLoss(self._quantiles)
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
        if (
            self._quantiles
        ):  # Sorting estimates that cross can only lower their pinball loss.
            return np.sort(scores)[:, np.argsort(np.argsort(self._quantiles))]
        return drop_single_column(np.exp(scores) if self._has_log_link else scores)

    def _adjust_shap(self, values: np.ndarray) -> np.ndarray:
        if not self._quantiles:
            return values
        expected = self.expected_value_
        return rescale_values(
            values, self._to_predictions(values.sum(1) + expected) - expected
        )

    def score(
        self, X: Any, y: Any, sample_weight: Any = None, *, offset: Any = None
    ) -> float:
        """Return R², or for a list of quantiles the mean share of the pinball loss explained."""
        if not self._quantiles:
            return super().score(X, y, sample_weight, offset=offset)
        columns = zip(self._quantiles, self.predict(X, offset=offset).T, strict=True)
        scores = [
            d2_pinball_score(y, column, sample_weight=sample_weight, alpha=quantile)
            for quantile, column in columns
        ]
        return float(np.mean(scores))

    @between_updates
    def predict_interval(
        self, X: Any, coverage: float = 0.9, *, offset: Any = None
    ) -> np.ndarray:
        """Return a band around each prediction, wider where the errors are larger.

        It is calibrated on the rows that `fit` held out, by split conformal prediction.

        Parameters
        ----------
        X : {array-like, sparse matrix, data frame} of shape (n_samples, n_features)
        coverage : float, default=0.9
            The share of new rows whose target should lie in their band.
        offset : array-like of shape (n_samples,), default=None
            Added to the raw scores, as in `fit`.

        Returns
        -------
        ndarray of shape (n_samples, 2), or (n_samples, n_outputs, 2) for several targets
            The lower and the upper ends.
        """
        self._require_fitted()
        intervals = self._require_intervals()
        factors = intervals.factors_for(coverage)
        centres = self._to_centres(self._scores(X, offset))
        table = self._read_X(X, reset=False) if self._encoder else self._to_features(X)
        halves = factors * intervals.scales(table, centres, self._threads_for(centres))
        lowest = 0 if self._has_log_link else -np.inf
        bands = np.stack([np.maximum(centres - halves, lowest), centres + halves], axis=2)
        return bands[:, 0] if bands.shape[1] == 1 else bands

    def _require_intervals(self) -> Intervals:
        if self._intervals is None:
            raise ValueError(
                "Intervals need held-out rows, and this model has none. Call fit, not fit_batches "
                "or Dask, with early_stopping=True or with X_val and y_val. A default fit holds "
                "rows out if there are at least 200."
            )
        return self._intervals

    def _to_centres(self, scores: np.ndarray) -> np.ndarray:
        """Return what bands lie around: the predictions, or the quantile nearest the median."""
        predictions = self._to_predictions(scores).reshape(len(scores), -1)
        return predictions[:, self._central_columns()]

    def _central_columns(self) -> list[int]:
        if self._quantiles:
            return [int(np.argmin(abs(np.array(self._quantiles) - 0.5)))]
        return list(range(self.n_outputs_))

    def _train(self, *arguments: Any) -> None:
        self.__dict__.pop("_intervals", None)
        super()._train(*arguments)

    def _after_trees(self, train: Dataset, validation: Dataset | None, plan: Plan) -> None:
        loss = self._make_loss()
        if self.loss != "quantile":
            self._note_choices({"quantile_shift": 0.0})
        elif not plan.resumes:
            self._shift_quantiles(loss, validation if plan.refits else None, plan)
        if isinstance(train, Rows) and isinstance(validation, Rows):
            self._intervals = Intervals.fit(
                train, validation, lambda rows: self._to_centres(self._score_rows(rows)),
                self._encoder, self._seed,
            )  # fmt: skip

    def _shift_quantiles(self, loss: Loss, held_out: Dataset | None, plan: Plan) -> None:
        shifts = self.params_.get("quantile_shift", 0.0)  # A refit takes its trial's.
        if not is_auto(self.quantile_shift):
            given = np.ravel(self.quantile_shift).tolist()
            shifts = [check_real("quantile_shift, unless 'auto',", one) for one in given]
            if len(shifts) not in (1, loss.n_outputs):
                raise ValueError(
                    f"quantile_shift needs one value or {loss.n_outputs}, got {given}."
                )
        # The last rows of a series would show its trend, which the refit learns by itself.
        elif held_out is not None and plan.split == "random":
            rows = held_out.for_scorer(is_training=False)
            shifts = find_quantile_shifts(rows, self._score_rows(rows), loss.parameter)
        self._note_choices({"quantile_shift": shifts})
        self._forest = replace(self._forest, bias=self._forest.bias + shifts)

    def _check_stored_outputs(self, n_outputs: int) -> None:
        stored_attribute(self, "_has_log_link", bool)
        super()._check_stored_outputs(n_outputs)
        if "_quantiles" in vars(self):
            quantiles = stored_attribute(self, "_quantiles", tuple[float, ...])
            require(len(quantiles) == n_outputs, "the quantiles do not match the outputs")
        if self._intervals is not None:
            stored_attribute(self, "_intervals", Intervals).check(
                self._encoder, self.n_features_in_, len(self._central_columns())
            )

    def staged_predict(self, X: Any, *, offset: Any = None) -> Iterator[np.ndarray]:
        """Yield what `predict` gives after each round."""
        return map(self._to_predictions, self._staged_scores(X, offset))
