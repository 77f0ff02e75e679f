"""Rprop's iterations: their scores, when to stop, and which one to keep."""

import math
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from sklearn_ftrl._base.learner import Plan
from sklearn_ftrl._base.metrics import is_loss
from sklearn_ftrl._base.trainer import EarlyStopper, Scores, Trainer, beats
from sklearn_ftrl._network.descent import Descent

# From a metric and parameters to a score; higher is better.
Scorer = Callable[[Any, np.ndarray], float]


class NetworkTrainer(Trainer):
    """Keeps the best parameters: by validation score if stopping early, else by objective."""

    def __init__(
        self,
        estimator: Any,
        descent: Descent,
        score_train: Scorer,
        score_validation: Scorer | None,
        plan: Plan,
    ) -> None:
        super().__init__(estimator, resumes=plan.resumes, stops_early=plan.stops_early)
        self._descent, self._objectives = descent, list(estimator.loss_curve_)
        self._score_train, self._score_validation = score_train, score_validation
        self._best = estimator._network.parameters
        # Given to a trial, so that it goes no further than the fit that it stands for.
        self.objective_stopper: EarlyStopper | None = None
        # A warm start's model may be an earlier and better point than the descent's.
        self._score_to_beat = -math.inf
        if not np.array_equal(self._best, descent.parameters):
            if plan.stops_early and score_validation is not None:
                self._score_to_beat = score_validation(
                    next(iter(self.metrics.values())), self._best
                )
            else:
                self._score_to_beat = -descent.evaluate(self._best)[1]

    def step(self) -> None:
        self._descent.step()
        self._objectives.append(self._descent.objective)

    def score(self, metric: Any, *, decides: bool) -> Scores:
        point, validation = self._descent.parameters, self._score_validation
        return Scores(
            -self._descent.loss if is_loss(metric) else self._score_train(metric, point),
            None if validation is None else validation(metric, point),
        )

    def watch(self, scores: Scores) -> None:
        score = scores.validation if self.stops_early else -self._descent.objective
        assert score is not None
        self.stopper.record(score)
        if self.objective_stopper is not None:
            self.objective_stopper.record(-self._descent.objective)
        if self.stopper.is_at_best and beats(score, self._score_to_beat):
            self._best = self._descent.parameters

    def has_stalled(self) -> bool:
        # Gains that are small but growing mean that the step sizes are still rising.
        by_objective = self.objective_stopper if self.stops_early else self.stopper
        if by_objective and by_objective.has_stalled and not self._descent.is_speeding_up:
            return True
        return self.stops_early and self.stopper.has_stalled

    def kept_model(self) -> dict[str, Any]:
        return {
            "_network": replace(self.estimator._network, parameters=self._best),
            "_checkpoint": self._descent.checkpoint(),
            "n_iter_": self.n_earlier_rounds + self.n_rounds,
            "loss_curve_": np.array(self._objectives, np.float64),
        }
