"""Linear leaves. Each holds an intercept and slopes, as the outputs of a vector leaf.

So a forest sums *coefficients*, and a row's score is those times (1, inputs). With m scores, the
first m outputs are their intercepts, the next m their slopes on the first input, and so on.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
import scipy.sparse as sp

from sklearn_ftrl._base.matrices import Matrix

# No slope applies beyond this, so that scores stay finite.
LARGEST = 1e100


@dataclass(frozen=True, eq=False)
class Lines:
    """How some ``features`` become the inputs of the slopes. Arrays have a column for each.

    An input is ``(value - centre) / scale``, and 0 if the value is missing or outside ``limits``.

    Attributes
    ----------
    ranges, reaches
        A value that is d beyond its training range counts as d / (1 + d / reach) beyond it.
    rates
        An input u becomes (exp(rate·u) − 1) / rate, for a trend that compounds.
    means
        The inputs' means in training.
    """

    features: np.ndarray
    centres: np.ndarray
    scales: np.ndarray
    means: np.ndarray
    rates: np.ndarray
    reaches: np.ndarray
    ranges: np.ndarray
    limits: np.ndarray

    def __post_init__(self) -> None:
        count, arrays = (
            self.features.size,
            (self.centres, self.scales, self.means, self.reaches, self.rates),
        )
        if not (
            (self.features.dtype.kind, self.features.ndim) == ("i", 1)
            and all(array.shape == (count,) for array in arrays)
            and self.ranges.shape == self.limits.shape == (2, count)
            and count > 0
            and (self.scales > 0).all()
            and (self.reaches > 0).all()
        ):
            raise ValueError("The linear leaves' features and scales do not agree.")

    @classmethod
    def unscaled(cls, features: np.ndarray) -> "Lines":
        zeros, limits = (
            np.zeros(len(features)),
            np.tile([[-LARGEST], [LARGEST]], len(features)),
        )
        return cls(features, zeros, zeros + 1, zeros, zeros, zeros + np.inf, limits, limits)

    @property
    def n_terms(self) -> int:
        """The number of coefficients of each score."""
        return 1 + len(self.features)

    def inputs(self, X: Matrix) -> np.ndarray:
        """Return the (n_rows, n_features) values that the slopes multiply."""
        values = take_columns(X, self.features)
        is_known = (self.limits[0] <= values) & (values <= self.limits[1])
        values = np.where(is_known, values, self.centres)
        inside = np.clip(values, *self.ranges)
        beyond = values - inside
        moved = inside - self.centres + beyond / (1 + abs(beyond) / self.reaches)
        return compound(moved / self.scales, self.rates)


def compound(inputs: np.ndarray, rates: Any) -> np.ndarray:
    """Return about (exp(rates·inputs) − 1) / rates, as sixteen steps of compound interest do.

    It takes only sums and products, so every platform gives the same bits.
    """
    inputs = inputs / 16
    for _ in range(4):
        inputs = inputs * (inputs * rates + 2)
    return inputs


def take_columns(X: Matrix, features: np.ndarray) -> np.ndarray:
    values = X[:, features]
    return np.asarray(values.toarray() if sp.issparse(values) else values, np.float64)


def combine(coefficients: np.ndarray, inputs: np.ndarray) -> np.ndarray:
    """Return (n_scores, n_rows) scores, from (n_outputs, n_rows) sums and (n_rows, k) inputs."""
    scores, *slopes = np.split(coefficients, 1 + inputs.shape[1])
    for slope, values in zip(slopes, inputs.T, strict=True):
        scores = scores + slope * values
    return np.ascontiguousarray(scores)
