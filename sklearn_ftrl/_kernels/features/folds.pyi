import numpy as np

N_FOLDS: int

def sum_by_fold(
    keys: np.ndarray, n_keys: int, folds: np.ndarray, terms: np.ndarray
) -> tuple[np.ndarray, np.ndarray]: ...
def cross_fit(
    totals: np.ndarray,
    fold_totals: np.ndarray,
    smoothing: float,
    keys: np.ndarray,
    folds: np.ndarray,
    out: np.ndarray,
) -> None: ...
