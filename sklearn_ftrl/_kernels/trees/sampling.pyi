import numpy as np

from sklearn_ftrl._kernels.trees.cells import CellFormat

def derive_key(key: int, index: int) -> int: ...
def choose_features(n_features: int, n_chosen: int, key: int) -> np.ndarray: ...
def draw_rows(rows_out: np.ndarray, first_row: int, share: float, key: int) -> int: ...
def draw_rows_by_size(
    rows_out: np.ndarray,
    first_row: int,
    usual_size: float,
    key: int,
    words: np.ndarray,
    cell_format: CellFormat,
) -> int: ...
