"""Choosing the validation rows of a fit that was given none."""

from typing import NamedTuple

import numpy as np


class TooFewRowsError(ValueError):
    """There is nothing to hold out."""


def first_occurrences(keys: np.ndarray) -> np.ndarray:
    """Return, for each key, the position at which it first occurs."""
    _, firsts, places = np.unique(keys, return_index=True, return_inverse=True)
    return firsts[places]


class HoldOut(NamedTuple):
    """A share of the rows, "random" or "last". The folds of one seed do not overlap.

    ``by_date`` holds out all the rows of the latest dates, whatever their order and groups.
    """

    fraction: float
    split: str
    seed: int
    is_stratified: bool
    fold: int = 0
    by_date: bool = False

    def mask(
        self,
        y: np.ndarray,
        weights: np.ndarray | None,
        groups: np.ndarray | None = None,
        times: np.ndarray | None = None,
    ) -> np.ndarray:
        """Return a mask of the validation rows, of which there must be some."""
        y = y.reshape(len(y), -1)[:, 0]  # Strata follow the first column.
        if times is not None and self.by_date:
            is_counted = np.ones(len(y), bool) if weights is None else weights > 0
            is_held_out, groups = (
                is_counted & (times > self.last_date(times[is_counted])),
                None,
            )
        elif groups is None:
            is_held_out = self.draw(y, weights)
        elif times is not None:  # The last groups are those that begin last.
            order, is_held_out = np.argsort(times, kind="stable"), np.empty(len(y), bool)
            weights = None if weights is None else weights[order]
            is_held_out[order] = self._draw_groups(y[order], weights, groups[order])
        else:
            is_held_out = self._draw_groups(y, weights, groups)
        if not is_held_out.any():
            few = f"rows (n_samples={len(y)})" if groups is None else "groups"
            raise TooFewRowsError(
                f"Too few {few} to hold any out for early stopping. "
                "Pass X_val and y_val, or set early_stopping=False."
            )
        return is_held_out

    def last_date(self, times: np.ndarray) -> float:
        """Return the last date to train on, which is not the very last if there are two."""
        times = np.sort(times)
        last = times[-1 - self.places(len(times)).stop]
        return float(
            times[times < times[-1]].max(initial=times[0]) if last == times[-1] else last
        )

    def draw(self, y: np.ndarray, weights: np.ndarray | None) -> np.ndarray:
        """Return a mask of validation rows, perhaps of none. They all have positive weight.

        A stratified draw is made from each class apart, and leaves it a row for training.
        """
        rows = np.arange(len(y)) if weights is None else np.flatnonzero(weights)
        if self.split == "last":
            strata = [rows[::-1]]
        else:
            rows = np.random.RandomState(self.seed).permutation(rows)
            strata = [rows]
            if self.is_stratified:
                rows = rows[np.argsort(y[rows], kind="stable")]
                strata = np.split(rows, np.flatnonzero(np.diff(y[rows])) + 1)
        is_held_out = np.zeros(len(y), dtype=bool)
        for stratum in strata:
            is_held_out[stratum[self.places(len(stratum))]] = True
        return is_held_out

    def places(self, n_rows: int) -> slice:
        """Return this fold's part of some rows, which leaves at least one of them."""
        start, stop = (
            max(fold, round(fold * self.fraction * n_rows))
            for fold in (self.fold, self.fold + 1)
        )
        return slice(start, min(stop, start + n_rows - 1))

    def _draw_groups(
        self, y: np.ndarray, weights: np.ndarray | None, groups: np.ndarray
    ) -> np.ndarray:
        """Draw among the groups' first rows, and hold out the rest of each group too."""
        rows = np.arange(len(y)) if weights is None else np.flatnonzero(weights)
        firsts = first_occurrences(groups[rows])
        is_held_out = np.zeros(len(y), bool)
        is_held_out[rows] = self.draw(y[rows], firsts == np.arange(len(rows)))[firsts]
        if self.is_stratified and self.split == "random":
            # A class that would have no training row gets its groups back.
            is_lost = is_held_out & ~np.isin(y, y[rows][~is_held_out[rows]])
            is_held_out &= ~np.isin(groups, groups[is_lost])
        return is_held_out
