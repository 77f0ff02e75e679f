"""A network with its scalings: all that prediction needs."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from sklearn_ftrl._base.matrices import Matrix
from sklearn_ftrl._base.moments import PIECE_ENTRIES, pieces
from sklearn_ftrl._base.persistence import MAX_SEED, require
from sklearn_ftrl._base.threads import count_threads
from sklearn_ftrl._features.features import Features
from sklearn_ftrl._network.architecture import N_MIXES, Architecture
from sklearn_ftrl._network.descent import Checkpoint
from sklearn_ftrl._network.passes import Batch, compute_outputs, count_products
from sklearn_ftrl._network.scaling import InputScaling, TargetScaling, check_vector
from sklearn_ftrl._targets.target import Target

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
        check_vector("parameters", self.parameters, size)
        ends = len(self.input_scaling.columns), len(self.target_scaling.centres)
        if ends != (widths[0], widths[-1]):
            raise ValueError("The network's scalings do not fit its first and last layer.")
        is_alike = self.architecture.n_embedded == self.input_scaling.n_clipped
        require(is_alike, "the network embeds other inputs than it clips")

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
        if self.architecture.n_embedded:
            raise AttributeError(
                "With numeric_embeddings, the first layer does not read the columns themselves, "
                "so there are no coefs_ or intercepts_. Use explain.report for importances."
            )
        layers = self.architecture.layers(self.parameters.copy())
        weights, biases = layers[0]
        by_column = np.zeros((inputs.n_columns, len(biases)))
        by_column[inputs.columns] = weights
        layers[0] = inputs.in_column_units(by_column, biases)
        weights, biases = layers[-1]
        layers[-1] = weights * targets.scales, biases * targets.scales + targets.centres
        return layers


@dataclass(frozen=True, eq=False)
class NetworkModel:
    """The best network of a fit, and the ``checkpoint`` from which a warm start goes on.

    ``loss_curve`` holds the objective after each iteration.
    """

    network: Network
    checkpoint: Checkpoint
    seed: int
    loss_curve: np.ndarray
    alpha: float = 0.0

    @property
    def n_iter(self) -> int:
        return len(self.loss_curve)

    @property
    def n_features(self) -> int:
        return self.network.input_scaling.n_columns

    @property
    def n_scores(self) -> int:
        return self.network.architecture.widths[-1]

    def scores(self, X: Matrix, n_jobs: int | None) -> np.ndarray:
        return self.network.predict(X, count_threads(n_jobs))

    def importances(self) -> tuple[np.ndarray, np.ndarray]:
        """Return the inputs, and for each the sum over all its paths of their squared weights."""
        network = self.network
        sizes = np.ones(self.n_scores)
        for weights, _ in reversed(network.architecture.layers(network.parameters)):
            sizes = np.square(weights) @ sizes
        columns = network.input_scaling.columns
        sizes, of_mixes = np.split(sizes, [len(columns)])
        sizes[: len(of_mixes) // N_MIXES] += of_mixes.reshape(-1, N_MIXES).sum(axis=1)
        return columns, sizes

    def at(self, parameters: np.ndarray) -> "NetworkModel":
        return replace(self, network=replace(self.network, parameters=parameters))

    def check(self, features: Features, target: Target) -> None:
        """Refuse a stored model whose parts do not agree."""
        require(0 <= self.seed <= MAX_SEED, "the seed is out of range")
        is_curve = (self.loss_curve.ndim, self.loss_curve.dtype) == (1, float)
        require(is_curve, "loss_curve_ is not a curve")
        is_alike = self.checkpoint.parameters.shape == self.network.parameters.shape
        require(is_alike, "the optimiser's state belongs to another network")
