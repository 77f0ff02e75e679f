"""Resilient propagation on plain arrays: the rule, its state and the function form."""

import math
from collections.abc import Callable, Mapping, MutableMapping
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from sklearn_ftrl._base.parameters import check_choice, check_integer, check_real
from sklearn_ftrl._kernels.rprop import take_step

VARIANTS = ("rprop+", "rprop-", "irprop+", "irprop-")

# In the order of `RpropRule`'s fields.
DEFAULT_SETTINGS: dict[str, Any] = {
    "variant": "irprop-",
    "stepsize": 0.1,
    "etaplus": 1.2,
    "etaminus": 0.5,
    "stepsizemin": 1e-6,
    "stepsizemax": 50.0,
}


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
        if (
            not (self.steps.size,)
            == self.steps.shape
            == self.signs.shape
            == self.moves.shape
        ):
            raise ValueError("Rprop's steps, signs and moves must be vectors of one size.")

    def copy(self) -> "RpropState":
        """Return a writable copy."""
        return RpropState(
            self.steps.copy(), self.signs.copy(), self.moves.copy(), self.loss
        )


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
        rule = {
            **self._asdict(),
            "rests": self.variant != "rprop-",
            "reverts": self.variant == "rprop+"
            or (self.variant == "irprop+" and got_worse),
        }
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


def rule_from_settings(settings: Mapping[str, Any]) -> RpropRule:
    """Return the rule for any of `DEFAULT_SETTINGS`, refusing other names."""
    unknown = [name for name in settings if name not in DEFAULT_SETTINGS]
    if unknown:
        raise ValueError(
            f"Unknown Rprop settings {unknown}. The rule has {list(DEFAULT_SETTINGS)}."
        )
    return check_rule({**DEFAULT_SETTINGS, **settings})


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


def rprop(
    fun: Callable[[np.ndarray], tuple[Any, Any]],
    x: np.ndarray,
    config: Mapping[str, Any] | None = None,
    state: MutableMapping[str, Any] | None = None,
) -> tuple[np.ndarray, list[float]]:
    """Run Rprop iterations on ``x``, in place.

    Parameters
    ----------
    fun : callable
        ``fun(x)`` returns the loss and its gradient, which has the shape of ``x``.
    x : ndarray of float32 or float64
        The starting point, of any shape. It is overwritten.
    config : dict, default=None
        Any of ``stepsize`` (the first step, 0.1), ``etaplus`` (1.2), ``etaminus`` (0.5),
        ``stepsizemin`` (1e-6), ``stepsizemax`` (50), ``niter`` (1) and ``variant``
        (``"irprop-"``; or ``"irprop+"``, ``"rprop-"``, ``"rprop+"``). Never changed.
    state : dict, default=None
        Pass an empty dict at first and the same one afterwards: the calls then equal one
        long run. With None, each call starts afresh.

    Returns
    -------
    x : ndarray
        The array that was passed.
    losses : list of float
        The loss before each move.

    Raises
    ------
    ValueError
        If a loss or gradient is not finite. ``x`` is then put back to the last point at
        which both were, and the steps that led away from it are shortened.

    Examples
    --------
    >>> import numpy as np
    >>> x = np.zeros(2)
    >>> x, losses = rprop(lambda x: (((x - 3) ** 2).sum(), 2 * (x - 3)), x, {"niter": 80})
    >>> x.round(3), losses[0]
    (array([3., 3.]), 18.0)
    """
    settings = dict({} if config is None else config)
    n_iterations = check_integer("niter", settings.pop("niter", 1), at_least=0)
    rule = rule_from_settings(settings)
    _check_point(x)
    state = {} if state is None else state
    memory = _resume(state, rule, x)

    losses = []
    for _ in range(n_iterations):
        try:
            loss, gradient = _evaluate(fun, x)
        except NonFiniteError as error:
            if not state:
                raise NonFiniteError(f"{error} Start from another x.") from None
            _retreat(x, state, rule)
            raise NonFiniteError(
                f"{error} x is back at the last good point; try a smaller stepsizemax."
            ) from None
        point, last_good = x.flatten(), x.copy()
        rule.step(point, loss, gradient, memory)
        x[...] = point.reshape(x.shape)
        state.update(vars(memory), last_good=last_good)
        losses.append(loss)
    return x, losses


def _check_point(x: Any) -> None:
    if not isinstance(x, np.ndarray) or x.dtype not in (np.float32, np.float64):
        raise TypeError("x is updated in place, so it must be a float32 or float64 array.")
    if not x.flags.writeable:
        raise ValueError("x is updated in place, but it is read-only. Pass a copy.")


def _resume(state: Mapping[str, Any], rule: RpropRule, x: np.ndarray) -> RpropState:
    if not isinstance(state, MutableMapping):
        raise TypeError(f"state must be a dict or None, got {state!r}.")
    if not state:
        return rule.start(x.size)
    if set(state) != {"steps", "signs", "moves", "loss", "last_good"}:
        raise ValueError(
            "state must be empty or as an earlier call left it, but it holds "
            f"{list(state)}. Settings go in config."
        )
    if np.shape(state["last_good"]) != x.shape:
        raise ValueError(
            f"state belongs to a point of shape {np.shape(state['last_good'])}, but x has "
            f"shape {x.shape}. Pass an empty dict to start afresh."
        )
    return RpropState(state["steps"], state["signs"], state["moves"], state["loss"]).copy()


def _evaluate(fun: Callable[[np.ndarray], Any], x: np.ndarray) -> tuple[float, np.ndarray]:
    result = fun(x)
    if not isinstance(result, tuple | list) or len(result) != 2:
        raise TypeError("fun must return a pair: the loss and its gradient.")
    loss, gradient = result
    if np.ndim(gradient) > 1 and np.shape(gradient) != x.shape:
        raise ValueError(
            f"The gradient has shape {np.shape(gradient)}, but x has {x.shape}."
        )
    return check_evaluation(loss, gradient, x.size)


def _retreat(x: np.ndarray, state: MutableMapping[str, Any], rule: RpropRule) -> None:
    """Take back the last move, so that a further call does not simply repeat it."""
    x[...] = state["last_good"]
    state.update(
        steps=np.multiply(state["steps"], rule.eta_minus),
        signs=np.zeros(x.size, np.int8),
        moves=np.zeros(x.size),
    )
