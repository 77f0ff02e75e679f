"""Resilient propagation: its update rule, and what it remembers between steps."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from sklearn_ftrl._base.parameters import check_choice, check_real
from sklearn_ftrl._kernels.network.rprop import take_step

VARIANTS = ("rprop+", "rprop-", "irprop+", "irprop-")


class NonFiniteError(ValueError):
    """A loss or a gradient is NaN or infinite."""


@dataclass
class RpropState:
    """What Rprop remembers between steps; each array has one entry per coordinate."""

    steps: np.ndarray
    signs: np.ndarray
    moves: np.ndarray
    # None before the first step.
    loss: float | None = None

    def __post_init__(self) -> None:
        self.steps = np.require(self.steps, np.float64, ["C", "A"])
        self.signs = np.require(self.signs, np.int8, ["C", "A"])
        self.moves = np.require(self.moves, np.float64, ["C", "A"])
        if {self.steps.shape, self.signs.shape, self.moves.shape} != {(self.steps.size,)}:
            raise ValueError("Rprop's steps, signs and moves must be vectors of one size.")

    def copy(self) -> "RpropState":
        """Return a writable copy."""
        arrays = self.steps.copy(), self.signs.copy(), self.moves.copy()
        return RpropState(*arrays, self.loss)


class RpropRule(NamedTuple):
    """A variant and its constants."""

    variant: str
    initial_step: float
    eta_plus: float
    eta_minus: float
    min_step: float
    max_step: float

    def start(self, size: int) -> RpropState:
        """Return the state before any step."""
        steps = np.full(size, self.initial_step)
        return RpropState(steps, np.zeros(size, np.int8), np.zeros(size))

    def step(
        self, point: np.ndarray, loss: float, gradient: np.ndarray, state: RpropState
    ) -> None:
        """Move a flat ``point`` and update ``state``, given the loss and gradient there."""
        got_worse = state.loss is not None and loss > state.loss
        reverts = self.variant == "rprop+" or (self.variant == "irprop+" and got_worse)
        rule = {**self._asdict(), "rests": self.variant != "rprop-", "reverts": reverts}
        take_step(point, gradient, state.steps, state.signs, state.moves, rule)
        state.loss = loss


def check_rule(settings: Mapping[str, Any]) -> RpropRule:
    """Return the rule for six settings, given in its order under the caller's names."""
    variant, initial_step, eta_plus, eta_minus, min_step, max_step = settings.items()
    return RpropRule(
        check_choice(*variant, VARIANTS),
        check_real(*initial_step, above=0),
        check_real(*eta_plus, above=1),
        check_real(*eta_minus, above=0, below=1),
        check_real(*min_step, above=0, at_most=check_real(*max_step, above=0)),
        float(max_step[1]),
    )


def check_evaluation(loss: Any, gradient: Any, size: int) -> tuple[float, np.ndarray]:
    """Return a finite loss, and its finite gradient as a float64 vector."""
    if np.size(loss) != 1:
        raise ValueError(f"The loss must be one number, got shape {np.shape(loss)}.")
    loss = float(np.asarray(loss).item())
    gradient = np.require(gradient, np.float64, ["C", "A"]).reshape(-1)
    if gradient.size != size:
        raise ValueError(f"The gradient has {gradient.size} entries, but x has {size}.")
    if not math.isfinite(loss):
        raise NonFiniteError(f"The loss is {loss}.")
    if not np.isfinite(gradient).all():
        index = np.flatnonzero(~np.isfinite(gradient))[0]
        raise NonFiniteError(f"Entry {index} of the gradient is {gradient[index]}.")
    return loss, gradient
