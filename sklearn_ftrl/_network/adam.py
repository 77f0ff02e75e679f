"""Mini-batch training: Adam with dropout, whose model is an average of its recent weights."""

import math

import numpy as np
import scipy.sparse as sp

from sklearn_ftrl._kernels.network.network import ROWS_PER_BLOCK, run_steps
from sklearn_ftrl._network.blas import serial_blas
from sklearn_ftrl._network.descent import Checkpoint, penalties_of
from sklearn_ftrl._network.model import NetworkModel
from sklearn_ftrl._network.passes import Batch, NetworkLoss, sum_loss
from sklearn_ftrl._network.rprop import NonFiniteError
from sklearn_ftrl._network.scaling import Inputs

# The rate has halved after `HALVING_STEPS`. Embeddings learn faster.
RATE, HALVING_STEPS, EMBEDDING_FACTOR = 0.004, 2000, 8.0
# The kernel's decays of the gradient's mean and square.
DECAYS = 0.9, 0.95
DROPOUT = 0.15
# Step t enters the average with this share over t, so the last fifth or so of the steps count.
AVERAGING = 9
# An iteration is one pass over the rows, within these numbers of steps.
MIN_STEPS, MAX_STEPS = 16, 128
# The training loss is measured on so many rows, which are in random order.
MAX_MEASURED_ROWS = 2048


class AdamDescent:
    """Serves a trainer as `Descent` does. It starts from a model's weights, with no momentum."""

    is_speeding_up = False

    def __init__(
        self, batches: list[Batch], loss: NetworkLoss, penalty: float, start: NetworkModel
    ) -> None:
        self._start, self._loss, self._n_taken = start, loss, 0
        architecture = self._architecture = start.network.architecture
        self._rows = _AllRows(batches, architecture.widths[0])
        self._measured = self._rows.take(
            np.arange(min(self._rows.count, MAX_MEASURED_ROWS))
        )
        self._measured.weights[:] /= self._measured.weights.sum()
        n_blocks = math.ceil(self._rows.count / ROWS_PER_BLOCK)
        self._n_steps = min(max(n_blocks, MIN_STEPS), MAX_STEPS)
        self._random = np.random.RandomState([start.seed, start.n_iter])
        self._unused = np.empty(0, np.intp)
        # In prediction no unit is dropped, so the output's weights are smaller.
        self._kept_shares = np.ones(architecture.n_parameters)
        for weights, _ in architecture.layers(self._kept_shares)[1:][-1:]:
            weights[:] = 1 - DROPOUT
        self._penalties = penalties_of(architecture, penalty)
        self.parameters = start.network.parameters
        self._state = np.zeros((7, architecture.n_parameters), np.float32)
        self._state[0], self._state[5] = self.parameters / self._kept_shares, 1
        self._state[6] = self._penalties * np.square(self._kept_shares)
        architecture.embeddings(self._state[5])[:] = EMBEDDING_FACTOR
        self.loss, self.objective = self.evaluate(self.parameters)

    def step(self) -> None:
        batch = self._rows.take(self._draw_rows(self._n_steps * ROWS_PER_BLOCK))
        batch.weights[:] *= self._rows.count / ROWS_PER_BLOCK
        with serial_blas():
            run_steps(
                self._state, self._architecture.for_kernel(), batch.inputs,
                batch.targets_for_kernel(self._loss), self._next_steps(), DROPOUT,
                self._random.randint(2**31),
            )  # fmt: skip
        self.parameters = self._state[1] * self._kept_shares
        self.loss, self.objective = self.evaluate(self.parameters)

    def _draw_rows(self, count: int) -> np.ndarray:
        """Every row comes once before any comes again."""
        n_orders = math.ceil((count - len(self._unused)) / self._rows.count)
        orders = (self._random.permutation(self._rows.count) for _ in range(n_orders))
        drawn, self._unused = np.split(np.concatenate([self._unused, *orders]), [count])
        return drawn

    def _next_steps(self) -> np.ndarray:
        """Return each step's rate, its correction of the squares, and its share of the average."""
        t = self._n_taken + np.arange(1, self._n_steps + 1)
        self._n_taken += self._n_steps
        n_in_all = t + self._start.n_iter * self._n_steps
        rates = RATE / (1 + n_in_all / HALVING_STEPS) / (1 - DECAYS[0] ** t)
        shares = AVERAGING / (t + AVERAGING - 1)
        return np.column_stack([rates, (1 - DECAYS[1] ** t) ** -0.5, shares]).astype(
            np.float32
        )

    def evaluate(self, parameters: np.ndarray) -> tuple[float, float]:
        """Return the loss and the objective at any point."""
        loss = sum_loss(self._architecture, parameters, self._measured, self._loss, 1)
        objective = loss + 0.5 * (self._penalties * np.square(parameters)).sum()
        if not math.isfinite(objective):
            raise NonFiniteError(
                "The loss is not finite. Look for extreme values in X and y."
            )
        return loss, objective

    def checkpoint(self) -> Checkpoint:
        return Checkpoint(self.parameters, self._start.checkpoint.state)


class _AllRows:
    """Batches joined in float32, so that any rows can be drawn together."""

    def __init__(self, batches: list[Batch], n_inputs: int) -> None:
        inputs, *others = zip(*batches, strict=True)
        self._dense = np.concatenate([part.dense for part in inputs], dtype=np.float32)
        parts = [
            sp.csr_matrix(
                (values, indices, indptr), (len(dense), max(n_inputs, 1)), np.float32
            )
            for dense, indptr, indices, values in inputs
        ]
        self._sparse, self.count = sp.vstack(parts, "csr"), len(self._dense)
        self._others = [np.concatenate(arrays) for arrays in others]

    def take(self, rows: np.ndarray) -> Batch:
        sparse = self._sparse[rows]
        indptr, indices = sparse.indptr.astype(np.int64), sparse.indices.astype(np.int32)
        inputs = Inputs(self._dense[rows], indptr, indices, sparse.data)
        return Batch(inputs, *(array[rows] for array in self._others))
