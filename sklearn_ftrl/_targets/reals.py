"""Quantities: one or several for each row."""

from dataclasses import dataclass, replace
from functools import partial, reduce
from typing import Any

import numpy as np

from sklearn_ftrl._base.hold_out import TooFewRowsError
from sklearn_ftrl._base.matrices import drop_single_column
from sklearn_ftrl._base.persistence import require
from sklearn_ftrl._base.rows import Dataset, Rows
from sklearn_ftrl._targets.checks import check_targets
from sklearn_ftrl._targets.links import LINKS, LOG, LOGIT, Link
from sklearn_ftrl._targets.target import (
    Residuals,
    Target,
    as_columns,
    fit_chance_residuals,
    sample_offsets,
)

# Keeps exposures, and the rates per exposure, within range.
MAX_LOG_EXPOSURE = 50.0


@dataclass(frozen=True, eq=False)
class Reals(Target):
    """Each column of y has a raw score; with ``quantiles``, the one column has several.

    Attributes
    ----------
    power
        Under the log link, the power of the mean that the variance follows: 1 for counts.
    is_single
        Whether y may have only one column.
    """

    link_name: str = "identity"
    power: float = 1.0
    quantiles: tuple[float, ...] = ()
    is_single: bool = False
    n_columns: int = 1

    def __post_init__(self) -> None:
        require(self.link_name in ("identity", "log", "logit"), "the link is unknown")

    @property
    def link(self) -> Link:
        return LINKS[self.link_name]

    @property
    def n_scores(self) -> int:
        return len(self.quantiles) or self.n_columns

    @property
    def n_offsets(self) -> int:
        return self.n_columns

    @property
    def central_outputs(self) -> list[int]:
        """The outputs that bands lie around: all, or the quantile nearest the median."""
        if self.quantiles:
            return [int(np.argmin(abs(np.array(self.quantiles) - 0.5)))]
        return list(range(self.n_columns))

    def read(self, y: Any, n_rows: int) -> np.ndarray:
        checked = check_targets(y, n_rows, several_outputs=not self.is_single)
        return checked.reshape(n_rows, -1)

    def learn(self, y: np.ndarray) -> "Reals":
        if self.quantiles and y.shape[1] > 1:
            raise ValueError(
                f"A list of quantiles needs one target, but y has {y.shape[1]}. Fit each apart."
            )
        return replace(self, n_columns=y.shape[1])

    def resume(self, fitted: "Reals") -> "Reals":
        changes = {
            "the link of the loss": self.link_name != fitted.link_name,
            "the list of quantiles": self.quantiles != fitted.quantiles,
        }
        for name, has_changed in changes.items():
            if has_changed:
                raise ValueError(
                    f"The model cannot go on learning, since {name} has changed. Change it back, "
                    "or fit from scratch."
                )
        return fitted if self.power == fitted.power else replace(fitted, power=self.power)

    def encode(self, y: np.ndarray) -> np.ndarray:
        if y.shape[1] != self.n_columns:
            raise ValueError(
                f"y has {y.shape[1]} outputs here, but {self.n_columns} in training."
            )
        if self.link is LOGIT and (y.min() < 0 or y.max() > 1):
            raise ValueError(
                f"loss='cross_entropy' needs y from 0 to 1, but y runs from {y.min()} to "
                f"{y.max()}. Rescale it, or use another loss."
            )
        if self.link is LOG and (y.min() < 0 or (self.power == 2 and y.min() == 0)):
            name = {1.0: "poisson", 2.0: "gamma"}.get(self.power, "tweedie")
            raise ValueError(
                f"loss={name!r} needs y {'>' if self.power == 2 else '>='} 0, but y holds "
                f"{y.min()}. Drop those rows, or use another loss."
            )
        return drop_single_column(y)

    def check_split(self, train: Dataset) -> None:
        if (
            self.link is LOG
            and not reduce(np.logical_or, train.collect(_has_positives)).all()
        ):
            raise TooFewRowsError(
                "This loss needs some positive y in every output, and the rows that are not held "
                "out have none. Pass X_val and y_val, or set early_stopping=False."
            )

    def answer(self, scores: np.ndarray) -> np.ndarray:
        # Sorting estimates that cross can only lower their pinball loss.
        if self.quantiles:
            return np.sort(scores)[:, np.argsort(np.argsort(self.quantiles))]
        means = self.link.invert(scores)
        return means[:, 0] if self.n_columns == 1 else means

    def centres(self, scores: np.ndarray) -> np.ndarray:
        """Return the (n_rows, n_central_outputs) predictions that bands lie around."""
        return self.answer(scores).reshape(len(scores), -1)[:, self.central_outputs]

    def name_output(self, output: int, *, is_raw: bool) -> str:
        if self.quantiles:
            return f"quantile {self.quantiles[output]:g}"
        scales = {"log": "logarithm of the ", "logit": "log-odds of the "}
        name = f"{scales.get(self.link_name, '') if is_raw else ''}prediction"
        return f"{name} for output {output}" if self.n_columns > 1 else name

    def fit_residuals(self, train: Dataset, *, has_offset: bool) -> Residuals:
        if self.link is LOGIT:
            return fit_chance_residuals(LOGIT, as_columns, train, has_offset)
        if self.link is LOG and has_offset:
            _, weights, offsets = sample_offsets(train)
            return partial(_rates, -np.average(offsets, 0, weights), 2 - self.power)
        return _differences


def _has_positives(rows: Rows) -> np.ndarray:
    is_counted: Any = slice(None) if rows.weights is None else rows.weights > 0
    return np.asarray(as_columns(rows.y)[is_counted].any(axis=0))


def _differences(rows: Rows) -> tuple[np.ndarray, np.ndarray | None]:
    y = as_columns(rows.y)
    return y if rows.offset is None else y - rows.offset, rows.weights


def _rates(constant: np.ndarray, power: float, rows: Rows) -> tuple[np.ndarray, np.ndarray]:
    """A rate per exposure is the more certain, the larger that exposure is."""
    exposures = np.exp(np.clip(rows.offset + constant, -MAX_LOG_EXPOSURE, MAX_LOG_EXPOSURE))
    weights = exposures.mean(axis=1) ** power * rows.with_weights().weights
    return as_columns(rows.y) / exposures, weights
