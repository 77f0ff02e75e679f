import numpy as np

class Histogram:
    n_dense_cells: int
    n_words: int
    def __init__(self, n_dense_cells: int, n_words: int) -> None: ...
    def to_arrays(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]: ...
    def set_arrays(
        self, dense: np.ndarray, cells: np.ndarray, words: np.ndarray
    ) -> None: ...
