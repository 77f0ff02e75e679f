"""Regression with a network trained by Rprop."""

from functools import reduce
from typing import Any

import numpy as np

from sklearn_ftrl._base.learner import Plan
from sklearn_ftrl._base.moments import Moments
from sklearn_ftrl._base.parameters import check_choice, check_real, is_auto
from sklearn_ftrl._base.quantiles.sketch import QuantileSketch
from sklearn_ftrl._base.regressor import Regressor
from sklearn_ftrl._batches.shards import Shards
from sklearn_ftrl._network.docs import SHARED_DOC
from sklearn_ftrl._network.learner import RpropLearner
from sklearn_ftrl._network.passes import Loss
from sklearn_ftrl._network.scaling import DECILES, TargetScaling
from sklearn_ftrl._network.shard import NetworkShard

LOSSES = ("squared_error", "absolute_error", "huber", "quantile")
# In units of the target's spread.
AUTO_HUBER_DELTA = 0.5


class RpropRegressor(Regressor, RpropLearner):
    __doc__ = f"""A small neural network for regression, with no learning rate to tune.

    X and y are standardised inside, so raw years and prices work. X may be sparse, and y
    may have several columns.

    Parameters
    ----------
    hidden_layer_sizes : sequence of int, default=(32, 32)
        The width of each hidden layer; ``()`` gives a linear model.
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

    loss: str
    quantile: float
    huber_delta: float | str

    def __init__(
        self,
        *,
        hidden_layer_sizes: Any = (32, 32),
        loss: str = "squared_error",
        quantile: float = 0.5,
        huber_delta: float | str = "auto",
        activation: str = "relu",
        alpha: float | str = "auto",
        variant: str = "irprop+",
        initial_step: float = 0.01,
        eta_plus: float = 1.2,
        eta_minus: float = 0.5,
        min_step: float = 1e-6,
        max_step: float = 1.0,
        date_features: Any = "auto",
        text_features: Any = "auto",
        max_iter: int = 1000,
        tol: float = 3e-4,
        n_iter_no_change: int = 10,
        early_stopping: bool | str = "auto",
        scoring: Any = "loss",
        validation_fraction: float = 0.1,
        validation_split: str = "auto",
        warm_start: bool = False,
        n_jobs: int | None = None,
        random_state: Any = 0,
        verbose: int = 0,
    ) -> None:
        self._store_parameters(locals())

    def _check_parameters(self) -> None:
        super()._check_parameters()
        check_choice("loss", self.loss, LOSSES)
        check_real("quantile", self.quantile, above=0, below=1)
        if not is_auto(self.huber_delta):
            check_real("huber_delta, unless 'auto',", self.huber_delta, above=0)

    def _describe_targets(
        self, shards: Shards[NetworkShard], *, is_in_memory: bool
    ) -> tuple[TargetScaling, np.ndarray]:
        moments = reduce(Moments.merge, shards.ask(NetworkShard.measure_targets))
        scaling = TargetScaling.from_moments(moments)
        if self.loss != "squared_error" and is_in_memory:
            scaling = scaling.made_robust(next(shards.ask(NetworkShard.target_deciles)))
        elif self.loss != "squared_error":
            by_output = zip(*shards.ask(NetworkShard.sketch_targets), strict=True)
            sketches = [reduce(QuantileSketch.merge, parts) for parts in by_output]
            scaling = scaling.made_robust([sketch.quantile(DECILES) for sketch in sketches])
        return scaling, np.zeros(self.n_outputs_)

    def _chosen_parameters(self, plan: Plan) -> dict[str, Any]:
        chosen, scales = (
            super()._chosen_parameters(plan),
            self._network.target_scaling.scales,
        )
        # With several outputs each has its own threshold, which no one number can set.
        if self.loss == "huber" and len(scales) == 1:
            chosen["huber_delta"] = AUTO_HUBER_DELTA * float(scales[0])
        return chosen

    def _network_loss(self) -> Loss:
        scales = self._network.target_scaling.scales
        if self.loss != "huber":
            return Loss(self.loss, np.full_like(scales, self.quantile))
        if is_auto(self.huber_delta):
            return Loss(self.loss, np.full_like(scales, AUTO_HUBER_DELTA))
        return Loss(self.loss, float(self.huber_delta) / scales)
