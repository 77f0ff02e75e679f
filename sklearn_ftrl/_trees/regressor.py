"""Gradient-boosted trees for regression."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from sklearn.metrics import d2_pinball_score

from sklearn_ftrl._base.commit import between_updates
from sklearn_ftrl._estimator import Regressor, with_parameters
from sklearn_ftrl._targets.reals import Reals
from sklearn_ftrl._trees.docs import with_shared_docs
from sklearn_ftrl._trees.estimator import BaseGBDT
from sklearn_ftrl._trees.intervals import require_intervals
from sklearn_ftrl._trees.model import threads_for
from sklearn_ftrl._trees.settings import LOG_LINK_LOSSES, regression_target


@with_shared_docs
@with_parameters
class GBDTRegressor(Regressor, BaseGBDT):
    """Gradient-boosted trees for one output or several, on arrays, sparse matrices and frames.

    Several outputs share each tree, whose leaves hold a value for each.

    Parameters
    ----------
    loss : {"squared_error", "absolute_error", "huber", "quantile", "cross_entropy", \
"poisson", "gamma", "tweedie"} or callable, default="squared_error"
        "cross_entropy" models the log-odds of a share, and needs y from 0 to 1.
        The last three model the logarithm of the mean, and need y >= 0 (gamma: y > 0).
        A callable takes ``(y, predictions)`` and returns ``(gradients, hessians)`` of their
        shape; weights are applied afterwards. It may return each row's loss as a third
        array; otherwise ``scoring="loss"`` follows the loss through its gradients.
    quantile : float or list of float, default=0.5
        The quantile that ``loss="quantile"`` predicts. A list gives one model that predicts a
        column for each, never crossing.
    quantile_scale, quantile_shift : float, list of float or "auto", default="auto"
        Each quantile's predictions are multiplied by the first, and the second is added. Trees
        fit their own rows too well, so their outer quantiles fall short. With both on "auto", the
        trial of ``n_estimators="auto"`` makes up for that, if it holds out random rows.
        Otherwise "auto" is 1 and 0.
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

    loss: Any = "squared_error"
    quantile: float | Sequence[float] = 0.5
    quantile_scale: float | Sequence[float] | str = "auto"
    quantile_shift: float | Sequence[float] | str = "auto"
    huber_delta: float | str = "auto"
    tweedie_power: float = 1.5

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        has_log_link = isinstance(self.loss, str) and self.loss in LOG_LINK_LOSSES
        tags.target_tags.positive_only = has_log_link
        return tags

    def _blank_target(self) -> Reals:
        return regression_target(self.loss, self.quantile, self.tweedie_power)

    def score(
        self, X: Any, y: Any, sample_weight: Any = None, *, offset: Any = None
    ) -> float:
        """Return R², or for a list of quantiles the mean share of the pinball loss explained."""
        self._fitted()
        if not (quantiles := self._target.quantiles):
            return super().score(X, y, sample_weight, offset=offset)
        columns = zip(quantiles, self.predict(X, offset=offset).T, strict=True)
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

        It is calibrated on the rows that `fit` held out, by conformal prediction. Each side
        leaves out half of the rest, so the band of a skewed target is lopsided.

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
        features, _, model, _ = self._fitted()
        intervals, link = require_intervals(model), self._target.link
        factors = intervals.factors_for(coverage)
        centres = self._target.centres(self._scores(X, offset))
        scales = intervals.scales(
            features.read(X), centres, threads_for(centres, self.n_jobs)
        )
        least, most = (limit[:, None] for limit in intervals.limits(link))
        bands = (centres[..., None] + factors * scales[..., None]).clip(least, most)
        return bands[:, 0] if bands.shape[1] == 1 else bands
