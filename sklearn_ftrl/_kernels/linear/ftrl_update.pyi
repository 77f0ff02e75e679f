import numpy as np

_Terms = tuple[np.ndarray, float, float, float]

def weigh_cells(terms: _Terms, cells: np.ndarray, weights_out: np.ndarray) -> None: ...
def step(
    terms: _Terms, gradient: np.ndarray, weights: np.ndarray, z: np.ndarray, n: np.ndarray
) -> None: ...
