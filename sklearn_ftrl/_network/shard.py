"""One part of a network's rows: in memory, on disk or on another machine."""

from functools import partial
from typing import NamedTuple

import numpy as np
import scipy.sparse as sp

from sklearn_ftrl._base.matrices import Matrix
from sklearn_ftrl._base.memory import copy_with
from sklearn_ftrl._base.moments import Moments, measure
from sklearn_ftrl._base.pooling import PooledRows, pool_rows
from sklearn_ftrl._base.quantiles.sketch import QuantileSketch
from sklearn_ftrl._base.rows import Rows
from sklearn_ftrl._batches.shards import Site
from sklearn_ftrl._network.architecture import Architecture
from sklearn_ftrl._network.model import Network
from sklearn_ftrl._network.passes import Batch, NetworkLoss, sum_loss
from sklearn_ftrl._network.scaling import Inputs, find_deciles


class _RawRows(NamedTuple):
    X: Matrix
    y: np.ndarray  # (n_rows, n_outputs), or one column of class numbers.
    offsets: np.ndarray  # (n_rows, n_outputs), or of width 0 if there are none.
    weights: np.ndarray


class _Standardised(NamedTuple):
    """A batch of a network's inputs, with all else that a pass over it needs."""

    architecture: Architecture
    batch: Batch
    loss: NetworkLoss


class NetworkShard:
    """Raw rows, until `standardise` makes them a network's inputs. Its answers merge or add up.

    With a ``pooling_seed``, equal rows are pooled and put in an order set by their content.
    Order matters: a step follows the gradient's sign, which the last bit of a sum can change.
    """

    def __init__(self, rows: Rows, site: Site, pooling_seed: int | None = None) -> None:
        y, offset = rows.y.reshape(len(rows.y), -1), rows.offset
        if offset is not None and y.dtype.kind == "f":
            y, offset = y - offset, None  # Every regression loss is one of the residual.
        offset = np.empty((len(y), 0)) if offset is None else offset
        weights = np.broadcast_to(1.0, len(y)) if rows.weights is None else rows.weights
        self._raw: _RawRows | None = _RawRows(rows.X, y, offset, weights)
        self._site = site
        self._pooled: PooledRows | None = None
        if pooling_seed is not None:
            self._pooled = pool_rows(
                rows.X, rows.targets_and_offsets(), rows.weights, pooling_seed
            )
        self._class_factors: np.ndarray | None = None
        self._standardised: list[_Standardised] = []

    def _counted_rows(self) -> tuple[_RawRows, np.ndarray, np.ndarray]:
        """Return the raw rows, the numbers of those that count, and their combined weights."""
        raw = self._raw
        assert raw is not None
        rows, weights = self._pooled or (np.arange(len(raw.y)), raw.weights)
        if self._class_factors is not None:
            weights = weights * self._class_factors[raw.y[rows, 0]]
        return raw, rows[weights > 0], weights[weights > 0]

    def class_totals(self, n_classes: int) -> np.ndarray:
        raw, rows, weights = self._counted_rows()
        return np.bincount(raw.y[rows, 0], weights, n_classes)

    def label_totals(self) -> np.ndarray:
        raw, rows, weights = self._counted_rows()
        return np.einsum("i,ij", weights, raw.y[rows])

    def offset_totals(self) -> np.ndarray:
        raw, rows, weights = self._counted_rows()
        return np.einsum("i,ij", weights, raw.offsets[rows])

    def weigh_classes(self, factors: np.ndarray | None) -> None:
        self._class_factors = factors

    def total_weight(self) -> float:
        *_, weights = self._counted_rows()
        return float(weights.sum())

    def measure_inputs(self) -> Moments:
        raw, rows, weights = self._counted_rows()
        return measure(raw.X, rows, weights)

    def measure_targets(self) -> Moments:
        raw, rows, weights = self._counted_rows()
        return measure(raw.y, rows, weights)

    def target_deciles(self) -> list[np.ndarray]:
        """Return each output's exact `DECILES`, which cannot be merged."""
        raw, rows, weights = self._counted_rows()
        return [find_deciles(column[rows], weights) for column in raw.y.T]

    def sketch_targets(self) -> list[QuantileSketch]:
        raw, rows, weights = self._counted_rows()
        return [QuantileSketch().update(column[rows], weights) for column in raw.y.T]

    def sketch_inputs(self, columns: np.ndarray) -> list[QuantileSketch]:
        raw, rows, weights = self._counted_rows()
        X = raw.X[:, columns].toarray() if sp.issparse(raw.X) else raw.X
        places = range(len(columns)) if sp.issparse(raw.X) else columns
        return [QuantileSketch().update(X[rows, place], weights) for place in places]

    def standardise(self, network: Network, loss: NetworkLoss, total_weight: float) -> None:
        """Replace the raw rows by a network's inputs, given the weight of all shards."""
        raw, rows, weights = self._counted_rows()
        targets = raw.y[rows].astype(np.float64)
        if loss.name not in ("log_loss", "label_loss"):
            targets = network.target_scaling.standardise(targets)
        batches = network.make_batches(
            raw.X, rows, targets, weights / total_weight, raw.offsets[rows]
        )
        if self._site.allocate is not np.empty:
            keep = partial(copy_with, self._site.allocate)
            batches = (
                Batch(Inputs(*map(keep, X)), *map(keep, rest)) for X, *rest in batches
            )
        self._standardised = [_Standardised(network.architecture, b, loss) for b in batches]
        self._raw = self._pooled = None

    def release_batches(self) -> tuple[list[Batch], NetworkLoss]:
        """Hand over the standardised rows, and their loss."""
        parts, self._standardised = self._standardised, []
        return [part.batch for part in parts], parts[0].loss

    def clip_inputs(self, limit: float) -> None:
        for _, batch, _ in self._standardised:
            for values in (batch.inputs.dense, batch.inputs.values):
                np.clip(values, -limit, limit, out=values)

    def loss(self, parameters: np.ndarray, gradient_out: np.ndarray | None = None) -> float:
        """Return these rows' share of the mean loss, and add its gradient to ``gradient_out``."""
        n_threads, total = self._site.n_threads, 0.0
        for architecture, batch, loss in self._standardised:
            total += sum_loss(
                architecture, parameters, batch, loss, n_threads, gradient_out
            )
        return total

    def loss_and_gradient(self, parameters: np.ndarray) -> np.ndarray:
        """Return these rows' share of the mean loss, followed by its gradient."""
        total = np.zeros(1 + len(parameters))
        total[0] = self.loss(parameters, total[1:])
        return total
