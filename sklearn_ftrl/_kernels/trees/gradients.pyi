import numpy as np

from sklearn_ftrl._kernels.trees.cells import CellFormat
from sklearn_ftrl._kernels.trees.loss import LossKind

def encode_gradients(
    kind: LossKind,
    parameter: float | np.ndarray,
    scores: np.ndarray,
    targets: np.ndarray,
    weights: np.ndarray | None,
    class_weights: np.ndarray | None,
    weight_unit: float,
    formats: list[CellFormat],
    words_out: np.ndarray,
    n_threads: int,
) -> np.ndarray: ...
