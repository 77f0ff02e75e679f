"""A network with its scalings: all that prediction needs."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from sklearn_ftrl._base.matrices import Matrix
from sklearn_ftrl._base.moments import PIECE_ENTRIES, pieces
from sklearn_ftrl._network.architecture import Architecture
from sklearn_ftrl._network.passes import Batch, compute_outputs, count_products
from sklearn_ftrl._network.scaling import InputScaling, TargetScaling, check_vector

# One kernel call does at most this many forward multiplications, so Ctrl-C acts soon.
PIECE_PRODUCTS = 2**30


@dataclass(frozen=True)
class Network:
    """Standardise columns, apply the layers, and scale the outputs back."""

    architecture: Architecture
    parameters: np.ndarray
    input_scaling: InputScaling
    target_scaling: TargetScaling

    def __post_init__(self) -> None:
        widths, size = self.architecture.widths, self.architecture.n_parameters
        check_vector("parameters", self.parameters, np.float64, (size,))
        ends = len(self.input_scaling.columns), len(self.target_scaling.centres)
        if ends != (widths[0], widths[-1]):
            raise ValueError("The network's scalings do not fit its first and last layer.")

    def predict(self, X: Matrix, n_threads: int) -> np.ndarray:
        """Return float64 predictions, or log-odds, of shape (n_rows, n_outputs)."""
        rows = np.arange(X.shape[0])
        outputs = np.empty((len(rows), self.architecture.widths[-1]))
        for piece in pieces(len(rows), self._rows_per_piece(PIECE_ENTRIES // 8)):
            inputs = self.input_scaling.standardise(X, rows[piece], np.float64)
            outputs[piece] = compute_outputs(
                self.architecture, self.parameters, inputs, n_threads
            )
        with np.errstate(over="ignore"):
            outputs *= self.target_scaling.scales
            outputs += self.target_scaling.centres
        if not np.isfinite(outputs).all():
            raise ValueError("X holds values so large that the predictions overflow.")
        return outputs

    def make_batches(
        self,
        X: Matrix,
        rows: np.ndarray,
        targets: np.ndarray,
        shares: np.ndarray,
        offsets: np.ndarray,
    ) -> Iterator[Batch]:
        """Standardise the chosen rows for training; see `Batch` for the other arguments.

        Hidden layers multiply in float32, at twice the speed: standardised inputs need no
        more. A linear model, which can be fitted exactly, keeps the precision of X.
        """
        dtype = X.dtype if self.architecture.is_linear_model else np.float32
        standardise = self.input_scaling.standardise
        size = self._rows_per_piece(4 * PIECE_ENTRIES)
        for piece in pieces(len(rows), size):
            yield Batch(
                standardise(X, rows[piece], dtype),
                targets[piece],
                shares[piece],
                offsets[piece],
            )

    def _rows_per_piece(self, max_entries: int) -> float:
        """Size pieces by the training rows, so that dense and sparse X are divided alike."""
        n_entries = self.input_scaling.entries_per_row
        n_products = count_products(self.architecture, n_entries)
        return min(max_entries / max(1, n_entries), PIECE_PRODUCTS / n_products)

    def layers_in_data_units(self) -> list[tuple[np.ndarray, np.ndarray]]:
        """Return each layer's weights and biases, with the scalings folded in."""
        inputs, targets = self.input_scaling, self.target_scaling
        layers = self.architecture.layers(self.parameters.copy())
        weights, biases = layers[0]
        by_column = np.zeros((inputs.n_columns, len(biases)))
        by_column[inputs.columns] = weights / inputs.scales[:, None]
        layers[0] = by_column, biases - (inputs.centres / inputs.scales) @ weights
        weights, biases = layers[-1]
        layers[-1] = weights * targets.scales, biases * targets.scales + targets.centres
        return layers
