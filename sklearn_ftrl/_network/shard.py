"""One part of a network's rows, on disk or on another machine."""

from functools import partial

import numpy as np

from sklearn_ftrl._base.memory import copy_with
from sklearn_ftrl._base.quantiles.sketch import QuantileSketch
from sklearn_ftrl._batches.cache import Arrays
from sklearn_ftrl._batches.sources import Site
from sklearn_ftrl._network.descent import MeanLoss
from sklearn_ftrl._network.model import Network
from sklearn_ftrl._network.passes import Batch, Loss
from sklearn_ftrl._network.scaling import Inputs, Moments, measure


class NetworkShard:
    """Rows of positive weight. What its methods return merges or adds up over shards."""

    def __init__(self, rows: Arrays, site: Site) -> None:
        self._X, y, weights = rows
        self._y, self._site = y.reshape(len(y), -1), site
        self._weights = np.broadcast_to(1.0, len(y)) if weights is None else weights
        self._class_factors: np.ndarray | None = None

    def class_totals(self, n_classes: int) -> np.ndarray:
        rows, weights = self._counted_rows()
        return np.bincount(self._y[rows, 0], weights, n_classes)

    def weigh_classes(self, factors: np.ndarray | None) -> None:
        self._class_factors = factors

    def _counted_rows(self) -> tuple[np.ndarray, np.ndarray]:
        """Return the rows that class weights leave, and their whole weights."""
        weights, factors = self._weights, self._class_factors
        weights = weights if factors is None else weights * factors[self._y[:, 0]]
        rows = np.flatnonzero(weights)
        return rows, weights[rows]

    def total_weight(self) -> float:
        return float(self._counted_rows()[1].sum())

    def measure_inputs(self) -> Moments:
        return measure(self._X, *self._counted_rows())

    def measure_targets(self) -> Moments:
        return measure(self._y, *self._counted_rows())

    def sketch_targets(self) -> list[QuantileSketch]:
        return [QuantileSketch().update(column, self._weights) for column in self._y.T]

    def standardise(self, network: Network, loss: Loss, total_weight: float) -> None:
        """Replace the raw rows by a network's inputs, given the weight of all shards."""
        rows, weights = self._counted_rows()
        targets = self._y[rows].astype(np.float64)
        if loss.name != "log_loss":
            targets = network.target_scaling.standardise(targets)
        keep = partial(copy_with, self._site.allocate)
        batches = [
            Batch(Inputs(*map(keep, inputs)), *map(keep, others))
            for inputs, *others in network.make_batches(
                self._X, rows, targets, weights / total_weight
            )
        ]
        self._share = MeanLoss(network.architecture, batches, loss, self._site.n_threads)
        del self._X, self._y, self._weights

    def loss(self, parameters: np.ndarray) -> float:
        """Return these rows' share of the mean loss."""
        return self._share(parameters)

    def loss_and_gradient(self, parameters: np.ndarray) -> np.ndarray:
        """Return these rows' share of the mean loss, followed by its gradient."""
        return np.append(*self._share.with_gradient(parameters))
