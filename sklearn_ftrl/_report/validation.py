"""On which rows a fit measured itself, and what it found there."""

import math
from typing import NamedTuple

import numpy as np

from sklearn_ftrl._base.history import HeldOutRows
from sklearn_ftrl._training import Fitted

# Twice a log-likelihood ratio, which noise reaches in a few fits of a hundred.
CHANCE_EVIDENCE = 4.0

SPLITS = {
    "given": "{:,} rows were given for validation.",
    "random": "{:,} random rows were held out{}.",
    "last": "The last {:,} rows were held out{}, as validation_split asks.",
    "time": "The last {:,} rows were held out{}, since the rows look ordered in time.",
}
GROUPS = {
    "": "",
    "given": " Each of the groups stayed whole.",
    "copies": " Equal rows stayed together, since they share their targets.",
    "ids": " Most rows of one id stayed together, since a column of ids nearly fixes the target.",
}
REFIT = " They chose the settings, with which all the rows were then learned."
NONE_HELD_OUT = "No rows were held out."
PROGRESSIVE = " Each row was scored before it was learned."


class Losses(NamedTuple):
    """The mean losses of the model and of a constant, on ``n_rows`` that it had not learned."""

    held_out: float | None = None
    constant: float | None = None
    n_rows: float = 0

    def may_be_chance(self, *, is_log_loss: bool) -> bool:
        """Return whether the model is known to be no better than luck would make a constant."""
        if self.held_out is None or self.constant is None:
            return False
        if not self.held_out < self.constant:
            return True
        if is_log_loss:
            return 2 * self.n_rows * (self.constant - self.held_out) <= CHANCE_EVIDENCE
        # Any other loss has a free scale, so only its ratio counts.
        ratio = self.constant / self.held_out if self.held_out > 0 else math.inf
        return self.n_rows * math.log(ratio) <= CHANCE_EVIDENCE


def describe_validation(fitted: Fitted) -> tuple[str, Losses]:
    """Return a sentence or two about the held-out rows, and the losses on them."""
    rows, curves = fitted.history.held_out, fitted.history.validation
    if rows is not None:
        folds = f", in {rows.n_folds} folds" * (rows.n_folds > 1)
        words = SPLITS[rows.split].format(rows.count, folds) + GROUPS[rows.groups]
        return words + REFIT * rows.is_trial, _read_losses(rows, curves.get("loss"))
    if any(map(len, curves.values())):  # The model is older than these records.
        return "The model does not record its validation rows.", Losses()
    # An online model needs no held-out rows to be measured fairly.
    if losses := getattr(fitted.model, "progressive_losses", None):
        return NONE_HELD_OUT + PROGRESSIVE, Losses(*losses)
    return NONE_HELD_OUT, Losses()


def _read_losses(rows: HeldOutRows, scores: np.ndarray | None) -> Losses:
    if scores is None or not -len(scores) <= rows.kept_round < len(scores):
        return Losses()
    kept = scores[rows.kept_round]
    # A warm start does not begin from a constant.
    return Losses(-float(kept), None if rows.is_warm else -float(scores[0]), rows.count)
