from typing import Any

import numpy as np

class Paths:
    reach: np.ndarray
    depths: np.ndarray
    n_players: np.ndarray
    def __init__(self, forest: Any, features: np.ndarray, players: np.ndarray) -> None: ...
    def add_shap(
        self,
        values: np.ndarray,
        n_points: np.ndarray,
        rules: np.ndarray,
        shap_out: np.ndarray,
        n_threads: int,
    ) -> None: ...
