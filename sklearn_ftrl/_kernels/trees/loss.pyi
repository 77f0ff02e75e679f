from enum import IntEnum

import numpy as np

class LossKind(IntEnum):
    LOGISTIC = 0
    SOFTMAX = 1
    SQUARED = 2
    QUANTILE = 3
    HUBER = 4
    TWEEDIE = 5
    GIVEN = 6

def total_loss(
    kind: LossKind,
    parameter: float | np.ndarray,
    scores: np.ndarray,
    targets: np.ndarray,
    weights: np.ndarray | None,
    n_threads: int,
) -> float: ...
def to_probabilities(scores: np.ndarray) -> np.ndarray: ...
def logarithms(values: np.ndarray) -> np.ndarray: ...
def row_derivatives(
    kind: LossKind,
    parameter: float | np.ndarray,
    scores: np.ndarray,
    targets: np.ndarray,
    with_pairs: bool,
) -> np.ndarray: ...
