"""Choosing the validation rows of a fit that was given none."""

from typing import NamedTuple

import numpy as np


class HoldOut(NamedTuple):
    """An estimator's ``validation_fraction`` and ``validation_split``, and its seed."""

    fraction: float
    split: str
    seed: int
    is_stratified: bool

    def mask(self, y: np.ndarray, weights: np.ndarray | None) -> np.ndarray:
        """Return a mask of the validation rows, of which there must be some."""
        is_held_out = draw_held_out(
            len(y), fraction=self.fraction, split=self.split, seed=self.seed,
            labels=y if self.is_stratified else None, weights=weights,
        )  # fmt: skip
        if not is_held_out.any():
            raise ValueError(
                f"Too few rows (n_samples={len(y)}) to hold any out for early stopping. "
                "Pass X_val and y_val, or set early_stopping=False."
            )
        return is_held_out


def draw_held_out(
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
