import numpy as np

class Bins:
    features: np.ndarray
    first_cells: np.ndarray
    upper_edges: np.ndarray
    zero_bins: np.ndarray
    slots: np.ndarray
    cell_slots: np.ndarray
    n_dense: int
    n_features: int
    zero_as_missing: bool
    dtype: np.dtype
    def __init__(
        self,
        features: np.ndarray,
        first_cells: np.ndarray,
        upper_edges: np.ndarray,
        n_dense: int,
        n_features: int,
        zero_as_missing: bool,
    ) -> None: ...

def bin_dense(
    X: np.ndarray, bins: Bins, columns_out: np.ndarray, n_threads: int
) -> None: ...
def bin_sparse(
    starts: np.ndarray, values: np.ndarray, slots: np.ndarray, bins: Bins, n_threads: int
) -> np.ndarray: ...
def tile_columns(
    columns: list[np.ndarray], tiles_out: np.ndarray, n_threads: int
) -> None: ...
