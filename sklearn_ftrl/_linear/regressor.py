"""Linear and Poisson regression by FTRL-Proximal."""

import math
from dataclasses import replace
from typing import Any

import numpy as np
import scipy.sparse as sp

from sklearn_ftrl._base.commit import as_update, draft_of
from sklearn_ftrl._base.learner import Plan
from sklearn_ftrl._base.parameters import check_choice
from sklearn_ftrl._base.regressor import Regressor
from sklearn_ftrl._base.rows import Rows
from sklearn_ftrl._base.targets import check_targets
from sklearn_ftrl._linear import docs as shared
from sklearn_ftrl._linear.prediction import scores
from sklearn_ftrl._linear.state import MAX_LOG_MEAN
from sklearn_ftrl._linear.stream_learner import FTRLLearner
from sklearn_ftrl._linear.trainer import LinearTrainer


class FTRLRegressor(Regressor, FTRLLearner):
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

    loss: str

    def __init__(
        self,
        *,
        hasher: Any = None,
        loss: str = "squared_error",
        learning_rate: float | str = "auto",
        learning_rate_power: float = -0.5,
        initial_accumulator_value: float = 0.0,
        l1_regularization: float = 0.0,
        l2_regularization: float = 1.0,
        l2_shrinkage: float = 0.0,
        beta: float = 0.0,
        fit_intercept: bool = True,
        scale: bool | str = "auto",
        max_iter: int | str = "auto",
        shuffle: bool = True,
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
        with draft_of(self) as draft:
            if not draft._is_empty_batch(X, y):
                draft._learn_batch(X, y, sample_weight, offset)
        return self

    def _adopt(self, trainer: LinearTrainer, plan: Plan) -> None:
        super()._adopt(trainer, plan)
        state, rows = self._state, trainer.train
        is_balanced = state.loss == "poisson" and self.fit_intercept and self.shuffle
        if is_balanced and isinstance(rows, Rows) and rows.offset is not None:
            # The last rows leave the intercept a few percent off, and prices must add up.
            weights = np.ones(rows.n_rows) if rows.weights is None else rows.weights
            means = self._to_predictions(scores(state, self._setting, rows.X) + rows.offset)
            observed, expected = math.fsum(weights * rows.y), math.fsum(weights * means)
            if observed > 0 and 0 < expected < math.inf:
                start = state.start_scores + math.log(observed / expected)
                self._state = replace(state, start_scores=start)

    def _to_predictions(self, scores: np.ndarray) -> np.ndarray:
        if self._state.loss == "poisson":
            return np.exp(np.minimum(scores[:, 0], MAX_LOG_MEAN))
        return scores[:, 0]

    def _read_y(self, y: Any, n_rows: int) -> np.ndarray:
        return check_targets(y, n_rows, several_outputs=False)

    def _learn_y(self, y: np.ndarray) -> None:
        """There is always one output."""

    def _check_stored_outputs(self, n_outputs: int) -> None:
        """The state has checked that its loss has one output."""

    def _encode_y(self, y: np.ndarray) -> np.ndarray:
        if self._loss_and_outputs()[0] == "poisson" and y.min() < 0:
            raise ValueError(
                "loss='poisson' needs y >= 0, and y holds negative values. Use "
                "loss='squared_error' for such targets."
            )
        return y

    def _loss_and_outputs(self) -> tuple[str, int]:
        return check_choice("loss", self.loss, ("squared_error", "poisson")), 1
