"""One pass of a network over standardised rows: outputs, loss or gradient."""

from typing import Any, NamedTuple

import numpy as np

from sklearn_ftrl._kernels.network.network import ROWS_PER_BLOCK, run_pass
from sklearn_ftrl._network.architecture import Architecture
from sklearn_ftrl._network.blas import serial_blas
from sklearn_ftrl._network.scaling import Inputs

LOSSES = ("squared_error", "absolute_error", "huber", "quantile", "log_loss", "label_loss")

MAX_LANES = 32
# A lane should do at least this many multiplications, or waking a thread does not pay.
MIN_LANE_WORK = 2**19


class NetworkLoss(NamedTuple):
    """A name among `LOSSES` and, for each output, Huber's threshold or the quantile."""

    name: str
    constants: np.ndarray


class Batch(NamedTuple):
    """Rows ready for a pass."""

    inputs: Inputs
    # (n_rows, n_outputs) float64; for the log loss, one column of class numbers.
    targets: np.ndarray
    # (n_rows,) float64: each row's share of the weight of all batches, so that sums are means.
    weights: np.ndarray
    # (n_rows, n_outputs) float64, added to the outputs; or empty.
    offsets: np.ndarray = np.empty(0)

    def targets_for_kernel(self, loss: NetworkLoss) -> tuple[Any, ...]:
        arrays = self.targets.ravel(), self.weights, self.offsets.ravel()
        return LOSSES.index(loss.name), loss.constants, *arrays


def compute_outputs(
    architecture: Architecture, parameters: np.ndarray, inputs: Inputs, n_threads: int
) -> np.ndarray:
    """Return the last layer's values, of shape (n_rows, n_outputs)."""
    outputs = np.empty((len(inputs.dense), architecture.widths[-1]), inputs.dense.dtype)
    n_lanes = _count_lanes(architecture, inputs)
    _run(architecture, parameters, inputs, n_lanes, n_threads, outputs_out=outputs)
    return outputs


def sum_loss(
    architecture: Architecture,
    parameters: np.ndarray,
    batch: Batch,
    loss: NetworkLoss,
    n_threads: int,
    gradient_out: np.ndarray | None = None,
) -> float:
    """Return the weighted sum of a batch's losses, and add its gradient to ``gradient_out``."""
    n_lanes = _count_lanes(architecture, batch.inputs)
    losses = np.zeros(n_lanes)
    results: dict[str, Any] = {
        "targets": batch.targets_for_kernel(loss),
        "losses_out": losses,
    }
    if gradient_out is not None:
        shape = n_lanes, len(parameters)
        results["gradients_out"] = np.zeros(shape, batch.inputs.dense.dtype)
    _run(architecture, parameters, batch.inputs, n_lanes, n_threads, **results)
    if gradient_out is not None:
        gradient_out += results["gradients_out"].sum(axis=0, dtype=np.float64)
    return float(losses.sum())


def count_products(architecture: Architecture, inputs_per_row: float) -> float:
    """Return the multiplications that one row's forward pass takes."""
    n_absent = architecture.widths[0] - inputs_per_row
    return architecture.n_parameters - n_absent * architecture.widths[1]


def _count_lanes(architecture: Architecture, inputs: Inputs) -> int:
    """Return a power of two that depends on the data alone, never on the threads."""
    n_rows, n_entries = len(inputs.dense), inputs.dense.size + inputs.values.size
    work = n_rows * count_products(architecture, n_entries / n_rows)
    # Each lane's gradient must be cleared and added up, which is costly on wide sparse data.
    affordable = max(2, work / (32 * architecture.n_parameters))
    limit = min(MAX_LANES, n_rows / ROWS_PER_BLOCK, work / MIN_LANE_WORK, affordable)
    return 1 << (max(1, int(limit)).bit_length() - 1)


def _run(
    architecture: Architecture,
    parameters: np.ndarray,
    inputs: Inputs,
    n_lanes: int,
    n_threads: int,
    **results: Any,
) -> None:
    shape = architecture.for_kernel()
    with np.errstate(over="ignore"):
        parameters = np.require(parameters, inputs.dense.dtype, ["C", "A"])
    with serial_blas():
        run_pass(parameters, shape, inputs, n_lanes, min(n_threads, n_lanes), **results)
