import numpy as np

def select_cuts(
    column: np.ndarray, max_bins: int, zero_as_missing: bool, scratch: np.ndarray
) -> tuple[np.ndarray, int, int] | None: ...
