"""A network's shape, and where each layer lies in its vector of parameters."""

import math
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from sklearn_ftrl._base.parameters import check_choice, check_integer

ACTIVATIONS = ("identity", "relu", "tanh", "logistic")
# BLAS counts in 32 bits.
MAX_WIDTH = 2**31 - 1
N_WAVES, N_MIXES = 8, 3


@dataclass(frozen=True)
class Architecture:
    """The number of inputs, the width of each layer, and the hidden layers' activation.

    The first ``n_embedded`` inputs each give the first layer `N_MIXES` more: learned sums of
    `N_WAVES` waves, after Holzmüller and others (2024). A wave of ``t = frequency * x + phase`` is
    ``2 * (1 - 4 * r ** 2) ** 2 - 1`` with ``r = t % 1 - 0.5``: near a cosine, and far cheaper.
    """

    widths: tuple[int, ...]
    activation: str
    n_embedded: int = 0

    def __post_init__(self) -> None:
        check_choice("activation", self.activation, ACTIVATIONS)
        if len(self.widths) < 2:
            raise ValueError("A network needs a number of inputs and a number of outputs.")
        check_integer("The number of inputs", self.widths[0], at_least=0, at_most=MAX_WIDTH)
        check_integer("n_embedded", self.n_embedded, at_least=0, at_most=self.widths[0])
        for width in self.widths[1:]:
            check_integer("A layer's width", width, at_least=1, at_most=MAX_WIDTH)

    @property
    def layer_widths(self) -> tuple[int, ...]:
        """``widths``, with the embeddings' mixes counted among the inputs."""
        return self.widths[0] + N_MIXES * self.n_embedded, *self.widths[1:]

    @property
    def n_parameters(self) -> int:
        sizes = ((n_inputs + 1) * width for n_inputs, width in pairwise(self.layer_widths))
        return sum(sizes) + self.n_embedded * (2 + N_MIXES) * N_WAVES

    def for_kernel(self) -> tuple[np.ndarray, int, int]:
        widths = np.array(self.layer_widths, np.intp)
        return widths, ACTIVATIONS.index(self.activation), self.n_embedded

    def embeddings(self, vector: np.ndarray) -> np.ndarray:
        """Return a view of each input's frequencies, phases, and weights of each mix."""
        shape = self.n_embedded, 2 + N_MIXES, N_WAVES
        return vector[len(vector) - math.prod(shape) :].reshape(shape)

    @property
    def is_linear_model(self) -> bool:
        return len(self.widths) == 2

    def layers(self, vector: np.ndarray) -> list[tuple[np.ndarray, np.ndarray]]:
        """Return each layer's weights and biases, as views of parameters or a gradient."""
        layers, start = [], 0
        for n_inputs, width in pairwise(self.layer_widths):
            stop = start + (n_inputs + 1) * width
            layer = vector[start:stop].reshape(n_inputs + 1, width)
            layers.append((layer[:-1], layer[-1]))
            start = stop
        return layers
