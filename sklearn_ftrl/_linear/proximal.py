"""FTRL-Proximal as an optimiser of any parameter array."""

from typing import Any

import numpy as np

from sklearn_ftrl._base.commit import lock_of
from sklearn_ftrl._base.matrices import fill_masked
from sklearn_ftrl._base.parameters import check_flag, check_real
from sklearn_ftrl._base.persistence import Persistent, require
from sklearn_ftrl._kernels.linear import ftrl_update
from sklearn_ftrl._linear.prediction import derive_curvatures
from sklearn_ftrl._linear.state import MIN_LEARNING_RATE, Rule, Terms


class FTRLProximal(Persistent):
    """The FTRL-Proximal optimiser, with TensorFlow's argument names and meanings.

    The settings are attributes, and may be changed between steps.

    Parameters
    ----------
    weights : ndarray of floats, of any shape
        The parameters to optimise. Each step updates this array in place.
    learning_rate : float, default=0.001
        α, above 0.
    learning_rate_power : float, default=-0.5
        A coordinate's rate is α times its sum of squared gradients to this power, which
        is at most 0.
    initial_accumulator_value : float, default=0.1
        Where that sum starts.
    l1_regularization_strength : float, default=0.0
        The factor of ``|w|``.
    l2_regularization_strength : float, default=0.0
        The factor of ``w²``, without ½: half the estimators' ``l2_regularization``.
    l2_shrinkage_regularization_strength : float, default=0.0
        Adds twice this times ``w`` to each gradient, but not to the sum of squares.
    beta : float, default=0.0
        Damps a coordinate's first steps.
    warm_start : bool, default=False
        If True, go on from `weights` as if they had been learned. If False, they are
        mostly forgotten at the first step, as in TensorFlow.

    Attributes
    ----------
    z, n : ndarray of float64, shaped like `weights`
        The adjusted sum of the gradients, and the sum of their squares without its
        initial value.

    Examples
    --------
    >>> import numpy as np
    >>> from sklearn_ftrl.optim import FTRLProximal
    >>> w, goal = np.zeros(3), np.array([2.0, -1.0, 0.0])
    >>> optimizer = FTRLProximal(w, learning_rate=1.0)
    >>> for _ in range(100):
    ...     optimizer.step(w - goal)
    >>> w.round(3).tolist()
    [2.0, -1.0, 0.0]
    """

    def __init__(
        self,
        weights: np.ndarray,
        *,
        learning_rate: float = 0.001,
        learning_rate_power: float = -0.5,
        initial_accumulator_value: float = 0.1,
        l1_regularization_strength: float = 0.0,
        l2_regularization_strength: float = 0.0,
        l2_shrinkage_regularization_strength: float = 0.0,
        beta: float = 0.0,
        warm_start: bool = False,
    ) -> None:
        if not isinstance(weights, np.ndarray) or weights.dtype.kind != "f":
            raise TypeError(
                "weights must be a NumPy array of floats, since it is updated in place."
            )
        _check_finite("weights", weights)
        self.weights = weights
        self.learning_rate = learning_rate
        self.learning_rate_power = learning_rate_power
        self.initial_accumulator_value = initial_accumulator_value
        self.l1_regularization_strength = l1_regularization_strength
        self.l2_regularization_strength = l2_regularization_strength
        self.l2_shrinkage_regularization_strength = l2_shrinkage_regularization_strength
        self.beta = beta
        self.z, self.n = np.zeros(weights.shape), np.zeros(weights.shape)
        terms = self._check_settings()
        if check_flag("warm_start", warm_start):
            self.z[...] = _z_for_weights(terms, weights.astype(np.float64), self.n)

    def step(self, gradient: Any, indices: Any = None) -> None:
        """Update the weights.

        Parameters
        ----------
        gradient : array-like
            Shaped like `weights`, or like ``weights[indices]``.
        indices : array-like of int, of shape (n_rows,), default=None
            If given, only these rows (positions on the first axis) are updated. The
            gradients of a repeated row are summed.
        """
        terms = self._check_settings()
        gradient = _check_finite("gradient", gradient)
        rows: Any = ...
        if indices is None:
            _check_shape(gradient, self.weights.shape)
        else:
            rows, gradient = self._sum_by_row(indices, gradient)
        arrays = (self.weights, self.z, self.n)
        if not all(a.flags.writeable and a.shape == self.weights.shape for a in arrays):
            raise ValueError("weights, z and n must be writable and of one shape.")
        with lock_of(self):
            updated = [np.array(array[rows], dtype=np.float64).ravel() for array in arrays]
            ftrl_update.step(terms, gradient.ravel(), *updated)
            for array, values in zip(arrays, updated, strict=True):
                array[rows] = values.reshape(gradient.shape)

    def _sum_by_row(self, indices: Any, gradient: np.ndarray) -> tuple[np.ndarray, ...]:
        indices = np.asarray(indices)
        if indices.ndim != 1 or (indices.size and indices.dtype.kind not in "iu"):
            raise TypeError("indices must be a 1-D array of integers.")
        n_rows = len(self.weights) if self.weights.ndim else 0
        if indices.size and not 0 <= indices.min() <= indices.max() < n_rows:
            raise ValueError(f"indices must be at least 0 and below {n_rows}.")
        _check_shape(gradient, (len(indices), *self.weights.shape[1:]))
        rows, places = np.unique(indices.astype(np.intp), return_inverse=True)
        totals = np.zeros((len(rows), *gradient.shape[1:]))
        np.add.at(totals, places, gradient)
        return rows, totals

    def _check_state(self) -> None:
        state = vars(self)
        self._check_settings()
        for name in ("weights", "z", "n"):
            array = state[name]
            require(
                isinstance(array, np.ndarray)
                and array.dtype.kind == "f"
                and array.shape == state["weights"].shape,
                f"{name} is not an array of floats in the shape of the weights",
            )

    def _check_settings(self) -> Terms:
        def non_negative(name: str) -> float:
            return check_real(name, getattr(self, name), at_least=0)

        rate = check_real("learning_rate", self.learning_rate, at_least=MIN_LEARNING_RATE)
        return Rule(
            learning_rate=(rate,),
            l1=(non_negative("l1_regularization_strength"),),
            l2=(2 * non_negative("l2_regularization_strength"),),
            power=check_real("learning_rate_power", self.learning_rate_power, at_most=0),
            initial_accumulator=non_negative("initial_accumulator_value"),
            shrinkage=non_negative("l2_shrinkage_regularization_strength"),
            beta=non_negative("beta"),
            fit_intercept=False,
        ).terms(n_outputs=1)


def _z_for_weights(terms: Terms, weights: np.ndarray, n: np.ndarray) -> np.ndarray:
    """Return the z from which the update's formula gives back ``weights``."""
    curvatures = derive_curvatures(terms, n)
    if ((curvatures == 0) & (weights != 0)).any():
        raise ValueError(
            "Non-zero weights cannot be kept with an infinite first step. Set "
            "initial_accumulator_value, beta or the l2 penalty above 0."
        )
    return -weights * curvatures - np.sign(weights) * terms.table[1]


def _check_finite(name: str, values: Any) -> np.ndarray:
    values = np.asarray(fill_masked(values))
    if values.dtype.kind not in "biuf":
        raise TypeError(f"{name} must hold real numbers, got dtype {values.dtype}.")
    if not np.isfinite(values).all():
        raise ValueError(f"{name} contains NaN or infinity.")
    return np.require(values, np.float64, ("C", "A"))


def _check_shape(gradient: np.ndarray, expected: tuple[int, ...]) -> None:
    if gradient.shape != expected:
        raise ValueError(f"gradient must have shape {expected}, got {gradient.shape}.")
