"""A network's iterations: their scores, when to stop, and which one to keep."""

import math
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from sklearn_ftrl._base.metrics import is_loss
from sklearn_ftrl._base.trainer import EarlyStopper, Rounds, Scores, Trainer, beats
from sklearn_ftrl._network.adam import AdamDescent
from sklearn_ftrl._network.descent import Descent
from sklearn_ftrl._network.model import NetworkModel

# From a metric and parameters to a score; higher is better.
Scorer = Callable[[Any, np.ndarray], float]


class NetworkTrainer(Trainer):
    """Keeps the best parameters: by validation score if stopping early, else by objective."""

    def __init__(
        self,
        rounds: Rounds,
        start: NetworkModel,
        descent: Descent | AdamDescent,
        score_train: Scorer,
        score_validation: Scorer | None,
    ) -> None:
        super().__init__(rounds)
        self._start, self._descent = start, descent
        self._objectives = list(start.loss_curve)
        self._score_train, self._score_validation = score_train, score_validation
        self._best = start.network.parameters
        # Given to a trial, so that it goes no further than the fit that it stands for.
        self.objective_stopper: EarlyStopper | None = None
        # If it is a dict, it gets the parameters after each iteration.
        self.trail: dict[int, np.ndarray] | None = None
        # A warm start's model may be an earlier and better point than the descent's.
        self._score_to_beat = -math.inf
        if not np.array_equal(self._best, descent.parameters):
            if self.stops_early and score_validation is not None:
                self._score_to_beat = score_validation(self.metrics.first, self._best)
            else:
                self._score_to_beat = -descent.evaluate(self._best)[1]

    def step(self) -> None:
        self._descent.step()
        self._objectives.append(self._descent.objective)
        if self.trail is not None:
            self.trail[self.n_rounds + 1] = self._descent.parameters

    def score(self, metric: Any, *, decides: bool) -> Scores:
        point, validation = self._descent.parameters, self._score_validation
        train = -self._descent.loss if is_loss(metric) else self._score_train(metric, point)
        return Scores(train, None if validation is None else validation(metric, point))

    def watch(self, scores: Scores) -> None:
        score = scores.validation if self.stops_early else -self._descent.objective
        assert score is not None
        self.stopper.record(score)
        if self.objective_stopper is not None:
            self.objective_stopper.record(-self._descent.objective)
        if self.stopper.is_at_best and beats(score, self._score_to_beat):
            self._best = self._descent.parameters

    def has_converged(self) -> bool:
        # Gains that are small but growing mean that the step sizes are still rising.
        stopper = self.objective_stopper if self.stops_early else self.stopper
        return bool(stopper and stopper.has_stalled and not self._descent.is_speeding_up)

    def kept_model(self) -> NetworkModel:
        curve = np.array(self._objectives, np.float64)
        checkpoint = self._descent.checkpoint()
        return replace(self._start.at(self._best), checkpoint=checkpoint, loss_curve=curve)
