from collections.abc import Sequence

import numpy as np

class CellFormat:
    gradient_units: np.ndarray
    hessian_unit: float
    n_words: int
    is_packed: bool
    is_full: bool
    def __init__(
        self,
        gradient_units: Sequence[float],
        hessian_unit: float,
        count_unit: float,
        is_packed: bool,
        is_full: bool,
    ) -> None: ...
    def hessian_traces(self, words: np.ndarray) -> np.ndarray: ...
