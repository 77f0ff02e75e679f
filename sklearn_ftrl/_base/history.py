"""What a fit chose, and the scores that it recorded."""

from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from sklearn_ftrl._base.persistence import require


@dataclass(frozen=True)
class HeldOutRows:
    """The rows behind a fit's validation scores.

    Attributes
    ----------
    split
        They were "given", "random", the "last" as asked, or the last in "time" as found.
    groups
        What stayed together: "given" groups, "copies", "ids", or "" for nothing.
    kept_round
        The entry of the curves that stands for the model.
    is_trial, is_warm
        Whether all the rows were learned afterwards, and whether the fit went on from an
        earlier one.
    """

    count: int
    split: str = "given"
    groups: str = ""
    n_folds: int = 1
    kept_round: int = -1
    is_trial: bool = False
    is_warm: bool = False

    def __post_init__(self) -> None:
        require(self.split in ("given", "random", "last", "time"), "the split is unknown")
        require(self.groups in ("", "given", "copies", "ids"), "the groups are unknown")


@dataclass(frozen=True, eq=False)
class History:
    """``choices`` are the values of the parameters on "auto". Curves are by metric and round.

    The first metric decided. ``is_listed`` says that ``scoring`` was a list or dict. ``cap`` is
    "rounds" or "time" if such a limit ended the fit while it was still improving.
    """

    choices: dict[str, Any] = field(default_factory=dict)
    train: dict[str, np.ndarray] = field(default_factory=dict)
    validation: dict[str, np.ndarray] = field(default_factory=dict)
    is_listed: bool = False
    held_out: HeldOutRows | None = None
    cap: str = ""

    def __post_init__(self) -> None:
        require(self.cap in ("", "rounds", "time"), "the cap is unknown")
        for curve in (*self.train.values(), *self.validation.values()):
            require(curve.ndim == 1 and curve.dtype == np.float64, "a score is not a curve")

    def with_choices(self, choices: dict[str, Any]) -> "History":
        return replace(self, choices=self.choices | choices)


def first_curve(curves: dict[str, np.ndarray]) -> np.ndarray:
    return next(iter(curves.values()), np.empty(0))
