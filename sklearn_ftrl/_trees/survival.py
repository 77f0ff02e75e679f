"""Gradient-boosted trees for the time until an event."""

from typing import Any

import numpy as np

from sklearn_ftrl._base.commit import between_updates
from sklearn_ftrl._base.matrices import check_weights, refuse_times
from sklearn_ftrl._estimator import with_parameters
from sklearn_ftrl._targets.events import Events, Timeline
from sklearn_ftrl._trees.docs import with_shared_docs
from sklearn_ftrl._trees.estimator import BaseGBDT


@with_shared_docs
@with_parameters
class GBDTSurvival(BaseGBDT):
    """Gradient-boosted trees for the time until an event, when some rows leave before theirs.

    y is a structured array or a frame of two columns: whether the event was seen, and the time
    of the event or of leaving. A flag whose name says the opposite, such as ``censored``, is
    refused. `predict` gives the risk.

    Parameters
    ----------
    loss : {"cox", "aft"}, default="cox"
        Cox's proportional hazards, under which the risk is the logarithm of the hazard ratio, or a
        log-logistic accelerated failure time, under which it is minus that of the median time.
    {parameters}

    Attributes
    ----------
    {attributes}

    Examples
    --------
    >>> from sklearn_ftrl import GBDTSurvival
    >>> X = [[0], [1]] * 50
    >>> y = [(day < 90, day + 100 * (day % 2 == 0)) for day in range(1, 101)]
    >>> curves = GBDTSurvival().fit(X, y).predict_survival([[0], [1]], [0, 100])
    >>> (curves > 0.5).tolist()
    [[True, False], [True, True]]
    """

    _target_class = Events

    loss: str = "cox"

    @between_updates
    def predict_survival(self, X: Any, times: Any, *, offset: Any = None) -> np.ndarray:
        """Return each row's chance of having had no event by each time.

        Parameters
        ----------
        X : {array-like, sparse matrix, data frame} of shape (n_samples, n_features)
        times : array-like of shape (n_times,)
            In the units of y. Beyond the longest time in training, the curves are extrapolated:
            Cox's go on at their mean hazard.
        offset : array-like of shape (n_samples,), default=None
            Added to the risk, as in `fit`.

        Returns
        -------
        ndarray of shape (n_samples, n_times)
        """
        risks = self.predict(X, offset=offset)
        refuse_times("times", times)
        times = np.atleast_1d(np.asarray(times, np.float64))
        if times.ndim != 1 or not (times >= 0).all():
            raise ValueError("times must be a list of numbers, none negative or missing.")
        if self._model.baseline is None:
            raise ValueError("A fit that is still running has no curves yet.")
        return self._model.baseline.survival(risks, times)

    def score(
        self, X: Any, y: Any, sample_weight: Any = None, *, offset: Any = None
    ) -> float:
        """Return Harrell's concordance: the share of comparable pairs that the risk gets right."""
        risks = self.predict(X, offset=offset)
        y = self._target.read(y, len(risks))
        weights = check_weights(sample_weight, len(risks))
        concordance = Timeline.of(y, weights).concordance(risks)
        if np.isnan(concordance):
            raise ValueError("The concordance needs an event that another row outlasts.")
        return concordance
