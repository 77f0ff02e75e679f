from typing import Any

import numpy as np

ROWS_PER_BLOCK: int

def run_pass(
    parameters: np.ndarray,
    architecture: tuple[np.ndarray, int, int],
    inputs: tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray],
    n_lanes: int,
    n_threads: int,
    targets: tuple[Any, ...] | None = None,
    outputs_out: np.ndarray | None = None,
    losses_out: np.ndarray | None = None,
    gradients_out: np.ndarray | None = None,
) -> None: ...
def run_steps(
    state: np.ndarray,
    architecture: tuple[np.ndarray, int, int],
    inputs: Any,
    targets: Any,
    steps: np.ndarray,
    dropout: float,
    key: int,
) -> None: ...
