"""The members' weights, from their scores of rows that they have not learned."""

from dataclasses import replace

import numpy as np
from scipy.optimize import minimize

from sklearn_ftrl._base.rows import Rows, class_totals
from sklearn_ftrl._blend.settings import BlendSettings
from sklearn_ftrl._targets.classes import Classes
from sklearn_ftrl._training import Job

# Before any row is seen, a weight is believed to lie about this far from an equal share.
PRIOR_SPREAD = 0.2
# A lighter member is not worth its refit.
MIN_WEIGHT = 0.03


class HeldOutLoss:
    """The mean loss of any raw scores of the held-out rows."""

    def __init__(self, settings: BlendSettings, job: Job, rows: Rows) -> None:
        target, weights = job.target, rows.with_weights().weights
        if isinstance(target, Classes) and target.n_classes:
            totals = class_totals(job.plan.rows, target.n_classes)
            factors = target.weigh(settings.class_weight, totals)
            weights = weights if factors is None else weights * factors[rows.y]
        assert weights is not None
        self._loss, self._shares = settings.make_loss(target), weights / weights.sum()
        y = np.asfortranarray(rows.y.reshape(len(weights), -1), np.float64)
        self._rows = replace(rows, y=y)
        self._offset = 0.0 if rows.offset is None else rows.offset
        self._n_rows = 1 / np.square(self._shares).sum()
        self._least = None
        if not target.is_discrete:
            exact = target.link.apply(np.maximum(y, target.link.lowest + 1e-300))
            self._least = self(exact - self._offset)

    def __call__(self, scores: np.ndarray) -> float:
        by_output = np.ascontiguousarray((scores + self._offset).T)
        return self._loss.total(by_output, self._rows, self._shares, 1)

    def find_weights(self, scores: list[np.ndarray]) -> np.ndarray:
        """Return the most probable shares: with few rows, they stay near equal ones."""
        equal, stacked = np.full(len(scores), 1 / len(scores)), np.stack(scores, axis=2)
        start = self(stacked @ equal)
        # This much loss is one unit of log-likelihood. A quantity's loss has a free scale.
        unit = 1.0 if self._least is None else 2 * (start - self._least)
        if len(scores) == 1 or not 0 < unit < np.inf:
            return equal

        def objective(weights: np.ndarray) -> float:
            prior = np.square((weights - equal) / PRIOR_SPREAD).sum() / 2
            return float((self(stacked @ weights) - start) / unit + prior / self._n_rows)

        weights = minimize(
            objective, equal, method="SLSQP", bounds=[(0, 1)] * len(equal), tol=1e-8,
            constraints={"type": "eq", "fun": lambda weights: weights.sum() - 1},
        ).x.round(3)  # fmt: skip
        weights[weights < MIN_WEIGHT] = 0
        return np.asarray(weights / weights.sum())
