"""What every kind of target does."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from sklearn_ftrl._base.matrices import drop_single_column
from sklearn_ftrl._base.rows import Dataset, Rows
from sklearn_ftrl._targets.links import IDENTITY, Link

# Gives some rows the (n_rows, n_targets) values and the weights that their categories and
# texts are averaged over.
Residuals = Callable[[Rows], tuple[Any, np.ndarray | None]]

# The constant beside an offset is found from about this many rows.
N_SAMPLED_ROWS = 100_000
# Keeps the log-odds of a class that no row has finite.
MIN_SHARE = 1e-9


class Target(ABC):
    """A kind of y. An estimator starts from a blank one, which `learn` completes."""

    # Whether y holds classes or labels, and not quantities.
    is_discrete = False

    @property
    def link(self) -> Link:
        return IDENTITY

    @property
    def n_scores(self) -> int:
        """The number of raw scores of a row."""
        return 1

    @property
    def n_offsets(self) -> int:
        return self.n_scores

    @property
    def n_classes(self) -> int:
        """The number of classes of which each row has one; 0 for any other kind of target."""
        return 0

    @property
    def is_stratified(self) -> bool:
        """Whether held-out rows are drawn apart for each value of y's first column."""
        return self.n_classes > 0

    @abstractmethod
    def read(self, y: Any, n_rows: int) -> np.ndarray:
        """Return y as an array, which needs no knowledge of the other rows."""

    def learn(self, y: np.ndarray) -> "Target":
        """Return the target with the classes, or the number of outputs, of the training rows."""
        return self

    def resume(self, fitted: Any) -> "Target":
        """Return the target with which a model of ``fitted`` goes on learning."""
        return fitted

    def encode(self, y: np.ndarray) -> np.ndarray:
        """Return y as the numbers to train on, refusing what `learn` has ruled out."""
        return y

    def decode(self, y: np.ndarray) -> np.ndarray:
        """Undo `encode`, for a scorer."""
        return y

    def check_rows(self, rows: Rows, *, is_training: bool) -> None:
        """Refuse training or validation rows from which this kind of y can tell nothing."""
        return None

    def check_split(self, train: Dataset) -> None:
        """Refuse what is left for training after some rows were held out."""
        return None

    def answer(self, scores: np.ndarray) -> np.ndarray:
        """Return what ``predict`` gives for (n_rows, n_scores) raw scores."""
        return drop_single_column(scores)

    def name_output(self, output: int, *, is_raw: bool) -> str:
        """Say what one of the raw scores is, or what the link makes of it."""
        return "prediction"

    @abstractmethod
    def fit_residuals(self, train: Dataset, *, has_offset: bool) -> Residuals:
        """Return the function that gives rows their targets, less what an offset explains."""


def sample_offsets(train: Dataset) -> tuple[np.ndarray, ...]:
    """Return the targets, weights and offsets of evenly spaced rows."""
    parts = train.collect(partial(_take_every, train.n_rows // N_SAMPLED_ROWS + 1))
    return tuple(map(np.concatenate, zip(*parts, strict=True)))


def _take_every(step: int, rows: Rows) -> tuple[np.ndarray, ...]:
    kept: Any = replace(rows, X=rows.y).with_weights().without_zero_weights()
    return tuple(np.array(array[::step]) for array in (kept.y, kept.weights, kept.offset))


def fit_chance_residuals(
    link: Link, to_columns: Callable[[np.ndarray], Any], train: Dataset, has_offset: bool
) -> Residuals:
    """Compare shares, or 0/1 columns, with the chances that the offset and a constant give."""
    constant = None
    if has_offset:
        y, weights, offsets = sample_offsets(train)
        shares = np.clip(weights @ to_columns(y) / weights.sum(), MIN_SHARE, 1 - MIN_SHARE)
        plain = np.log(shares if link.name == "softmax" else shares / (1 - shares))
        constant = link.constant_beside(offsets, weights, plain)
    return partial(_excess_over_chances, link, to_columns, constant)


def _excess_over_chances(
    link: Link, to_columns: Callable[[np.ndarray], Any], constant: Any, rows: Rows
) -> tuple[Any, np.ndarray | None]:
    targets = to_columns(rows.y)
    if rows.offset is None:
        return targets, rows.weights
    return np.asarray(targets - link.invert(rows.offset + constant)), rows.weights


def as_columns(y: np.ndarray) -> np.ndarray:
    return y.reshape(len(y), -1).astype(np.float64, copy=False)
