"""Resilient propagation as a function of plain arrays."""

from collections.abc import Callable, Mapping, MutableMapping
from typing import Any

import numpy as np

from sklearn_ftrl._base.parameters import check_integer
from sklearn_ftrl._network.rprop import (
    NonFiniteError,
    RpropRule,
    RpropState,
    check_evaluation,
    check_rule,
)

# In the order of `RpropRule`'s fields.
DEFAULT_SETTINGS: dict[str, Any] = {
    "variant": "irprop-",
    "stepsize": 0.1,
    "etaplus": 1.2,
    "etaminus": 0.5,
    "stepsizemin": 1e-6,
    "stepsizemax": 50.0,
}


def rule_from_settings(settings: Mapping[str, Any]) -> RpropRule:
    """Return the rule for any of `DEFAULT_SETTINGS`, refusing other names."""
    unknown = [name for name in settings if name not in DEFAULT_SETTINGS]
    if unknown:
        raise ValueError(
            f"Unknown Rprop settings {unknown}. The rule has {list(DEFAULT_SETTINGS)}."
        )
    return check_rule({**DEFAULT_SETTINGS, **settings})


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
            _undo_last_move(x, state, rule)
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


def _undo_last_move(
    x: np.ndarray, state: MutableMapping[str, Any], rule: RpropRule
) -> None:
    """Take back the last move, so that a further call does not simply repeat it."""
    x[...] = state["last_good"]
    state.update(
        steps=np.multiply(state["steps"], rule.eta_minus),
        signs=np.zeros(x.size, np.int8),
        moves=np.zeros(x.size),
    )
