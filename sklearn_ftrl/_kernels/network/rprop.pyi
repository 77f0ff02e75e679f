import numpy as np

def take_step(
    point: np.ndarray,
    gradient: np.ndarray,
    steps: np.ndarray,
    signs: np.ndarray,
    moves: np.ndarray,
    rule: dict[str, float],
) -> None: ...
