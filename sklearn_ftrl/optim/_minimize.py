"""Rprop as a method of `scipy.optimize.minimize`."""

import inspect
from collections.abc import Callable
from contextlib import suppress
from typing import Any

import numpy as np
from scipy.optimize import Bounds, OptimizeResult

from sklearn_ftrl._base.parameters import check_integer, check_real
from sklearn_ftrl._network.rprop import NonFiniteError, check_evaluation
from sklearn_ftrl.optim._rprop import rule_from_settings

# A result's status and message.
SMALL_GRADIENT = 0, "The projected gradient is within gtol."
SMALL_STEPS = 0, "Every coordinate that can still move has a step within xtol."
OUT_OF_ITERATIONS = 1, "The maximum number of iterations was reached."
STOPPED = 99, "The callback raised StopIteration."
NOT_FINITE_STATUS = 2


class _Problem:
    """A function and its gradient within a box, counting their calls."""

    def __init__(self, fun: Any, jac: Any, args: Any, bounds: Any, size: int) -> None:
        if not (jac is True or callable(jac)):
            raise ValueError(
                "Rprop needs the gradient. Pass a function as jac, or jac=True if fun "
                "returns the loss and the gradient."
            )
        self.fun, self.jac = fun, jac
        self.args = args if isinstance(args, tuple) else (args,)
        self.lower, self.upper = _check_bounds(bounds, size)
        self.n_calls = 0

    def evaluate(self, x: np.ndarray) -> OptimizeResult:
        self.n_calls += 1
        value = self.fun(x.copy(), *self.args)
        loss, gradient = (
            value if self.jac is True else (value, self.jac(x.copy(), *self.args))
        )
        loss, gradient = check_evaluation(loss, gradient, x.size)
        return OptimizeResult(x=x, fun=loss, jac=gradient.copy())

    def clip(self, x: np.ndarray) -> np.ndarray:
        return np.clip(x, self.lower, self.upper)

    def projected_gradient(self, at: OptimizeResult) -> np.ndarray:
        """Return the gradient without the entries that push against a bound."""
        is_blocked = np.where(at.jac > 0, at.x <= self.lower, at.x >= self.upper)
        return np.where(is_blocked, 0.0, at.jac)


