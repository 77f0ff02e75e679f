import numpy as np

def hash_dense(X: np.ndarray, y: np.ndarray, seed: int, hashes_out: np.ndarray) -> None: ...
def hash_sparse(
    indptr: np.ndarray,
    indices: np.ndarray,
    values: np.ndarray,
    y: np.ndarray,
    seed: int,
    hashes_out: np.ndarray,
) -> None: ...
def merge_equal(hashes: np.ndarray, rows: np.ndarray, weights: np.ndarray) -> int: ...
