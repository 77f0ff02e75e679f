import numpy as np

def join_columns(
    codes: np.ndarray, n_codes: int, bins: np.ndarray, n_bins: int, most: int
) -> tuple[np.ndarray, np.ndarray] | None: ...
