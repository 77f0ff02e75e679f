"""A network's shape, and where each layer lies in its vector of parameters."""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from sklearn_ftrl._base.parameters import check_choice, check_integer

ACTIVATIONS = ("identity", "relu", "tanh", "logistic")
# BLAS counts in 32 bits.
MAX_WIDTH = 2**31 - 1


@dataclass(frozen=True)
class Architecture:
    """The number of inputs, the width of each layer, and the hidden layers' activation."""

    widths: tuple[int, ...]
    activation: str

    def __post_init__(self) -> None:
        check_choice("activation", self.activation, ACTIVATIONS)
        if len(self.widths) < 2:
            raise ValueError("A network needs a number of inputs and a number of outputs.")
        check_integer("The number of inputs", self.widths[0], at_least=0, at_most=MAX_WIDTH)
        for width in self.widths[1:]:
            check_integer("A layer's width", width, at_least=1, at_most=MAX_WIDTH)

    @property
    def n_parameters(self) -> int:
        return sum((n_inputs + 1) * width for n_inputs, width in pairwise(self.widths))

    @property
    def is_linear_model(self) -> bool:
        return len(self.widths) == 2

    def layers(self, vector: np.ndarray) -> list[tuple[np.ndarray, np.ndarray]]:
        """Return each layer's weights and biases, as views of parameters or a gradient."""
        layers, start = [], 0
        for n_inputs, width in pairwise(self.widths):
            stop = start + (n_inputs + 1) * width
            layer = vector[start:stop].reshape(n_inputs + 1, width)
            layers.append((layer[:-1], layer[-1]))
            start = stop
        return layers
