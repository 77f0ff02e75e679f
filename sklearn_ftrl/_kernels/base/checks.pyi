import numpy as np

def inspect_indices(
    indptr: np.ndarray, indices: np.ndarray, last_column: int
) -> tuple[bool, bool]: ...
