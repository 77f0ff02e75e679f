"""Early stopping for all three families: which rows to hold out, and when to stop."""

from dataclasses import dataclass, field

import numpy as np


def hold_out(
    n_rows: int,
    *,
    fraction: float,
    split: str,
    seed: int,
    labels: np.ndarray | None = None,
    weights: np.ndarray | None = None,
) -> np.ndarray:
    """Return a mask of the validation rows, which all have positive weight.

    ``split="last"`` takes the last rows. ``"random"`` draws them, from each class apart
    if there are ``labels``; every class then keeps at least one row for training.
    """
    rows = np.arange(n_rows) if weights is None else np.flatnonzero(weights)
    is_held_out = np.zeros(n_rows, dtype=bool)
    if split == "last":
        groups = [rows[::-1]]
    else:
        rows = np.random.RandomState(seed).permutation(rows)
        groups = [rows]
        if labels is not None:
            rows = rows[np.argsort(labels[rows], kind="stable")]
            groups = np.split(rows, np.flatnonzero(np.diff(labels[rows])) + 1)
    for group in groups:
        count = min(max(1, round(fraction * len(group))), len(group) - 1)
        is_held_out[group[:count]] = True
    return is_held_out


@dataclass
class ScoreHistory:
    """Scores by round, higher being better. Entry 0 is the model before any round."""

    n_iter_no_change: int
    tol: float
    train: list[float] = field(default_factory=list)
    validation: list[float] = field(default_factory=list)
    best_round: int = 0
    # The last round that beat its predecessor in this role by more than `tol`.
    _milestone: int = 0

    def record(self, train: float, validation: float | None = None) -> None:
        """Add one round's scores."""
        self.train.append(train)
        if validation is None:
            return
        self.validation.append(validation)
        latest = len(self.validation) - 1
        # Written with `not`, so that any score beats an undefined (NaN) one.
        if not np.isnan(validation):
            if not validation <= self.validation[self.best_round]:
                self.best_round = latest
            if not validation <= self.validation[self._milestone] + self.tol:
                self._milestone = latest

    @property
    def is_at_best(self) -> bool:
        """Whether the latest round is the one to keep so far."""
        return self.best_round == len(self.validation) - 1

    @property
    def has_stalled(self) -> bool:
        """Whether ``n_iter_no_change`` rounds have gained no more than ``tol``."""
        return len(self.validation) - 1 - self._milestone >= self.n_iter_no_change
