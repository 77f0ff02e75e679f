"""Checks of single parameters. Each returns the value as a plain Python one."""

import math
from collections.abc import Collection
from numbers import Integral, Real
from typing import Any

import numpy as np
from sklearn.utils import check_random_state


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
    if not isinstance(value, Real) or isinstance(value, bool):
        raise TypeError(f"{name} must be a number, got {value!r}.")
    number = float(value)
    rules = [
        (math.isfinite(number), "finite"),
        (above is None or number > above, f"above {above}"),
        (at_least is None or number >= at_least, f"at least {at_least}"),
        (below is None or number < below, f"below {below}"),
        (at_most is None or number <= at_most, f"at most {at_most}"),
    ]
    for holds, rule in rules:
        if not holds:
            raise ValueError(f"{name} must be {rule}, got {value!r}.")
    return number


def check_integer(
    name: str, value: Any, *, at_least: int | None = None, at_most: int | None = None
) -> int:
    """Return an integer within the given bounds."""
    if not isinstance(value, Integral) or isinstance(value, bool):
        raise TypeError(f"{name} must be an integer, got {value!r}.")
    check_real(name, value, at_least=at_least, at_most=at_most)
    return int(value)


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
