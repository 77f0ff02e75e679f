import numpy as np

ROWS_PER_BLOCK: int

def run_pass(
    parameters: np.ndarray,
    architecture: tuple[tuple[int, ...], int],
    inputs: tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray],
    n_lanes: int,
    n_threads: int,
    targets: tuple[int, np.ndarray, np.ndarray, np.ndarray] | None = None,
    outputs_out: np.ndarray | None = None,
    losses_out: np.ndarray | None = None,
    gradients_out: np.ndarray | None = None,
) -> None: ...
