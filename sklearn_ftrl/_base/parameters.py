"""Checks of single parameters. Each returns the value as a plain Python one."""

import math
from collections.abc import Collection
from numbers import Integral, Real
from typing import Any

import numpy as np
from sklearn.utils import check_random_state, check_scalar

# What `check_scalar` calls an interval, by whether its lower and its upper end belong to it.
_INCLUDED_ENDS = {
    (False, False): "neither",
    (True, False): "left",
    (False, True): "right",
    (True, True): "both",
}


def check_real(
    name: str,
    value: Any,
    *,
    above: float | None = None,
    at_least: float | None = None,
    below: float | None = None,
    at_most: float | None = None,
) -> float:
    """Return a finite number within the given bounds."""
    # `check_scalar` would let booleans and NaN pass.
    if isinstance(value, bool) or not isinstance(value, Real):
        raise TypeError(f"{name} must be a number, got {value!r}.")
    if not math.isfinite(value):
        raise ValueError(f"{name} must be finite, got {value!r}.")
    return check_scalar(
        float(value),
        name,
        float,
        min_val=above if at_least is None else at_least,
        max_val=below if at_most is None else at_most,
        include_boundaries=_INCLUDED_ENDS[at_least is not None, at_most is not None],
    )


def check_integer(
    name: str, value: Any, *, at_least: int | None = None, at_most: int | None = None
) -> int:
    """Return an integer within the given bounds."""
    if not isinstance(value, Integral) or isinstance(value, bool):
        raise TypeError(f"{name} must be an integer, got {value!r}.")
    return check_scalar(int(value), name, int, min_val=at_least, max_val=at_most)


def check_flag(name: str, value: Any) -> bool:
    """Return True or False."""
    if not isinstance(value, bool | np.bool_):
        raise TypeError(f"{name} must be True or False, got {value!r}.")
    return bool(value)


def check_choice(name: str, value: Any, choices: Collection[str | None]) -> Any:
    """Return one of a few names."""
    if not (value is None or isinstance(value, str)) or value not in choices:
        raise ValueError(f"{name} must be one of {list(choices)}, got {value!r}.")
    return value


def is_auto(value: Any) -> bool:
    """Return whether a parameter of any type is left on ``"auto"``."""
    return isinstance(value, str) and value == "auto"


def is_list(value: Any) -> bool:
    """Return whether a parameter is a collection, such as a list or an array, but no string."""
    return np.iterable(value) and hasattr(value, "__len__") and not isinstance(value, str)


def draw_seed(random_state: Any) -> int:
    """Return a 31-bit seed; an integer ``random_state`` always gives the same one."""
    try:
        return int(check_random_state(random_state).randint(2**31 - 1))
    except ValueError as error:
        raise ValueError(f"random_state is not valid: {error}") from None
