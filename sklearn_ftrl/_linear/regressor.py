"""Linear and Poisson regression by FTRL-Proximal."""

from typing import Any

import scipy.sparse as sp

from sklearn_ftrl._base.commit import as_update
from sklearn_ftrl._base.parameters import check_choice
from sklearn_ftrl._estimator import Regressor, with_parameters
from sklearn_ftrl._features.reader import Given
from sklearn_ftrl._linear import docs as shared
from sklearn_ftrl._linear.estimator import BaseFTRL
from sklearn_ftrl._targets.reals import Reals


@with_parameters
class FTRLRegressor(Regressor, BaseFTRL):
    __doc__ = f"""Linear or Poisson regression, learned row by row with FTRL-Proximal.

    Parameters
    ----------
    {shared.HASHER}
    loss : {{"squared_error", "poisson"}}, default="squared_error"
        Half the squared error, or half the Poisson deviance. The second suits counts: it
        needs ``y >= 0`` and predicts the exponential of a linear score.
    learning_rate : float or "auto", default="auto"
        The size of a feature's first steps. ``"auto"`` is 0.5 over the rows' Euclidean
        length, if that is above 1, and under squared error times half the spread of
        ``y``. A shuffled `fit` measures the spread on all rows and the length on a sample;
        a stream measures both on its first rows.
    l2_regularization : float, default=1.0
        The factor of ``w² / 2``, against the sum of the losses.
    beta : float, default=0.0
        Damps a feature's first steps. Unlike `l2_regularization`, it has the units of
        ``y``.
    {shared.SINGLE_SETTING_PARAMETERS}
    {shared.UPDATE_PARAMETERS}
    {shared.FIT_PARAMETERS}

    Attributes
    ----------
    {shared.ATTRIBUTES}

    Examples
    --------
    >>> from sklearn_ftrl import FTRLRegressor
    >>> X, visits = [[1, 0], [0, 1]] * 200, [2, 10] * 200
    >>> model = FTRLRegressor(loss="poisson").fit(X, visits)
    >>> model.predict([[1, 0], [0, 1]]).round().tolist()
    [2.0, 10.0]
    """

    loss: str = "squared_error"
    l2_regularization: float = 1.0
    beta: float = 0.0

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = False
        tags.target_tags.positive_only = self.loss == "poisson"
        return tags

    @property
    def coef_(self) -> Any:
        """The weights, derived anew at each reading.

        Their shape is (n_features,), or (1, n_features) and sparse after `sparsify`.
        """
        weights = super().coef_
        return weights if sp.issparse(weights) else weights[0]

    @as_update
    def partial_fit(
        self, X: Any, y: Any, sample_weight: Any = None, *, offset: Any = None
    ) -> "FTRLRegressor":
        """Learn from one more batch, in the order given.

        The model does not depend on how a stream is cut into batches. After Ctrl-C it has
        learned all of the batch or none.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (n_samples, n_features)
        y : array-like of shape (n_samples,)
        sample_weight : array-like of shape (n_samples,), default=None
        offset : array-like of shape (n_samples,), default=None
            Added to the raw scores, as in `fit`.

        Returns
        -------
        self
        """
        if sample_weight is None and offset is None and self._learn_one_dict(X, y):
            return self
        if self._is_empty_batch(X, y):
            return self
        given = Given(X, y, sample_weight, offset=offset)
        return self._learn_batch(self._blank_target(), given)

    def _blank_target(self) -> Reals:
        loss = check_choice("loss", self.loss, ("squared_error", "poisson"))
        return Reals("log" if loss == "poisson" else "identity", is_single=True)
