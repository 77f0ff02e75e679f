"""The bookkeeping of an Rprop fit: scores, when to stop, and which iteration to keep."""

import math
from collections.abc import Callable
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from sklearn_ftrl._base.early_stopping import ScoreHistory
from sklearn_ftrl._network.descent import Descent

# From parameters to a score; higher is better.
Scorer = Callable[[np.ndarray], float]


class Judges(NamedTuple):
    """How iterations are scored. Without ``train``, the loss scores the training rows."""

    train: Scorer | None
    validation: Scorer | None
    stops_early: bool


def require_finite(loss: float) -> float:
    """Refuse a validation loss that has overflowed."""
    if not math.isfinite(loss):
        raise ValueError(f"The validation loss is {loss}. Look for extreme values there.")
    return loss


class TrainingLog:
    """The scores of one call of `fit`, and the best parameters so far.

    "Best" goes by the validation score when stopping early, and else by the objective.
    ``before`` holds the fitted attributes that the descent starts from.
    """

    def __init__(
        self,
        descent: Descent,
        judges: Judges,
        history: ScoreHistory,
        before: dict[str, Any],
    ) -> None:
        self._descent, self._judges = descent, judges
        self._history, self._before = history, before
        self._objectives: list[float] = []
        self._validation_scores: list[float] = []
        self._best = before["_network"].parameters
        # A warm start's model may be an earlier and better point than the descent's.
        self._score_to_beat = -math.inf
        if not np.array_equal(self._best, descent.parameters):
            self._score_to_beat = self._rescore(self._best)
        self.record()

    def _rescore(self, parameters: np.ndarray) -> float:
        if self._judges.stops_early and self._judges.validation is not None:
            return self._judges.validation(parameters)
        return -self._descent.evaluate(parameters)[1]

    def record(self) -> None:
        descent, (train, validation, stops_early) = self._descent, self._judges
        self._objectives.append(descent.objective)
        if validation is not None:
            self._validation_scores.append(validation(descent.parameters))
        score = self._validation_scores[-1] if stops_early else -descent.objective
        self._history.record(train(descent.parameters) if train else -descent.loss, score)
        if self._history.is_at_best and not score <= self._score_to_beat:
            self._best = descent.parameters

    @property
    def has_stalled(self) -> bool:
        is_patient = self._descent.is_speeding_up and not self._judges.stops_early
        return self._history.has_stalled and not is_patient

    def fitted_attributes(self) -> dict[str, Any]:
        before, n_earlier = self._before, self._before["n_iter_"]

        def extended(name: str, scores: list[float]) -> np.ndarray:
            if not scores:
                return np.empty(0)
            earlier = before[name] if len(before[name]) else np.full(n_earlier, np.nan)
            return np.r_[earlier[:n_earlier], scores]

        return {
            "_network": replace(before["_network"], parameters=self._best),
            "_checkpoint": self._descent.checkpoint(),
            "n_iter_": n_earlier + len(self._objectives) - 1,
            "loss_curve_": np.r_[before["loss_curve_"], self._objectives[1:]],
            "train_score_": extended("train_score_", self._history.train),
            "validation_score_": extended("validation_score_", self._validation_scores),
        }
