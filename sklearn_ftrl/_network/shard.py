"""One part of a network's rows: in memory, on disk or on another machine."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np

from sklearn_ftrl._base.memory import copy_with
from sklearn_ftrl._base.moments import Moments, measure
from sklearn_ftrl._base.pooling import pool_rows
from sklearn_ftrl._base.quantiles.sketch import QuantileSketch
from sklearn_ftrl._base.rows import Rows
from sklearn_ftrl._batches.shards import Site
from sklearn_ftrl._network.model import Network
from sklearn_ftrl._network.passes import Batch, Loss, sum_loss, sum_loss_and_gradient
from sklearn_ftrl._network.scaling import Inputs, find_deciles


class NetworkShard:
    """Raw rows, until `standardise` makes them a network's inputs. Its answers merge or add up.

    With a ``pooling_seed``, equal rows are pooled and put in an order set by their content.
    Order matters: a step follows the gradient's sign, which the last bit of a sum can change.
    """

    def __init__(self, rows: Rows, site: Site, pooling_seed: int | None = None) -> None:
        self._X, self._y, self._site = rows.X, rows.y.reshape(len(rows.y), -1), site
        self._offsets, self._pooled = np.empty((len(rows.y), 0)), None
        if rows.offset is not None and rows.y.dtype.kind == "f":
            self._y = self._y - rows.offset  # Every regression loss is one of the residual.
        elif rows.offset is not None:
            self._offsets = rows.offset
        if pooling_seed is not None:
            self._pooled = pool_rows(
                rows.X, rows.targets_and_offsets(), rows.weights, pooling_seed
            )
        ones = np.broadcast_to(1.0, len(rows.y))
        self._weights = ones if rows.weights is None else rows.weights
        self._class_factors: np.ndarray | None = None

    def _counted_rows(self) -> tuple[np.ndarray, np.ndarray]:
        """Return the rows of positive weight, class weights included, and those weights."""
        rows, weights = self._pooled or (np.arange(len(self._y)), self._weights)
        if self._class_factors is not None:
            weights = weights * self._class_factors[self._y[rows, 0]]
        return rows[weights > 0], weights[weights > 0]

    def class_totals(self, n_classes: int) -> np.ndarray:
        rows, weights = self._counted_rows()
        return np.bincount(self._y[rows, 0], weights, n_classes)

    def label_totals(self) -> np.ndarray:
        rows, weights = self._counted_rows()
        return np.einsum("i,ij", weights, self._y[rows])

    def offset_totals(self) -> np.ndarray:
        rows, weights = self._counted_rows()
        return np.einsum("i,ij", weights, self._offsets[rows])

    def weigh_classes(self, factors: np.ndarray | None) -> None:
        self._class_factors = factors

    def total_weight(self) -> float:
        return float(self._counted_rows()[1].sum())

    def measure_inputs(self) -> Moments:
        return measure(self._X, *self._counted_rows())

    def measure_targets(self) -> Moments:
        return measure(self._y, *self._counted_rows())

    def target_deciles(self) -> list[np.ndarray]:
        """Return each output's exact `DECILES`, which cannot be merged."""
        rows, weights = self._counted_rows()
        return [find_deciles(column[rows], weights) for column in self._y.T]

    def sketch_targets(self) -> list[QuantileSketch]:
        return [QuantileSketch().update(column, self._weights) for column in self._y.T]

    def standardise(self, network: Network, loss: Loss, total_weight: float) -> None:
        """Replace the raw rows by a network's inputs, given the weight of all shards."""
        rows, weights = self._counted_rows()
        targets = self._y[rows].astype(np.float64)
        if loss.name not in ("log_loss", "label_loss"):
            targets = network.target_scaling.standardise(targets)
        batches = network.make_batches(
            self._X, rows, targets, weights / total_weight, self._offsets[rows]
        )
        if self._site.allocate is not np.empty:
            keep = partial(copy_with, self._site.allocate)
            batches = (
                Batch(Inputs(*map(keep, X)), *map(keep, rest)) for X, *rest in batches
            )
        self._architecture, self._batches = network.architecture, list(batches)
        self._loss = loss
        del self._X, self._y, self._weights, self._pooled, self._offsets

    def clip_inputs(self, limit: float) -> None:
        for batch in self._batches:
            for values in (batch.inputs.dense, batch.inputs.values):
                np.clip(values, -limit, limit, out=values)

    def loss(self, parameters: np.ndarray) -> float:
        """Return these rows' share of the mean loss."""
        return sum(self._run(sum_loss, parameters))

    def loss_and_gradient(self, parameters: np.ndarray) -> np.ndarray:
        """Return these rows' share of the mean loss, followed by its gradient."""
        total = np.zeros(1 + len(parameters))
        for loss, gradient in self._run(sum_loss_and_gradient, parameters):
            total[0] += loss
            total[1:] += gradient
        return total

    def _run(self, make_pass: Callable[..., Any], parameters: np.ndarray) -> Iterator[Any]:
        n_threads = self._site.n_threads
        for batch in self._batches:
            yield make_pass(self._architecture, parameters, batch, self._loss, n_threads)
