"""What the two Rprop estimators share."""

from typing import Any, TypeVar

import numpy as np

from sklearn_ftrl._batches.cache import Cache
from sklearn_ftrl._batches.stream import Stream
from sklearn_ftrl._estimator import Estimator, validation_rows, with_parameters
from sklearn_ftrl._network.model import NetworkModel
from sklearn_ftrl._network.settings import NetworkSettings
from sklearn_ftrl._network.train import run_trial, train
from sklearn_ftrl._training import Family

Self = TypeVar("Self", bound="BaseRprop")


@with_parameters
class BaseRprop(Estimator):
    """A fully connected network, trained by full-batch Rprop or by Adam."""

    _family, _model_class = Family(NetworkSettings, train, run_trial), NetworkModel

    hidden_layer_sizes: Any = "auto"
    activation: str = "relu"
    numeric_embeddings: bool = False
    solver: str = "rprop"
    alpha: float | str = "auto"
    variant: str = "irprop+"
    initial_step: float = 0.01
    eta_plus: float = 1.2
    eta_minus: float = 0.5
    min_step: float = 1e-6
    max_step: float = 1.0
    categorical_features: Any = "from_dtype"
    date_features: Any = "auto"
    text_features: Any = "auto"
    offset_column: Any = None
    max_iter: int = 1000
    tol: float = 3e-4
    n_iter_no_change: int = 10
    early_stopping: bool | str = "auto"
    scoring: Any = "loss"
    validation_fraction: float = 0.2
    validation_split: str = "auto"
    warm_start: bool = False
    n_jobs: int | None = None
    random_state: Any = 0
    verbose: int = 0

    def fit_batches(
        self: Self,
        batches: Any,
        *,
        X_val: Any = None,
        y_val: Any = None,
        sample_weight_val: Any = None,
        cache_dir: Any = None,
    ) -> Self:
        """Train on more rows than memory holds. Every step still sees all of them.

        Parameters
        ----------
        batches : iterable or callable
            A re-iterable, or a function that returns an iterator, of ``(X, y)`` or
            ``(X, y, sample_weight)``. Every pass must give the same batches.
        X_val, y_val, sample_weight_val : array-like, default=None
            Rows in memory to score after every iteration, for early stopping.
        cache_dir : path, default=None
            The folder for the memory-mapped, standardised rows, of which nothing remains
            afterwards. None is the system's temporary folder.

        Returns
        -------
        self
        """
        source = Stream(batches, Cache(cache_dir))
        return self._fit(source, validation_rows(X_val, y_val, sample_weight_val))

    @property
    def coefs_(self) -> list[np.ndarray]:
        """Each layer's weights, for X and y in their own units."""
        return [weights for weights, _ in self._layers_in_data_units()]

    @property
    def intercepts_(self) -> list[np.ndarray]:
        """Each layer's biases, for X and y in their own units."""
        return [biases for _, biases in self._layers_in_data_units()]

    def _layers_in_data_units(self) -> list[tuple[np.ndarray, np.ndarray]]:
        features, _, model, _ = self._fitted()
        layers = model.network.layers_in_data_units()
        if features.number_scaler is not None:
            layers[0] = features.number_scaler.in_column_units(*layers[0])
        return list(layers)

    @property
    def alpha_(self) -> float:
        """The penalty that was used."""
        return float(self._fitted().model.alpha)

    @property
    def loss_curve_(self) -> np.ndarray:
        """The objective, mean loss plus penalty, after each iteration."""
        return np.asarray(self._fitted().model.loss_curve)