def minimize_rprop(
    fun: Callable[..., Any],
    x0: Any,
    args: Any = (),
    *,
    jac: Any = None,
    bounds: Any = None,
    callback: Callable[..., Any] | None = None,
    maxiter: int = 10_000,
    tol: float | None = None,
    gtol: float | None = None,
    xtol: float | None = None,
    disp: bool = False,
    hess: None = None,
    hessp: None = None,
    constraints: Any = (),
    **settings: Any,
) -> OptimizeResult:
    """Minimise a function by Rprop; pass this as ``method`` to `scipy.optimize.minimize`.

    Parameters
    ----------
    fun, x0, args, jac, bounds, callback
        As in `scipy.optimize.minimize`. ``jac`` is required. ``fun`` is only evaluated
        within the bounds.
    maxiter : int, default=10000
        The most iterations; each evaluates ``fun`` and ``jac`` once.
    tol : float, default=None
        The default of both ``gtol`` and ``xtol``.
    gtol : float, default=1e-5
        Stop when no entry of the projected gradient exceeds this in size.
    xtol : float, default=1e-10
        Stop when the step is at most this wherever the projected gradient exceeds
        ``gtol``. This ends the search at a kink, where the gradient never vanishes.
    disp : bool, default=False
        Print why the search ended.
    hess, hessp, constraints
        Passed by SciPy; refused unless empty.
    **settings
        The rule, named as in `rprop`. Here ``variant`` defaults to ``"irprop+"`` and
        ``stepsizemin`` to 1e-12, so that steps can shrink below the tolerances.

    Returns
    -------
    OptimizeResult
        With ``x``, ``fun``, ``jac``, ``nit``, ``nfev``, ``njev``, ``success``, ``message``
        and ``status``: 0 converged, 1 out of iterations, 2 a loss or gradient was not
        finite (``x`` is the last point at which both were), 99 stopped by the callback.

    Examples
    --------
    >>> from scipy.optimize import minimize
    >>> result = minimize(
    ...     lambda x: (((x - 3) ** 2).sum(), 2 * (x - 3)), [0.0, 0.0], jac=True,
    ...     bounds=[(None, 1), (None, None)], method=minimize_rprop,
    ... )
    >>> result.success, result.x.round(3)
    (True, array([1., 3.]))
    """
    if hess is not None or hessp is not None or constraints:
        raise ValueError("Rprop takes bounds, but no hess, hessp or constraints.")
    rule = rule_from_settings({"variant": "irprop+", "stepsizemin": 1e-12, **settings})
    check_integer("maxiter", maxiter, at_least=0)
    gtol = _first_tolerance(gtol=gtol, tol=tol, default=1e-5)
    xtol = _first_tolerance(xtol=xtol, tol=tol, default=1e-10)
    x0 = np.asarray(x0, dtype=np.float64).reshape(-1)
    problem = _Problem(fun, jac, args, bounds, x0.size)

    current = problem.evaluate(problem.clip(x0))
    state, n_iterations = rule.start(x0.size), 0
    while True:
        gradient = problem.projected_gradient(current)
        is_steep = abs(gradient) > gtol
        if not is_steep.any():
            status, message = SMALL_GRADIENT
            break
        # A short step shows convergence only if it has shrunk from its initial size.
        if ((state.steps <= xtol) & (state.steps < rule.initial_step))[is_steep].all():
            status, message = SMALL_STEPS
            break
        if n_iterations == maxiter:
            status, message = OUT_OF_ITERATIONS
            break
        x = current.x.copy()
        rule.step(x, current.fun, gradient, state)
        x = problem.clip(x)
        state.moves = x - current.x
        try:
            current = problem.evaluate(x)
        except NonFiniteError as error:
            status, message = NOT_FINITE_STATUS, f"{error} x is the last good point."
            break
        n_iterations += 1
        if callback is not None and _asks_to_stop(callback, current):
            status, message = STOPPED
            break

    current.update(status=status, success=status == 0, message=message, nit=n_iterations)
    current.update(nfev=problem.n_calls, njev=problem.n_calls)
    if disp:
        print(f"{message} Loss {current.fun:.6g} after {n_iterations} iterations.")
    return current


def _first_tolerance(**candidates: float | None) -> float:
    name, value = next(item for item in candidates.items() if item[1] is not None)
    return check_real(name, value, at_least=0)


def _check_bounds(bounds: Any, size: int) -> tuple[np.ndarray, np.ndarray]:
    if bounds is None:
        bounds = Bounds()
    elif not isinstance(bounds, Bounds):
        pairs = list(bounds)
        bounds = Bounds(
            [-np.inf if low is None else low for low, _ in pairs],
            [np.inf if high is None else high for _, high in pairs],
        )
    lower, upper = np.asarray(bounds.lb, np.float64), np.asarray(bounds.ub, np.float64)
    if lower.shape not in ((), (1,), (size,)):
        raise ValueError(f"There are {lower.size} bounds, but x0 has {size} entries.")
    if not (lower <= upper).all():
        raise ValueError("Each lower bound must be a number at most its upper bound.")
    return lower, upper


def _asks_to_stop(callback: Callable[..., Any], current: OptimizeResult) -> bool:
    """Call back in either of SciPy's two forms, which the parameter's name tells apart."""
    names: set[str] = set()
    with suppress(ValueError):  # Some built-in functions have no signature.
        names = set(inspect.signature(callback).parameters)
    result = OptimizeResult(x=current.x.copy(), fun=current.fun)
    try:
        if names == {"intermediate_result"}:
            callback(intermediate_result=result)
        else:
            callback(result.x)
    except StopIteration:
        return True
    return False
