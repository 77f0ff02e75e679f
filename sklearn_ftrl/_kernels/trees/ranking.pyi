from typing import Any

import numpy as np

N_PARTNERS: int

def derivatives(
    queries: Any, scores: np.ndarray, by_ndcg: bool, n_threads: int
) -> np.ndarray: ...
def pair_losses(queries: Any, scores: np.ndarray, n_threads: int) -> np.ndarray: ...
def ndcg(queries: Any, scores: np.ndarray, n_threads: int) -> np.ndarray: ...
