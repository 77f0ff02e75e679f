"""Full-batch training: the starting point, the objective, and Rprop's descent on it."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from sklearn_ftrl._base.memory import require_memory
from sklearn_ftrl._network.architecture import N_MIXES, Architecture
from sklearn_ftrl._network.rprop import (
    NonFiniteError,
    RpropRule,
    RpropState,
    check_evaluation,
)
from sklearn_ftrl._network.scaling import check_vector

# From parameters to the mean loss of all training rows, and its gradient.
LossAndGradient = Callable[[np.ndarray], tuple[float, np.ndarray]]

# Standard deviations, at the start, of a hidden unit's weighted sum and of its bias.
START_GAIN = 0.7
START_BIAS = 0.2
# Those of a wave's frequency, in turns for each unit of its input, and of its weight in a mix.
START_FREQUENCY, START_MIX = 0.3, 0.3
# The points, gradients and step sizes of a descent take at least this much.
BYTES_PER_PARAMETER = 80


def draw_parameters(
    architecture: Architecture, entries_per_row: float, priors: np.ndarray, seed: int
) -> np.ndarray:
    """Return random hidden layers under an output layer that predicts ``priors``."""
    require_memory(
        BYTES_PER_PARAMETER * architecture.n_parameters,
        f"Training {architecture.n_parameters:,} weights",
        "Use smaller hidden_layer_sizes, or fewer columns.",
    )
    random = np.random.RandomState(seed)
    parameters = np.zeros(architecture.n_parameters)
    *hidden, (_, output_biases) = architecture.layers(parameters)
    # The logistic function has a quarter of the others' slope, and would start out linear.
    gain = 4.0 if architecture.activation == "logistic" else 1.0
    fan_in = max(1.0, entries_per_row + N_MIXES * architecture.n_embedded)
    # Without inputs the priors are already the best model, and nothing should move.
    for weights, biases in hidden if architecture.widths[0] else []:
        weights[:] = random.normal(0, gain * START_GAIN / math.sqrt(fan_in), weights.shape)
        biases[:] = random.normal(0, gain * START_BIAS, biases.shape)
        if gain > 1 and weights is not hidden[0][0]:
            biases -= weights.sum(axis=0) / 2  # Its inputs are about ½, not 0.
        fan_in = len(biases)
    output_biases[:] = priors
    embeddings = architecture.embeddings(parameters)
    embeddings[:] = random.normal(size=embeddings.shape)
    embeddings[:, 0] *= START_FREQUENCY
    embeddings[:, 2:] *= START_MIX
    return parameters


def penalties_of(architecture: Architecture, penalty: float) -> np.ndarray:
    """Return each parameter's penalty. Biases and embeddings go free."""
    penalties = np.zeros(architecture.n_parameters)
    for weights, _ in architecture.layers(penalties):
        weights[:] = penalty
    return penalties


@dataclass(frozen=True)
class Checkpoint:
    """The parameters at which a descent stopped, and Rprop's state there."""

    parameters: np.ndarray
    state: RpropState

    def __post_init__(self) -> None:
        check_vector("checkpoint", self.parameters, len(self.state.steps))


class Descent:
    """Rprop on ``mean loss + penalty / 2 * sum(weights ** 2)``, one step at a time.

    ``loss`` and ``objective`` are the mean loss at ``parameters``, without and with the
    penalty. Each step makes a new array of parameters, so a caller may keep the old one.
    """

    def __init__(
        self,
        loss_and_gradient: LossAndGradient,
        architecture: Architecture,
        penalty: float,
        rule: RpropRule,
        start: Checkpoint,
    ) -> None:
        self._loss_and_gradient, self._rule = loss_and_gradient, rule
        self._penalties = penalties_of(architecture, penalty)
        self._state = start.state.copy()
        self._gains = (0.0, 0.0)  # By how much the last two steps lowered the objective.
        self.parameters = start.parameters
        self.loss, self.objective, self._gradient = self.evaluate(self.parameters)

    def step(self) -> None:
        parameters, before = self.parameters.copy(), self.objective
        self._rule.step(parameters, self.objective, self._gradient, self._state)
        self.loss, self.objective, self._gradient = self.evaluate(parameters)
        self.parameters = parameters
        self._gains = (self._gains[1], before - self.objective)

    @property
    def is_speeding_up(self) -> bool:
        """Whether the last step gained more than the one before, as while step sizes grow."""
        return 0 < self._gains[0] < self._gains[1]

    def checkpoint(self) -> Checkpoint:
        return Checkpoint(self.parameters, self._state.copy())

    def evaluate(self, parameters: np.ndarray) -> tuple[float, float, np.ndarray]:
        """Return the loss, the objective and its gradient at any point."""
        with np.errstate(over="ignore", invalid="ignore"):
            loss, gradient = self._loss_and_gradient(parameters)
            penalty_gradient = self._penalties * parameters
            objective = loss + 0.5 * (penalty_gradient * parameters).sum()
            gradient = gradient + penalty_gradient
        try:
            return loss, *check_evaluation(objective, gradient, len(parameters))
        except NonFiniteError as error:
            raise NonFiniteError(
                f"{error} Lower initial_step and max_step, or look for extreme values in "
                "X and y."
            ) from None
