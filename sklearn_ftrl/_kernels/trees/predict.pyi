from typing import Any

import numpy as np

class Predictor:
    def __init__(self, forest: Any, tables: Any) -> None: ...
    def scores(self, X: Any, n_threads: int) -> np.ndarray: ...
    def add_scores(
        self,
        X: Any,
        first_tree: int,
        stop_tree: int,
        scores_out: np.ndarray,
        n_threads: int,
    ) -> None: ...
    def leaves(self, X: Any, n_threads: int) -> np.ndarray: ...
