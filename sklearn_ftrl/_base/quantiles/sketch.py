"""The public quantile sketch of one column."""

import math
from dataclasses import replace
from typing import Any

import numpy as np

from sklearn_ftrl._base.matrices import check_weights, fill_masked
from sklearn_ftrl._base.parameters import check_integer, check_real
from sklearn_ftrl._base.persistence import Persistent, require
from sklearn_ftrl._base.quantiles.summary import Sketch, Summary
from sklearn_ftrl._base.quantiles.tally import MAX_BINS, Tally, find_cuts
from sklearn_ftrl._kernels.base import sketch


class QuantileSketch(Persistent):
    """Weighted quantiles of a stream of numbers, in bounded memory.

    The true rank of every answer lies within ``eps / 2`` of the rank asked for, as a share
    of the total weight, however the values are batched and the sketches merged.

    Parameters
    ----------
    eps : float, default=0.001
        The rank error, between 0 and 1. Memory grows as ``1 / eps``.

    Examples
    --------
    >>> from sklearn_ftrl import QuantileSketch
    >>> monday = QuantileSketch().update([1, 2, 3])
    >>> tuesday = QuantileSketch().update([4, 5], sample_weight=[3, 3])
    >>> monday.merge(tuesday).quantile([0, 0.5, 1]).tolist()
    [1.0, 4.0, 5.0]
    """

    def __init__(self, *, eps: float = 0.001) -> None:
        self._sketch = Sketch(check_real("eps", eps, above=0, below=1))

    def __repr__(self) -> str:
        return f"QuantileSketch(eps={self.eps})"

    @property
    def eps(self) -> float:
        """The bound on the rank error."""
        return self._sketch.eps

    @property
    def total_weight(self) -> float:
        """The weight of all the values so far."""
        return _total_weight(self._sketch)

    def update(self, values: Any, sample_weight: Any = None) -> "QuantileSketch":
        """Add values; NaN and values of zero weight are left out.

        Parameters
        ----------
        values : array-like of shape (n_values,)
        sample_weight : array-like of shape (n_values,), default=None

        Returns
        -------
        self : QuantileSketch
        """
        values = np.atleast_1d(np.asarray(fill_masked(values)))
        if values.ndim != 1 or values.dtype.kind not in "biuf":
            raise ValueError(
                f"values must be a 1-D array of numbers, got shape {values.shape} and dtype "
                f"{values.dtype}. Use one sketch per column."
            )
        weights = check_weights(sample_weight, len(values), allow_all_zero=True)
        weights = np.ones(len(values)) if weights is None else weights
        is_kept = ~np.isnan(values) & (weights > 0)
        values, weights = values[is_kept].astype(float), weights[is_kept]
        if len(values):
            distinct, positions = np.unique(values, return_inverse=True)
            masses = np.bincount(positions, weights)
            starts = np.array([0, len(distinct)], dtype=np.int64)
            tally = Tally(starts, distinct, masses, np.zeros(1), float(masses.sum()))
            self._absorb(Sketch(self.eps, levels=[Summary.of_tally(tally)]))
        return self

    def merge(self, other: "QuantileSketch") -> "QuantileSketch":
        """Add the values of another sketch, which is left as it is.

        Parameters
        ----------
        other : QuantileSketch
            A sketch with the same ``eps``.

        Returns
        -------
        self : QuantileSketch
        """
        if not isinstance(other, QuantileSketch):
            raise TypeError(f"other must be a QuantileSketch, got {type(other).__name__}.")
        if other.eps != self.eps:
            raise ValueError(
                f"Only sketches of equal eps merge; got {self.eps} and {other.eps}."
            )
        self._absorb(other._sketch)
        return self

    def quantile(self, q: Any) -> Any:
        """Return values at the given shares of the total weight.

        Parameters
        ----------
        q : float or array-like
            Between 0 (the minimum) and 1 (the maximum).

        Returns
        -------
        values : float or ndarray
            Of the shape of ``q``. Each is a value that was added.
        """
        shares = np.asarray(q, dtype=np.float64)
        if not ((shares >= 0) & (shares <= 1)).all():
            raise ValueError(f"q must lie between 0 and 1, got {q!r}.")
        entries = self._summary().entries
        answers = sketch.query_ranks(entries, shares.ravel() * entries[-1, 3])
        return answers.reshape(shares.shape)[()]

    def thresholds(self, max_bins: int) -> np.ndarray:
        """Return thresholds for buckets of about equal weight, as the trees choose them.

        Parameters
        ----------
        max_bins : int
            The most buckets.

        Returns
        -------
        thresholds : ndarray
            Rising. A value's bucket is ``np.searchsorted(thresholds, value)``.
        """
        max_bins = check_integer("max_bins", max_bins, at_least=2, at_most=MAX_BINS)
        # This tally lists its zeros, so that none are left to be inferred.
        tally = self._summary().to_tally()._replace(total_mass=0.0)
        return find_cuts(tally, max_bins, zero_as_missing=False).thresholds

    def _absorb(self, other: Sketch) -> None:
        """Add all of another sketch, or nothing."""
        # Ranks are compared by sums of two of them.
        if not math.isfinite(2 * (self.total_weight + _total_weight(other))):
            raise ValueError(
                "The sketch's weights are too large to add up. Scale them down."
            )
        merged = replace(self._sketch)
        merged.absorb(other)
        self._sketch = merged

    def _check_state(self) -> None:
        require(isinstance(self._sketch, Sketch), "it holds no sketch")
        check_real("eps", self.eps, above=0, below=1)
        require(self._sketch.exact_up_to == 0, "exact_up_to is set")
        for held in filter(None, self._sketch.levels):
            values = held.entries[:, 0]
            require(
                held.starts.shape == (2,)
                and held.starts.dtype == np.int64
                and held.entries.dtype == held.missing_masses.dtype == np.float64
                and held.missing_masses.shape == (1,)
                and len(values) > 0
                and (values[1:] > values[:-1]).all(),
                "a summary is not of one column's rising values",
            )

    def _summary(self) -> Summary:
        if not any(self._sketch.levels):
            raise ValueError("The sketch is empty. Call update with some values first.")
        return self._sketch.summary()


def _total_weight(summaries: Sketch) -> float:
    return sum((float(held.total_mass) for held in summaries.levels if held), 0.0)
