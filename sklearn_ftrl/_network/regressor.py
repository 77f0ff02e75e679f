"""Regression with a network trained by Rprop."""

from sklearn_ftrl._estimator import Regressor, with_parameters
from sklearn_ftrl._network.docs import SHARED_DOC
from sklearn_ftrl._network.estimator import BaseRprop


@with_parameters
class RpropRegressor(Regressor, BaseRprop):
    __doc__ = f"""A small neural network for regression, with no learning rate to tune.

    X and y are standardised inside, so raw years and prices work. X may be sparse, and y
    may have several columns.

    Parameters
    ----------
    hidden_layer_sizes : sequence of int or "auto", default="auto"
        The width of each hidden layer; ``()`` gives a linear model. "auto" is (32, 32), or
        (128, 128, 128) for Adam.
    loss : {{"squared_error", "absolute_error", "huber", "quantile"}}
        What to minimise, summed over the outputs. The default is the squared error.
    quantile : float, default=0.5
        The quantile that ``loss="quantile"`` predicts.
    huber_delta : float or "auto", default="auto"
        The residual, in the target's units, at which ``loss="huber"`` turns linear.
        ``"auto"`` is half a robust estimate of the target's standard deviation.
    early_stopping : bool or "auto", default="auto"
        Whether validation rows decide when to stop. ``"auto"`` means if ``X_val`` is given.
    {SHARED_DOC}
    n_outputs_ : int
        The number of columns of y.

    Examples
    --------
    >>> import numpy as np
    >>> from sklearn_ftrl import RpropRegressor
    >>> year = np.linspace(1950, 2020, 500)[:, None]
    >>> price = 1e5 + 50 * (year[:, 0] - 1980) ** 2
    >>> RpropRegressor().fit(year, price).score(year, price) > 0.98
    True
    """

    loss: str = "squared_error"
    quantile: float = 0.5
    huber_delta: float | str = "auto"
